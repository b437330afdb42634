import resource
import shutil
import signal
from pathlib import Path

import pytest
import torch

import framework
from framework.engines.lightning.tasks.simclr import SimCLR
from framework.runs.checkpoints import newest_first
from tests.engines.accumulation_cases import *  # noqa: F403
from tests.engines.runner_cases import *  # noqa: F403
from tests.engines.runner_cases import PLAIN_SGD, assert_shared_task_descended
from tests.launching import (
    ONE_LAYER,
    TINY,
    assert_same_bits,
    finish,
    result,
    series,
    start,
    torch_ranks,
)

pytestmark = pytest.mark.slow


@pytest.fixture
def engine():
    return "lightning"


@pytest.fixture
def features_of():
    def features(network, images):
        assert not network.training
        with torch.no_grad():
            return network(torch.from_numpy(images).movedim(-1, 1).contiguous()).numpy()

    return features


def test_a_second_ctrl_c_interrupts_at_once_and_leaves_a_run_that_resumes(train, monkeypatch):
    def interrupted(*arguments):
        signal.raise_signal(signal.SIGINT)
        signal.raise_signal(signal.SIGINT)

    handler = signal.getsignal(signal.SIGINT)
    with monkeypatch.context() as patch:
        patch.setattr(SimCLR, "step", interrupted)
        with pytest.raises(KeyboardInterrupt):
            train("steps=2", "run_dir=run")
    assert signal.getsignal(signal.SIGINT) is handler
    assert result("run")["status"] == "paused"
    assert train("steps=2", "run_dir=run").status == "finished"


def test_a_batch_that_does_not_fit_shows_before_the_baseline_with_an_accumulate_that_does(
    settings, monkeypatch
):
    def embed(task, batch, real=SimCLR.embed):
        torch.empty(2**60 * (len(batch["id"]) > 6), dtype=torch.uint8)
        return real(task, batch)

    monkeypatch.setattr(SimCLR, "embed", embed)
    with pytest.raises(framework.RunError, match=r"(?s)batch_size=12.*accumulate=2"):
        framework.run(settings("steps=2", "run_dir=whole"))
    assert series("whole", "eval/knn_top1_untrained") == {}
    assert framework.run(settings("steps=2", "accumulate=2")).status == "finished"


def test_metric_keys_may_vary_within_a_call(train):
    task = "task._target_=tests.engines.lightning.own_task.Varying"
    folder = train(ONE_LAYER, task, "steps=6", "hardware.steps_per_call=10").folder
    assert series(folder, "train/odd") == {1: 1, 3: 3, 5: 5}
    assert series(folder, "train/third") == {3: -3, 6: -6}
    assert series(folder) == series(train(ONE_LAYER, "steps=6").folder)


def test_a_moved_run_goes_on_with_moved_data_but_not_with_changed_data(train, photos, tmp_path):
    unbroken = train(*photos, "run_dir=unbroken").folder
    train(*photos, "run_dir=here", "stop_after=1")
    shutil.move("here", "there")
    shutil.move("photos", "pictures")
    moved = (*photos, "dataset.path=pictures", "run_dir=there")
    shutil.copy("pictures/0.jpg", "pictures/new.jpg")
    with pytest.raises(framework.UserError, match=r"(?s)dataset.*/there .*run_dir"):
        train(*moved)
    Path("pictures/new.jpg").unlink()
    assert_same_bits(train(*moved).folder, unbroken)


def test_a_full_disk_and_a_damaged_checkpoint_lose_nothing_that_was_saved(train, caplog):
    command = ("steps=6", "checkpoint_every=1")
    unbroken = train(*command, "run_dir=unbroken").folder
    newest = newest_first(train(*command, "run_dir=run", "stop_after=3").folder)[0]
    before = sorted(newest.parent.iterdir())
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (newest.stat().st_size // 2, limits[1]))
    try:
        with pytest.raises(framework.RunError, match=r"\brun\b.*File too large"):
            train(*command, "run_dir=run")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert sorted(newest.parent.iterdir()) == before
    newest.write_bytes(newest.read_bytes()[:-1] + b"!")
    assert_same_bits(train(*command, "run_dir=run").folder, unbroken)
    assert f"{newest} is damaged" in caplog.text


def test_a_parameter_that_no_checkpoint_would_hold_is_refused(train):
    with pytest.raises(framework.UserError, match=r"Forgetful .*\bshift\b"):
        train("task._target_=tests.engines.lightning.own_task.Forgetful")


@pytest.mark.slow
def test_ranks_average_the_gradient_of_a_parameter_outside_the_network(settings, tmp_path):
    chosen = (ONE_LAYER, "task._target_=tests.engines.lightning.own_task.Sharing", *PLAIN_SGD)
    command = (*TINY, *chosen, "dataset.eval_split=none", "run_dir=run")
    for rank in [start(*command, cwd=tmp_path, env=x, warm="lightning") for x in torch_ranks(2)]:
        finish(rank)
    assert_shared_task_descended(tmp_path / "run", settings(*chosen))
