"""docs/tutorial.md, run as it is written."""

import csv
import re
import shlex
import sys

import numpy as np
import pytest
from PIL import Image

from tests import launching as commands

pytestmark = pytest.mark.slow
# Added to each training command: two small steps, and a network that needs no download.
SMOKE = "debug=true resume=true hardware=cpu image_size=32"
SMOKE += " model.name=test_resnet model.pretrained=false"


def blocks(language):
    page = (commands.ROOT / "docs/tutorial.md").read_text("utf-8")
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", page, re.S | re.M))


def test_from_unbalanced_photos_to_a_table_over_seeds_and_an_onnx_file(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    for kind, first, count in (("oak", 1, 20), ("maple", 412, 8), ("elm", 977, 4)):
        (folder := tmp_path / "photos" / kind).mkdir(parents=True)
        for number in range(first, first + count):
            photo = Image.fromarray(rng.integers(60, 200, (5, 6, 3), np.uint8)).resize((70, 50))
            photo.save(folder / f"IMG_{number:04d}.jpg")
    python = shlex.quote(sys.executable)
    script = f"""set -eo pipefail
python() {{
    if [ "$2" = recipes.classify ]; then {python} "$@" {SMOKE}; else {python} "$@"; fi
}}
{blocks("sh")}"""
    done = commands.run(script, cwd=tmp_path, command=("bash", "-c"))
    assert "Found no problems" in done.stdout and done.stdout.count("Starting a run") == 5
    assert re.search(r"steps\.\n +eval/macro_f1 .* 95% interval .* commonest answer", done.stdout)
    with (tmp_path / "results/table.csv").open() as file:
        seeds = {row["task.balance"]: row["eval/macro_f1 n"] for row in csv.DictReader(file)}
    assert seeds == {"sqrt": "2", "equal": "2"}
    assert len(list((tmp_path / "heat_maps").iterdir())) == 4

    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    names = {}
    exec(blocks("python"), names)
    with (tmp_path / "elms.csv").open() as file:
        first = next(csv.DictReader(file))
    assert (first["file"], first["label"]) == ("IMG_0977.jpg", names["label"])
    expected = [float(first[f"p_{name}"]) for name in ("elm", "maple", "oak")]
    assert names["probabilities"] == pytest.approx(expected, abs=1e-3)
