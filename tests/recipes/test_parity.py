"""One experiment on every engine and device count, from the same weights.

Replicas take different slices of each batch, and BatchNorm and the negatives span all of them.
"""

import json
import re
from typing import NamedTuple

import numpy as np
import pytest

import framework
from tests.launching import (
    ENGINES,
    finish,
    result,
    series,
    start,
    tensorflow_workers,
    torch_ranks,
    weights,
)
from tests.recipes import many_runs
from tests.recipes.cases import all_cases
from tests.recipes.cases.simclr import CASE as SIMCLR
from tests.recipes.method_cases import METHODS, SINKHORN

pytestmark = pytest.mark.slow

# One step of plain SGD moves each weight by RATE times its raw gradient. LARS and Adam would hide
# a wrong scale. The rate is large so that the difference keeps all of float32's digits.
RATE = 2.0**20
GRADIENT = (
    *("optimizer=sgd", "optimizer.lr_scaling=none", f"optimizer.lr={RATE}", "steps=1"),
    *("optimizer.nesterov=false", "optimizer.warmup_epochs=0", "dataset.eval_split=none"),
)
# By recipe. Turning the direction round makes an early step the best, and lets patience run out.
CHOOSING = {
    "classify": ("keep_best=top1", "+task.metrics={eval/top1:minimize}"),
    "seq2seq": ("keep_best=perplexity", "+task.metrics={eval/perplexity:maximize}"),
}


class Setup(NamedTuple):
    engine: str
    devices: int = 1
    workers: int = 1

    def __str__(self):
        return f"{self.engine}-{self.workers}x{self.devices}"


REFERENCE = Setup("lightning")
FOR_ALL = [Setup("lightning", 2), Setup("tensorflow"), Setup("tensorflow", 2)]
# These differ only in how the runners connect, which is the same for every recipe.
FOR_SIMCLR = [Setup("lightning", 3), Setup("tensorflow", 3), Setup("tensorflow", workers=2)]
CASES = [*all_cases(), *METHODS, SINKHORN]
PAIRS = [(case, setup) for case in CASES for setup in FOR_ALL]
PAIRS += [(SIMCLR, setup) for setup in FOR_SIMCLR]


# Between them, these have every kind of network, and two replicas.
TYPICAL = {(x, Setup("tensorflow")) for x in ("simclr", "cyclegan", "seq2seq")}
TYPICAL |= {(name, REFERENCE) for name, _ in TYPICAL} | {("simclr", Setup("lightning", 2))}


def marked(case, *values):
    setup = next((value for value in values if isinstance(value, Setup)), REFERENCE)
    marks = [pytest.mark.exhaustive] * ((str(case), setup) not in TYPICAL)
    return pytest.param(case, *values, marks=marks)


class Runs:
    """Runs all that a setup has to when the first of it is asked for."""

    def __init__(self, root, needed):
        self.root, self.needed = root, needed
        for case in self._cases(REFERENCE):
            overrides = [*case.tiny, "steps=8", "dataset.eval_split=none", *case.start]
            overrides.append(f"run_dir={self.start(case)}")
            framework.run(framework.compose(case.recipe, overrides))

    def _cases(self, setup):
        own = [case for case, its in self.needed if setup in (its, REFERENCE)]
        return [case for case in CASES if case in own]

    def start(self, case):
        return self.root / "start" / str(case)

    def folder(self, case, setup, name):
        if not (self.root / str(setup)).exists():
            self._run(setup)
        return self.root / str(setup) / str(case) / name

    def _commands(self, case, setup):
        shared = [case.recipe, *case.tiny, f"init_from={self.start(case)}", "hardware.threads=1"]
        shared += [f"engine={setup.engine}", f"hardware.devices={setup.devices}"]
        named = {"gradient": (*GRADIENT, *case.gradient)}
        named |= {name: ("precision=float64", "steps=10", *x) for name, x in case.variants.items()}
        if choice := CHOOSING.get(str(case)):
            named["best"] = ("precision=float64", "steps=10", "eval_every=2", "patience=2", *choice)
        for name, overrides in named.items():
            yield [*shared, *overrides, f"run_dir={setup}/{case}/{name}"]
        two = Setup(setup.engine, 2)
        if case is SIMCLR and (case, two) in self.needed:
            moved = [*shared, *named["adamw"], f"run_dir={two}/{case}/moved"]
            if setup == two:
                yield [*moved, "stop_after=4"]
            elif setup == Setup(setup.engine):
                assert result(self.folder(case, two, "moved"))["status"] == "paused"
                yield moved

    def _run(self, setup):
        cases = self._cases(setup)
        command = many_runs.command([run for case in cases for run in self._commands(case, setup)])
        environments = [{}]
        if setup.workers > 1:
            environments = tensorflow_workers(setup.workers)
        elif setup.engine == "lightning" and setup.devices > 1:
            environments = torch_ranks(setup.devices)
        options = {"cwd": self.root, "command": command, "warm": setup.engine}
        for process in [start(env=env, **options) for env in environments]:
            finish(process)


@pytest.fixture(scope="module")
def runs(request, tmp_path_factory):
    """Of the recipes and setups that the selected tests need."""
    tests = [item.callspec.params for item in request.session.items if item.path == request.path]
    needed = [(each["case"], each.get("setup", REFERENCE)) for each in tests]
    needed += [(case, Setup(setup.engine)) for case, setup in needed if case is SIMCLR]
    return Runs(tmp_path_factory.mktemp("parity"), needed)


def raw_gradient(runs, case, setup):
    before, after = weights(runs.start(case)), weights(runs.folder(case, setup, "gradient"))
    names = sorted(name for name in before if "running_" not in name)
    parts = {name: (before[name].astype(np.float64) - after[name]) / RATE for name in names}
    assert [n for n in names if not parts[n].any() and not re.search(case.inert, n)] == []
    return np.concatenate([part.ravel() for part in parts.values()])


def largest_gap(folder, reference):
    """Over ten losses, and every weight and buffer."""
    losses, expected = series(folder), series(reference)
    assert list(losses) == list(expected) == list(range(1, 11))
    arrays, wanted = weights(folder), weights(reference)
    assert arrays.keys() == wanted.keys()
    assert {array.dtype for array in arrays.values()} == {np.dtype(np.float64)}
    gaps = [np.abs(arrays[name] - wanted[name]).max() for name in wanted]
    return np.max([*gaps, *(abs(losses[step] - expected[step]) for step in expected)])


@pytest.mark.parametrize(("case", "setup"), [marked(*pair) for pair in PAIRS], ids=str)
def test_first_loss_and_raw_gradient_in_float32(runs, case, setup):
    loss, expected = (series(runs.folder(case, x, "gradient"))[1] for x in (setup, REFERENCE))
    gradient, wanted = raw_gradient(runs, case, setup), raw_gradient(runs, case, REFERENCE)
    error = np.linalg.norm(gradient - wanted) / np.linalg.norm(wanted)
    print(f"{case} {setup}: loss {abs(loss - expected):.1e}, gradient {error:.1e}")
    assert abs(loss - expected) < 1e-5
    assert error < 1e-4


@pytest.mark.parametrize(
    ("case", "setup", "variant"),
    [marked(case, setup, variant) for case, setup in PAIRS for variant in case.variants],
    ids=str,
)
def test_ten_steps_in_float64(runs, case, setup, variant):
    gap = largest_gap(runs.folder(case, setup, variant), runs.folder(case, REFERENCE, variant))
    print(f"{case} {setup} {variant}: {gap:.1e}")
    assert gap < 1e-6


@pytest.mark.parametrize(
    ("case", "variant"), [marked(case, name) for case in CASES for name in case.variants], ids=str
)
def test_those_steps_move_every_weight_by_more_than_the_tolerance(runs, case, variant):
    before, after = weights(runs.start(case)), weights(runs.folder(case, REFERENCE, variant))
    still = [name for name in before if np.abs(after[name] - before[name]).max() <= 1e-4]
    assert [name for name in still if not re.search(case.inert, name)] == []


@pytest.mark.parametrize(
    ("case", "setup"), [marked(*x) for x in PAIRS if str(x[0]) in CHOOSING], ids=str
)
def test_the_same_step_is_kept_and_the_run_stops_at_the_same_step(runs, case, setup):
    folder, reference = (runs.folder(case, x, "best") for x in (setup, REFERENCE))
    ours, theirs = result(folder), result(reference)
    assert ours.pop("metrics") == pytest.approx(theirs.pop("metrics"), abs=1e-6)
    assert ours == theirs and ours["best_step"] < ours["step"] < 10
    for name, array in weights(reference).items():
        np.testing.assert_allclose(weights(folder)[name], array, atol=1e-6, rtol=0)


@pytest.mark.parametrize(
    ("case", "setup"), [marked(SIMCLR, x) for x in (REFERENCE, *FOR_ALL, *FOR_SIMCLR)], ids=str
)
@pytest.mark.parametrize(("variant", "count"), [("lars", 499), ("adamw", 2)])
def test_evaluation_counts_each_example_once(runs, case, setup, variant, count):
    metrics, wanted = (result(runs.folder(case, x, variant))["metrics"] for x in (setup, REFERENCE))
    assert metrics["eval/count"] == count
    for key in ("eval/knn_top1", "eval/top1", "eval/top5"):
        assert metrics[key] == wanted[key]


@pytest.mark.parametrize(("case", "setup"), [marked(SIMCLR, Setup(x, 2)) for x in ENGINES], ids=str)
def test_a_run_stopped_on_two_devices_resumes_on_one(runs, case, setup):
    unbroken = runs.folder(case, Setup(setup.engine), "adamw")
    moved = runs.folder(case, setup, "moved")
    environment = json.loads((moved / "environment.json").read_text())
    (resume,) = environment["resumes"]
    assert (len(environment["devices"]), len(resume["devices"]), resume["step"]) == (2, 1, 4)
    assert largest_gap(moved, unbroken) < 1e-6
