"""Top-k accuracy."""

import math

import numpy as np


def top_k_accuracy(logits: np.ndarray, labels: np.ndarray, k: int) -> float:
    """The share of rows of `logits` [N,C] whose class in `labels` [N] is among the k highest.

    A tie or a NaN counts against the model, so a collapsed network scores zero. Rows labelled -1
    are left out; the result is NaN when no row is left.
    """
    hits = top_k_hits(logits, labels, k)
    return float(hits.mean()) if len(hits) else math.nan


def top_k_hits(logits: np.ndarray, labels: np.ndarray, k: int) -> np.ndarray:
    """The verdicts behind `top_k_accuracy`: one for each row that has a label."""
    logits, labels = np.asarray(logits), np.asarray(labels)
    if logits.ndim != 2 or labels.shape != logits.shape[:1]:
        raise ValueError(f"Expected logits [N,C] and labels [N]: {logits.shape}, {labels.shape}")
    if k < 1:
        raise ValueError(f"k must be at least 1, not {k}")
    logits, labels = logits[labels >= 0], labels[labels >= 0]
    own = logits[np.arange(len(labels)), labels]
    rank = logits.shape[1] - (logits < own[:, None]).sum(axis=1)  # 1 is the best
    return (rank <= k) & ~np.isnan(own)
