"""Findings about images that occur twice: in one split, in two, or in two classes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from framework.audit.copies import group_copies
from framework.audit.findings import TRAIN, Audit, Case
from framework.audit.inspection import Inspected
from framework.audit.preview import stored_image
from framework.data.overlap import noted_overlap
from framework.data.targets import targets_of
from framework.evaluation.figures import Picture
from framework.evaluation.pictures import view_sheet

_SHEET_PAIRS, _SHEET_SIDE = 12, 128
_KINDS = {
    "near_leak": (
        "warning",
        "Held-out images that look like a training image: {n}. Remove those that are copies.",
    ),
    "conflict": ("problem", "Images that have a copy with another label: {n}. Keep the right one."),
    "duplicate": ("warning", "Images that repeat another one pixel for pixel: {n}."),
    "near_duplicate": ("note", "Images that look like a resized or recompressed copy: {n}."),
}


class _Image(NamedTuple):
    split: Inspected
    row: int
    pixels: int  # a number that its exact copies share

    @property
    def is_training(self) -> bool:
        return self.split.name.startswith(TRAIN)


def find_repeats(audit: Audit, splits: Sequence[Inspected]) -> None:
    """Add findings about copies. The training splits come first in `splits`."""
    cases: dict[str, list[Case]] = defaultdict(list)
    near: list[tuple[_Image, _Image]] = []
    overlaps = {split.name: noted_overlap(split.source) for split in splits}
    for split in splits:
        _, causes, left_out = overlaps[split.name]
        cases["left_out" if left_out else "leak"] += [split.case(*x) for x in causes.items()]
    for group in _groups(splits):
        firsts: dict[int, _Image] = {}
        for image in group:
            original = firsts.setdefault(image.pixels, image)
            if image is group[0] or image.row in overlaps[image.split.name].causes:
                continue
            exact = original is not image
            # A near copy in training matters more than an exact one among the held-out images.
            if not exact or (group[0].is_training and not original.is_training):
                original, exact = group[0], False
                near.append((original, image))
            leaked = original.is_training and not image.is_training
            kind = "near_" * (not exact) + ("leak" if leaked else "duplicate")
            detail = f"{'the same as' if exact else 'like'} {original.split.example(original.row)}"
            theirs, ours = original.split.class_of(original.row), image.split.class_of(image.row)
            if theirs and ours and theirs != ours:
                what = "of the class" if targets_of(image.split.source) is None else "with"
                detail += f", {what} {theirs} and not {ours}"
                kind = "conflict" if kind == "duplicate" else kind
            cases[kind].append(image.split.case(image.row, detail))
    audit.add_leaks(sorted(cases["left_out"]), sorted(cases["leak"]))
    for kind, (level, message) in _KINDS.items():
        audit.add(level, kind, sorted(cases[kind]), message)
    if near:
        near.sort(key=lambda pair: pair[1].is_training)
        size = _SHEET_SIDE, _SHEET_SIDE
        pairs = [[stored_image(x.split, x.row, size) for x in two] for two in near[:_SHEET_PAIRS]]
        caption = "Pairs that look like copies, though their pixels differ. Leaks come first."
        audit.pictures.append(Picture("near_copies", caption, view_sheet(np.array(pairs))))


def _groups(splits: Sequence[Inspected]) -> Iterator[list[_Image]]:
    """Yield groups of two or more images that are alike, in the order of `splits`."""
    rows = [split.readable for split in splits]
    owners = np.repeat(np.arange(len(splits)), [len(own) for own in rows])
    facts = np.concatenate([split.facts[own] for split, own in zip(splits, rows, strict=True)])
    if not len(facts):
        return
    same, alike = group_copies(facts)
    indices = np.concatenate(rows)
    groups: dict[int, list[_Image]] = defaultdict(list)
    for place in np.flatnonzero(np.bincount(alike)[alike] > 1):
        image = _Image(splits[owners[place]], int(indices[place]), same[place])
        groups[alike[place]].append(image)
    yield from groups.values()
