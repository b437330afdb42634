"""`task.balance`: an epoch that repeats the examples of the smaller classes."""

import numpy as np

from framework.data.packs.source import original_of
from framework.data.source import Source
from framework.data.targets import own_targets
from framework.workloads.inference.inputs import labels_of

_POWERS = {"sqrt": 0.5, "equal": 1.0}  # of the ratio to the largest class, for each method
_SKEWED = 2  # from this ratio of the largest class to the smallest, `auto` balances


def as_listed(source: Source) -> Source:
    """Return the examples before any broken file was replaced, so that none changes a plan."""
    files = original_of(source)
    while unskipped := getattr(files, "unskipped", None):
        files = unskipped
    return files


def chosen_method(source: Source) -> str:
    """Return what `auto` means. Labels that only reading every record would show are left alone."""
    labels = getattr(as_listed(source), "labels", None)
    if labels is None or not (sizes := np.bincount(labels[labels >= 0])).any():
        return "none"
    return "sqrt" if sizes.max() >= _SKEWED * sizes[sizes > 0].min() else "none"


def repeats(truth: np.ndarray, method: str) -> np.ndarray:
    """Return how often each example comes in an epoch, given its label or its row of labels.

    Of several labels, the rarest counts.
    """
    if truth.ndim == 1:
        sizes = np.bincount(truth + 1)
        own, largest = np.where(truth >= 0, sizes[truth + 1], np.inf), sizes[1:].max(initial=1)
    else:
        sizes = (truth == 1).sum(0)
        own = np.where(truth == 1, sizes, np.inf).min(1)
        largest = max(sizes.max(), np.isinf(own).sum())  # no label at all is a class too
    return np.asarray(np.maximum(1, (largest / own) ** _POWERS[method]))


def pool_of(source: Source, method: str) -> np.ndarray:
    """Return the ids of an epoch. Fractions add up among the examples that repeat alike."""
    targets = own_targets(source := as_listed(source))
    times = repeats(labels_of(source) if targets is None else targets, method)
    order = np.argsort(times, kind="stable")
    counts = np.diff(np.floor(np.cumsum(times[order]) + 0.5), prepend=0).astype(np.int64)
    return np.sort(np.repeat(order, counts))
