"""The benchmarks' arithmetic and machinery. Nothing here judges a speed."""

import itertools
import time

import numpy as np
import psutil
import pytest

from benchmarks.race import Contender, Timing, race, rates_in_rounds, running_time
from benchmarks.table import Row, race_cells
from framework.errors import RunError

pytestmark = pytest.mark.slow


def test_time_spent_stopped_does_not_count():
    turns = [(0, 10), (20, 21), (30, 32)]
    np.testing.assert_allclose(running_time(np.array([9, 20.5, 25, 31]), turns), [-1, 0.5, 1, 2])


def test_a_batch_across_two_rounds_is_shared_between_them():
    times, done = np.array([-1, 1, 1.5, 5.5]), np.array([10, 20, 30, 70])
    assert rates_in_rounds(times, done, seconds=2, rounds=2) == [10, 10]


def test_the_ratio_is_taken_round_by_round_against_the_fastest_peer():
    rates = {"ours": [90, 100, 500], "slow": [5, 5, 5], "fast": [30, 20, 20]}
    timings = {name: Timing(values, 7) for name, values in rates.items()}
    cells = race_cells(Row("work", "ours", ["slow", "fast"], 6), timings)
    assert cells[2] == "fast 20; slow 5"
    assert cells[4:6] == ("**5.00** (3.00 to 25.0)", "≥ 6, **missed**")
    longer = race_cells(Row("work", "slow", ["fast"], 4.5, as_time=True), timings)
    assert longer[4:6] == ("**4.00** (4.00 to 6.00)", "≤ 4.5")


def steady():
    for _ in itertools.count():
        time.sleep(0.01)
        yield "batch"


def broken():
    raise ValueError("no such images")


@pytest.mark.exhaustive
def test_contenders_are_timed_or_explained_and_never_left_behind():
    before = set(psutil.Process().children())
    (timing,) = race([Contender("steady", f"{__name__}.steady")], 0.2, 3).values()
    assert len(timing.rates) == 3 and min(timing.rates) > 0 and timing.megabytes > 1
    with pytest.raises(RunError, match=r"(?s)second ended early.*no such images"):
        race(
            [Contender("first", f"{__name__}.steady"), Contender("second", f"{__name__}.broken")],
            1,
            1,
        )
    assert set(psutil.Process().children()) <= before
