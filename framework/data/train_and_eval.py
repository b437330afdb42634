"""Choosing a catalog's training and evaluation examples, and keeping them apart."""

import logging
from collections.abc import Callable, Sequence

import numpy as np

from framework.data.overlap import NothingToScore, Opened, without_overlap
from framework.data.pretraining import without_pretrained
from framework.data.selection import imposed_split, with_selection
from framework.data.sources.carving import IMPOSED_RULE
from framework.data.sources.catalog import NamedSplits
from framework.data.spans import resolve_spans
from framework.data.split_record import example_digests
from framework.errors import UserError

logger = logging.getLogger(__name__)

_INHERITED = ("grouped", "folding")  # of the record of `dataset.from_run`


def eval_split_name(catalog: NamedSplits) -> str | None:
    """Return the split or slice to evaluate on, if there is one."""
    chosen = catalog.settings.eval_split
    chosen = catalog.default_eval() if chosen is None else chosen
    return None if chosen is None or chosen.lower() == "none" else chosen


def open_train_and_eval(
    catalogs: Sequence[NamedSplits],
    finish: Callable[[Opened], Opened] = lambda opened: opened,
    pretrained: np.ndarray | None = None,
) -> list[Opened]:
    """Open each domain's training and evaluation examples, and complete its `record`."""
    for catalog in catalogs:
        catalog.peers = catalogs
    try:
        narrowed = _open_apart(catalogs, finish)
    except NothingToScore as refusal:
        if not all(catalog.hold_out_instead() for catalog in catalogs):
            raise
        try:
            narrowed = _open_apart(catalogs, finish)
        except UserError:
            raise refusal from None
        logger.warning("%s A hold-out is scored in its place.", str(refusal).partition("\n")[0])
    narrowed = [without_pretrained(each, pretrained) for each in narrowed]
    for catalog, train, evaluation, _ in narrowed:
        catalog.record["grouped"] = np.asarray(IMPOSED_RULE.get() is None)
        catalog.record |= {k: v for k, v in (catalog.recorded or {}).items() if k in _INHERITED}
        catalog.record["train"] = example_digests(train)
        if evaluation is not None:
            catalog.record["eval"] = example_digests(evaluation)
    return with_selection(narrowed)


def _open_apart(
    catalogs: Sequence[NamedSplits], finish: Callable[[Opened], Opened]
) -> list[Opened]:
    both, apart = zip(*map(_open_both, catalogs), strict=True)
    opened = [*map(finish, both)]
    return opened if all(apart) else without_overlap(opened)


def _open_both(catalog: NamedSplits) -> tuple[Opened, bool]:
    """Also say whether the two are the sides of a hold-out, and so cannot overlap."""
    train_spans = resolve_spans(catalog, "dataset.train_split", catalog.settings.train_split)
    train, carving = catalog.open(train_spans), catalog.carving
    trained = {span.split for span in train_spans}
    if (folds := catalog.settings.folds) and not (carving and carving.split in trained):
        raise UserError(
            f"dataset.folds={folds} divides the split train, which is not trained on here.\n"
            "Set dataset.train_split=train, or leave dataset.folds out."
        )
    if (chosen := imposed_split(catalog) or eval_split_name(catalog)) is None:
        return Opened(catalog, train, None, None), False
    eval_spans = resolve_spans(catalog, "dataset.eval_split", chosen)
    description = catalog.describe(eval_spans[0].split)
    if description and catalog.find(chosen) is None:
        description = f"{chosen}, from {description}"
    scored = {span.split for span in eval_spans}
    apart = False
    if carving and carving.apart:
        apart = trained == {carving.split} and scored == {catalog.carved_name}
    return Opened(catalog, train, catalog.open(eval_spans), description or chosen), apart
