from types import SimpleNamespace

import pytest

from framework.config.schema import HardwareSettings
from framework.machine.cluster import Rank
from framework.training import pacing


@pytest.mark.parametrize(
    ("name", "step_seconds", "expected"),
    [("tpu", 0.01, 100), ("tpu", 0.5, 10), ("tpu", 20, 1), ("cpu", 0.25, 4)],
)
def test_a_call_stays_within_seconds(monkeypatch, name, step_seconds, expected):
    clock, lengths = SimpleNamespace(now=0.0), []
    monkeypatch.setattr(pacing, "monotonic", lambda: clock.now)
    call = pacing.CallLength(
        HardwareSettings(name, steps_per_call=100), SimpleNamespace(rank=Rank())
    )
    for overhead in (60, 0, 0, 0):  # the first call compiles
        call.begin()
        lengths.append(call.steps)
        clock.now += overhead + call.steps * step_seconds
        call.end(call.steps)
        clock.now += 300  # an evaluation
    assert lengths == [1, 1, expected, expected]
