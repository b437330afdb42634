"""Every recipe on a device that is not the CPU: see second_device.py for what it refuses."""

import json
import sys

import numpy as np
import pytest

from tests.launching import ONE_LAYER, result, run, series, weights
from tests.recipes.cases import all_cases

pytestmark = [pytest.mark.slow, pytest.mark.exhaustive]

SHARED = ("steps=4", "hardware.steps_per_call=2", "hardware.channels_last=false")
_ONE_LAYER = ONE_LAYER.format(engine="lightning")
_TINY = {str(case): (case.recipe, *case.tiny) for case in all_cases()}
_STATEFUL = {
    str(case): [x for x in case.stateful if x != "dataset.eval_split=none"] for case in all_cases()
}
CASES = {
    **{recipe: (*tiny, *_STATEFUL[recipe]) for recipe, tiny in _TINY.items()},
    # Only a CPU draws its own dropout masks, so this rate takes the other path but drops nothing.
    "seq2seq": (*_TINY["seq2seq"], "model.dropout=1e-9", "model.attention_dropout=1e-9"),
    "vit": (*_TINY["vit"], "model.drop_path=1e-9", "optimizer=sgd", "precision=float64"),
    **{
        name: (*_TINY[name], *_STATEFUL[name], "dataset.eval_split=validation")
        for name in ("labels", "numbers")
    },
    "resident": (
        *_TINY["simclr"],
        _ONE_LAYER,
        "loader=resident",
        "augmentation=simclr",
        "optimizer=lars",
    ),
    "finish": (*_TINY["classify"], *_STATEFUL["classify"], "loader.finish=device", "optimizer=sgd"),
    "gradient-cache": (*_TINY["simclr"], _ONE_LAYER, "accumulate=2"),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("second_device")
    run(cwd=folder, command=(sys.executable, "-m", "tests.engines.lightning.second_device_runs"))
    return folder


def finding(folder, name):
    return json.loads((folder / "findings.json").read_text())[name]


def calls_of(folder, name):
    """All but the first, which also set the run up."""
    found = finding(folder, name)
    assert not found["error"], found["error"]
    assert len(found["calls"]) > 1
    return found["calls"][1:]


@pytest.mark.parametrize("name", CASES)
def test_a_paused_run_trains_and_evaluates_as_an_unbroken_one_on_the_cpu(folder, name):
    calls_of(folder, name)
    ours, cpu = folder / name / "second", folder / name / "cpu"
    assert series(ours) == pytest.approx(series(cpu), rel=1e-5)
    assert any(key.startswith("eval/") for key in result(ours)["metrics"])
    assert result(ours)["metrics"] == pytest.approx(result(cpu)["metrics"], rel=1e-4)
    expected = weights(cpu)
    for key, array in weights(ours).items():
        np.testing.assert_allclose(array, expected[key], rtol=1e-4, atol=1e-6, err_msg=key)


@pytest.mark.parametrize("name", CASES)
def test_the_host_waits_once_in_a_call(folder, name):
    for call in calls_of(folder, name):
        assert len(call["waits"]) == 1, call


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("host operand", "two devices"),
        ("wait_event", "without wait_event"),
        ("record_stream", "without record_stream"),
    ],
)
def test_a_planted_fault_is_refused(folder, fault, message):
    assert message in finding(folder, fault)["error"]


@pytest.mark.parametrize("fault", ["item", "boolean index", "upload"])
def test_a_planted_wait_is_counted(folder, fault):
    for call in calls_of(folder, fault):
        assert len(call["waits"]) == 1 + call["steps"], call
