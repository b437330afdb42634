import signal

import pytest
import torch

import framework
from framework.engines.lightning.tasks.simclr import SimCLR
from tests.commands import result
from tests.engines.runner_cases import *  # noqa: F403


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


def test_running_out_of_memory_names_the_batch_size(train, monkeypatch):
    monkeypatch.setattr(SimCLR, "step", lambda *arguments: torch.empty(2**60, dtype=torch.uint8))
    with pytest.raises(framework.RunError, match="out of memory with batch_size=12"):
        train("steps=2")
