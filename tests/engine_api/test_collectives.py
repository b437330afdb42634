"""Two real processes of each engine share values, wait for each other, and lose each other."""

import os
import pickle
import signal
import sys
import time
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest

import framework
from framework.engine_api import collectives as sharing
from framework.engine_api.loading import load_engine
from framework.errors import RunError, UserError
from framework.machine.cluster import inherited_rank
from framework.runs.checkpoints import Checkpoint
from framework.training import scoring
from framework.workloads.contrastive.workload import Contrastive
from tests.launching import (
    ENGINES,
    ONE_LAYER,
    TINY,
    finish,
    result,
    start,
    tensorflow_workers,
    torch_ranks,
)

pytestmark = pytest.mark.slow

TIMEOUT = 5  # seconds, in place of Gloo's 30 minutes
VALUES = np.random.default_rng(0).normal(size=(300, 700))
ARRAYS = {
    "large": VALUES,
    "transposed": VALUES.T,
    "strided": VALUES[::2, ::3],
    "odd": np.arange(5, dtype=np.float16),
    "read-only": np.frombuffer(b"abc", np.uint8),
    "scalar": np.array(7),
    "empty": np.zeros((0, 3)),
}


@pytest.fixture(scope="module", params=ENGINES)
def seen(request, tmp_path_factory):
    engine, folder = request.param, tmp_path_factory.mktemp("sharing")
    environments = torch_ranks(2) if engine == "lightning" else tensorflow_workers(2)
    options = {"cwd": folder, "command": (sys.executable, "-m", __name__), "warm": engine}
    first, second = (start(engine, env=env, **options) for env in environments)
    try:
        finish(second)
    finally:
        first.kill()
        first.wait(timeout=60)
    return pickle.loads((folder / "seen").read_bytes())


@pytest.mark.exhaustive
def test_a_checkpoint_arrives_whole_and_not_through_a_sum(seen):
    assert seen["checkpoint"].step == 5
    for name, array in ARRAYS.items():
        np.testing.assert_array_equal(seen["checkpoint"].weights[name], array, strict=True)
    assert seen["summed"] < 1000


def test_any_rank_can_be_the_source_and_errors_travel(seen):
    assert (seen["echo"], str(seen["error"])) == ("from 1", "a mistake")


def test_rank_0_may_work_for_longer_than_the_timeout(seen):
    assert seen["slow"] == "scored"


def test_a_rank_0_that_is_gone_is_noticed(seen):
    assert isinstance(seen["gone"], RunError)


@pytest.mark.exhaustive
def test_a_runs_scoring_may_outlast_the_timeout(tmp_path):
    options = {"cwd": tmp_path, "command": (sys.executable, "-m", __name__), "warm": "lightning"}
    for process in [start("slow-scoring", env=env, **options) for env in torch_ranks(2)]:
        finish(process)
    assert {"eval/knn_top1", "eval/knn_top1_untrained"} <= result(tmp_path / "run")[
        "metrics"
    ].keys()


def run_with_slow_scoring():
    """The timeout becomes short at the first scoring, since starting takes the ranks a while."""
    sharing._HEARTBEAT_SECONDS = 0.1
    infer, knn = scoring.run_passes, Contrastive._knn

    def infer_and_time_the_wait(workload, runner):
        outputs = infer(workload, runner)
        runner._process_group._control.set_timeout(timedelta(seconds=TIMEOUT))
        return outputs

    scoring.run_passes = infer_and_time_the_wait
    Contrastive._knn = lambda *given: time.sleep(TIMEOUT + 1) or knn(*given)
    overrides = [*TINY, ONE_LAYER.format(engine="lightning"), "steps=1", "run_dir=run"]
    framework.run(framework.compose("simclr", overrides))


def refuse():
    raise UserError("a mistake")


def main(engine):
    rank, sharing._HEARTBEAT_SECONDS = inherited_rank(engine), 0.1
    settings = framework.compose("simclr", ["hardware=cpu", f"engine={engine}"])
    process_group = load_engine(engine).connect(settings, rank)
    total, summed = process_group.total, []
    process_group.total = lambda values: summed.append(values.nbytes) or total(values)

    def outcome(produce):
        try:
            return sharing.broadcast(process_group, produce)
        except (UserError, RunError) as error:
            return error

    seen = {"checkpoint": outcome(lambda: Checkpoint(5, ARRAYS, {})), "summed": sum(summed)}
    echo = sharing.broadcast(process_group, lambda: f"from {rank.index}", 1)
    seen |= {"echo": outcome(lambda: echo), "error": outcome(refuse)}
    if engine == "lightning":
        process_group._control.set_timeout(timedelta(seconds=TIMEOUT))
    seen["slow"] = outcome(lambda: time.sleep(TIMEOUT + 1) or "scored")
    # A stopped process closes no socket, like a node without power. TensorFlow would take minutes.
    ending = signal.SIGSTOP if engine == "lightning" else signal.SIGKILL
    seen["gone"] = outcome(lambda: os.kill(os.getpid(), ending))
    Path("seen").write_bytes(pickle.dumps(seen))
    os._exit(0)


if __name__ == "__main__":
    run_with_slow_scoring() if sys.argv[1] == "slow-scoring" else main(sys.argv[1])
