import math
from fractions import Fraction

import pytest

import framework
from framework.config.schedule import Schedule


def schedule(examples, *overrides):
    settings = framework.compose("simclr", overrides)
    return Schedule.of(settings, Fraction(examples, settings.batch_size), extra=1)


@pytest.mark.parametrize(
    ("dataset", "examples", "steps", "warmup", "peak"),
    [("cifar10", 50_000, 97_657, 976, 2.0), ("imagenet", 1_281_167, 31_279, 3_127, 4.8)],
)
def test_the_published_schedules(dataset, examples, steps, warmup, peak):
    ours = schedule(examples, f"dataset={dataset}")
    assert (ours.steps, ours.warmup_steps) == (steps, warmup)
    for t in (0, 1, warmup - 1):
        assert ours.learning_rate(t) == pytest.approx(peak * t / warmup)
    for t in (warmup, warmup + 1, steps // 2, steps - 1):
        angle = math.pi * (t - warmup) / (steps - warmup)
        assert ours.learning_rate(t) == pytest.approx(peak * math.cos(angle / 2) ** 2)
    assert ours.learning_rate(steps) == ours.learning_rate(steps + 5) == 0


def test_steps_win_over_epochs():
    assert schedule(1000, "epochs=3", "steps=7").steps == 7
    assert schedule(1000, "steps=0").steps == schedule(1000, "epochs=0").steps == 0


def test_fractions_of_an_epoch_are_counted_exactly():
    assert schedule(200, "epochs=0.29", "batch_size=2").steps == 29 + 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("overrides", "formula"),
    [
        (["schedule=constant"], lambda t: 1),
        (["schedule=linear"], lambda t: 1 - t / 40),
        (["schedule=linear", "decay_from=0.5"], lambda t: min(1, 2 - t / 20)),
        (["schedule=step", "step_epochs=1.5"], lambda t: 0.1 ** (t // 15)),
        (["schedule=inverse_sqrt", "warmup_steps=4"], lambda t: min(t / 4, 2 / max(t, 1) ** 0.5)),
        (["schedule=linear", "per_epoch=true"], lambda t: 1 - t // 10 / 4),
        (
            ["schedule=constant", "warmup_steps=5", "warmup_from=0.5"],
            lambda t: min(1, 0.5 + t / 10),
        ),
    ],
)
def test_the_other_shapes(overrides, formula):
    given = ["lr=1", "lr_scaling=none", "warmup_epochs=0", *overrides]
    settings = framework.compose("simclr", ["steps=40", *(f"optimizer.{each}" for each in given)])
    schedule = Schedule.of(settings, Fraction(10))
    assert [schedule.learning_rate(t) for t in range(40)] == pytest.approx(
        [formula(t) for t in range(40)]
    )
