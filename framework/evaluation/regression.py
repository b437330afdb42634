"""The scores of a model that gives each image one or more numbers."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from framework.evaluation.figures import Figure, Picture, Table
from framework.evaluation.findings import nothing_learnt
from framework.evaluation.intervals import bootstrap, bounds
from framework.evaluation.pictures import INK, PLAIN, pixels_of, short_name
from framework.evaluation.ranking import mean_of_defined
from framework.evaluation.scored import MOST_MISTAKES, Examples, Rows, mistake_figures

_PLOTTED_COLUMNS, _PLOTTED_POINTS = 4, 2000


class ColumnScore(NamedTuple):
    column: str
    examples: int
    r2: float  # NaN if the truth does not vary
    mae: float
    rmse: float


class ScoredNumbers:
    """Takes `predicted` and `truth` [N,K], with NaN where that is unknown.

    `std` has each column's deviation in training, in units of which the loss is.
    """

    def __init__(
        self, predicted: np.ndarray, truth: np.ndarray, names: Sequence[str], std: Sequence[float]
    ) -> None:
        scored = np.flatnonzero(~np.isnan(truth).all(0))
        self._predicted, self._truth = predicted[:, scored], truth[:, scored].astype(np.float64)
        self._names, self._known = [names[n] for n in scored.tolist()], ~np.isnan(self._truth)
        self._errors = np.where(self._known, self._predicted - self._truth, 0)
        self._losses = np.square(self._errors / np.take(std, scored))

    def metrics(self) -> dict[str, float]:
        if not (scores := self._column_scores()):
            return {}
        metrics = {
            f"eval/{name}": mean_of_defined(getattr(x, name) for x in scores)
            for name in ("r2", "mae", "rmse")
        }
        metrics["eval/loss"] = float(self._losses.sum() / self._known.sum())
        return {key: value for key, value in metrics.items() if not math.isnan(value)}

    def verdict(self) -> tuple[dict[str, float], list[str]]:
        if "eval/r2" not in (metrics := self.metrics()):
            return {}, ["All scored examples have the same number, so the scores say little."]
        off_median = np.abs(self._truth - np.nanmedian(self._truth, 0))
        added = {
            "eval/r2_constant": 0.0,
            "eval/mae_constant": float(np.nanmean(off_median, 0).mean()),
        }
        interval = bootstrap(lambda times: mean_of_defined(self._r2(times)), self._truth.shape)
        added |= bounds("eval/r2", interval)
        return added, nothing_learnt(metrics | added, "eval/r2")

    def figures(self, examples: Examples) -> list[Figure]:
        rows = np.argsort(-self._losses.sum(1), kind="stable")[:MOST_MISTAKES]
        truths, answers = (
            [", ".join(f"{number:.4g}" for number in x[row]) for row in rows]
            for x in (self._truth, self._predicted)
        )
        cells = [
            [x.column, str(x.examples), *(f"{score:.4g}" for score in (x.r2, x.mae, x.rmse))]
            for x in self._column_scores()
        ]
        columns = ["column", "examples", "R²", "MAE", "RMSE"]
        return [
            self._scatter(),
            Table("numbers", "The scores of each column, in its own units.", columns, cells),
            *mistake_figures(examples, rows, truths, answers, "largest errors"),
        ]

    def class_rows(self) -> Rows:
        return [[*ColumnScore._fields], *([*x] for x in self._column_scores())]

    def _column_scores(self) -> list[ColumnScore]:
        counts = self._known.sum(0)
        mae, mse = (x.sum(0) / counts for x in (np.abs(self._errors), np.square(self._errors)))
        columns = counts, self._r2(np.ones(len(self._truth))), mae, np.sqrt(mse)
        return [*map(ColumnScore, self._names, *(x.tolist() for x in columns))]

    def _r2(self, times: np.ndarray) -> np.ndarray:
        """Return each column's, with each example counted so many `times`."""
        weights, truth = times[:, None] * self._known, np.nan_to_num(self._truth)
        mean = (weights * truth).sum(0) / np.maximum(weights.sum(0), 1)
        spread = (weights * np.square(truth - mean)).sum(0)
        return np.asarray(1 - times @ np.square(self._errors) / np.where(spread, spread, np.nan))

    def _scatter(self) -> Picture:
        import matplotlib.figure

        names, step = self._names[:_PLOTTED_COLUMNS], -(-len(self._truth) // _PLOTTED_POINTS)
        figure = matplotlib.figure.Figure(
            figsize=(4.5 * len(names), 4.5), dpi=110, facecolor="white", layout="constrained"
        )
        for n, axes in enumerate(figure.subplots(1, len(names), squeeze=False)[0]):
            truth, predicted = self._truth[::step, n], self._predicted[::step, n]
            axes.scatter(truth, predicted, s=16, alpha=0.45, linewidths=0)
            ends = np.nanmin(self._truth[:, n]), np.nanmax(self._truth[:, n])
            axes.plot(ends, ends, color=INK, linewidth=0.8)
            axes.set_title(short_name(names[n], 40), **PLAIN)
            axes.set(xlabel="true", ylabel="predicted")
        caption = "Each prediction against the truth. On the line, they are equal."
        return Picture("predicted", caption, pixels_of(figure))
