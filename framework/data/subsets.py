"""Subsets of a source: any examples by index, or a share with as many from each class."""

import logging
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from framework.config.values import require
from framework.data.fingerprints import fingerprint_of, mixed_order
from framework.data.packs.source import PackedSource
from framework.data.pixels.reading import PixelReading
from framework.data.source import Example, InFiles, InMemory, Source, reading_of
from framework.data.sources.adapter import CustomSource
from framework.data.sources.arrays import ArraySource
from framework.data.sources.files import FileSource
from framework.data.targets import strata_of, targets_of
from framework.errors import UserError

logger = logging.getLogger(__name__)


def balanced_subset(source: Source, fraction: float) -> Source:
    """Return a class-balanced share, which needs no seed and contains every smaller share.

    Of several labels or numbers, it keeps their proportions.
    """
    if isinstance(source, PackedSource):
        return source.serving(balanced_subset(source.original, fraction))
    count = round(fraction * len(source))
    if count >= len(source):
        return source
    if isinstance(source, FileSource) and source.targets is not None:
        require(count > 1, "task.label_fraction", fraction, "a share that leaves two examples")
        return source.take(np.sort(mixed_order(range(len(source)), strata_of(source))[:count]))
    if count < len(source.classes):
        raise UserError(
            f"task.label_fraction={fraction} leaves {count} of {len(source)} examples, for "
            f"{len(source.classes)} classes.\nUse a share that leaves one for each class."
        )
    if isinstance(source, ArraySource | FileSource | CustomSource):
        return source.take(balanced_rows(source.labels, count))
    logger.warning(
        "task.label_fraction takes the first %d records, which TFDS shuffled. Their classes are "
        "not exactly balanced, since that would mean reading every record.",
        count,
    )
    return source.sample(count)


def balanced_rows(labels: np.ndarray, count: int) -> np.ndarray:
    """Pick `count` labelled rows from the classes in turn. A class that runs out drops out."""
    order = mixed_order(range(len(labels)), labels)
    order = order[labels[order] >= 0]
    by_class = order[np.argsort(labels[order], kind="stable")]
    turn = np.arange(len(by_class)) - np.searchsorted(labels[by_class], labels[by_class])
    return np.sort(by_class[np.argsort(turn, kind="stable")[:count]])


@dataclass(frozen=True)
class Subset:
    """The examples `ids` of a source, in that order."""

    whole: Source
    ids: np.ndarray

    @property
    def classes(self) -> tuple[str, ...]:
        return self.whole.classes

    @property
    def targets(self) -> np.ndarray | None:
        targets = targets_of(self.whole)
        return None if targets is None else targets[self.ids]

    @property
    def reading(self) -> PixelReading:
        return reading_of(self.whole)

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint_of(self.whole.fingerprint, self.ids)

    def digests(self) -> np.ndarray | None:
        digests = self.whole.digests()
        return None if digests is None else digests[self.ids]

    def keys(self) -> np.ndarray:
        keys: np.ndarray = self.whole.keys()[self.ids]
        return keys

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, index: int) -> Example:
        return self.whole[int(self.ids[index])]

    def storage(self) -> InMemory | InFiles | None:
        storage = self.whole.storage()
        if isinstance(storage, InMemory):
            return InMemory(storage.images[self.ids], storage.labels[self.ids])
        if isinstance(storage, InFiles):
            return InFiles([storage.paths[i] for i in self.ids.tolist()], storage.labels[self.ids])
        return None

    def sample(self, count: int) -> "Subset":
        return Subset(self.whole, self.ids[:count])
