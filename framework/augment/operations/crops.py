"""Operations that choose a box of the source image, which is resampled to the view's size."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

from framework.augment.operations.base import Operation, Size, Stage
from framework.augment.operations.boxes import Box, RandomShape, anywhere, below, first_fit, pixels
from framework.config.bounds import Count, Index, OneOf, PositiveShare, Share
from framework.rng import keys
from framework.rng.namespace import Array, ArrayNamespace

Interpolation = Annotated[str, OneOf("bilinear", "bicubic")]


class Window(NamedTuple):
    """The box is resampled to `height` and `width`, and the view is cut at `top` and `left`.

    Whatever of the view lies outside is padding. All are whole pixels (int64).
    """

    top: Array
    left: Array
    height: Array
    width: Array


@dataclass(frozen=True, kw_only=True)
class Resize(Operation):
    """The whole image, whatever its aspect. The other crops take a part of it instead."""

    stage = Stage.CROP
    interpolation: Interpolation = "bicubic"

    def draw(self, xp: ArrayNamespace, key: Array, height: Array, width: Array, size: Size) -> Box:
        """Choose the part of the source to resample. `height` and `width` have `key`'s shape."""
        return Box(height * 0, width * 0, height, width)

    def window(
        self, xp: ArrayNamespace, key: Array, height: Array, width: Array, size: Size
    ) -> Window:
        zero = key * 0
        return Window(zero, zero, zero + size[0], zero + size[1])


@dataclass(frozen=True, kw_only=True)
class CenterCrop(Resize):
    """SimCLR's: `fraction` of the largest central box of the view's shape, cut out first."""

    fraction: PositiveShare = 0.875
    whole_up_to: Index = 0  # up to this `image_size`, the whole image is taken instead

    def draw(self, xp: ArrayNamespace, key: Array, height: Array, width: Array, size: Size) -> Box:
        if max(size) <= self.whole_up_to:
            return super().draw(xp, key, height, width, size)
        full_h, full_w, aspect = xp.reals(height), xp.reals(width), size[1] / size[0]
        h = pixels(xp, xp.minimum(full_h, full_w / aspect) * self.fraction)
        w = pixels(xp, xp.minimum(full_w, full_h * aspect) * self.fraction)
        return Box((height - h + 1) // 2, (width - w + 1) // 2, h, w)


@dataclass(frozen=True, kw_only=True)
class NativeCrop(Resize):
    """A box of the view's own size, so that nothing is resampled unless the image is smaller."""

    center: bool = False  # else anywhere

    def draw(self, xp: ArrayNamespace, key: Array, height: Array, width: Array, size: Size) -> Box:
        h, w = xp.minimum(height, xp.integers(size[0])), xp.minimum(width, xp.integers(size[1]))
        if self.center:
            return Box((height - h) // 2, (width - w) // 2, h, w)
        return anywhere(xp, key, h, w, (height, width))


@dataclass(frozen=True, kw_only=True)
class PixelCrop(Resize):
    """Height and width each uniform in whole source pixels, for very small images."""

    min_side: Count
    max_side: Count

    def check(self, size: Size) -> None:
        self._ordered("min_side", "max_side")

    def draw(self, xp: ArrayNamespace, key: Array, height: Array, width: Array, size: Size) -> Box:
        u = keys.uniforms(xp, key, 4)
        sides = self.min_side + xp.integers(u[..., 2:] * float(self.max_side - self.min_side + 1))
        h, w = xp.minimum(sides[..., 0], height), xp.minimum(sides[..., 1], width)
        return anywhere(xp, key, h, w, (height, width))


@dataclass(frozen=True, kw_only=True)
class ZoomCrop(Resize):
    """The whole image, or with `probability` a part of nearly its shape, however long that is."""

    min_area: PositiveShare = 0.4
    probability: Share = 0.5

    def draw(self, xp: ArrayNamespace, key: Array, height: Array, width: Array, size: Size) -> Box:
        u = keys.uniforms(xp, key, 3, first=2)
        cut = xp.reals(u[..., 0] < self.probability) * u[..., 1] * (1 - self.min_area)
        # The height takes from a quarter to three quarters of the cut, and the width the rest.
        tall = 1.0 - cut * (0.25 + u[..., 2] * 0.5)
        wide = (1.0 - cut) / tall
        h, w = pixels(xp, xp.reals(height) * tall), pixels(xp, xp.reals(width) * wide)
        return anywhere(xp, key, h, w, (height, width))


@dataclass(frozen=True, kw_only=True)
class SimclrCrop(RandomShape, Resize):
    """SimCLR's crop: uniform in aspect and in height. After 100 failures, the whole image."""

    min_area: PositiveShare = 0.1

    def draw(self, xp: ArrayNamespace, key: Array, height: Array, width: Array, size: Size) -> Box:
        full_h, full_w = xp.reals(height)[..., None], xp.reals(width)[..., None]
        area = full_h * full_w

        def propose(u: Array, v: Array) -> tuple[Array, Array, Array]:
            aspect = self.min_aspect + u * (self.max_aspect - self.min_aspect)
            fits = xp.minimum(full_h, xp.reals(xp.integers((full_w + 0.4999999) / aspect)))
            high = xp.minimum(fits, xp.round(xp.sqrt(area * self.max_area / aspect)))
            # The original proposes areas from 0.08, and then rejects those below 0.1.
            low = xp.minimum(high, xp.round(xp.sqrt(area * (0.8 * self.min_area) / aspect)))
            h = low + xp.reals(xp.integers(v * (high - low + 1.0)))
            w = xp.round(h * aspect)
            return h, w, (h * w >= area * self.min_area) & (h * w <= area * self.max_area)

        found, h, w = first_fit(xp, key, propose, attempts=100)
        h, w = xp.where(found, h, height), xp.where(found, w, width)
        u = keys.uniforms(xp, key, 2)
        # As in the original, a smaller box never touches the bottom or the right edge.
        return Box(below(xp, u[..., 0], height - h), below(xp, u[..., 1], width - w), h, w)


@dataclass(frozen=True, kw_only=True)
class AreaCrop(RandomShape, Resize):
    """torchvision's RandomResizedCrop: uniform in area and in the logarithm of the aspect.

    After 10 failed attempts, a central box.
    """

    min_area: PositiveShare = 0.08
    interpolation: Interpolation = "bilinear"

    def draw(self, xp: ArrayNamespace, key: Array, height: Array, width: Array, size: Size) -> Box:
        found, h, w = self.by_area(xp, key, height, width)
        # Failing that, the largest central box of an allowed aspect.
        h = xp.where(found, h, xp.minimum(height, pixels(xp, xp.reals(width) / self.min_aspect)))
        w = xp.where(found, w, xp.minimum(width, pixels(xp, xp.reals(height) * self.max_aspect)))
        placed = anywhere(xp, key, h, w, (height, width))
        top = xp.where(found, placed.top, (height - h) // 2)
        left = xp.where(found, placed.left, (width - w) // 2)
        return Box(top, left, h, w)
