"""Scores of how well a number ranks the positive examples above the negative ones."""

import math
from collections.abc import Iterable

import numpy as np


class Ranking:
    """Sorts the examples once. Those whose `truth` is NaN are left out, and the rest are 0 or 1."""

    def __init__(self, scores: np.ndarray, truth: np.ndarray) -> None:
        known = np.flatnonzero(~np.isnan(truth))
        self._order = known[np.argsort(-scores[known], kind="stable")]
        self._truth = truth[self._order].astype(np.float64)
        ranked = scores[self._order]
        self._ends = np.flatnonzero(ranked != np.append(ranked[1:], np.nan))  # of equal scores

    def auroc(self) -> float:
        """Return the area under the ROC curve, or NaN unless both kinds of example are there."""
        true, false = self._counts()
        if not (true[-1] and false[-1]):
            return math.nan
        return float(np.diff(false) @ (true[1:] + true[:-1]) / (2 * true[-1] * false[-1]))

    def average_precision(self, times: np.ndarray | None = None) -> float:
        """Return it with each example counted so many `times`, or NaN without a positive one."""
        true, false = self._counts(times)
        if not true[-1]:
            return math.nan
        return float(np.diff(true) @ (true / np.maximum(true + false, 1))[1:] / true[-1])

    def _counts(self, times: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Count the true and the false positives at each threshold, from none to all."""
        weights = 1 if times is None else times[self._order]
        true, false = (np.cumsum(x * weights)[self._ends] for x in (self._truth, 1 - self._truth))
        return np.append(0, true), np.append(0, false)


def mean_of_defined(values: Iterable[float]) -> float:
    """Average the values that are not NaN, and return NaN if there are none."""
    defined = [value for value in values if not math.isnan(value)]
    return sum(defined) / len(defined) if defined else math.nan
