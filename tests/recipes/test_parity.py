"""One experiment on every engine and device count, from the same weights.

Replicas take different slices of each batch, and BatchNorm and the negatives span all of them.
"""

import json
import sys
from typing import NamedTuple

import numpy as np
import pytest

import framework
from tests.commands import (
    ENGINES,
    TINY,
    finish,
    result,
    series,
    start,
    tensorflow_workers,
    torch_ranks,
    weights,
)

pytestmark = pytest.mark.slow

# One step of plain SGD moves each weight by RATE times its raw gradient. LARS and Adam would hide
# a wrong scale. The rate is large so that the difference keeps all of float32's digits.
RATE = 2.0**20
FLOAT64 = ("precision=float64", "steps=10", "optimizer.warmup_epochs=0.25")
CASES = {
    "gradient": (
        *("optimizer=sgd", "optimizer.lr_scaling=none", f"optimizer.lr={RATE}", "steps=1"),
        *("optimizer.nesterov=false", "optimizer.warmup_epochs=0", "dataset.eval_split=none"),
    ),
    "lars": (
        *(*FLOAT64, "optimizer=lars_cifar", "optimizer.lr=20", "hardware.steps_per_call=4"),
        "dataset.eval_split='train[-499:]'",
    ),
    "adamw": (*FLOAT64, "dataset.eval_split='validation[:2]'"),
}


class Setup(NamedTuple):
    engine: str
    devices: int = 1
    workers: int = 1

    def __str__(self):
        return f"{self.engine}-{self.workers}x{self.devices}"


REFERENCE = Setup("lightning")
OTHERS = [
    Setup("lightning", 2),
    Setup("lightning", 3),
    Setup("tensorflow"),
    Setup("tensorflow", 2),
    Setup("tensorflow", 3),
    Setup("tensorflow", workers=2),
]
each_other_setup = pytest.mark.parametrize("setup", OTHERS, ids=str)


class Runs:
    """Runs all cases of a setup when the first of them is asked for."""

    def __init__(self, root):
        self.root = root
        # Trained a little: a new network's residual branches are scaled by 0, and get no gradient.
        overrides = [*TINY, "steps=8", "optimizer.lr=0.03", "dataset.eval_split=none"]
        self.start = framework.run(
            framework.compose("simclr", [*overrides, f"run_dir={root / 'start'}"])
        ).folder

    def folder(self, setup, case):
        if not (self.root / str(setup)).exists():
            self._run(setup)
        return self.root / str(setup) / case

    def _run(self, setup):
        shared = [*TINY, f"engine={setup.engine}", f"hardware.devices={setup.devices}"]
        shared += [f"init_from={self.start}", "hardware.threads=1"]
        runs = [[*shared, *CASES[case], f"run_dir={setup}/{case}"] for case in CASES]
        moved = [*shared, *CASES["adamw"], f"run_dir={Setup(setup.engine, 2)}/moved"]
        if setup == Setup(setup.engine, 2):
            runs.append([*moved, "stop_after=4"])
        elif setup == Setup(setup.engine):
            assert result(self.folder(Setup(setup.engine, 2), "moved"))["status"] == "paused"
            runs.append(moved)
        environments = [{}]
        if setup.workers > 1:
            environments = tensorflow_workers(setup.workers)
        elif setup.engine == "lightning" and setup.devices > 1:
            environments = torch_ranks(setup.devices)
        command = (sys.executable, "-m", "tests.recipes.many_runs", json.dumps(runs))
        for process in [start(cwd=self.root, command=command, env=env) for env in environments]:
            finish(process)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return Runs(tmp_path_factory.mktemp("parity"))


def raw_gradient(runs, setup):
    before, after = weights(runs.start), weights(runs.folder(setup, "gradient"))
    names = sorted(name for name in before if "running_" not in name)
    parts = [(before[name].astype(np.float64) - after[name]) / RATE for name in names]
    assert all(part.any() for part in parts)
    return np.concatenate([part.ravel() for part in parts])


def largest_gap(folder, reference):
    """Over ten losses, and every weight and buffer."""
    losses, expected = series(folder), series(reference)
    assert list(losses) == list(expected) == list(range(1, 11))
    arrays, wanted = weights(folder), weights(reference)
    assert arrays.keys() == wanted.keys()
    assert {array.dtype for array in arrays.values()} == {np.dtype(np.float64)}
    gaps = [np.abs(arrays[name] - wanted[name]).max() for name in wanted]
    return np.max([*gaps, *(abs(losses[step] - expected[step]) for step in expected)])


@each_other_setup
def test_first_loss_and_raw_gradient_in_float32(runs, setup):
    loss, expected = (series(runs.folder(each, "gradient"))[1] for each in (setup, REFERENCE))
    gradient, wanted = raw_gradient(runs, setup), raw_gradient(runs, REFERENCE)
    error = np.linalg.norm(gradient - wanted) / np.linalg.norm(wanted)
    print(f"{setup}: loss {abs(loss - expected):.1e}, gradient {error:.1e}")
    assert abs(loss - expected) < 1e-5
    assert error < 1e-4


@each_other_setup
@pytest.mark.parametrize("case", ["lars", "adamw"])
def test_ten_steps_in_float64(runs, setup, case):
    gap = largest_gap(runs.folder(setup, case), runs.folder(REFERENCE, case))
    print(f"{setup} {case}: {gap:.1e}")
    assert gap < 1e-6


@pytest.mark.parametrize("case", ["lars", "adamw"])
def test_those_steps_move_every_weight_by_more_than_the_tolerance(runs, case):
    before, after = weights(runs.start), weights(runs.folder(REFERENCE, case))
    assert min(np.abs(after[name] - before[name]).max() for name in before) > 1e-4


@pytest.mark.parametrize("setup", [REFERENCE, *OTHERS], ids=str)
@pytest.mark.parametrize(("case", "count"), [("lars", 499), ("adamw", 2)])
def test_evaluation_counts_each_example_once(runs, setup, case, count):
    metrics, expected = (result(runs.folder(each, case))["metrics"] for each in (setup, REFERENCE))
    assert metrics["eval/count"] == count
    for key in ("eval/knn_top1", "eval/top1", "eval/top5"):
        assert metrics[key] == expected[key]


@pytest.mark.parametrize("engine", ENGINES)
def test_a_run_stopped_on_two_devices_resumes_on_one(runs, engine):
    unbroken = runs.folder(Setup(engine), "adamw")
    moved = runs.folder(Setup(engine, 2), "moved")
    environment = json.loads((moved / "environment.json").read_text())
    (resume,) = environment["resumes"]
    assert (len(environment["devices"]), len(resume["devices"]), resume["step"]) == (2, 1, 4)
    assert largest_gap(moved, unbroken) < 1e-6
