"""Operations that involve more than one row of a batch."""

from dataclasses import dataclass
from functools import cache
from typing import Annotated, NamedTuple

import numpy as np

from framework.augment.operations.base import Operation, Size, Stage
from framework.augment.operations.boxes import Box, anywhere, clipped
from framework.config.bounds import Range, Share
from framework.rng import keys
from framework.rng.namespace import Array, ArrayNamespace

_QUANTILES = 1024  # of the Beta distribution, between which a draw interpolates
_UNIT = 2**24  # they are whole multiples of its inverse, so that no library's last bit matters


class Blend(NamedTuple):
    """Within `patch`, a view moves towards its partner by `opacity`."""

    patch: Box
    opacity: Array  # float64
    weight: Array  # float64: the partner's share of the whole view


@dataclass(frozen=True, kw_only=True)
class Mix(Operation):
    """Mixup or cutmix, with equal odds if both are on, and with the labels' losses weighted alike.

    Rows 0 and 1 are partners, 2 and 3, and so on, so each device needs an even number. Each image
    draws its own kind and weight, where torchvision draws one for the batch. Only for training a
    classifier.
    """

    stage = Stage.MIX
    mixup: Annotated[float, Range(0, 100)] = 0.2  # the Beta distribution's alpha; 0 turns it off
    cutmix: Annotated[float, Range(0, 100)] = 1.0
    probability: Share = 1.0

    def draw(self, xp: ArrayNamespace, key: Array, size: Size) -> Blend:
        u = keys.uniforms(xp, key, 3, first=2)
        cut = u[..., 0] < (0.5 if self.mixup and self.cutmix else float(self.cutmix > 0))
        on = u[..., 1] < (self.probability if self.mixup or self.cutmix else 0.0)
        # torchvision's box: of even sides, about a uniform centre, and cut off at the edges.
        reach = xp.sqrt(_beta(xp, u[..., 2], self.cutmix or 1.0)) * 0.5
        half_h, half_w = (xp.integers(reach * float(side)) for side in size)
        zero = key * 0
        y, x, _, _ = anywhere(xp, key, zero + 1, zero + 1, size)
        box = clipped(xp, Box(y - half_h, x - half_w, 2 * half_h, 2 * half_w), size)
        whole = Box(zero, zero, zero + size[0], zero + size[1])
        patch = Box._make(xp.where(cut, *sides) for sides in zip(box, whole, strict=True))
        opacity = xp.where(cut, xp.reals(1.0), _beta(xp, u[..., 2], self.mixup or 1.0))
        opacity = opacity * xp.reals(on)
        # In integers, since a graph's optimiser would reorder a product of reals, and its rounding.
        covered = xp.integers(opacity * float(_UNIT)) * patch.height * patch.width
        return Blend(patch, opacity, xp.reals(covered) * (1 / (_UNIT * size[0] * size[1])))


@dataclass(frozen=True, kw_only=True)
class Repeat(Operation):
    """Repeated augmentation: an epoch keeps its length, and shows fewer examples `times` each."""

    stage = Stage.REPEAT
    times: Annotated[int, Range(1, 2**20)] = 4

    def original(self, position: Array) -> Array:
        """Return the position that each repeats. Pairs repeat whole, so Mix's partners differ."""
        return position // (2 * self.times) * 2 + position % 2


def _beta(xp: ArrayNamespace, uniform: Array, alpha: float) -> Array:
    """Turn a uniform number into one from Beta(alpha, alpha)."""
    place = uniform * float(_QUANTILES)
    index = xp.integers(place)
    low, high = (xp.reals(xp.take(_quantiles(alpha), index + step)) for step in (0, 1))
    return (low + (high - low) * (place - xp.reals(index))) * (1 / _UNIT)


@cache
def _quantiles(alpha: float) -> list[int]:
    """Sum (1 - x)^(alpha - 1) d(x^alpha) for the lower half, and mirror it for the upper."""
    x = np.concatenate([[0], np.geomspace(0.1 / _UNIT, 0.5, 2**16)])
    mass = np.diff(x**alpha) * (1 - (x[1:] + x[:-1]) / 2) ** (alpha - 1)
    total = np.concatenate([[0], np.cumsum(mass)])
    half = np.rint(np.interp(np.linspace(0, total[-1], _QUANTILES // 2 + 1), total, x) * _UNIT)
    return np.concatenate([half, _UNIT - half[-2::-1]]).astype(np.int64).tolist()
