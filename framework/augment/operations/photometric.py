"""Operations on a whole view: mirroring, turning, colour, blur and normalisation."""

import itertools
from dataclasses import dataclass
from typing import Annotated, NamedTuple

from framework.augment.operations.base import Operation, Size, Stage
from framework.config.bounds import NonNegative, OneOrThree, Positive, Range, Share
from framework.config.values import not_allowed, require
from framework.rng import keys
from framework.rng.namespace import Array, ArrayNamespace

BRIGHTNESS, CONTRAST, SATURATION, HUE = range(4)  # renderers list the adjustments in this order
GREY_WEIGHTS = (0.2989, 0.587, 0.114)  # tf.image's, for ColorDistortion
LUMA_WEIGHTS = (0.299, 0.587, 0.114)  # Pillow's, for views of one channel: they add up to 1

_Finite = Annotated[float, Range()]
_COLOR_ORDERS = list(itertools.permutations(range(4)))


class SampleIndex(NamedTuple):
    """Which example a row holds, and when."""

    seed: int
    epoch: Array
    id: Array


class Color(NamedTuple):
    jitter: Array  # bool: whether to apply the four adjustments, with a clip after each
    order: Array  # [..., 4] int64: BRIGHTNESS, CONTRAST, SATURATION and HUE, as they are applied
    amounts: Array  # [..., 4] float64, indexed by those constants; hue is in turns
    grey: Array  # bool


@dataclass(frozen=True, kw_only=True)
class Flip(Operation):
    """Mirror left and right."""

    stage = Stage.FLIP
    probability: Share = 0.5

    def draw(self, xp: ArrayNamespace, key: Array) -> Array:
        return keys.uniforms(xp, key, 1)[..., 0] < float(self.probability)


@dataclass(frozen=True, kw_only=True)
class AlternatingFlip(Operation):
    """Mirror each example in every other epoch. A coin for each says in which."""

    stage = Stage.FLIP

    def draw(self, xp: ArrayNamespace, sample: SampleIndex, views: int, first: int = 0) -> Array:
        example = xp.maximum(xp.integers(sample.id), xp.integers(0))  # padding has -1
        key = keys.fold(xp, keys.root(xp, sample.seed, keys.FLIPS), example)
        return (keys.words(xp, key, views, first) + xp.integers(sample.epoch)[..., None]) % 2 > 0


@dataclass(frozen=True, kw_only=True)
class VerticalFlip(Flip):
    """Mirror top and bottom."""

    stage = Stage.VERTICAL_FLIP


@dataclass(frozen=True, kw_only=True)
class QuarterTurn(Operation):
    """With `probability`, turn a square view by 0, 90, 180 or 270 degrees, with equal odds."""

    stage = Stage.QUARTER_TURN
    probability: Share = 1.0

    def check(self, size: Size) -> None:
        wanted = f"0, since views of {size[1]} x {size[0]} px are not square"
        require(size[0] == size[1] or not self.probability, "probability", self.probability, wanted)

    def draw(self, xp: ArrayNamespace, key: Array) -> Array:
        """Draw the number of anticlockwise quarter turns."""
        u = keys.uniforms(xp, key, 2)
        return xp.integers(u[..., 0] < float(self.probability)) * xp.integers(u[..., 1] * 4.0)


@dataclass(frozen=True, kw_only=True)
class ColorDistortion(Operation):
    """SimCLR's four adjustments in a random order, then greyscale. Strength 0 turns both off.

    The formulas are `tf.image`'s: unlike torchvision's, contrast turns about each channel's own
    mean, and saturation scales HSV's S.
    """

    stage = Stage.COLOR
    strength: NonNegative = 1.0  # multiplies the next four
    brightness: NonNegative = 0.8
    contrast: NonNegative = 0.8
    saturation: NonNegative = 0.8
    hue: NonNegative = 0.2
    probability: Share = 0.8
    grey_probability: Share = 0.2
    additive_brightness: bool = False  # SimCLR v1 adds where v2 multiplies

    def check(self, size: Size) -> None:
        for name, limit in (("contrast", 1), ("saturation", 1), ("hue", 0.5)):
            if self.strength * (value := getattr(self, name)) > limit:
                wanted = f"at most {limit / value:g} with {name}={value}"
                raise not_allowed("strength", self.strength, wanted)

    def draw(self, xp: ArrayNamespace, key: Array) -> Color:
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
    """A Gaussian of radius `image_size // 20`, with zeros beyond the edges.

    Sigma is drawn for each image, where SimCLR's code draws one for the batch.
    """

    stage = Stage.BLUR
    probability: Share = 0.5
    min_sigma: Positive = 0.1
    max_sigma: Positive = 2.0

    def check(self, size: Size) -> None:
        self._ordered("min_sigma", "max_sigma")

    def draw(self, xp: ArrayNamespace, key: Array) -> Array:
        """Draw sigma, in output pixels; 0 for no blur."""
        u = keys.uniforms(xp, key, 2)
        sigma = self.min_sigma + u[..., 1] * (self.max_sigma - self.min_sigma)
        return xp.where(u[..., 0] < float(self.probability), sigma, xp.reals(0.0))


@dataclass(frozen=True, kw_only=True)
class Solarize(Operation):
    """Invert every value from `threshold` up, in each channel."""

    stage = Stage.SOLARIZE
    probability: Share = 0.2
    threshold: Share = 0.5

    def draw(self, xp: ArrayNamespace, key: Array) -> Array:
        return keys.uniforms(xp, key, 1)[..., 0] < float(self.probability)


@dataclass(frozen=True, kw_only=True)
class Normalize(Operation):
    """`(x - mean) / std` for red, green and blue."""

    stage = Stage.NORMALIZE
    mean: Annotated[tuple[_Finite, _Finite, _Finite], OneOrThree("finite")]
    std: Annotated[tuple[Positive, Positive, Positive], OneOrThree("above 0")]
