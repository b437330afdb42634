"""Operations that resample the whole image, and then take a window of the view's size from it."""

import math
from dataclasses import dataclass
from typing import Annotated

from framework.augment.operations.base import Pixels, Size
from framework.augment.operations.boxes import anywhere
from framework.augment.operations.crops import Interpolation, Resize, Window
from framework.config.bounds import OneOf, Range
from framework.config.values import require
from framework.rng.namespace import Array, ArrayNamespace


@dataclass(frozen=True, kw_only=True)
class PadCrop(Resize):
    """Shift by up to `padding` pixels along each axis, as if cropped after padding in black."""

    padding: Pixels = 4
    mode: Annotated[str, OneOf("zeros", "reflect")] = "zeros"  # reflect does not repeat the edge
    interpolation: Interpolation = "bilinear"

    def window(
        self, xp: ArrayNamespace, key: Array, height: Array, width: Array, size: Size
    ) -> Window:
        _, _, h, w = super().window(xp, key, height, width, size)
        top, left, _, _ = anywhere(xp, key, h, w, (h + 2 * self.padding, w + 2 * self.padding))
        return Window(top - self.padding, left - self.padding, h, w)


@dataclass(frozen=True, kw_only=True)
class ResizeCrop(Resize):
    """Resize to `scale` times the view's size, then take a random window."""

    scale: Annotated[float, Range(1, 1000)] = 286 / 256
    keep_aspect: bool = False

    def window(
        self, xp: ArrayNamespace, key: Array, height: Array, width: Array, size: Size
    ) -> Window:
        least = round(size[0] * self.scale), round(size[1] * self.scale)
        h, w = _resized(xp, height, width, least, self.keep_aspect)
        top, left, _, _ = anywhere(xp, key, h * 0 + size[0], w * 0 + size[1], (h, w))
        return Window(top, left, h, w)


@dataclass(frozen=True, kw_only=True)
class ResizeCenterCrop(Resize):
    """torchvision's Resize and then its CenterCrop, which pretrained classifiers expect.

    It does not round to 8 bits between its passes, and so differs from timm's by 0.27/255 on
    average.
    """

    fraction: Annotated[float, Range(0.001, 1)] = 0.875  # timm's crop_pct
    resize: Pixels = 0  # the shorter side after resizing, in place of `fraction`
    keep_aspect: bool = True
    round_down: bool = False  # half of an odd margin, as Hugging Face does; else to the even pixel
    interpolation: Interpolation = "bilinear"

    def check(self, size: Size) -> None:
        fits = not 0 < self.resize < min(size)
        require(fits, "resize", self.resize, f"at least image_size={min(size)}")

    def window(
        self, xp: ArrayNamespace, key: Array, height: Array, width: Array, size: Size
    ) -> Window:
        least_h, least_w = (
            side * self.resize // min(size) or math.floor(side / self.fraction) for side in size
        )
        h, w = _resized(xp, height, width, (least_h, least_w), self.keep_aspect)
        top, left = (
            margin // 2 if self.round_down else xp.integers(xp.round(xp.reals(margin) * 0.5))
            for margin in (h - size[0], w - size[1])
        )
        return Window(top, left, h, w)


def _resized(
    xp: ArrayNamespace, height: Array, width: Array, least: Size, keep_aspect: bool
) -> tuple[Array, Array]:
    """Return `least`, with one side longer if the image's aspect is to be kept."""
    h, w = height * 0 + least[0], width * 0 + least[1]
    if not keep_aspect:
        return h, w
    return xp.maximum(h, w * height // width), xp.maximum(w, h * width // height)
