"""Image files as a source."""

import os
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from framework.augment.lazy_image import LazyImage
from framework.data.fingerprints import combined, content_digest, fingerprint_of, mixed_order
from framework.data.images import (
    decode_raster,
    open_image,
    raster_unless_plain,
    read_header,
    read_image_file,
)
from framework.data.pixels.raster import Raster
from framework.data.pixels.reading import PLAIN, PixelReading
from framework.data.source import Example, InFiles
from framework.data.sources.digesting import UNKNOWN
from framework.data.sources.filelist import FileList, Paths
from framework.data.sources.stamps import changed, stamp_of
from framework.data.targets import own_targets, strata_of
from framework.errors import unreadable


@dataclass(eq=False)
class FileSource:
    """Image files, in an order that mixes the classes."""

    files: FileList
    labels: np.ndarray
    classes: tuple[str, ...]
    listed: FileList | None = None  # each row's own file, where `files` replaces broken ones
    root: str = ""  # the dataset's folder
    unskipped: "FileSource | None" = None  # this source before its broken files were skipped
    reading: PixelReading = PLAIN
    targets: np.ndarray | None = None  # see `targets_of`
    listed_targets: np.ndarray | None = None  # those of `listed`
    half: int | None = None  # of each file, where two images lie side by side: 0 is the left

    @cached_property
    def fingerprint(self) -> str:
        if self.unskipped is not None:
            return self.unskipped.fingerprint
        parts = [self._digests(self.listed or self.files), self.labels, self.classes]
        return fingerprint_of(*(parts if self.targets is None else [*parts, own_targets(self)]))

    def digests(self) -> np.ndarray:
        return self._digests(self.files)

    keys = digests

    def _digests(self, files: FileList) -> np.ndarray:
        whole = files.digests()
        return whole if self.half is None else combined(whole, np.array([self.half]))

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int) -> Example:
        image, label = self.open(index)
        return Example(image.pixels(), label)

    def open(self, index: int) -> tuple[LazyImage, int]:
        image = open_image(self.read(index), self.name_of(index), self.reading)
        if self.half is not None:
            image = LazyImage.of(self._own_half(image.pixels(), index))
        return image, int(self.labels[index])

    def _own_half(self, pixels: np.ndarray, index: int) -> np.ndarray:
        if (width := pixels.shape[1]) % 2:
            raise unreadable(self.name_of(index), f"its width of {width} has no two equal halves")
        return np.ascontiguousarray(np.split(pixels, 2, axis=1)[self.half or 0])

    def read(self, index: int) -> bytes:
        """Return a row's encoded image, if it is still the one that was listed."""
        path = self.name_of(index)
        data = read_image_file(path)
        if _has_changed(path, data, self.files.listing.table[self.files.rows[index]]):
            decode_raster(data, path)  # damage is the more useful error
            raise changed(path)
        return data

    def raster(self, index: int, plain_too: bool = True) -> Raster | None:
        decode = decode_raster if plain_too else raster_unless_plain
        raster = decode(self.read(index), self.name_of(index))
        if raster is None or self.half is None:
            return raster
        return raster._replace(samples=self._own_half(raster.samples, index))

    def is_deep(self, index: int) -> bool:
        return read_header(self.name_of(index)).deep

    def name_of(self, index: int) -> str:
        return self.files[index].path

    def suspects(self, error: str) -> list[int]:
        """Return the rows whose file is not as it was listed, or is the one that `error` names."""
        stamps = self.files.column("stamp").tolist()
        return [
            row
            for row, path in enumerate(Paths(self.files))
            if error.startswith(f"{path} ") or _stamp(path) != stamps[row]
        ]

    def with_reading(self, reading: PixelReading) -> Self:
        return replace(self, reading=reading)

    def own_rows(self) -> np.ndarray:
        """Return a mask of the rows that hold their own file, and no replacement."""
        own: np.ndarray = self.files.rows == (self.listed or self.files).rows
        return own

    def storage(self) -> InFiles | None:
        return InFiles(Paths(self.files), self.labels) if self.half is None else None

    def sample(self, count: int) -> Self:
        return self if count >= len(self) else self.take(slice(count))

    def mixed(self) -> Self:
        """Return the files in a stratified order, which depends on their names and labels alone."""
        return self.take(mixed_order(self.files.column("order"), strata_of(self)))

    def take(self, rows: np.ndarray | slice) -> Self:
        listed = self.listed and self.listed[rows]
        files, labels = self.files[rows], self.labels[rows]
        some = replace(self, files=files, labels=labels, listed=listed, unskipped=None)
        some.targets, some.listed_targets = (
            None if each is None else each[rows] for each in (self.targets, self.listed_targets)
        )
        return some


def _stamp(path: str) -> int | None:
    try:
        return stamp_of(path, os.stat(path))  # noqa: PTH116 (no Path on the hot path)
    except OSError:
        return None


def _has_changed(path: str, data: bytes, row: np.void) -> bool:
    """Compare a file that was just read with its row. One that was only touched is the same."""
    if _stamp(path) == row["stamp"]:
        return False
    return len(data) != row["size"] or int(row["digest"]) not in (UNKNOWN, content_digest(data))
