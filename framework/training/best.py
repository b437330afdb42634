"""`keep_best` and `patience`: the metric that they watch, and which evaluation is the best."""

import math
from collections.abc import Iterable, Mapping

from framework.config.schema import Settings
from framework.errors import UserError
from framework.evaluation.metrics import (
    describe,
    direction_of,
    headline_metrics,
    known_scores,
)
from framework.runs.checkpoints import Best
from framework.runs.state import Result


def check_metric(settings: Settings) -> None:
    """Refuse a `keep_best` that no evaluation can have, or whose direction nothing declares."""
    key = settings.best_metric
    if key is None or key in _usable([key], settings):
        return
    choices = _names([*settings.task.metrics, *known_scores()], settings)
    raise UserError(
        f"keep_best={settings.keep_best} is not an evaluation score with a known direction.\n"
        f"Choose one that this task has from: {choices}.\n"
        "A score of your own needs its direction in task.metrics."
    )


def watched_metric(settings: Settings, metrics: Iterable[str]) -> str:
    """Return which of an evaluation's keys chooses: that of `keep_best`, or else the headline."""
    usable = _usable(metrics, settings)
    key = settings.best_metric or next((each for each in usable if describe(each).ranks), None)
    if key in usable:
        return key
    cause = (
        f"keep_best={settings.keep_best} is not a score of this task on this data."
        if key
        else "This task has no headline score on this data, for keep_best or patience to watch."
    )
    if not usable:
        raise UserError(f"{cause}\nIt has no scores, so leave out keep_best and patience.")
    raise UserError(f"{cause}\nSet keep_best to one of: {_names(usable, settings)}.")


def better_of(
    best: Best | None, key: str, step: int, metrics: Mapping[str, float], settings: Settings
) -> Best | None:
    """Return the best evaluation after one more. Of equal ones, the earliest stays."""
    if key not in metrics or not all(map(math.isfinite, metrics.values())):
        return best
    sign = 1 if direction_of(key, settings.task.metrics) == "maximize" else -1
    if best and sign * metrics[key] <= sign * best.score:
        return best
    return Best(key, step, float(metrics[key]))


def describe_kept(result: Result) -> list[str]:
    """Say which step the weights and the scores of a run that chooses belong to."""
    step, key = result.best_step, result.best_metric
    if step is None or key is None:
        return []
    if result.status != "finished":
        return [f"The best {key} so far is that of step {step:,}; checkpoint=best takes it."]
    tested = any(each.startswith("test/") for each in result.metrics)
    return [
        f"Kept step {step:,} of the {result.step:,} trained, which has the best {key}. "
        "The weights and these scores are that step's.",
        f"The {'test' if tested else 'eval'}/ scores are of examples that chose nothing.",
    ]


def _usable(keys: Iterable[str], settings: Settings) -> list[str]:
    scores = (key for key in headline_metrics(keys) if key.startswith("eval/"))
    bounds = ("_low", "_high")
    return [x for x in scores if direction_of(x, settings.task.metrics) and not x.endswith(bounds)]


def _names(keys: Iterable[str], settings: Settings) -> str:
    return ", ".join(key.removeprefix("eval/") for key in _usable(keys, settings))
