"""Fits a whole image into a square. Only the host loader can call it, like a user's operation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from framework.augment.operations.base import Stage


@dataclass(frozen=True, kw_only=True)
class Letterbox:
    """timm's `crop_mode=border`: resize the longer side, then crop or pad the centre to `size`.

    A crop must follow it, such as `Resize`. Only the host loader has it.
    """

    stage = Stage.CALLABLE
    size: int
    resize: int = 0  # the longer side after resizing; by default `size`
    fill: float | Sequence[float] = 0.0
    interpolation: str = "bilinear"

    def __post_init__(self) -> None:
        if self.size < 1 or self.resize < 0 or np.shape(self.fill) not in ((), (3,)):
            raise ValueError("size and resize are pixels, and fill is one number or three")
        if self.interpolation not in ("bilinear", "bicubic"):
            raise ValueError("interpolation is bilinear or bicubic")

    def __call__(self, image: np.ndarray, rng: object = None) -> np.ndarray:
        ratio = max(image.shape[:2]) / (self.resize or self.size)
        height, width = (max(1, round(side / ratio)) for side in image.shape[:2])
        method = Image.Resampling[self.interpolation.upper()]
        planes = [
            Image.fromarray(x).resize((width, height), method) for x in image.transpose(2, 0, 1)
        ]
        (rows, from_rows), (columns, from_columns) = self._centre(height), self._centre(width)
        square = np.full((self.size, self.size, 3), self.fill, np.float32)
        square[rows, columns] = np.dstack([*map(np.asarray, planes)])[from_rows, from_columns].clip(
            0, 1
        )
        return square

    def _centre(self, side: int) -> tuple[slice, slice]:
        """Return what a side of this length covers of the square, and what of itself is kept."""
        kept = min(side, self.size)
        padding, cut = (self.size - kept) // 2, round((side - kept) / 2)
        return slice(padding, padding + kept), slice(cut, cut + kept)
