"""Taking a hold-out or a fold from a dataset's training split, and putting it in words."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from framework.config.values import require
from framework.data.fingerprints import fingerprint_of
from framework.data.groups import joined_groups
from framework.data.holdout import fold_of, hold_out
from framework.data.split_record import example_digests, held_as_recorded
from framework.data.targets import strata_of
from framework.errors import UserError

if TYPE_CHECKING:
    from framework.data.sources.catalog import NamedSplits

logger = logging.getLogger(__name__)

# Given a catalog and its training split, it masks the hold-out. Only the migration sets one.
IMPOSED_RULE: ContextVar[Callable[[Any, Any], np.ndarray] | None] = ContextVar("rule", default=None)


class Carving(NamedTuple):
    split: str  # the stored one
    held: np.ndarray  # a mask of it
    grouped_by: Sequence[str] = ()
    apart: bool = False  # the two sides are known to share no copy and no group

    def describe(self, catalog: NamedSplits) -> str:
        """Name the share that was asked for, unless small classes or large groups moved it far."""
        settings, share = catalog.settings, self.held.mean()
        asked = 1 / settings.folds if settings.folds else settings.holdout
        share = asked if abs(share - asked) <= asked / 4 else share
        words = [f"{share * 100:.3g}% of the {catalog.unit}"]
        if settings.folds:
            words.append(f"fold {settings.fold} of {settings.folds}")
        if self.grouped_by:
            words.append(f"grouped by {' and '.join(self.grouped_by)}")
        return ", ".join(words)


def carve(catalog: NamedSplits, split: str) -> Carving | None:
    """Return the hold-out of a stored split. None: it is too small, and none was asked for."""
    settings, whole = catalog.settings, catalog.uncut(split)
    if rule := IMPOSED_RULE.get():
        carving = Carving(split, rule(catalog, whole))
    elif catalog.recorded is not None:
        held = held_as_recorded(catalog.recorded, example_digests(whole), settings.from_run)
        carving = Carving(split, held)
    else:
        share = settings.folds or settings.holdout
        require(share > 0, "dataset.holdout", 0, "a share above 0, to hold out validation data")
        carving = catalog.choose_held(split)
    if carving.held.any() and not carving.held.all():
        return carving
    if not rule:
        _explain_too_few(catalog, carving)
    return None


def by_rule(catalog: NamedSplits, split: str) -> Carving:
    """Apply the hold-out rule to all domains at once, each as a class, and return one's part."""
    peers, settings = catalog.peers, catalog.settings
    wholes = [peer.uncut(split if peer is catalog else _first_split(peer)) for peer in peers]
    sizes = [len(whole) for whole in wholes]
    groups = joined_groups([x.groups(whole) for x, whole in zip(peers, wholes, strict=True)], sizes)
    links = [*groups.values(), _joined([catalog.ties(whole) for whole in wholes])]
    if len(peers) > 1 or getattr(wholes[0], "labels", None) is None:
        labels = np.repeat(range(len(peers)), sizes)
    else:
        labels = strata_of(wholes[0])
    digests = _joined([example_digests(whole) for whole in wholes])
    if settings.folds:
        folds = fold_of(digests, labels, links, settings.folds)
        catalog.record["folding"] = np.asarray(fingerprint_of(digests, labels, folds))
        held = folds == settings.fold
    else:
        held = hold_out(digests, labels, links, settings.holdout)
    own = np.split(held, np.cumsum(sizes))[peers.index(catalog)]
    return Carving(split, own, [name for name, ids in groups.items() if ids.any()], apart=True)


def _first_split(catalog: NamedSplits) -> str:
    """Return the split that `dataset.train_split` begins with."""
    first = catalog.settings.train_split.partition("[")[0]
    return catalog.find(first) or catalog.find(first.partition("+")[0].strip()) or "train"


def _joined(arrays: Sequence[np.ndarray]) -> np.ndarray:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)  # which would copy one


def _explain_too_few(catalog: NamedSplits, carving: Carving) -> None:
    """Warn if nothing asked for a hold-out, and else refuse."""
    settings, groups = catalog.settings, " and ".join(carving.grouped_by)
    cause = f"The {len(carving.held):,} {catalog.unit} are too few, with copies counted as one,"
    if groups:
        cause = f"The groups by {groups} are too few"
    if not (catalog.carved or groups or settings.folds or settings.eval_split):
        logger.warning("%s to hold some out for evaluation.", cause)
        return
    goal = f"dataset.folds={settings.folds}" if settings.folds else "a class to be on both sides"
    other = " For other groups, set dataset.group_key or dataset.group_pattern." if groups else ""
    raise UserError(
        f"{cause} for {goal} in dataset={settings.name}.\n"
        f"Add data or a validation split, or evaluate nothing with dataset.eval_split=none.{other}"
    )
