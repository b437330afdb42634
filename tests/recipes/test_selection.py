"""What a sweep chooses by, and what it does to go on after a stop."""

import re
import shlex
import signal
import sys

import pytest
import yaml

from framework.reports.comparison.runs import read_run
from tests import wandb_files
from tests.launching import finish, folder_of, result, run, series, start
from tests.recipes.test_sweeps import wait_for_jobs
from tests.shades import SHADES, TEST, TRAIN, make_shades

pytestmark = [pytest.mark.slow, pytest.mark.typical("a_search_chooses")]

CLASSIFY = (sys.executable, "-m", "recipes.classify")
OPTUNA = ("hydra/sweeper=optuna", "hydra.sweeper.n_jobs=1", "hydra/sweeper/sampler=grid")
RATES = "optimizer.lr=0.0,0.05"
SQUARED = ("task._target_=tests.engines.lightning.squared.Squared", "sweep.metric=train/mse")


@pytest.fixture
def sweep(tmp_path):
    make_shades(tmp_path)

    def sweep(*overrides, status=0):
        return run("--multirun", *SHADES, *overrides, command=CLASSIFY, cwd=tmp_path, status=status)

    return sweep


def metrics_of(cwd):
    return {path.parent: result(path.parent)["metrics"] for path in cwd.glob("runs/*/result.json")}


def rate_of(folder):
    return yaml.safe_load((folder / "config.yaml").read_text())["optimizer"]["lr"]


def test_a_search_chooses_on_a_hold_out_and_tests_its_winner_once(sweep, tmp_path):
    done = sweep(*OPTUNA, RATES)
    metrics, winner = metrics_of(tmp_path), folder_of(done)
    best = metrics.pop(winner)
    assert (rate_of(winner), best["eval/top1"]) == (0.05, 1)
    assert f"{TRAIN - best['eval/count']} training examples" in done.stdout
    assert (best["test/top1"], best["test/count"]) == (0.25, TEST)
    assert {key[5:] for key in best if key.startswith("test/")} == {
        key[5:] for key in best if key.startswith("eval/")
    }
    (loser,) = metrics.values()
    assert not any(key.startswith("test/") for key in loser)
    assert series(winner, "test/top1") == {20: 0.25}
    assert "25.00%" in (winner / "report.html").read_text()

    again = sweep(RATES)  # a grid has the same jobs, and so the same winner
    assert "Starting" not in again.stdout and "Scoring" not in again.stdout
    for each in (done, again):
        assert re.search(r"test/top1 +25.00%", each.stdout.rpartition("== The sweep ==")[2])


def test_a_search_ranks_best_steps_by_the_hold_out_and_wandb_sums_them_up(sweep, tmp_path):
    done = sweep(*OPTUNA, RATES, "sweep.metric=auto", "keep_best=top1", "tracker=wandb")
    record, tracked = result(winner := folder_of(done)), wandb_files.read_run(winner)
    assert (rate_of(winner), record["metrics"]["eval/top1"]) == (0.05, 1)
    assert record["best_step"] < 20
    assert record["metrics"]["test/top1"] < max(
        x["test/top1"] for x in metrics_of(tmp_path).values()
    )
    assert (
        tracked.summary.items() >= (record["metrics"] | {"best_step": record["best_step"]}).items()
    )


def test_cross_validation_tests_each_fold_of_the_winner(sweep, tmp_path):
    done = sweep(RATES, "dataset.folds=2", "dataset.fold=0,1")
    table = done.stdout.rpartition("== The sweep ==")[2]
    assert re.search(r"1 +0.05 +100.00% ± 0.00 .* 2\n", table) and "(!)" not in table
    tested = [
        (rate_of(k), x["test/top1"]) for k, x in metrics_of(tmp_path).items() if "test/top1" in x
    ]
    assert tested == [(0.05, 0.25)] * 2


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    "where",
    [
        ("engine=tensorflow", "model._target_=tests.engines.tensorflow.dropping.Dropping"),
        ("hardware.devices=2",),
        ("hydra/launcher=joblib", "hydra.launcher.n_jobs=2"),
        ("hydra/launcher=submitit_local",),
    ],
)
def test_the_winner_is_tested_wherever_the_jobs_run(sweep, where):
    assert result(folder_of(sweep(RATES, *where)))["metrics"]["test/top1"] == 0.25


def test_seeds_alone_choose_nothing_and_train_on_everything(sweep, tmp_path):
    done = sweep("optimizer.lr=0.05", "seed=0,1")
    assert done.stdout.count(f"{TRAIN} training examples") == 2 and "Not ranked" in done.stdout
    assert [(x["eval/top1"], "test/top1" in x) for x in metrics_of(tmp_path).values()] == [
        (0.25, False)
    ] * 2
    assert all(read_run(folder, "").on_test for folder in metrics_of(tmp_path))


@pytest.mark.parametrize(
    ("overrides", "setting"),
    [
        ((*OPTUNA, "dataset.eval_split=test"), "dataset.eval_split=test"),
        ((*OPTUNA, "dataset.folds=2", "dataset.fold=0,1"), "dataset.fold"),
        ((*OPTUNA, *SQUARED), "sweep.direction"),
        (SQUARED, "sweep.direction"),
        (("sweep.metric=train/learning_rate",), "sweep.direction"),
        (("sweep.metric=test/top1",), "sweep.metric=test/top1"),
        (("dataset.holdout=0",), "dataset.holdout"),
    ],
)
def test_what_could_not_choose_soundly_is_refused_before_training(
    sweep, tmp_path, overrides, setting
):
    assert setting in sweep(RATES, *overrides, status=2).stderr
    assert not (tmp_path / "runs").exists()


def test_a_task_or_the_command_declares_the_direction_of_its_own_metric(sweep, tmp_path):
    done = sweep(*OPTUNA, RATES, *SQUARED, "+task.metrics={train/mse:minimize}")
    errors = {folder: x["train/mse"] for folder, x in metrics_of(tmp_path).items()}
    assert folder_of(done) == min(errors, key=errors.get) and rate_of(folder_of(done)) == 0.05
    done = sweep(RATES, *SQUARED, "sweep.direction=maximize")
    assert folder_of(done) == max(errors, key=errors.get)


def test_the_advised_command_continues_a_sweep_with_resume_false(sweep, tmp_path):
    """The first job is paused. The second has not begun, and must pass over an earlier run."""
    steps = ("steps=1000000", "checkpoint_every=5", "log_every=1")
    earlier = run(
        *("--multirun", *SHADES, *steps, "seed=1", "stop_after=1"), command=CLASSIFY, cwd=tmp_path
    )
    arguments = (*SHADES, *steps, "seed=0,1", "resume=false", "--multirun")
    process = start(*arguments, command=CLASSIFY, cwd=tmp_path)
    wait_for_jobs(process, tmp_path, 2, step=1)
    process.terminate()
    stopped = finish(process, 128 + signal.SIGTERM)
    paused, step = folder_of(stopped), result(folder_of(stopped))["step"]

    (advice,) = re.findall(r"^  python (-m recipes.classify .*)", stopped.stdout, re.M)
    words = shlex.split(advice)
    words.insert(2, f"stop_after={step + 2}")
    done = run(*words, command=[sys.executable], cwd=tmp_path)
    assert f"Resuming from step {step} of 1000000 in {paused}" in done.stdout
    assert "Continuing the sweep" in done.stdout
    sibling = folder_of(earlier).with_name(f"{folder_of(earlier).name}-2")
    steps_of = {folder: result(folder)["step"] for folder in metrics_of(tmp_path)}
    assert steps_of == {paused: step + 2, folder_of(earlier): 1, sibling: step + 2}
