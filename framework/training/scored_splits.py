"""Which examples a run chooses its weights on, and which give it a headline that chose nothing."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from framework.config.schema import Settings
from framework.data.feed import Shard
from framework.data.overlap import NothingToScore
from framework.data.selection import Role, has_selection, opening
from framework.data.targets import targets_of
from framework.errors import NoSuchSplit, UnlabelledSplit, UserError
from framework.runs.split_names import is_test_split
from framework.targets import locate
from framework.training.messages import holding_messages
from framework.workloads.base import Workload

EVAL_DATA = "dataset (evaluation data)"  # in a workload's identity
VALIDATION = "validation"  # as `dataset.eval_split`, a hold-out where the data has no such split

_log = logging.getLogger(__name__)


class Workloads(NamedTuple):
    """All have the same training examples. A run that chooses has one of the last two."""

    main: Workload
    selection: Workload | None = None  # it chooses, and `main` gives the headline
    test: Workload | None = None  # it gives the headline, and `main` chooses


def open_workloads(settings: Settings) -> Workloads:
    if not settings.chooses:
        return Workloads(_workload(settings))
    with _saying_once():
        return _to_choose(settings)


def with_validation(settings: Settings) -> Settings:
    return replace(settings, dataset=replace(settings.dataset, eval_split=VALIDATION))


def is_on_test(workload: Workload) -> bool:
    """Tell whether it is evaluated on a test split, or on a part of one."""
    return is_test_split(workload.split_sizes.eval_name)


def can_be_scored(workload: Workload) -> bool:
    """Tell whether its evaluation split has labels, as those of competitions' tests have not."""
    if (feed := workload.eval_feeds().get("eval")) is None or not workload.classes:
        return feed is not None
    if (targets := targets_of(workload.sources().get("eval"))) is not None:
        return bool(np.isfinite(targets).any())
    (batch,) = feed.between(0, 1).batches(Shard(), threads=1, prefetch=0)
    return bool((batch["label"][batch["mask"]] >= 0).any())


def _to_choose(settings: Settings) -> Workloads:
    dataset = settings.dataset
    main = _opened(settings, "eval")
    if not main.split_sizes.eval:
        raise UserError(
            "keep_best and patience need an evaluation split, and this run has none.\n"
            "Add dataset.eval_split=validation, or set keep_best=null patience=null."
        )
    # A fold is there to be scored, so it must choose nothing.
    is_headline = dataset.folds or dataset.eval_split == dataset.train_split
    if not (is_headline or has_selection(dataset.from_run)):
        if is_on_test(main) and dataset.eval_split is None:
            with suppress(UserError):
                if found := _beside_test(_opened(with_validation(settings), "eval")):
                    return found
        elif found := _beside_test(main):
            return found
    del main
    try:
        selection = _opened(settings, "selection")
    except UserError as error:
        cause = str(error).partition("\n")[0]
        raise UserError(
            f"Without a validation and a test split, the best step is chosen on a part of the "
            f"training split. {cause}\nAdd both splits, or set keep_best=null patience=null."
        ) from error
    return Workloads(_opened(settings, "eval_beside_selection"), selection=selection)


def _beside_test(main: Workload) -> Workloads | None:
    """Add the test split, if there is one to score and `main` is evaluated on another."""
    if is_on_test(main) or not main.split_sizes.eval:
        return None
    try:
        test = _on_test(main.settings)
    except (NoSuchSplit, UnlabelledSplit, NothingToScore):
        return None
    except UserError as error:
        _log.warning("The test split cannot be scored: %s", str(error).partition("\n")[0])
        return None
    is_other = test.identity()[EVAL_DATA] != main.identity()[EVAL_DATA]
    return Workloads(main, test=test) if is_other and can_be_scored(test) else None


def _on_test(settings: Settings) -> Workload:
    if settings.dataset.packed:
        with suppress(UserError):  # a pack need not hold the test split
            return _opened(settings, "test")
    return _opened(replace(settings, dataset=replace(settings.dataset, packed=None)), "test")


def _opened(settings: Settings, role: Role) -> Workload:
    with opening(role):
        return _workload(settings)


def _workload(settings: Settings) -> Workload:
    workload: Workload = locate(settings.task.workload, "task.workload")(settings)
    return workload


@contextmanager
def _saying_once() -> Iterator[None]:
    with holding_messages() as held:
        held.wanted = True
        try:
            yield
        finally:
            held.records = list({each.getMessage(): each for each in held.records}.values())
