"""What is to be predicted for an image: a class, any number of labels, or numbers.

A class is an example's `label`. For the other kinds that is -1, and the source has `targets`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from framework.errors import UserError

CLASS, MULTILABEL, NUMBER = "class", "multilabel", "number"
AUTO = "auto"  # the one of them that the data plainly has

_QUANTILES = 10
_SMALLEST_STRATUM = 10  # examples, of which the usual hold-out takes one


class OtherTarget(UserError):
    """The data is not plainly of classes. `likeliest` is the kind to try, `is_plain` if surely."""

    def __init__(self, message: str, likeliest: str = CLASS, is_plain: bool = False) -> None:
        super().__init__(message)
        self.likeliest, self.is_plain = likeliest, is_plain

    @staticmethod
    def behind(error: BaseException | None) -> "OtherTarget | None":
        """Return the one that caused an error, which a reader may have put in other words."""
        if error is None or isinstance(error, OtherTarget):
            return error
        return OtherTarget.behind(error.__cause__)


def kind_of(target: str | None) -> str:
    """Return the kind as which data is read. Until it shows another, that is a class."""
    return target if target in (MULTILABEL, NUMBER) else CLASS


def targets_of(source: Any) -> np.ndarray | None:
    """Return float32 [examples, classes]: 0 and 1, or numbers, and NaN where unknown.

    It is None for a source of classes, or without labels.
    """
    return getattr(source, "targets", None)


def own_targets(source: Any) -> np.ndarray | None:
    """Return the targets as they were before any file stood in for a broken one."""
    listed = getattr(source, "listed_targets", None)
    return targets_of(source) if listed is None else listed


def joined_targets(sources: Sequence[Any]) -> np.ndarray | None:
    """Return the targets of several sources of one kind, one after another."""
    parts = [targets for source in sources if (targets := targets_of(source)) is not None]
    return np.concatenate(parts) if parts else None


def strata_of(source: Any) -> np.ndarray:
    """Return a number for each example, such that a fair sample has its share of each."""
    if (targets := own_targets(source)) is None:
        return np.asarray(source.labels)
    if are_flags(targets):
        return _by_labels(targets == 1)
    return _by_quantile(targets[:, np.isnan(targets).sum(axis=0).argmin()])


def are_flags(targets: np.ndarray) -> bool:
    return bool(((targets == 0) | (targets == 1) | np.isnan(targets)).all())


def _by_labels(ones: np.ndarray) -> np.ndarray:
    """Go by an example's set of labels if that is common, and else by its rarest label."""
    packed = np.ascontiguousarray(np.packbits(ones, axis=1))
    rows = packed.view(f"V{packed.shape[1]}")[:, 0]
    _, sets, sizes = np.unique(rows, return_inverse=True, return_counts=True)
    rarest = ones[:, np.argsort(ones.sum(axis=0), kind="stable")].argmax(axis=1)
    is_own = (sizes[sets] >= _SMALLEST_STRATUM) | ~ones.any(axis=1)
    return np.where(is_own, ones.shape[1] + sets, rarest)


def _by_quantile(values: np.ndarray) -> np.ndarray:
    """Cut the numbers into ranges of about equal counts. Equal values stay together."""
    _, ranks, sizes = np.unique(values, return_inverse=True, return_counts=True)
    middles = (np.cumsum(sizes) - sizes / 2) / len(values)
    count = np.clip(len(values) // _SMALLEST_STRATUM, 1, _QUANTILES)
    return np.asarray((middles * count).astype(np.int64)[ranks])
