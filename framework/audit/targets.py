"""The audit of several labels, or of numbers."""

from collections.abc import Mapping, Sequence

import numpy as np

from framework.audit.findings import EVAL, TRAIN, Audit, Case, Finding
from framework.audit.inspection import Inspected
from framework.data.targets import NUMBER, targets_of
from framework.errors import listed
from framework.evaluation.figures import Table

_FEW_EXAMPLES = 10  # with a label, or without it
_FAR = 10  # times the range of the middle nine tenths


def judge_targets(audit: Audit, splits: Sequence[Inspected], kind: str) -> None:
    """Add the table and the findings. The training split comes first."""
    names = splits[0].source.classes
    targets = {
        split.name: own[split.readable]
        for split in splits
        if (own := targets_of(split.source)) is not None
    }
    unknown = [
        Case(split, name, f"{count:,} of {len(own):,} images")
        for split, own in targets.items()
        for name, count in zip(names, np.isnan(own).sum(axis=0).tolist(), strict=True)
        if count
    ]
    message = "Columns with unknown values, which are neither learnt nor scored: {n}."
    audit.add("note", "unknown_target", unknown, message)
    if kind == NUMBER:
        _judge_numbers(audit, names, targets)
        _find_outliers(audit, splits, targets[TRAIN])
    else:
        _judge_labels(audit, names, targets)


def _judge_labels(audit: Audit, names: Sequence[str], targets: Mapping[str, np.ndarray]) -> None:
    ones = {split: (own == 1).sum(axis=0) for split, own in targets.items()}
    zeros = {split: (own == 0).sum(axis=0) for split, own in targets.items()}
    order = np.argsort(-ones[TRAIN], kind="stable").tolist()
    shares = ones[TRAIN] / (ones[TRAIN] + zeros[TRAIN]).clip(min=1)
    rows = [
        [names[n], *(f"{own[n]:,}" for own in ones.values()), f"{shares[n]:.1%}"] for n in order
    ]
    caption = f"Readable images with each of the {len(names):,} labels, the commonest first."
    audit.tables.append(Table("labels", caption, ["label", *ones, "share of training"], rows))
    counts = [(own == 1).sum(axis=1) for own in targets.values()]
    rows = [
        [str(count), *(f"{(own == count).sum():,}" for own in counts)]
        for count in np.unique(np.concatenate(counts)).tolist()
    ]
    caption = "Images by how many labels they have."
    audit.tables.append(Table("label_counts", caption, ["labels", *targets], rows))

    def named(split: str, chosen: np.ndarray) -> list[Case]:
        return [
            Case(split, names[n], f"{ones[split][n]:,} images with it, {zeros[split][n]:,} without")
            for n in order
            if chosen[n]
        ]

    fewer = {split: np.minimum(ones[split], zeros[split]) for split in targets}
    message = "Labels that every training image has, or none: {n}. They cannot be learnt."
    audit.add("warning", "constant_target", named(TRAIN, fewer[TRAIN] == 0), message)
    message = f"Labels that under {_FEW_EXAMPLES} training images have, or lack: {{n}}."
    rare = (fewer[TRAIN] > 0) & (fewer[TRAIN] < _FEW_EXAMPLES)
    audit.add("warning", "rare_label", named(TRAIN, rare), message)
    if EVAL not in targets:
        return
    message = "Labels that every evaluation image has, or none: {n}. Scores say nothing about them."
    unscored = (fewer[EVAL] == 0) & (fewer[TRAIN] > 0)
    audit.add("warning", "unscored_label", named(EVAL, unscored), message)
    if (scored := fewer[EVAL] > 0).any():
        guess = np.mean(ones[EVAL][scored] / (ones[EVAL] + zeros[EVAL])[scored])
        message = f"Giving every image the same answer would score a mean precision of {guess:.1%}."
        audit.findings.append(Finding("note", "baseline", message))


def _judge_numbers(audit: Audit, names: Sequence[str], targets: Mapping[str, np.ndarray]) -> None:
    rows, constant, errors = [], [], []
    for column, name in enumerate(names):
        values = {split: _known(own[:, column]) for split, own in targets.items()}
        for split, own in values.items():
            facts = (np.min, np.median, np.max, np.mean, np.std)
            cells = (f"{fact(own):.4g}" if len(own) else "-" for fact in facts)
            rows.append([name, split, f"{len(own):,}", f"{len(np.unique(own)):,}", *cells])
        if len(np.unique(values[TRAIN])) < 2:
            constant.append(Case(TRAIN, name))
        elif len(values.get(EVAL, ())):
            errors.append(f"{np.abs(values[EVAL] - values[TRAIN].mean()).mean():.4g} for {name}")
    columns = ["number", "split", "images", "distinct", "min", "median", "max", "mean", "std"]
    audit.tables.append(Table("numbers", "The numbers of the readable images.", columns, rows))
    message = "Numbers that do not vary in training: {n}. They cannot be learnt."
    audit.add("warning", "constant_target", constant, message)
    if errors:
        message = (
            f"Always answering the training mean would be off by {listed(errors)}, on average."
        )
        audit.findings.append(Finding("note", "baseline", message))


def _find_outliers(audit: Audit, splits: Sequence[Inspected], train: np.ndarray) -> None:
    cases = []
    for column, name in enumerate(splits[0].source.classes):
        if not len(values := _known(train[:, column])):
            continue
        low, high = np.percentile(values, (5, 95), method="nearest")
        for split in splits:
            if low < high and (own := targets_of(split.source)) is not None:
                distance = np.maximum(low - own[:, column], own[:, column] - high)
                rows = np.flatnonzero(distance > _FAR * (high - low)).tolist()
                usual = f"and mostly {low:.4g} to {high:.4g}"
                cases += [split.case(n, f"{name} is {own[n, column]:g}, {usual}") for n in rows]
    message = "Numbers far from all others: {n}. A slip, or a code like 9999, would be learnt."
    audit.add("warning", "outlier", sorted(cases), message)


def _known(values: np.ndarray) -> np.ndarray:
    return np.asarray(values[~np.isnan(values)], np.float64)
