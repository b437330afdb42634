"""Telling good embeddings from collapsed ones, without labels."""

import numpy as np
from threadpoolctl import threadpool_limits

from framework.evaluation.knn import unit_rows

_MOST_ROWS = 25_600  # as in RankMe
_FEWEST = 8  # rows and columns; any fewer have a low rank
_FLOORS = {"eval/effective_rank": 1.5, "eval/spread": 0.01, "eval/projection_spread": 0.01}


def effective_rank(embeddings: np.ndarray) -> float:
    """Return RankMe (Garrido et al., 2023): exp of the entropy of the singular values' shares.

    For `embeddings` [N,D] it lies between 1 and min(N, D).
    """
    from scipy.stats import entropy

    z = embeddings[:: -(-len(embeddings) // _MOST_ROWS)].astype(np.float64)
    with threadpool_limits(1, "blas"):  # or the last bits would follow the number of cores
        squares = np.linalg.eigvalsh(z.T @ z if len(z) > z.shape[1] else z @ z.T)
    singular_values = np.sqrt(squares.clip(0))
    return float(np.exp(entropy(singular_values))) if singular_values.any() else 1.0


def spread(embeddings: np.ndarray) -> float:
    """Return the root mean square distance of the L2-normalised rows from their mean.

    It is 0 if all point the same way, and 1 if they have no direction in common.
    """
    return float(np.sqrt(unit_rows(embeddings).var(0, dtype=np.float64).sum()))


def collapse_metrics(features: np.ndarray, projections: np.ndarray | None) -> dict[str, float]:
    """Measure an encoder's features, and what a projector makes of them, if there is one."""
    metrics = {"eval/effective_rank": effective_rank(features), "eval/spread": spread(features)}
    if projections is not None:
        metrics["eval/projection_spread"] = spread(projections)
    return metrics


def collapse_findings(metrics: dict[str, float], shape: tuple[int, ...]) -> list[str]:
    """Say so if one of those metrics lies under its floor. `shape` is the features'."""
    signs = [
        f"{key} is {metrics[key]:.2g}, under {floor}"
        for key, floor in _FLOORS.items()
        if metrics.get(key, floor) < floor
    ]
    if not signs or min(shape) < _FEWEST:
        return []
    return [
        f"This run has collapsed: its embeddings hardly tell images apart ({'; '.join(signs)}). "
        "Try a lower optimizer.lr, a longer warm-up, or the task's default settings."
    ]
