from fractions import Fraction

import numpy as np
import pytest

import framework
from framework.config.schedule import Schedule
from framework.training.averaging import WeightAverage
from tests.engines.formulas import weight_average


def averager(decay, every, warmup):
    given = {"average_decay": decay, "average_every": every, "warmup_steps": warmup}
    settings = framework.compose("simclr", [f"optimizer.{key}={x}" for key, x in given.items()])
    return WeightAverage(Schedule.of(settings, Fraction(10)))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("decay", "every", "warmup"), [(0.99, 32, 0), (0.9, 1, 0), (0.5, 4, 6), (0.9, 5, 10)]
)
def test_at_each_step_it_is_the_mean_with_exponential_shares(decay, every, warmup):
    average, history = averager(decay, every, warmup), np.random.default_rng(0).random((71, 3))
    for step in range(1, 71):
        weights = {"weight": history[step].copy(), "count": np.array(step)}
        average.update(step, weights.copy)
        expected = weight_average(history, step, decay, every, warmup)
        np.testing.assert_allclose(average.at(step, weights)["weight"], expected, 1e-12)
        assert average.at(step, weights)["count"] == step


def test_a_long_run_reaches_the_plain_moving_average():
    average, plain = averager(0.9, 2, 4), 0.0
    for step, value in enumerate(np.random.default_rng(0).random(600), 1):
        average.update(step, {"weight": np.array(value)}.copy)
        plain = plain if step % 2 else 0.9 * plain + 0.1 * value
    assert average.arrays["weight"] == pytest.approx(plain, rel=1e-12)
