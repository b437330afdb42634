"""Keeping a source's decoded images in memory, from one epoch to the next."""

import threading

import numpy as np

from framework.augment.lazy_image import LazyImage
from framework.data.source import Source, opened
from framework.machine.memory import available_bytes

_SHARE = 1 / 4  # of the memory that would be free without the images
_RESERVE = 2**30  # is not counted as free
_STRIDE = 2**26  # memory is looked at again after so many bytes, since others take it too
_WORTHWHILE = 0.1  # of a set; memory for less serves better as the system's file cache
_ENTRY_BYTES = 300  # of Python's objects for an image


def allowance(held: int, ranks: int) -> float:
    """Return the bytes for each of these ranks, if each holds so many already."""
    return _SHARE * (held + (available_bytes() - _RESERVE) / ranks)


class ImageCache:
    """Keeps the images that come first, and never replaces one: each epoch needs all alike."""

    def __init__(self, source: Source, ranks: int = 1) -> None:
        self._source, self._ranks = source, ranks
        self._kept: dict[int, tuple[LazyImage, int]] = {}
        self._held, self._granted, self._full = 0, 0.0, False
        self._lock = threading.Lock()

    def open(self, index: int) -> tuple[LazyImage, int]:
        if kept := self._kept.get(index):
            return kept
        image, label = opened(self._source, index)
        if self._full:
            return image, label

        def decode_and_keep() -> np.ndarray:
            pixels = image.pixels()
            with self._lock:
                if index not in self._kept and self._make_room(pixels.nbytes + _ENTRY_BYTES):
                    self._kept[index] = LazyImage(image.size, 0, lambda: pixels), label
            return pixels

        return LazyImage(image.size, image.held, decode_and_keep), label

    def _make_room(self, size: int) -> bool:
        wanted = self._held + size
        if wanted > self._granted and not self._full:
            most = allowance(self._held, self._ranks)
            whole = self._held / max(1, len(self._kept)) * len(self._source)
            self._full = most < max(wanted, _WORTHWHILE * whole)
            self._granted = min(most, wanted + _STRIDE)
        if not self._full:
            self._held = wanted
        return not self._full
