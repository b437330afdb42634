"""Runs as ranked rows: one for each experiment, with each metric's statistics over its repeats."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from framework.evaluation.metrics import (
    as_test_key,
    describe,
    direction_of,
    headline_metrics,
    unknown_direction,
)
from framework.reports.comparison.repeats import code_versions, repeats
from framework.reports.comparison.runs import FOLD, REPEATS, STATUSES, Run
from framework.reports.comparison.settings import values

_MOST_METRICS = 3


class Summary(NamedTuple):
    mean: float
    std: float | None  # the sample's; None for one value
    runs: int


@dataclass(frozen=True)
class Row:
    settings: dict[str, Any]
    runs: list[Run]  # one for each seed and fold, in any status
    data: str  # a letter for each set of data that its runs saw
    code: int | None = None  # the number of its runs' code, from 1
    incomplete: bool = False  # a run of it failed, or it lacks folds that other rows have
    on_test: bool = False  # its score is of the test split, and so gets no rank

    @property
    def finished(self) -> list[Run]:
        return [run for run in self.runs if run.status == "finished"]

    def summary(self, metric: str) -> Summary | None:
        """Summarise the finished runs only, since a score from half-way does not compare."""
        scores = [run.metrics[metric] for run in self.finished if metric in run.metrics]
        # Without the runs that failed on a NaN, the others' mean would flatter the row.
        if not all(math.isfinite(run.metrics.get(metric, 0)) for run in self.runs):
            return Summary(math.nan, None, len(scores))
        if not scores:
            return None
        std = statistics.stdev(scores) if len(scores) > 1 else None
        return Summary(statistics.fmean(scores), std, len(scores))

    def score(self, metric: str) -> float | None:
        summary = self.summary(metric)
        return summary.mean if summary and math.isfinite(summary.mean) else None


@dataclass(frozen=True)
class Comparison:
    title: str
    keys: list[str]  # the settings that differ
    implied: dict[str, str]  # those of them that follow another, and need no column
    metrics: list[str]  # to show; the first one ranks
    direction: str | None  # maximize or minimize; None if the rows are not ranked
    over: Sequence[str]
    rows: list[Row]  # the best first
    data: dict[str, dict[str, str]]  # the fingerprints behind each letter
    code: list[dict[str, Hashable]]  # the modules' digests behind each number
    repeats: list[Run]  # left out, since a newer run has the same settings and seed
    unswept: Sequence[str] = ()  # of a sweep: the settings that differ, though it named none

    @property
    def columns(self) -> list[str]:
        return [key for key in self.keys if key not in self.implied]

    @property
    def varied(self) -> list[str]:
        """Return `over`, without the fold where there is no cross-validation."""
        folds = {run.settings.get(FOLD) for row in self.rows for run in row.runs} - {None}
        return [key for key in self.over if key != FOLD or len(folds) > 1]

    @cached_property
    def ranks(self) -> list[int | None]:
        """Return each row's rank, if it has one. Equal scores share one."""
        key = self.metrics[0]
        scores = [(row.incomplete, None if row.on_test else row.score(key)) for row in self.rows]
        return [
            scores.index(x) + 1 if self.direction and x[1] is not None else None for x in scores
        ]

    def is_flagged(self, row: Row) -> bool:
        """Tell whether the row saw other data than most rows did."""
        return row.data not in ("", self._usual_data)

    @cached_property
    def _usual_data(self) -> str:
        """Return the commonest data: several letters, where rows average over splits."""
        averaged = Counter(row.data for row in self.rows if "," in row.data)
        return max(averaged, key=averaged.__getitem__, default="A")


def status_counts(runs: Sequence[Run]) -> Counter[str]:
    return Counter(sorted((run.status for run in runs), key=STATUSES.index))


def tally(runs: Sequence[Run]) -> str:
    return ", ".join(f"{count} {status}" for status, count in status_counts(runs).items())


def compare(
    runs: Sequence[Run],
    keys: Sequence[str],
    *,
    title: str = "",
    implied: dict[str, str] | None = None,
    metric: str | None = None,
    direction: str | None = None,
    also: Sequence[str] | None = None,
    over: Sequence[str] = REPEATS,
    ranked: bool = True,
    ranks_test: bool = False,
) -> Comparison:
    """Rank the runs. Those that agree on `keys`, on their data and on their code share a row."""
    seen = Counter(run.data_over(over) for run in runs if run.data)
    letters = {data: _letter(place) for place, (data, _) in enumerate(seen.most_common())}
    versions = code_versions(runs)
    numbers = {run: number for number, each in enumerate(versions, 1) for run in each.runs}
    rows, left_out = [], []
    for members in repeats(runs, keys, over, numbers):
        newest = {values(run, over): run for run in sorted(members, key=_precedence)}
        kept = [run for run in members if run in newest.values()]
        left_out += [run for run in members if run not in kept]
        settings = dict(zip(keys, values(kept[0], keys), strict=True))
        data = ",".join(sorted({letters[run.data_over(over)] for run in kept if run.data}))
        rows.append(Row(settings, kept, data, next(filter(None, map(numbers.get, kept)), None)))
    rows = _with_gaps_marked(rows, by_fold=FOLD in over)
    finished = [run for run in runs if run.status == "finished"]
    usual = headline_metrics(key for run in finished or runs for key in run.metrics)
    usual.sort(key=lambda key: (key == "train/loss", not describe(key).ranks))
    first = metric or next((key for key in usual if declared_direction(key, runs)), "train/loss")
    if also is None:
        tested = [key for key in [as_test_key(first)] if any(key in run.metrics for run in runs)]
        also = [*tested, *[key for key in usual if key != first][: _MOST_METRICS - 1]]
    ranked = ranked and bool(metric or describe(first).ranks)
    if not ranks_test and len(rows) > 1 and first.startswith("eval/"):
        rows = [replace(row, on_test=any(run.on_test for run in row.runs)) for row in rows]
        ranked = ranked and not all(row.on_test for row in rows)
    direction = (direction or declared_direction(first, runs)) if ranked else None
    if ranked:
        if direction is None:
            raise unknown_direction(first, "direction")
        sign = -1 if direction == "maximize" else 1
        rows.sort(key=lambda row: _badness(row, first, sign))
    return Comparison(
        title,
        list(keys),
        implied or {},
        list(dict.fromkeys([first, *also])),
        direction,
        over,
        rows,
        {letter: dict(data) for data, letter in letters.items()},
        [each.digests for each in versions],
        left_out,
    )


def declared_direction(metric: str, runs: Sequence[Run]) -> str | None:
    """Return the direction that the runs' sweeps were given, else their task's or Tandem's.

    It is None where there is none, or where the runs contradict each other.
    """
    swept = (run.settings for run in runs if run.settings.get("sweep.metric") == metric)
    given = {settings.get("sweep.direction") for settings in swept} - {None, "auto"}
    found = given or {direction_of(metric, run.directions) for run in runs} - {None}
    return found.pop() if len(found) == 1 else None


def _badness(row: Row, metric: str, sign: int) -> tuple[bool, bool, float]:
    score = None if row.on_test else row.score(metric)
    return (True, True, 0) if score is None else (False, row.incomplete, sign * score)


def _with_gaps_marked(rows: list[Row], by_fold: bool) -> list[Row]:
    """Mark the rows whose mean is of the runs that survived, or of what may be the easy folds."""
    folds: dict[Hashable, set[Any]] = defaultdict(set)
    for row in rows:
        folds[row.data] |= {run.settings.get(FOLD) for run in row.finished}

    def lacks_folds(row: Row) -> bool:
        counts = Counter(
            run.settings.get(FOLD) for run in row.finished if run.settings.get(FOLD) is not None
        )
        return len({counts[fold] for fold in folds[row.data] - {None}}) > 1

    def is_incomplete(row: Row) -> bool:
        failed = bool(row.finished) and any(run.status == "failed" for run in row.runs)
        return failed or (by_fold and lacks_folds(row))

    return [replace(row, incomplete=is_incomplete(row)) for row in rows]


def _precedence(run: Run) -> tuple[bool, int]:
    return run.status == "finished", run.sibling


def _letter(place: int) -> str:
    return (_letter(place // 26 - 1) if place >= 26 else "") + chr(ord("A") + place % 26)
