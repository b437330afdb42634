"""The audit of one set of images, and of its classes."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from framework.audit.findings import EVAL, TEST, TRAIN, Audit, Case, Finding, open_test
from framework.audit.images import audit_sources
from framework.audit.inspection import Inspected
from framework.audit.preview import previews
from framework.audit.targets import judge_targets
from framework.augment.policy import build_policy
from framework.augment.views import training_policy
from framework.config.dataset import DatasetSettings
from framework.config.schema import ImageSettings
from framework.data.sources.folder import Folder
from framework.data.sources.scanning import noting_skipped
from framework.data.splits import Splits, open_splits
from framework.data.targets import AUTO, OtherTarget, targets_of
from framework.errors import UserError
from framework.evaluation.figures import Table
from framework.targets import locate

_log = logging.getLogger(__name__)
_UNBALANCED = 10  # the largest class over the smallest
_FEW_HELD_OUT = 200


def audit_images(settings: ImageSettings) -> Audit:
    dataset, data_dir, size = settings.dataset, Path(settings.data_dir), settings.image_size
    train_size = getattr(settings.task, "train_size", None) or size
    operations = settings.augmentation
    train = training_policy(operations, train_size, views=None)
    held = build_policy(operations.eval, image_size=size, views=None, setting="augmentation.eval")
    with noting_skipped() as skipped:
        target = settings.task.learnt_target()
        splits = _open_despite_doubt(dataset, data_dir, target)
        target = target and splits.target
        test = None
        if splits.eval_name != "test" and _may_have_test(dataset):
            test = open_test(dataset, lambda own: open_splits(own, data_dir, target=target).eval)
    sources = {TRAIN: splits.train, EVAL: splits.eval, TEST: test}
    audit, inspected = audit_sources(settings, sources, skipped, splits.eval_name, train.size)
    audit.understood = splits.understood
    if targets_of(splits.train) is not None:
        judge_targets(audit, inspected, splits.target)
    elif splits.train.classes:
        _judge_classes(audit, inspected)
    audit.pictures[:0] = previews(inspected[0], train, held, settings.seed)
    return audit


def _open_despite_doubt(dataset: DatasetSettings, data_dir: Path, target: str | None) -> Splits:
    """Report it as a problem if a run would ask for the kind of target, and go on without."""
    try:
        return open_splits(dataset, data_dir, target=target)
    except UserError as error:
        if target != AUTO or not (doubt := OtherTarget.behind(error)) or doubt.is_plain:
            raise
        splits = open_splits(dataset, data_dir, target=doubt.likeliest)
        cause = " ".join(str(doubt).splitlines())
        _log.error("A run would stop. %s It is checked as task.target=%s.", cause, splits.target)
        return splits


def _may_have_test(dataset: DatasetSettings) -> bool:
    """Tell whether to look for a test split. A folder without a path would take any ./test."""
    return bool(dataset.path) or locate(dataset._target_, "dataset._target_") is not Folder


def _judge_classes(audit: Audit, splits: Sequence[Inspected]) -> None:
    classes = splits[0].source.classes
    counts = {}
    for split in splits:
        labels = split.facts["label"][split.readable]
        counts[split.name] = np.bincount(labels[labels >= 0], minlength=len(classes))
    train, held = counts[TRAIN], counts.get(EVAL)
    order = np.argsort(-train, kind="stable").tolist()
    rows = [
        [classes[label], *(f"{own[label]:,}" for own in counts.values()), f"{share:.1%}"]
        for label in order
        for share in [train[label] / max(1, train.sum())]
    ]
    caption = f"Readable images in each of the {len(classes):,} classes, the largest first."
    audit.tables.append(Table("classes", caption, ["class", *counts, "share of training"], rows))

    def named(split: str, chosen: np.ndarray) -> list[Case]:
        return [
            Case(split, classes[label], f"{train[label]:,} in training")
            for label in order
            if chosen[label]
        ]

    message = "Classes without a training image: {n}. They cannot be learnt."
    audit.add("warning", "empty_class", named(TRAIN, train == 0), message)
    message = f"Classes under 1/{_UNBALANCED} of the size of the largest ({train.max():,}): {{n}}."
    rare = (train > 0) & (train * _UNBALANCED < train.max())
    audit.add("warning", "rare_class", named(TRAIN, rare), message)
    if held is None or not held.sum():
        return
    message = "Classes without an evaluation image: {n}. Scores say nothing about them."
    audit.add("warning", "unscored_class", named(EVAL, (held == 0) & (train > 0)), message)
    guess = held[order[0]] / held.sum()
    message = f"Always answering {classes[order[0]]} would score {guess:.1%}."
    if held.sum() < _FEW_HELD_OUT:
        message += f" Each of the {held.sum()} evaluation images is {100 / held.sum():.1f} points."
    audit.findings.append(Finding("note", "baseline", message))
