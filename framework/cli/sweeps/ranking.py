"""The table that a sweep ends with, and its winners."""

import logging
from collections.abc import Sequence
from pathlib import Path

from framework.cli.sweeps.goal import Goal
from framework.cli.sweeps.job import JobOutcome
from framework.cli.sweeps.validation import PROBLEM_KEYS
from framework.config.schema import AUTO
from framework.evaluation.formatting import format_spread, format_table, printable
from framework.evaluation.metrics import describe, metric_order
from framework.reports.comparison import cells, sweeps
from framework.reports.comparison.table import Comparison, Row

_log = logging.getLogger(__name__)


def rank(outcomes: Sequence[JobOutcome], goal: Goal, on_test: bool = False) -> Comparison | None:
    """Compare the jobs that began. Scores `on_test` stay in the jobs' order."""
    jobs = [
        sweeps.JobScore(
            each.sweep_job.swept, each.result.folder if each.result else None, each.error
        )
        for each in outcomes
        if each.result or not each.signal
    ]
    if not jobs:
        return None
    results = [each.result for each in outcomes if each.result]
    known = {key for result in results if result.status == "finished" for key in result.metrics}
    if goal.metric == AUTO:
        goal = goal._replace(metric=None)
    elif known and goal.metric not in known:  # as for data without labels
        goal = Goal(None, None)
    ranked = not on_test or (goal.metric or "").startswith("train/")
    return sweeps.compare_jobs(jobs, *goal, ranked=ranked)


def winners(comparison: Comparison) -> list[Row]:
    """Return the best row of each dataset."""
    best: dict[tuple[object, ...], Row] = {}
    for row, place in zip(comparison.rows, comparison.ranks, strict=True):
        if place:
            best.setdefault(tuple(map(row.settings.get, PROBLEM_KEYS)), row)
    return list(best.values())


def tell_ranking(comparison: Comparison, goal: Goal) -> None:
    known = {key for row in comparison.rows for run in row.finished for key in run.metrics}
    if goal.metric and known and goal.metric not in (AUTO, *known):
        _log.warning(
            "No job has sweep.metric=%s, so they are compared by %s. They have: %s.",
            *(goal.metric, comparison.metrics[0], ", ".join(sorted(known))),
        )
    _log.info("\n== The sweep ==\n%s", sweeps.sweep_text(comparison).rstrip())
    for row in winners(comparison):
        _tell_test_scores(comparison, row)


def _tell_test_scores(comparison: Comparison, row: Row) -> None:
    keys = {key for run in row.finished for key in run.metrics if key.startswith("test/")}
    lines = [
        [f"  {key}", format_spread(key, each.mean, None if describe(key).constant else each.std)]
        for key in sorted(sorted(keys), key=metric_order)
        if (each := row.summary(key))
    ]
    if lines:
        label, table = printable(cells.label(comparison, row)), format_table((), lines, "plain")
        _log.info("\nThe winner, %s, on the test split:\n%s", label, table)


def last_line(comparison: Comparison) -> Path | None:
    """Return the folder of the first row's best job. Without a ranking, that of the last job."""
    if best := winners(comparison):
        key, sign = comparison.metrics[0], 1 if comparison.direction == "maximize" else -1
        scored = (run for run in best[0].finished if key in run.metrics)
        return max(scored, key=lambda run: sign * run.metrics[key]).folder
    folders = [run.folder for row in comparison.rows for run in row.runs if run.folder]
    return folders[-1] if folders else None
