"""Fitting a linear layer to fixed features by L-BFGS, in blocks of rows.

The objective and the stopping rule are scikit-learn's, which holds all logits at once.
"""

from collections.abc import Callable

import numpy as np

from framework.arrays import row_blocks

# Turns logits [N,K] into the loss's gradient in place, given the truth. Returns each row's loss.
Loss = Callable[[np.ndarray, np.ndarray], np.ndarray]

_STOPPING = {"maxiter": 200, "maxls": 50, "gtol": 1e-4, "ftol": 64 * np.finfo(float).eps}
_HISTORY_BYTES = 2**30  # beyond this, L-BFGS remembers fewer than its usual ten steps


def cross_entropy(x: np.ndarray, labels: np.ndarray) -> np.ndarray:
    true = np.arange(len(x)), labels
    x -= x.max(1, keepdims=True)
    margins = x[true]
    totals = np.exp(x, out=x).sum(1, keepdims=True)
    x /= totals
    x[true] -= 1
    if x.shape[1] == 2:  # two classes have one logit between them
        x[:, 0] = 0
    return np.asarray(np.log(totals[:, 0]) - margins)


def binary_cross_entropy(x: np.ndarray, truth: np.ndarray) -> np.ndarray:
    losses = np.logaddexp(0, x) - truth * x
    x[:] = np.nan_to_num(np.exp(-np.logaddexp(0, -x)) - truth)
    return np.nansum(losses, 1)


def squared_error(x: np.ndarray, truth: np.ndarray) -> np.ndarray:
    x[:] = np.nan_to_num(x - truth)
    return np.asarray(np.square(x).sum(1) / 2)


def linear_logits(features: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Apply `weights` [D+1,K], which has the biases last."""
    return np.asarray(features @ weights[:-1] + weights[-1])


def mean_loss(
    loss: Loss, features: np.ndarray, truth: np.ndarray, shares: np.ndarray, weights: np.ndarray
) -> tuple[float, np.ndarray]:
    """Return the loss, in which each row has its share, and its gradient."""
    total, gradient = 0.0, np.zeros_like(weights)
    for rows in row_blocks(len(features), weights.shape[1]):
        x = linear_logits(features[rows], weights)
        total += float(loss(x, truth[rows]) @ shares[rows])
        x *= shares[rows, None]
        gradient[:-1] += features[rows].T @ x
        gradient[-1] += x.sum(0)
    return total, gradient


def minimize(
    loss: Loss,
    features: np.ndarray,
    truth: np.ndarray,
    start: np.ndarray,
    l2: float,
    counts: np.ndarray | None = None,
    has_bias: bool = True,
) -> np.ndarray:
    """Minimise the mean loss plus l2 * |W|^2 / 2. Each row counts `counts` times, or once."""
    import scipy.optimize

    counts = np.ones(len(features)) if counts is None else counts
    shares = counts / counts.sum()

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights: np.ndarray = flat.reshape(start.shape).astype(start.dtype)
        value, gradient = mean_loss(loss, features, truth, shares, weights)
        gradient[:-1] += l2 * weights[:-1]
        gradient[-1] *= has_bias
        return value + l2 / 2 * np.square(weights[:-1]).sum(dtype=float), gradient.ravel()

    options = _STOPPING | {"maxcor": int(np.clip(_HISTORY_BYTES // (16 * start.size), 3, 10))}
    found = scipy.optimize.minimize(
        objective, start.ravel(), method="L-BFGS-B", jac=True, options=options
    )
    return np.asarray(found.x.reshape(start.shape), start.dtype)
