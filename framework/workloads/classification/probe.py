"""Fitting a run's classifier to the features of its frozen encoder."""

import numpy as np

from framework.data.fingerprints import mixed_order
from framework.data.targets import CLASS, MULTILABEL, NUMBER
from framework.evaluation import linear

_LOSSES = {
    CLASS: linear.cross_entropy,
    MULTILABEL: linear.binary_cross_entropy,
    NUMBER: linear.squared_error,
}
_PENALTIES = 10 ** np.arange(1.5, -5.1, -0.5)  # from the strongest, so each fit starts at the last
_DEFAULT_PENALTY = 0.3  # with too few examples to choose by
_FOLDS = 5
_ENOUGH_HELD_OUT = 1000  # examples, beyond which no further fold is fitted
_ABSENT = -20.0  # the logit of a class without examples


def fit_classifier(
    kind: str,
    features: np.ndarray,
    truth: np.ndarray,
    outputs: int,
    counts: np.ndarray,
    has_bias: bool = True,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the weight [outputs,D] and the bias for `features` [N,D], each counted `counts` times.

    `truth` has labels [N], or targets [N,outputs]. Cross-validation chooses the penalty.
    """
    known, strata = np.arange(outputs), np.zeros(len(truth), np.int64)
    if kind == CLASS:
        features, counts, truth = (x[truth >= 0] for x in (features, counts, truth))
        known, truth = np.unique(truth, return_inverse=True)
        strata = truth
    # One scale serves all features: on few examples, one of its own would inflate a rare feature.
    mean = features.mean(0) * has_bias
    scale = float(np.sqrt(features.var(0).mean())) or 1.0
    features, loss = (features - mean) / scale, _LOSSES[kind]
    start = np.zeros((features.shape[1] + 1, len(known)), features.dtype)

    def fit(rows: np.ndarray | slice, start: np.ndarray, l2: float) -> np.ndarray:
        return linear.minimize(loss, features[rows], truth[rows], start, l2, counts[rows], has_bias)

    def held_out_loss(rows: np.ndarray, weights: np.ndarray) -> float:
        return linear.mean_loss(loss, features[rows], truth[rows], counts[rows], weights)[0]

    # The penalty weakens for as long as the held-out loss falls.
    best, lowest, folds = _DEFAULT_PENALTY, np.inf, _folds(strata)
    fits = [start] * len(folds)
    for l2 in _PENALTIES if folds else ():
        fits = [fit(~held, last, l2) for held, last in zip(folds, fits, strict=True)]
        if (total := sum(map(held_out_loss, folds, fits))) >= lowest:
            break
        best, lowest, start = l2, total, fits[0]
    fitted = fit(slice(None), start, best)
    weight, bias = np.zeros((outputs, features.shape[1])), np.full(outputs, _ABSENT)
    weight[known] = fitted[:-1].T / scale
    bias[known] = fitted[-1] - weight[known] @ mean
    return weight, bias


def _folds(strata: np.ndarray) -> list[np.ndarray]:
    """Return masks of the rows to hold out in turn. The only example of a class is in none."""
    order = mixed_order(range(len(strata)), strata)
    order = order[np.argsort(strata[order], kind="stable")]
    fold = np.empty(len(strata), np.int64)
    fold[order] = np.arange(len(strata)) % _FOLDS
    fold[np.bincount(strata)[strata] == 1] = -1
    count = min(_FOLDS, -(-_ENOUGH_HELD_OUT * _FOLDS // len(strata)))
    return [held for n in range(count) if (held := fold == n).any()]
