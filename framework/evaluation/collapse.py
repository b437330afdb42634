"""Telling good embeddings from collapsed ones, without labels."""

import numpy as np
from scipy.stats import entropy
from threadpoolctl import threadpool_limits

from framework.evaluation.knn import unit_rows

_MOST_ROWS = 25_600  # as in RankMe
_FEWEST = 8  # rows and columns; any fewer have a low rank
_COLLAPSED_RANK, _COLLAPSED_SPREAD = 1.5, 0.01


def effective_rank(embeddings: np.ndarray) -> float:
    """Return RankMe (Garrido et al., 2023): exp of the entropy of the singular values' shares.

    For `embeddings` [N,D] it lies between 1 and min(N, D).
    """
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


def signs_of_collapse(metrics: dict[str, float], shape: tuple[int, ...]) -> dict[str, float]:
    """Return the floor of each of these metrics that lies under it. `shape` is the features'."""
    floors = dict.fromkeys(("eval/spread", "eval/projection_spread"), _COLLAPSED_SPREAD)
    floors["eval/effective_rank"] = _COLLAPSED_RANK
    low = {key: floor for key, floor in floors.items() if metrics.get(key, floor) < floor}
    return low if min(shape) >= _FEWEST else {}
