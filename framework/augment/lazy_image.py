"""An image that is decoded only when its pixels are needed."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np


class Region(NamedTuple):
    top: int
    left: int
    bottom: int  # the first row and column beyond it
    right: int


class LazyImage(NamedTuple):
    """An image whose size is known, and which may be yet to decode."""

    size: tuple[int, int]
    held: int  # bytes
    pixels: Callable[[], np.ndarray]
    # Gives an array of the whole size sooner, of which only a region holds the image.
    within: Callable[[Region], np.ndarray] | None = None

    @classmethod
    def of(cls, image: np.ndarray) -> Self:
        return cls((image.shape[0], image.shape[1]), image.nbytes, lambda: image)
