"""What scoring keeps of a classifier's logits, and the scores of one class for each example."""

import math
from typing import NamedTuple, Self

import numpy as np

from framework.arrays import Arrays, row_blocks
from framework.evaluation.intervals import bootstrap, bounds, wilson
from framework.evaluation.ranking import Ranking, mean_of_defined
from framework.evaluation.topk import UNRANKED, label_ranks, rank_metrics

_AUROC_CLASSES = 100  # with more, all probabilities would outweigh the rest of a run's memory
_CALIBRATION_BINS = 15
_SKEWED = 2  # from this ratio of the largest class to the smallest, macro-F1 is the headline


class ClassScore(NamedTuple):
    label: int
    examples: int
    top1: float
    confused_with: int  # the commonest wrong prediction, if `confused_count` is above 0
    confused_count: int
    predicted: int  # how often
    precision: float
    recall: float  # unlike `top1`, it gives a tie to the first class
    f1: float


class Predictions(NamedTuple):
    """Has arrays [N], which can be made batch by batch. Rows labelled -1 are not scored."""

    label: np.ndarray
    rank: np.ndarray  # of the label among the logits, from 1
    predicted: np.ndarray
    probability: np.ndarray  # of the predicted class
    loss: np.ndarray  # the cross-entropy
    probabilities: np.ndarray  # [N,C], or [N,0] with very many classes

    @classmethod
    def of(cls, logits: np.ndarray, labels: np.ndarray) -> Self:
        """Reduce `logits` [N,C]. A label from C on is a class that the model lacks."""
        blocks = (logits[rows].astype(np.float64) for rows in row_blocks(*logits.shape))
        totals = np.concatenate([np.exp(x - x.max(1, keepdims=True)).sum(1) for x in blocks])
        top = logits.max(1).astype(np.float64)
        unknown = labels >= logits.shape[1]
        inside = np.where(unknown, 0, labels)
        loss = np.log(totals) + top - logits[np.arange(len(labels)), inside]
        loss[unknown] = np.inf
        kept = logits if logits.shape[1] <= _AUROC_CLASSES else logits[:, :0]
        probabilities = np.exp(kept - top[:, None]) / totals[:, None]
        ranks = np.where(unknown, UNRANKED, label_ranks(logits, inside))
        return cls(labels, ranks, logits.argmax(1), 1 / totals, loss, probabilities)

    @classmethod
    def among(cls, arrays: Arrays) -> Self:
        """Pick them from arrays that hold those of `_asdict()`."""
        return cls(*(arrays[name] for name in cls._fields))

    def metrics(self) -> dict[str, float]:
        """Return the scores that these examples define: none, if no row has a label."""
        known = self._labelled()
        if not len(known.label):
            return {}
        hits, counts = np.bincount(known.label, known.rank == 1), np.bincount(known.label)
        rankings = (Ranking(x, known.label == n) for n, x in enumerate(known.probabilities.T))
        scores = rank_metrics(known.rank) | {
            "eval/mean_class_top1": float(np.mean(hits[counts > 0] / counts[counts > 0])),
            "eval/macro_f1": _macro_f1(known.label, known.predicted),
            "eval/auroc": mean_of_defined(ranking.auroc() for ranking in rankings),
            "eval/loss": float(known.loss.mean()),
            "eval/calibration_error": known._calibration_error(),
        }
        return {key: value for key, value in scores.items() if math.isfinite(value)}

    def headline(self) -> tuple[str, dict[str, float]]:
        """Return the key of the score that fits the data, with its interval and its baselines."""
        known = self._labelled()
        truth, counts = known.label, np.bincount(known.label)
        baselines = {
            "eval/top1_constant": float(counts.max() / len(truth)),
            "eval/macro_f1_constant": _macro_f1(truth, np.full_like(truth, counts.argmax())),
        }
        if counts.max() < _SKEWED * counts[counts > 0].min():
            key, interval = "eval/top1", wilson(float((known.rank == 1).mean()), len(truth))
        else:
            key = "eval/macro_f1"
            interval = bootstrap(lambda x: _macro_f1(truth, known.predicted, x), truth.shape)
        return key, baselines | bounds(key, interval)

    def mistakes(self) -> np.ndarray:
        """Find the misclassified rows, most confident first."""
        wrong = np.flatnonzero((self.label >= 0) & (self.predicted != self.label))
        return wrong[np.argsort(-self.probability[wrong], kind="stable")]

    def class_scores(self) -> list[ClassScore]:
        """Score the classes that have examples, the least accurate first."""
        known = self._labelled()
        confusions = np.stack([self.label, self.predicted], 1)[self.mistakes()]
        pairs, times = np.unique(confusions, axis=0, return_counts=True)
        rivals: dict[int, tuple[int, int]] = {}
        for at in np.argsort(-times, kind="stable"):
            rivals.setdefault(int(pairs[at, 0]), (int(pairs[at, 1]), int(times[at])))
        hits = np.bincount(known.label, known.rank == 1).tolist()
        tallies = zip(*(x.tolist() for x in _tally(known.label, known.predicted)), strict=True)
        scores = [
            ClassScore(
                *(label, count, hits[label] / count, *rivals.get(label, (0, 0)), predicted),
                *(correct / max(1, predicted), correct / count, 2 * correct / (count + predicted)),
            )
            for label, (correct, count, predicted) in enumerate(tallies)
            if count
        ]
        return sorted(scores, key=lambda score: score.top1)

    def _labelled(self) -> Self:
        return type(self)(*(column[self.label >= 0] for column in self))

    def _calibration_error(self) -> float:
        """Return the mean gap between confidence and accuracy, over bins of the confidence."""
        bins = np.ceil(self.probability * _CALIBRATION_BINS).astype(int)
        gaps = np.bincount(bins, self.probability - (self.predicted == self.label))
        return float(np.abs(gaps).sum() / len(bins))


def _tally(
    truth: np.ndarray, predicted: np.ndarray, times: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Count each class's correct predictions, its examples, and all predictions of it."""
    classes = max(truth.max(initial=0), predicted.max(initial=0)) + 1
    correct = (truth == predicted) * (1 if times is None else times)
    examples, predictions = (np.bincount(x, times, classes) for x in (truth, predicted))
    return np.bincount(truth, correct, classes), examples, predictions


def _macro_f1(truth: np.ndarray, predicted: np.ndarray, times: np.ndarray | None = None) -> float:
    """Average over the classes that occur or are predicted."""
    correct, examples, predictions = _tally(truth, predicted, times)
    present = examples + predictions > 0
    return float(np.mean(2 * correct[present] / (examples + predictions)[present]))
