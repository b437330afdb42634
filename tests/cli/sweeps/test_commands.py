"""`--multirun` over a command that trains nothing."""

import sys

import pytest

from tests.launching import run
from tests.reports.comparison.folders import make_run

pytestmark = pytest.mark.slow

REPORT = sys.executable, "-m", "recipes.report", "--multirun"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("runs=a,b run_dir=out", "run_dir=out"),
        ("runs=a,b hydra/sweeper=optuna", "hydra/sweeper"),
    ],
)
def test_mistakes(tmp_path, arguments, message):
    assert message in run(*arguments.split(), command=REPORT, cwd=tmp_path, status=2).stderr


@pytest.mark.exhaustive
def test_a_jobs_failure_reaches_the_exit_status_from_another_process(tmp_path):
    make_run(tmp_path / "there")
    launcher = "hydra/launcher=joblib", "hydra.launcher.n_jobs=2"
    given = "runs=absent,there", "run_dir=out/${hydra:job.num}"
    done = run(*launcher, *given, command=REPORT, cwd=tmp_path, status=2)
    assert "runs=absent" in done.stderr and "50.00%" in done.stdout
    assert (tmp_path / "out/1/table.md").is_file()
