"""Choosing what a model is scored on: the examples of a split that its run never trained on."""

import logging
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from framework.config.dataset import DatasetSettings
from framework.data.sources.catalog import HOLD_OUT, VALIDATION_NAMES
from framework.data.split_record import MIXED, PRETRAINED, example_digests
from framework.errors import UserError
from framework.runs.locations import saved_config
from framework.workloads.inference.run_data import Data, RunData, digests_in

_HOLDOUT_KEYS = ("holdout", "folds", "fold", "group_key", "group_pattern")
# With no other key changed, the run's dataset still has the run's examples.
_SAME_EXAMPLES = {
    *("eval_split", "limit", "allow_overlap", "skip_broken", "packed", "streaming"),
    *("labels", "label_key", "aligned", "value_range", "bands", *_HOLDOUT_KEYS),
}

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Unseen:
    data: Data
    kept: dict[str, np.ndarray]  # the rows of `data.eval` to score, by domain
    trained: int | None  # of the split's examples; None if that cannot be told
    asked: bool  # they are scored all the same

    def left_out(self) -> int:
        return sum(len(self.data.eval[name]) - len(rows) for name, rows in self.kept.items())

    def details(self) -> dict[str, Any]:
        """Return the split and its counts, for `result.json`."""
        scored = self.trained and (self.trained if self.asked else 0)
        return {"split": self.data.eval_name, "left_out": self.left_out(), "trained_on": scored}


def open_unseen(run: RunData, whole: bool = False, apart: bool = False) -> Unseen:
    """Open the evaluation split. Nothing is refused or said before `tell`.

    `whole` takes all of a folder without splits, unless it is the run's own. `apart` also keeps
    the split apart from the dataset's training split, for a probe that learns from that.
    """
    dataset, own = divided(run, whole)
    data, trained = run.open(dataset), run.recorded("train", MIXED, PRETRAINED)
    digests = {name: example_digests(examples) for name, examples in data.eval.items()}
    seen = {name: np.isin(each, trained) for name, each in digests.items()}
    count = sum(int(mask.sum()) for mask in seen.values())
    asked = run.dataset.allow_overlap or _names_training(run, all(x.all() for x in seen.values()))
    lost = {name: mask & (not asked) for name, mask in seen.items()}
    if not (asked or any(mask.all() for mask in lost.values())):
        for ids in data.groups().values() if count else ():
            lost[""] |= np.isin(ids, ids[seen[""]]) & (ids != 0)
        as_it_was = own and np.array_equal(digests_in(data.eval), run.recorded("eval"))
        if (own or apart) and not as_it_was:
            narrowed = run.open(replace(dataset, allow_overlap=False)).eval
            for name, examples in narrowed.items():
                lost[name] |= ~np.isin(digests[name], example_digests(examples))
    if getattr(dataset, "aligned", False) and lost:
        lost = dict.fromkeys(lost, np.asarray(np.any(list(lost.values()), axis=0)))
    kept = {name: np.flatnonzero(~mask) for name, mask in lost.items()}
    return Unseen(data, kept, count if _can_tell(run, data) else None, asked)


def _can_tell(run: RunData, data: Data) -> bool:
    """Tell whether a training example would be recognised. One that is not read goes by place."""
    if run.record is None:
        return False
    if all(examples.digests() is not None for examples in data.eval.values()) or run.is_own(data):
        return True
    same = (saved_config(run.settings.run).get("dataset") or {}).get("_target_")
    if (
        same == run.dataset._target_
        and HOLD_OUT in data.eval_name
        and not run.dataset.allow_overlap
    ):
        raise UserError(
            f"dataset={run.dataset.name} has another fingerprint than the run's, so its hold-out "
            "may hold the run's training examples.\nChoose a dataset.eval_split of its own, or "
            "score the hold-out all the same with dataset.allow_overlap=true."
        )
    return False


def tell(run: RunData, unseen: Unseen) -> None:
    """Count for the user what is left out, and refuse a split of which nothing remains."""
    data, trained, left_out = unseen.data, unseen.trained, unseen.left_out()
    total = sum(map(len, data.eval.values()))
    if left_out and not all(map(len, unseen.kept.values())):
        raise UserError(
            f"The run trained on {trained or 0:,} of the {total:,} examples of {data.eval_name}, "
            "and too little is left to score.\nChoose other data or another dataset.eval_split, "
            "or score them all the same with dataset.allow_overlap=true."
        )
    if trained is None and run.settings.run:
        _log.info("There is no record that says whether the run trained on these examples.")
    if trained and unseen.asked:
        _log.info(
            "As asked, %s of the %s examples are ones that the run trained on.",
            f"{trained:,}",
            f"{total:,}",
        )
    elif left_out:
        causes = {"that the run trained on": trained or 0}
        causes["that belong with a training example"] = left_out - (trained or 0)
        counts = " and ".join(f"{count:,} {cause}" for cause, count in causes.items() if count)
        _log.info("Left out of the %s examples: %s.", f"{total:,}", counts)
    elif run.record and HOLD_OUT in data.eval_name and len(run.recorded("held")):
        _tell_changes(run, data)


def _tell_changes(run: RunData, data: Data) -> None:
    """Say what lies beside the run's hold-out, and what it has lost."""
    rest, trained = digests_in(data.train()), run.recorded("train")
    if not (count := np.isin(rest, trained).sum()):
        return
    _log.info("Left out: the %s examples that the run trained on.", f"{count:,}")
    if added := np.isin(rest, run.recorded("whole"), invert=True).sum():
        _log.info("So are %s new ones.", f"{added:,}")
    if not run.given and (
        gone := np.isin(run.recorded("eval"), digests_in(data.eval), invert=True).sum()
    ):
        _log.info("%s examples of the run's hold-out have been edited or removed.", f"{gone:,}")


def divided(run: RunData, whole: bool) -> tuple[DatasetSettings, bool]:
    """Return the settings that give the split to score, and whether the data is the run's own."""
    derived, recorded = replace(run.dataset, allow_overlap=True), run.as_recorded(run.dataset)
    split, has_holdout = run.given.get("eval_split") or "", bool(len(run.recorded("held")))
    chosen = (
        not run.given.keys().isdisjoint((*_HOLDOUT_KEYS, "from_run"))
        or split.lower() == "none"
        or (split.partition("[")[0] in VALIDATION_NAMES and not has_holdout)
    )
    if run.is_inherited and run.given.keys() <= _SAME_EXAMPLES:
        return derived if chosen else recorded, True
    if run.record is None and run.is_where_it_was():
        return derived, True
    if whole := whole and not chosen and derived.eval_split is None and bool(derived.path):
        derived = replace(derived, holdout=0, folds=None, fold=0)
    data = run.open(derived)
    if not run.is_own(data):
        return derived, False
    if whole and not data.train():  # new examples are worth scoring, so they keep it whole
        as_run = bool(np.isin(digests_in(data.eval), run.recorded("whole")).all())
    else:
        as_run = HOLD_OUT in data.eval_name
    if as_run and has_holdout and not chosen:
        with suppress(UserError):  # it may hold only one side
            if HOLD_OUT in run.open(recorded).eval_name:
                return recorded, True
    return derived, True


def _names_training(run: RunData, all_trained: bool) -> bool:
    """Tell whether the user has named the run's training split as the one to score."""
    split, train = run.given.get("eval_split"), run.dataset.train_split
    if split is None or split.partition("[")[0] != train.partition("[")[0]:
        return False
    return all_trained or (run.is_inherited and split == train.partition("[")[0])
