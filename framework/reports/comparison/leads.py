"""Whether a row's lead is more than the seeds' noise."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from framework.evaluation.metrics import describe
from framework.reports.comparison.table import Comparison, Row, declared_direction

_LEVEL = 0.05
RULE = f"Bold: ahead of all others on its data, by Welch's t-test over the seeds (p < {_LEVEL})."


def leader(comparison: Comparison, rows: Sequence[Row], metric: str) -> Row | None:
    """Return the row that a test puts ahead of each of these others, if there is one."""
    direction = comparison.direction
    if direction and metric != comparison.metrics[0]:
        runs = [run for row in rows for run in row.runs]
        direction = declared_direction(metric, runs) if describe(metric).ranks else None
    scores = {place: x for place, row in enumerate(rows) if (x := row.score(metric)) is not None}
    if not direction or len(scores) < 2 or any(row.on_test for row in rows):
        return None
    best = rows[(max if direction == "maximize" else min)(scores, key=scores.__getitem__)]
    others = (rows[place] for place in scores if rows[place] is not best)
    differs = (_differ(_by_seed(best, metric), _by_seed(other, metric)) for other in others)
    return best if not best.incomplete and all(differs) else None


def _by_seed(row: Row, metric: str) -> list[float]:
    """Average each seed's runs, since folds share their training data and so are no repeats."""
    scores: dict[Any, list[float]] = defaultdict(list)
    for run in row.finished:
        if metric in run.metrics:
            scores[run.settings.get("seed")].append(run.metrics[metric])
    return [statistics.fmean(own) for own in scores.values()]


def _differ(first: list[float], second: list[float]) -> bool:
    """Seeds that all score alike say nothing of the noise."""
    if min(len(first), len(second)) < 2 or len({*first}) == len({*second}) == 1:
        return False
    from scipy.stats import ttest_ind_from_stats

    moments = ((statistics.fmean(x), statistics.stdev(x), len(x)) for x in (first, second))
    test = ttest_ind_from_stats(*next(moments), *next(moments), equal_var=False)
    return bool(test.pvalue < _LEVEL)
