"""A linear classifier on fixed features: logistic regression, which scores an encoder."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from framework.arrays import row_blocks
from framework.data.fingerprints import mixed_order
from framework.evaluation.linear import cross_entropy, linear_logits, minimize
from framework.evaluation.topk import label_ranks, top_k_accuracy

_PENALTIES = (1e-1, 1e-2, 1e-3, 1e-4, 1e-5)  # from the strongest, so each fit starts at the last
_DEFAULT_PENALTY = 1e-2  # with too few examples to choose by
_HELD_OUT = 5  # one training example in so many validates the penalties


class Probe(NamedTuple):
    mean: np.ndarray  # [D]
    std: np.ndarray
    weights: np.ndarray  # [D+1,K], with the biases last
    known: np.ndarray  # [K]: the classes that have training examples
    classes: int
    l2: float

    def logits(self, features: np.ndarray) -> np.ndarray:
        """Return [N,classes], with -inf for a class without training examples."""
        logits = np.full((len(features), self.classes), -np.inf, self.weights.dtype)
        logits[:, self.known] = linear_logits((features - self.mean) / self.std, self.weights)
        return logits

    def ranks(self, features: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Return the `label_ranks`, without holding all logits."""
        blocks = row_blocks(len(features), self.classes)
        return np.concatenate([label_ranks(self.logits(features[x]), labels[x]) for x in blocks])


def fit_probe(bank: np.ndarray, labels: np.ndarray, classes: int, l2: float | None = None) -> Probe:
    """Fit to `bank` [M,D] and its `labels`, which hold two or more classes.

    It minimises the mean cross-entropy plus l2 * |W|^2 / 2, on features standardised by the
    bank's statistics. Without `l2`, that is chosen on a fifth of the bank.
    """
    bank, labels = bank[labels >= 0], labels[labels >= 0]
    mean, std = bank.mean(0), bank.std(0)
    std = np.where(std > 1e-6 * std.max(), std, 1)

    def fits(rows: np.ndarray | slice, penalties: tuple[float, ...]) -> Iterator[Probe]:
        features = (bank[rows] - mean) / std
        known, targets = np.unique(labels[rows], return_inverse=True)
        weights = np.zeros((bank.shape[1] + 1, len(known)), features.dtype)
        for penalty in penalties:
            weights = minimize(cross_entropy, features, targets, weights, penalty)
            yield Probe(mean, std, weights, known, classes, penalty)

    held_out, fitting = np.split(mixed_order(range(len(bank)), labels), [len(bank) // _HELD_OUT])
    if not l2 and len(held_out) and len(np.unique(labels[fitting])) > 1:
        l2 = _best_penalty(fits(fitting, _PENALTIES), bank[held_out], labels[held_out])
    return next(fits(slice(None), (l2 or _DEFAULT_PENALTY,)))


def _best_penalty(probes: Iterator[Probe], features: np.ndarray, labels: np.ndarray) -> float:
    scores: dict[float, float] = {}
    for probe in probes:
        scores[probe.l2] = top_k_accuracy(probe.ranks(features, labels), 1)
        if scores[probe.l2] < max(scores.values()):
            break  # it has begun to overfit, and weaker penalties are the slowest to fit
    return max(scores, key=scores.__getitem__)
