"""Jobs of several processes, started by us, by torchrun and as SLURM would."""

import json
import signal
import sys
from dataclasses import replace

import numpy as np
import psutil
import pytest
from PIL import Image

import framework
from framework.data.order import batch_rows
from framework.rng.namespace import NUMPY
from framework.runs.checkpoints import load_checkpoint
from framework.training.job import prepare
from tests.launching import (
    ONE_LAYER,
    TINY,
    assert_same_bits,
    finish,
    folder_of,
    rendezvous,
    result,
    run,
    series,
    start,
    tensorflow_workers,
    torch_ranks,
    wait_for_step,
)

pytestmark = pytest.mark.slow

SHORT = (*TINY, "steps=40", "dataset.eval_split=none", "checkpoint_every=4")
ENDLESS = (*SHORT, "steps=1000000", "run_dir=run")


@pytest.fixture(scope="module")
def two_processes(tmp_path_factory):
    return folder_of(run(*SHORT, "hardware.devices=2", cwd=tmp_path_factory.mktemp("two")))


def on_two_nodes(tmp_path, environments, *arguments, warm=None):
    """Each node has a working directory of its own: they share no files."""
    nodes = [tmp_path / "node0", tmp_path / "node1"]
    for node in nodes:
        node.mkdir(exist_ok=True)
    pairs = zip(nodes, environments, strict=True)
    return [start(*arguments, cwd=node, env=env, warm=warm) for node, env in pairs]


def test_all_ranks_share_one_folder(two_processes):
    assert list(two_processes.parent.iterdir()) == [two_processes]
    assert len(json.loads((two_processes / "environment.json").read_text())["devices"]) == 2
    assert list(series(two_processes)) == list(range(1, 41))


@pytest.mark.exhaustive
def test_two_nodes_pause_together_then_resume_under_slurm_and_torchrun(two_processes, tmp_path):
    folder = tmp_path / "node0" / "run"
    command, shared = (*SHORT, "run_dir=run"), rendezvous()
    environments = [shared | {"NODE_RANK": node} for node in "01"]
    launchers = on_two_nodes(tmp_path, environments, *command, "hardware.nodes=2")
    wait_for_step(launchers[0], folder, 2)
    launchers[1].send_signal(signal.SIGUSR1)  # to one node only
    for launcher in launchers:
        assert folder_of(finish(launcher, 128 + signal.SIGUSR1)) == folder
    assert result(folder)["status"] == "paused"

    shared = rendezvous() | {"SLURM_STEP_NUM_TASKS": "2", "SLURM_STEP_NUM_NODES": "2"}
    shared |= {"SLURM_NTASKS": "2", "SLURM_JOB_ID": "7", "SLURM_STEP_NODELIST": "127.0.0.1"}
    del shared["MASTER_ADDR"]
    environments = [shared | {"SLURM_PROCID": task, "SLURM_LOCALID": "0"} for task in "01"]
    for task in on_two_nodes(tmp_path, environments, *command, "stop_after=39"):
        finish(task)
    assert result(folder)["step"] == 39
    assert not (tmp_path / "node1" / "run").exists()

    shared = rendezvous()
    torchrun = (sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2")
    torchrun += ("--master-addr=127.0.0.1", f"--master-port={shared['MASTER_PORT']}")
    torchrun += ("--local-addr=127.0.0.1", "-m", "recipes.simclr")
    done = run(*command, cwd=tmp_path / "node0", command=torchrun, env=shared)
    assert done.stdout.splitlines().count(str(folder)) == 1
    assert_same_bits(folder, two_processes)


def test_ranks_with_other_settings_are_refused(tmp_path):
    shared, options = rendezvous(), {"cwd": tmp_path, "warm": "lightning"}
    launchers = [
        start(*SHORT, "hardware.nodes=2", f"seed={n}", env=shared | {"NODE_RANK": n}, **options)
        for n in "01"
    ]
    errors = [finish(launcher, 2).stderr for launcher in launchers]
    assert all("Rank 1 has other settings" in error for error in errors)
    assert "seed: 0 there, 1 here" in errors[1]
    assert not (tmp_path / "outputs").exists()


def assert_ends_when_the_other_is_killed(first, second):
    second.kill()
    finish(second, -signal.SIGKILL)
    error = finish(first, 1).stderr
    assert "Rank 0 has lost the other ranks" in error and "Traceback" not in error


def test_a_rank_that_another_launcher_started_ends_when_its_peer_dies(tmp_path):
    ranks = on_two_nodes(tmp_path, torch_ranks(2), *ENDLESS, warm="lightning")
    folder = tmp_path / "node0" / "run"
    wait_for_step(ranks[0], folder, 5)
    assert_ends_when_the_other_is_killed(*ranks)
    assert load_checkpoint(folder).step >= 4


@pytest.mark.exhaustive
def test_tensorflow_workers_pause_together_resume_from_the_chief_and_end_if_one_dies(tmp_path):
    folder, command = tmp_path / "node0" / "run", (*ENDLESS, ONE_LAYER, "engine=tensorflow")
    workers = on_two_nodes(tmp_path, tensorflow_workers(2), *command)
    wait_for_step(workers[0], folder, 2)
    workers[1].terminate()
    for worker in workers:
        finish(worker, 128 + signal.SIGTERM)
    step = result(folder)["step"] + 3
    for worker in on_two_nodes(tmp_path, tensorflow_workers(2), *command, f"stop_after={step}"):
        finish(worker)
    assert list(series(folder)) == list(range(1, step + 1))
    workers = on_two_nodes(tmp_path, tensorflow_workers(2), *command)
    wait_for_step(workers[0], folder, step + 5)
    assert_ends_when_the_other_is_killed(*workers)
    assert load_checkpoint(folder).step > step
    assert not (tmp_path / "node1" / "run").exists()


@pytest.mark.exhaustive
@pytest.mark.parametrize("victim", ["launcher", "worker"])
def test_no_worker_outlives_a_killed_process(tmp_path, victim):
    launcher = start(*ENDLESS, "hardware.devices=2", cwd=tmp_path)
    wait_for_step(launcher, tmp_path / "run", 5)
    workers = psutil.Process(launcher.pid).children()
    assert len(workers) == 2
    if victim == "launcher":
        launcher.kill()
        finish(launcher, -signal.SIGKILL)
    else:
        workers[1].kill()
        assert "SIGKILL" in finish(launcher, 1).stderr
    _, alive = psutil.wait_procs(workers, timeout=10)
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in alive)


@pytest.mark.exhaustive
def test_a_broken_file_on_any_rank_is_named_without_a_traceback(tmp_path):
    (tmp_path / "photos").mkdir()
    for number in range(12):
        Image.new("RGB", (16, 16)).save(tmp_path / "photos" / f"{number}.png")
    overrides = [*SHORT, "dataset=folder", f"dataset.path={tmp_path / 'photos'}"]
    overrides += ["dataset.train_split=train", "batch_size=4", "hardware.devices=2"]
    settings = framework.compose("simclr", overrides)
    (tmp_path / "photos" / "5.png").write_bytes(b"not a picture")
    feed = prepare(settings).feed("train")
    broken = feed.source.storage().paths.index(str(tmp_path / "photos" / "5.png"))
    rows = (batch_rows(NUMPY, replace(feed, seed=seed), np.array(2)).id for seed in range(100))
    seed = next(seed for seed, ids in enumerate(rows) if broken in ids[2:])  # rank 1's half
    done = run(*overrides, f"seed={seed}", "run_dir=run", cwd=tmp_path, status=2)
    assert "5.png" in done.stderr and "Traceback" not in done.stderr
    assert "saved at step 2" in done.stderr and result(tmp_path / "run")["step"] == 2
