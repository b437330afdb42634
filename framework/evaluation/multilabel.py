"""The scores of a model that gives each image any number of labels."""

import math
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from framework.errors import listed
from framework.evaluation.figures import Figure, Table
from framework.evaluation.findings import nothing_learnt
from framework.evaluation.intervals import bootstrap, bounds
from framework.evaluation.ranking import Ranking, mean_of_defined
from framework.evaluation.scored import MOST_MISTAKES, Examples, Rows, mistake_figures


class LabelScore(NamedTuple):
    label: str
    examples: int  # that have it
    predicted: int
    average_precision: float  # NaN without examples; likewise the next
    auroc: float
    precision: float
    recall: float
    f1: float


class ScoredLabels:
    """Takes `logits` and `truth` [N,K], which is 0, 1 or NaN. A logit from 0 up predicts a 1."""

    def __init__(self, logits: np.ndarray, truth: np.ndarray, labels: Sequence[str]) -> None:
        self._logits, self._truth, self._labels = logits.astype(np.float64), truth, labels
        self._known, self._true = ~np.isnan(truth), truth == 1
        self._said = (logits >= 0) & self._known
        self._rankings = [Ranking(*each) for each in zip(logits.T, truth.T, strict=True)]

    def metrics(self) -> dict[str, float]:
        if not self._true.any():
            return {}
        scores = self._label_scores()
        metrics = {
            "eval/map": mean_of_defined(x.average_precision for x in scores),
            "eval/auroc": mean_of_defined(x.auroc for x in scores),
            "eval/macro_f1": mean_of_defined(x.f1 for x in scores if x.examples or x.predicted),
            "eval/loss": float(self._losses().sum() / self._known.sum()),
        }
        return {key: value for key, value in metrics.items() if math.isfinite(value)}

    def verdict(self) -> tuple[dict[str, float], list[str]]:
        def resampled(times: np.ndarray) -> float:
            return mean_of_defined(x.average_precision(times) for x in self._rankings)

        occurs = self._true.any(0)
        prevalence = self._true.sum(0)[occurs] / self._known.sum(0)[occurs]
        added = {"eval/map_constant": float(prevalence.mean())}
        added |= bounds("eval/map", bootstrap(resampled, self._truth.shape))
        findings = nothing_learnt(self.metrics() | added, "eval/map")
        if never := [x.label for x in self._label_scores() if x.examples and not x.predicted]:
            count = f"{len(never)} of the {occurs.sum()} labels"
            findings.append(f"The model never predicts {count}: {listed(never)}.")
        return added, findings

    def figures(self, examples: Examples) -> list[Figure]:
        wrong = np.flatnonzero((self._said != self._true).any(1))
        rows = wrong[np.argsort(-self._losses().sum(1)[wrong], kind="stable")][:MOST_MISTAKES]
        truths, answers = ([self._named(x[row]) for row in rows] for x in (self._true, self._said))
        cells = [
            [
                *(x.label, str(x.examples), f"{x.average_precision:.3f}", f"{x.auroc:.3f}"),
                *(f"{x.precision:.1%}", f"{x.recall:.1%}", f"{x.f1:.3f}"),
            ]
            for x in self._label_scores()
            if x.examples
        ]
        columns = ["label", "examples", "average precision", "AUROC", "precision", "recall", "F1"]
        caption = "The scores of each label. A probability of 0.5 or more predicts it."
        return [
            Table("labels", caption, columns, cells),
            *mistake_figures(examples, rows, truths, answers, "most confident mistakes"),
        ]

    def class_rows(self) -> Rows:
        return [[*LabelScore._fields], *([*x] for x in self._label_scores() if x.examples)]

    def _label_scores(self) -> list[LabelScore]:
        counts = (x.sum(0).tolist() for x in (self._true & self._said, self._true, self._said))
        return [
            LabelScore(
                *(label, true, said, ranking.average_precision(), ranking.auroc()),
                *(hits / max(1, said), hits / max(1, true), 2 * hits / max(1, true + said)),
            )
            for label, ranking, hits, true, said in zip(
                self._labels, self._rankings, *counts, strict=True
            )
        ]

    def _losses(self) -> np.ndarray:
        """Return each binary cross-entropy, with 0 where the truth is unknown."""
        margins = np.where(self._true, self._logits, -self._logits)
        return np.where(self._known, np.logaddexp(0, -margins), 0)

    def _named(self, row: np.ndarray) -> str:
        return ", ".join(compress(self._labels, row)) or "(none)"
