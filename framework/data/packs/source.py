"""A source whose pixels come from a pack, once that is known to hold them.

Examples are looked up by key, so any slice or share of what was packed finds its images. The
order, the labels and the classes stay those of the original.
"""

from __future__ import annotations

import logging
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from framework.config.dataset import DatasetSettings
from framework.data import format1
from framework.data.fingerprints import combined, fingerprint_of
from framework.data.packs.checking import REPORTED, check_images, example_name, stale
from framework.data.packs.layout import ENTRY, Pack, read_pack
from framework.data.pixels.reading import PixelReading
from framework.data.source import Example, InPack, Source, reading_of
from framework.data.targets import targets_of
from framework.errors import UserError

logger = logging.getLogger(__name__)

_SELECTING = (
    "name",
    "train_split",
    "eval_split",
    "limit",
    "holdout",
    "folds",
    "labelled",
    "labels",
    "label_key",
)


class PackedSource:
    def __init__(self, original: Source, pack: Pack, part: str) -> None:
        self.original, self.classes = original, original.classes
        self.reading, self.targets = reading_of(original), targets_of(original)
        self._pack, self._part = pack, part
        self.entries = self._look_up()

    @cached_property
    def fingerprint(self) -> str:
        return self.fingerprint_given(self.original.fingerprint)

    def fingerprint_given(self, own: str) -> str:
        """Return the original's fingerprint, unless images were shrunk."""
        return fingerprint_of(own, self._pack.short_side) if self.shrunk else own

    @property
    def shrunk(self) -> int:
        return int(self.entries["shrunk"].sum())

    @cached_property
    def labels(self) -> np.ndarray:
        labels = getattr(self.original, "labels", None)
        return self.entries["label"].astype(np.int64) if labels is None else labels

    def digests(self) -> np.ndarray | None:
        return self.original.digests()

    def keys(self) -> np.ndarray:
        return self.original.keys()

    def __len__(self) -> int:
        return len(self.entries)

    def __getitem__(self, index: int) -> Example:
        return Example(self._pack.image(self.entries[index]), int(self.labels[index]))

    def storage(self) -> InPack | None:
        return self._storage

    @cached_property
    def _storage(self) -> InPack | None:
        if (self.entries["bytes"] > 1).any():
            return None
        columns = [self.entries[name] for name in ("offset", "height", "width", "channels")]
        return InPack(self._pack.content, np.stack(columns, 1, dtype=np.int64), self.labels)

    def sample(self, count: int) -> PackedSource:
        return self.serving(self.original.sample(count))

    def serving(self, some: Source) -> PackedSource:
        """Return a subset of the original's examples, with their pixels from the pack."""
        return self if some is self.original else PackedSource(some, self._pack, self._part)

    def _look_up(self) -> np.ndarray:
        keys = format1.keys(self.original) if self._pack.format == 1 else self.original.keys()
        parts = self._pack.parts
        found, missing = np.zeros(len(keys), ENTRY), np.arange(len(keys))
        for name in sorted(_same_domain(self._pack, self._part), key=lambda x: x != self._part):
            entries = parts[name]
            rows = np.searchsorted(entries["key"], keys[missing]).clip(max=len(entries) - 1)
            there = entries["key"][rows] == keys[missing]
            found[missing[there]], missing = entries[rows[there]], missing[~there]
        if len(missing):
            hint = "" if self.targets is None else " (recipes.pack takes task.target as target=)"
            raise stale(
                self._pack,
                f"{len(missing):,} of {len(keys):,} {self._part} images are not in it or have "
                f"changed, such as {example_name(self.original, int(missing[0]))}{hint}",
            )
        return found


def original_of(source: Source) -> Source:
    return source.original if isinstance(source, PackedSource) else source


def part_name(role: str, domain: str | None) -> str:
    """Name the part for `role`, which is train or eval."""
    return f"{role}/{domain}" if domain else role


def description(dataset: DatasetSettings) -> dict[str, Any]:
    """Return the settings that a pack records."""
    return {key: value for key, value in asdict(dataset).items() if key in (*_SELECTING, *REPORTED)}


def packed_reading(dataset: DatasetSettings) -> PixelReading | None:
    """Return the reading that `dataset.packed` was found to need, so that any slice shares it."""
    if dataset.packed is None:
        return None
    readings = read_pack(Path(dataset.packed).expanduser()).readings
    reading = readings.get(part_name("train", getattr(dataset, "domain", None)))
    return None if reading is None or reading.former else reading


def from_pack(
    dataset: DatasetSettings, sources: dict[str, Source], data_dir: Path, complete: bool = True
) -> dict[str, Source]:
    """Return `sources`, by role, with their pixels from `dataset.packed`.

    They are `complete` unless a part of the training split is in neither.
    """
    pack, wanted = read_pack(Path(str(dataset.packed)).expanduser()), description(dataset)
    names = {role: part_name(role, getattr(dataset, "domain", None)) for role in sources}
    served = {role: PackedSource(sources[role], pack, name) for role, name in names.items()}
    _check_same_reading(pack, names["train"], served["train"].reading)
    if complete and all(pack.dataset.get(key) == wanted[key] for key in _SELECTING):
        _check_same_examples(pack, names["train"], list(served.values()))
    for role, packed in served.items():
        check_images(pack, packed.entries, packed.original, data_dir)
        if packed.shrunk:
            logger.info(
                "The pack holds %s of %s %s images shrunk, to a shorter side of %d px.",
                *(f"{packed.shrunk:,}", f"{len(packed):,}", names[role], pack.short_side),
            )
    return dict(served)


def _check_same_reading(pack: Pack, part: str, wanted: PixelReading) -> None:
    held = pack.readings.get(part, wanted)
    if held.identity() != wanted.identity():
        raise UserError(
            f"The pack {pack.path} holds pixels that were read as {held.record()}, but they are "
            f"needed as {wanted.record()}.\nRun python -m recipes.pack again (for a run's reading, "
            "with dataset.from_run=RUN), or set dataset.packed=null."
        )


def _check_same_examples(pack: Pack, train: str, served: list[PackedSource]) -> None:
    """Look across the splits, since the hold-out may have been drawn in another way.

    Evaluation may lack images that the pack has: those that have a copy in training.
    """
    parts = {name: pack.parts[name] for name in _same_domain(pack, train)}
    if (parts[train]["label"] >= 0).any() != (served[0].labels >= 0).any():
        return  # one side read classes, and the other did not: the pixels serve both
    held = {name: combined(each["key"], each["label"]) for name, each in parts.items()}
    ours = [combined(each.entries["key"], each.labels) for each in served]
    for source, pairs in zip(served, ours, strict=True):
        if len(new := np.flatnonzero(~np.isin(pairs, np.concatenate([*held.values()])))):
            raise stale(pack, f"{example_name(source.original, int(new[0]))} has another label")
    if not np.isin(held[train], np.concatenate(ours)).all():
        raise stale(pack, f"the {train} split has lost images")


def _same_domain(pack: Pack, part: str) -> list[str]:
    return [name for name in pack.parts if name.partition("/")[2] == part.partition("/")[2]]
