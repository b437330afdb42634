"""Keeping a sweep that chooses among settings off the test split."""

import logging
from collections.abc import Iterable

from framework.config.schema import Settings
from framework.errors import UserError
from framework.reports.comparison.runs import REPEATS
from framework.reports.comparison.settings import alters_result
from framework.training import scored_splits
from framework.training.job import Job, prepare
from framework.training.scored_splits import VALIDATION, with_validation

# Jobs that differ in these answer different questions, so each value has a winner of its own.
PROBLEM_KEYS = ("dataset", "dataset.name", "dataset.path", "dataset.eval_split")

_log = logging.getLogger(__name__)


def chooses(swept: Iterable[str]) -> bool:
    """Tell whether a grid over these keys has candidates, not only repeats or several datasets."""
    return any(alters_result(key) and key not in (*REPEATS, *PROBLEM_KEYS) for key in swept)


def is_on_test(job: Job) -> bool:
    """Tell whether the job is evaluated on a test split, or on a part of one."""
    return scored_splits.is_on_test(job.workload)


def off_test(job: Job) -> Job | None:
    """Return the job on a hold-out of training, if by default it would be on the test split."""
    dataset = job.settings.dataset
    if dataset.eval_split is not None or not is_on_test(job):
        return None
    job = prepare(with_validation(job.settings))
    if job.eval_feed() is None or is_on_test(job):
        raise UserError(
            f"dataset={dataset.name} gives no validation examples, and nothing is chosen on its "
            "test split.\nRaise dataset.holdout, or give dataset.train_split and "
            "dataset.eval_split as two slices of the training split."
        )
    return job


def chosen_on_test(settings: Settings) -> UserError:
    return UserError(
        f"With dataset.eval_split={settings.dataset.eval_split}, this search would choose its "
        "settings on the test split.\nLeave it out: a search validates on a hold-out of training "
        "where there is no validation split."
    )


def tell_held_out(job: Job) -> None:
    _log.info(
        "dataset=%s has no validation split, so settings are chosen on %s (dataset.eval_split=%s).",
        *(job.settings.dataset.name, job.workload.split_sizes.eval_name, VALIDATION),
    )
