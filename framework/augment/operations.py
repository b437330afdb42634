"""The operations that a policy lists. Each turns keys into parameters, and touches no pixels.

Keys and parameters are arrays of one shape, with an entry for each view of each example.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import ClassVar, NamedTuple

from framework.data import keys
from framework.data.arrays import Array, Arrays

INTERPOLATIONS = ("bilinear", "bicubic")
BRIGHTNESS, CONTRAST, SATURATION, HUE = range(4)
GREY_WEIGHTS = (0.2989, 0.587, 0.114)

_COLOR_ORDERS = list(itertools.permutations(range(4)))
_SIDE_LIMIT = 2**27  # an attempt's number, height and width share one int64
_EARLY_ATTEMPTS = 6  # nearly always enough, so that the others need not be computed


class Stage(IntEnum):
    """The order in which renderers work. The values go into the keys, so they never change."""

    CROP = 10
    FLIP = 20
    COLOR = 30
    BLUR = 40
    CALLABLE = 50
    NORMALIZE = 60


class Box(NamedTuple):
    """The part of the source image to resample, in whole pixels (int64)."""

    top: Array
    left: Array
    height: Array
    width: Array


class Color(NamedTuple):
    jitter: Array  # bool: whether to apply the four adjustments, with a clip after each
    order: Array  # [..., 4] int64: BRIGHTNESS, CONTRAST, SATURATION and HUE, as they are applied
    amounts: Array  # [..., 4] float64, indexed by those constants; hue is in turns
    grey: Array  # bool


class Operation:
    """A built-in operation. A bad argument raises ValueError."""

    stage: ClassVar[Stage]

    def _within(self, name: str, low: float, high: float = math.inf) -> None:
        value = getattr(self, name)
        if not low <= value <= high:
            bounds = f"at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
            raise ValueError(f"{name} must be {bounds}, not {value}")

    def _positive(self, name: str) -> None:
        if getattr(self, name) <= 0:
            raise ValueError(f"{name} must be above 0, not {getattr(self, name)}")


@dataclass(frozen=True, kw_only=True)
class Resize(Operation):
    """The whole image, whatever its aspect. The crops below take a part of it instead."""

    stage = Stage.CROP
    interpolation: str = "bicubic"

    def __post_init__(self) -> None:
        if self.interpolation not in INTERPOLATIONS:
            raise ValueError(f"interpolation must be bilinear or bicubic, not {self.interpolation}")

    def draw(self, xp: Arrays, key: Array, height: Array, width: Array, image_size: int) -> Box:
        """`height` and `width` are the source's, in the shape of `key`."""
        return Box(height * 0, width * 0, height, width)


@dataclass(frozen=True, kw_only=True)
class CenterCrop(Resize):
    """The central square, with `fraction` of the shorter side."""

    fraction: float = 0.875
    whole_up_to: int = 0  # up to this `image_size`, the whole image is taken instead

    def __post_init__(self) -> None:
        super().__post_init__()
        self._positive("fraction")
        self._within("fraction", 0, 1)
        self._within("whole_up_to", 0)

    def draw(self, xp: Arrays, key: Array, height: Array, width: Array, image_size: int) -> Box:
        if image_size <= self.whole_up_to:
            return super().draw(xp, key, height, width, image_size)
        side = _pixels(xp, xp.reals(xp.minimum(height, width)) * self.fraction)
        return Box((height - side + 1) // 2, (width - side + 1) // 2, side, side)


@dataclass(frozen=True, kw_only=True)
class PixelCrop(Resize):
    """Height and width each uniform in whole source pixels, for very small images."""

    min_side: int
    max_side: int

    def __post_init__(self) -> None:
        super().__post_init__()
        self._within("min_side", 1)
        self._within("max_side", self.min_side)

    def draw(self, xp: Arrays, key: Array, height: Array, width: Array, image_size: int) -> Box:
        u = keys.uniforms(xp, key, 4)
        sides = self.min_side + xp.integers(u[..., 2:] * float(self.max_side - self.min_side + 1))
        h, w = xp.minimum(sides[..., 0], height), xp.minimum(sides[..., 1], width)
        return Box(
            _below(xp, u[..., 0], height - h + 1), _below(xp, u[..., 1], width - w + 1), h, w
        )


@dataclass(frozen=True, kw_only=True)
class _RandomCrop(Resize):
    min_area: float
    max_area: float = 1.0
    min_aspect: float = 3 / 4
    max_aspect: float = 4 / 3

    def __post_init__(self) -> None:
        super().__post_init__()
        self._positive("min_area")
        self._within("min_area", 0, 1)
        self._within("max_area", self.min_area, 1)
        self._positive("min_aspect")
        self._within("max_aspect", self.min_aspect)


@dataclass(frozen=True, kw_only=True)
class SimclrCrop(_RandomCrop):
    """SimCLR's crop: uniform in aspect and in height, not in area."""

    min_area: float = 0.1

    def draw(self, xp: Arrays, key: Array, height: Array, width: Array, image_size: int) -> Box:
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

        found, h, w = _first_fit(xp, key, propose, attempts=100)
        h, w = xp.where(found, h, height), xp.where(found, w, width)
        u = keys.uniforms(xp, key, 2)
        # As in the original, a smaller box never touches the bottom or the right edge.
        return Box(_below(xp, u[..., 0], height - h), _below(xp, u[..., 1], width - w), h, w)


@dataclass(frozen=True, kw_only=True)
class AreaCrop(_RandomCrop):
    """torchvision's RandomResizedCrop: uniform in area and in the logarithm of the aspect."""

    min_area: float = 0.08
    interpolation: str = "bilinear"

    def draw(self, xp: Arrays, key: Array, height: Array, width: Array, image_size: int) -> Box:
        full_h, full_w = xp.reals(height)[..., None], xp.reals(width)[..., None]

        def propose(u: Array, v: Array) -> tuple[Array, Array, Array]:
            aspect = xp.exp(u * math.log(self.max_aspect / self.min_aspect)) * self.min_aspect
            area = full_h * full_w * (self.min_area + v * (self.max_area - self.min_area))
            h, w = xp.round(xp.sqrt(area / aspect)), xp.round(xp.sqrt(area * aspect))
            return h, w, (h > 0.0) & (w > 0.0) & (h <= full_h) & (w <= full_w)

        found, h, w = _first_fit(xp, key, propose, attempts=10)
        # Failing that, the largest central box of an allowed aspect.
        h = xp.where(found, h, xp.minimum(height, _pixels(xp, xp.reals(width) / self.min_aspect)))
        w = xp.where(found, w, xp.minimum(width, _pixels(xp, xp.reals(height) * self.max_aspect)))
        u = keys.uniforms(xp, key, 2)
        top = xp.where(found, _below(xp, u[..., 0], height - h + 1), (height - h) // 2)
        left = xp.where(found, _below(xp, u[..., 1], width - w + 1), (width - w) // 2)
        return Box(top, left, h, w)


@dataclass(frozen=True, kw_only=True)
class Flip(Operation):
    """Mirror left and right."""

    stage = Stage.FLIP
    probability: float = 0.5

    def __post_init__(self) -> None:
        self._within("probability", 0, 1)

    def draw(self, xp: Arrays, key: Array) -> Array:
        return keys.uniforms(xp, key, 1)[..., 0] < float(self.probability)


@dataclass(frozen=True, kw_only=True)
class ColorDistortion(Operation):
    """SimCLR's four adjustments in a random order, then greyscale. Strength 0 turns both off."""

    stage = Stage.COLOR
    strength: float = 1.0  # multiplies the next four
    brightness: float = 0.8
    contrast: float = 0.8
    saturation: float = 0.8
    hue: float = 0.2
    probability: float = 0.8
    grey_probability: float = 0.2
    additive_brightness: bool = False  # SimCLR v1 adds where v2 multiplies

    def __post_init__(self) -> None:
        for name in ("strength", "brightness", "contrast", "saturation", "hue"):
            self._within(name, 0)
        self._within("probability", 0, 1)
        self._within("grey_probability", 0, 1)
        for name, limit in (("contrast", 1), ("saturation", 1), ("hue", 0.5)):
            if self.strength * (value := getattr(self, name)) > limit:
                raise ValueError(
                    f"strength must be at most {limit / value:g} with {name}={value}, "
                    f"not {self.strength}"
                )

    def draw(self, xp: Arrays, key: Array) -> Color:
        b, c, s, h = (
            self.strength * x for x in (self.brightness, self.contrast, self.saturation, self.hue)
        )
        darkest, brightest = (-b, b) if self.additive_brightness else (max(0, 1 - b), 1 + b)
        low = xp.reals([float(x) for x in (darkest, 1 - c, 1 - s, -h)])
        high = xp.reals([float(x) for x in (brightest, 1 + c, 1 + s, h)])
        on = float(self.strength > 0)
        u = keys.uniforms(xp, key, 7)
        return Color(
            jitter=u[..., 4] < on * self.probability,
            order=xp.take(_COLOR_ORDERS, xp.integers(u[..., 5] * float(len(_COLOR_ORDERS)))),
            amounts=low + u[..., :4] * (high - low),
            grey=u[..., 6] < on * self.grey_probability,
        )


@dataclass(frozen=True, kw_only=True)
class Blur(Operation):
    """A Gaussian about a tenth of the image wide, with zeros beyond the edges."""

    stage = Stage.BLUR
    probability: float = 0.5
    min_sigma: float = 0.1
    max_sigma: float = 2.0

    def __post_init__(self) -> None:
        self._within("probability", 0, 1)
        self._positive("min_sigma")
        self._within("max_sigma", self.min_sigma)

    def draw(self, xp: Arrays, key: Array) -> Array:
        """Sigma in output pixels; 0 for no blur."""
        u = keys.uniforms(xp, key, 2)
        sigma = self.min_sigma + u[..., 1] * (self.max_sigma - self.min_sigma)
        return xp.where(u[..., 0] < float(self.probability), sigma, xp.reals(0.0))


@dataclass(frozen=True, kw_only=True)
class Normalize(Operation):
    """`(x - mean) / std` for red, green and blue."""

    stage = Stage.NORMALIZE
    mean: tuple[float, float, float]
    std: tuple[float, float, float]

    def __post_init__(self) -> None:
        if min(self.std) <= 0:
            raise ValueError(f"std must be above 0, not {list(self.std)}")


def _below(xp: Arrays, uniform: Array, limit: Array) -> Array:
    """Uniform over 0 to `limit - 1`; 0 if there is no such number."""
    return xp.integers(uniform * xp.reals(limit))


def _pixels(xp: Arrays, length: Array) -> Array:
    return xp.maximum(xp.integers(xp.round(length)), xp.integers(1))


def _first_fit(
    xp: Arrays,
    key: Array,
    propose: Callable[[Array, Array], tuple[Array, Array, Array]],
    attempts: int,
) -> tuple[Array, Array, Array]:
    """Whether any attempt fits, and the height and width of the first that does.

    `propose` turns two uniform numbers for each attempt into a height, a width and a verdict.
    """
    none = attempts * _SIDE_LIMIT**2

    def best_of(count: int) -> Array:
        u = keys.uniforms(xp, key, count, first=1000)
        v = keys.uniforms(xp, key, count, first=2000)
        h, w, fits = propose(u, v)
        rank = xp.integers([attempt * _SIDE_LIMIT**2 for attempt in range(count)])
        packed = rank + xp.integers(h) * _SIDE_LIMIT + xp.integers(w)
        return xp.smallest(xp.where(fits, packed, xp.integers(none)))

    early = best_of(_EARLY_ATTEMPTS)
    best = xp.if_all(early < none, early, lambda: best_of(attempts))
    return best < none, best // _SIDE_LIMIT % _SIDE_LIMIT, best % _SIDE_LIMIT
