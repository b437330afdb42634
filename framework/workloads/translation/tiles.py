"""Translating an image of any size in bounded memory, in tiles that overlap."""

import math
from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import numpy as np

from framework.architectures.translator import Statistics, TranslatorSettings
from framework.machine.allocator import release_freed_memory

Prepare = Callable[[np.ndarray], np.ndarray]  # from stored pixels to a generator's input

_TILE = 768
_OVERLAP = 96
_PATCH = 128  # the side of those whose statistics stand for the image's
_RIM = 5  # where a patch was cut from the image, 1 / _RIM of it is spoilt by the padding
_GROUPS = 12  # of patches, each with a tile's pixels
_SHIFTS = (0.7549, 0.5698)  # their multiples spread the groups evenly over the rows and columns


def translate_whole(
    network: Any,
    model: TranslatorSettings,
    direction: str,
    image: np.ndarray,
    statistics: Statistics | None = None,
) -> np.ndarray:
    """Translate an image from -1 to 1, mirrored up to a size that the generator keeps."""
    height, width, _ = image.shape
    padded = image[np.ix_(_mirrored(height, model), _mirrored(width, model))]
    return network.translate(padded[None], direction, statistics)[0, :height, :width]


def _mirrored(length: int, model: TranslatorSettings) -> np.ndarray:
    extra = max(-length % model.side_multiple, model.smallest_side - length)
    return np.pad(np.arange(length), (0, extra), "symmetric")


def translate_in_tiles(
    network: Any,
    model: TranslatorSettings,
    direction: str,
    pixels: np.ndarray,
    prepare: Prepare,
    most_pixels: int,
) -> Iterator[np.ndarray]:
    """Yield the translation in bands of rows, from the top."""
    multiple, (height, width, _) = model.side_multiple, pixels.shape
    overlap = _rounded_up(max(_OVERLAP, model.smallest_side), multiple)
    side = max(2 * overlap, min(_TILE, math.isqrt(most_pixels)) // multiple * multiple)
    statistics = None
    if model.norm == "instance":  # by its own, each tile would get another brightness
        groups = []
        for patches, weights in _patches(pixels, model):
            network.translate(prepare(patches), direction, group := Statistics(weights=weights))
            groups.append(group.moments)
            release_freed_memory()  # those small arrays keep large holes in the heap apart
        statistics = Statistics({norm: _pooled([x[norm] for x in groups]) for norm in groups[0]})
    columns = list(_spans(width, side, overlap))
    above = None
    for rows, row_weights in _spans(height, side, overlap):
        band = None
        for own, weights in columns:
            tile = translate_whole(
                network, model, direction, prepare(pixels[rows, own]), statistics
            )
            band = np.zeros((len(tile), width, tile.shape[2]), tile.dtype) if band is None else band
            band[:, own] += tile * weights[:, None]
        assert band is not None
        band *= row_weights[:, None, None]
        if above is not None:
            band[:overlap] += above
        above = band[-overlap:].copy()
        yield band if rows.stop == height else band[:-overlap]


def _spans(length: int, side: int, overlap: int) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield the tiles along an axis, with weights that add up to 1.

    The outer third of an overlap counts for nothing, since the generator's padding shows there.
    """
    fade = np.clip(3 * (np.arange(overlap) + 0.5) / overlap - 1, 0, 1)
    for start in range(0, max(1, length - overlap), side - overlap):
        weights = np.ones(min(side, length - start), np.float32)
        if start:
            weights[:overlap] = fade
        if start + side < length:
            weights[-overlap:] = 1 - fade
        yield slice(start, start + len(weights)), weights


def _patches(
    pixels: np.ndarray, model: TranslatorSettings
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield groups of patches, each spread over the whole image, and the weights of their pixels.

    Every group has the image's edges, where a trained generator keeps its most extreme values.
    """
    side = _rounded_up(max(_PATCH, model.smallest_side), model.side_multiple)
    axes = [_mirrored(length, model) for length in pixels.shape[:2]]
    inner = side - 2 * (side // _RIM)
    needed = [1 + max(0, math.ceil((len(axis) - side) / inner)) for axis in axes]
    across = max(3, _TILE // side)
    counts = [min(n, across**2 // min(across, needed[1 - k])) for k, n in enumerate(needed)]
    for group in range(1 if counts == needed else _GROUPS):
        strips = (
            _strips(axis, side, count, (0.5 + group * shift) % 1, model.side_multiple)
            for axis, count, shift in zip(axes, counts, _SHIFTS, strict=True)
        )
        cells = [(pixels[np.ix_(y, x)], np.outer(a, b)) for (y, a), (x, b) in product(*strips)]
        yield np.array([patch for patch, _ in cells]), np.array([weights for _, weights in cells])


def _strips(
    axis: np.ndarray, side: int, count: int, shift: float, multiple: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return the places of `count` patches along an axis, and how many each place stands for."""
    if count == 1:
        return [(axis, np.ones(len(axis)))]
    place, rim = np.arange(side), side // _RIM
    reach = min(side - rim, len(axis) // 2)  # the two ends stand for themselves alone
    strips = [(axis[:side], 1.0 * (place < reach)), (axis[-side:], 1.0 * (place >= side - reach))]
    inner, middle = (place >= rim) & (place < side - rim), len(axis) - 2 * reach
    for index in range(count - 2):
        share = middle / (count - 2)
        start = np.clip(reach + (index + shift) * share - side / 2, 0, len(axis) - side)
        strips.append(
            (axis[int(start) // multiple * multiple :][:side], inner * share / inner.sum())
        )
    return strips


def _pooled(moments: list[tuple[Any, Any]]) -> tuple[Any, Any]:
    """Return the mean and the variance of equal groups, given those of each."""
    mean = sum(own for own, _ in moments) / len(moments)
    return mean, sum(variance + (own - mean) ** 2 for own, variance in moments) / len(moments)


def _rounded_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple
