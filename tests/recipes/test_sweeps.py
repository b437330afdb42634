"""`--multirun` on Hydra's real sweepers and launchers."""

import json
import re
import signal
import time

import psutil
import pytest
import yaml

from tests.launching import (
    TINY,
    assert_same_bits,
    finish,
    folder_of,
    result,
    run,
    series,
    start,
    wait_for_step,
)
from tests.wandb_files import read_run

pytestmark = [pytest.mark.slow, pytest.mark.typical("a_killed_sweep")]

SWEEP = ("--multirun", *TINY, "steps=2", "run_dir=runs")
ENDLESS = (*SWEEP, "steps=1000000", "dataset.eval_split=none")
OPTUNA = ("hydra/sweeper=optuna", "hydra.sweeper.n_jobs=1")


def folders(cwd):
    return sorted(path.parent for path in cwd.glob("runs/*/run.json"))


def settings_of(folder):
    return yaml.safe_load((folder / "config.yaml").read_text())


def table_of(done):
    return done.stdout.rpartition("== The sweep ==")[2]


def wait_for_jobs(process, cwd, count, step=2):
    deadline = time.monotonic() + 600
    while len(folders(cwd)) < count:
        assert process.poll() is None, process.logs[1].read_text()
        assert time.monotonic() < deadline
        time.sleep(0.02)
    for folder in folders(cwd):
        wait_for_step(process, folder, step)


def assert_all_end(processes):
    _, alive = psutil.wait_procs(processes, timeout=60)
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in alive)


def test_a_killed_sweep_goes_on_and_a_longer_one_runs_only_the_new_value(tmp_path):
    command = (*SWEEP, "steps=60", "checkpoint_every=5", "tracker=wandb")
    killed = start(*command, "loader.threads=1,2", cwd=tmp_path)
    wait_for_jobs(killed, tmp_path, 2, step=7)
    workers = psutil.Process(killed.pid).children(recursive=True)
    killed.kill()
    assert_all_end(workers)
    first, second = folders(tmp_path)
    assert (result(first)["status"], result(second)["status"]) == ("finished", "running")

    done = run(*command, "loader.threads=1,2,3", cwd=tmp_path)
    counts = [done.stdout.count(x) for x in ("nothing was trained", "Resuming", "Starting a run")]
    assert counts == [1, 1, 1]
    assert [folder.name[-17:] for folder in folders(tmp_path)] == [
        f"-loader.threads_{count}" for count in (1, 2, 3)
    ]
    assert_same_bits(first, second)
    tracked = [read_run(folder) for folder in folders(tmp_path)]
    assert len({each.id for each in tracked}) == 3
    (group,) = {each.group for each in tracked}
    assert group.startswith("simclr-sweep-")
    assert {path.name for path in tmp_path.iterdir() if path.is_dir()} == {"runs"}


@pytest.mark.parametrize(
    ("swept", "message"),
    [
        ("batch_size=12,101", "100"),
        ("hardware.devices=1,5", "batch_size=12"),
        ("engine=lightning,jax", "engine=jax"),
    ],
)
def test_a_mistake_in_the_last_job_ends_a_grid_before_the_first(tmp_path, swept, message):
    done = run(*SWEEP, swept, cwd=tmp_path, status=2)
    assert message in done.stderr and "Traceback" not in done.stderr
    assert f"In the job {re.sub('=.*,', '=', swept)}" in done.stderr
    assert folders(tmp_path) == []


def test_under_joblib_a_failed_job_is_a_row_and_the_rest_are_ranked(tmp_path):
    command = (*SWEEP, "steps=6", "optimizer=sgd", "optimizer.warmup_epochs=0")
    command += ("hydra/launcher=joblib", "hydra.launcher.n_jobs=2", "sweep.metric=train/loss")
    done = run(*command, "optimizer.lr=1e30,0.0,2.25", cwd=tmp_path, status=1)
    by_rate = {settings_of(folder)["optimizer"]["lr"]: folder for folder in folders(tmp_path)}
    assert result(by_rate.pop(1e30))["status"] == "failed"
    best, worst = sorted(by_rate, key=lambda rate: series(by_rate[rate])[6])
    assert folder_of(done) == by_rate[best]
    rows = [line.split() for line in table_of(done).splitlines()]
    listed = [word for row in rows for word in row[:2] if word in ("0.0", "2.25", "1e+30")]
    assert listed[:3] == [str(best), str(worst), "1e+30"]
    assert "failed" in table_of(done).lower()


@pytest.mark.exhaustive
def test_sigterm_pauses_joblibs_jobs_and_starts_no_more(tmp_path):
    launcher = ("hydra/launcher=joblib", "hydra.launcher.n_jobs=2")
    sweep = start(*ENDLESS, *launcher, "seed=0,1,2", cwd=tmp_path)
    wait_for_jobs(sweep, tmp_path, 2)
    children = psutil.Process(sweep.pid).children(recursive=True)
    sweep.terminate()
    assert "The same command continues it" in finish(sweep, 128 + signal.SIGTERM).stdout
    assert [result(folder)["status"] for folder in folders(tmp_path)] == ["paused"] * 2
    assert_all_end(children)


def test_a_search_trains_all_ranks_alike_and_replays_its_trials(tmp_path):
    """Each rank runs a task that writes down the temperature that it was built with."""
    command = (*SWEEP, *OPTUNA, "hydra.sweeper.n_trials=2", "task.temperature=interval(0.1,1)")
    command += ("hardware.devices=2", "task._target_=tests.engines.lightning.noting.Noting")
    done = run(*command, cwd=tmp_path)
    tried = sorted(settings_of(folder)["task"]["temperature"] for folder in folders(tmp_path))
    assert len(set(tried)) == 2
    for rank in (0, 1):
        assert sorted(map(float, (tmp_path / f"rank{rank}.txt").read_text().split())) == tried
    scores = [result(folder)["metrics"]["eval/knn_top1"] for folder in folders(tmp_path)]
    assert result(folder_of(done))["metrics"]["eval/knn_top1"] == max(scores)

    again = run(*command, "hardware.devices=1", cwd=tmp_path)
    assert again.stdout.count("nothing was trained") == 2
    assert table_of(again) == table_of(done)


def test_a_search_outlives_failed_trials(tmp_path):
    for name in ("a", "b"):
        (tmp_path / "train" / name).mkdir(parents=True)
        (tmp_path / "train" / name / "broken.png").write_bytes(f"not a picture {name}".encode())
    command = (*SWEEP, *OPTUNA, "hydra/sweeper/sampler=grid", "batch_size=2", "seed=-1,0")
    command += ("dataset=folder", "dataset.path=.", "dataset.train_split=train")
    done = run(*command, "dataset.eval_split=none", cwd=tmp_path, status=2)
    for message in ("seed=-1", "broken.png", "No trial"):
        assert message in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.exhaustive
def test_a_job_that_submitit_requeues_is_saved_and_continues(tmp_path):
    sweep = start(*ENDLESS, "hydra/launcher=submitit_local", "hardware.devices=2", cwd=tmp_path)

    def job():
        children = psutil.Process(sweep.pid).children(recursive=True)
        return next(child for child in children if "submitit.core._submit" in child.cmdline())

    wait_for_jobs(sweep, tmp_path, 1)
    (folder,) = folders(tmp_path)
    job().send_signal(signal.SIGUSR2)
    while not (resumes := json.loads((folder / "environment.json").read_text()).get("resumes")):
        assert sweep.poll() is None, sweep.logs[1].read_text()
        time.sleep(0.05)
    saved = resumes[0]["step"]
    assert saved >= 2 and saved % 100  # no regular checkpoint
    wait_for_step(sweep, folder, saved + 2)
    job().terminate()
    finish(sweep, 128 + signal.SIGTERM)
    assert list(series(folder)) == list(range(1, result(folder)["step"] + 1))
    assert list(tmp_path.glob("outputs/submitit/*/*_log.out"))
