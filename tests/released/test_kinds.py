"""A paused run of each method and kind of data goes on as it did in the release that made it."""

import json
import shutil
import sys

import pytest

from tests.launching import result, run, series
from tests.released.make_kinds import KINDS, ON_TENSORFLOW, PAUSED_AT, PROJECT

pytestmark = pytest.mark.slow
RUNS = [(x, "lightning") for x in KINDS]
RUNS += [(f"{x}-tensorflow", "tensorflow") for x in ON_TENSORFLOW]


@pytest.mark.typical(*(f"[{kind}]" for kind in KINDS), "pix2pix-tensorflow")
@pytest.mark.parametrize(("name", "engine"), RUNS, ids=[name for name, _ in RUNS])
def test_it_resumes_to_the_same_losses(name, engine, tmp_path):
    project = shutil.copytree(PROJECT, tmp_path / "project")
    assert result(project / name)["step"] == PAUSED_AT
    command = sys.executable, "-m", "recipes.resume"
    done = run(f"run={project / name}", command=command, cwd=tmp_path, warm=engine)
    assert f"step {PAUSED_AT}" in done.stdout and result(project / name)["status"] == "finished"
    expected = json.loads((project / f"{name}.json").read_text())
    assert list(series(project / name).values()) == pytest.approx(expected, rel=1e-6)
