"""What a sweep aims at: a metric, and whether a higher or a lower value is better."""

import math
from collections.abc import Mapping
from typing import NamedTuple, Self

from omegaconf import DictConfig

from framework.cli.sweeps.job import JobOutcome
from framework.cli.sweeps.plugins import chosen_direction
from framework.config.schema import AUTO
from framework.config.values import check_choice, require
from framework.errors import UserError
from framework.evaluation.metrics import describe, direction_of, headline_metrics, unknown_direction

_DIRECTIONS = ("maximize", "minimize")


class Goal(NamedTuple):
    metric: str | None
    direction: str | None  # None until the command or a task has declared it

    @classmethod
    def of(cls, config: DictConfig) -> Self:
        """Return the goal as far as the command gives it."""
        metric, ours = config.sweep.metric, config.sweep.direction
        wanted = "its `eval/` key: nothing is chosen on the test split, which scores the winner"
        require(not (metric or "").startswith("test/"), "sweep.metric", metric, wanted)
        check_choice("sweep.direction", ours, ("auto", *_DIRECTIONS))
        if (theirs := chosen_direction(config.hydra)) is None:
            return cls(metric, None if ours == "auto" else ours)
        check_choice("hydra.sweeper.direction", theirs, _DIRECTIONS)
        if ours not in ("auto", theirs):
            raise UserError(
                f"hydra.sweeper.direction={theirs} contradicts sweep.direction={ours}. Set one."
            )
        return cls(metric, theirs)

    def directed(self, declared: Mapping[str, str]) -> Self:
        """Take a missing direction from a task's `metrics` or from Tandem's, or else refuse."""
        if self.direction or self.metric in (None, "", AUTO):
            return self
        if (direction := direction_of(str(self.metric), declared)) is None:
            raise unknown_direction(str(self.metric), "sweep.direction")
        check_choice(f"task.metrics.{self.metric}", direction, _DIRECTIONS)
        return self._replace(direction=direction)

    def key_among(self, metrics: Mapping[str, float]) -> str | None:
        """Return the metric's key, if a job has it. `auto` is its headline score."""
        if self.metric != AUTO:
            return self.metric if self.metric in metrics else None
        scores = (key for key in headline_metrics(metrics) if key.startswith("eval/"))
        return next(
            (key for key in scores if describe(key).direction and describe(key).ranks), None
        )

    @property
    def search_direction(self) -> str | None:
        return self.direction or ("maximize" if self.metric == AUTO else None)

    def score(self, outcome: JobOutcome) -> float | None:
        """Return what a search optimises in `search_direction`."""
        result = outcome.result
        if result is None or result.status != "finished":
            return None
        key = self.key_among(result.metrics)
        if key is None or not math.isfinite(score := result.metrics[key]):
            return None
        return -score if not self.direction and describe(key).direction == "minimize" else score
