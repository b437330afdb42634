"""A recipe as users run it: with its loader, metrics, logging and checkpoints."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import framework
from benchmarks.contender import tick
from framework.training.loop import Training


def settings_of(recipe: str, engine: str, *overrides: str) -> Any:
    """The recipe's defaults, for more steps than any race lasts, and with no evaluation."""
    fixed = [f"engine={engine}", "hardware=cpu", "steps=1000000", "eval_every=0", "run_dir=run"]
    return framework.compose(recipe, [*fixed, *overrides])


@contextmanager
def watching(watch: Callable[[int, float], None]) -> Iterator[None]:
    """Inside, a run tells `watch` of its steps, and of the seconds that they waited for data."""
    advance = Training.advance

    def telling(self: Training, rows: list[dict[str, float]], waited: float) -> bool:
        going = advance(self, rows, waited)
        watch(len(rows), waited)
        return going

    with patch.object(Training, "advance", telling):
        yield


def train(recipe: str, engine: str) -> None:
    with watching(lambda steps, _: tick(steps)):
        framework.run(settings_of(recipe, engine))
