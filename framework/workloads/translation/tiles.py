"""Translating an image of any size in bounded memory, in tiles that overlap."""

import math
from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import numpy as np

from framework.architectures.translator import RIM, TranslatorSettings

Prepare = Callable[[np.ndarray], np.ndarray]  # from stored pixels to a generator's input

_TILE = 768
_OVERLAP = 96
_PATCH = 96  # the side of those whose statistics stand for the image's
_GROUPS = 8  # of patches, each with a tile's pixels
_GOLDEN = (5**0.5 - 1) / 2  # its multiples spread evenly, whatever the grid's width


def translate_whole(
    network: Any,
    model: TranslatorSettings,
    direction: str,
    image: np.ndarray,
    statistics: dict | None = None,
) -> np.ndarray:
    """Translate an image from -1 to 1, mirrored up to a size that the generator keeps."""
    height, width, _ = image.shape
    extra = [max(-n % model.side_multiple, model.smallest_side - n) for n in (height, width)]
    padded = np.pad(image, [(0, extra[0]), (0, extra[1]), (0, 0)], "symmetric")
    return network.translate(padded[None], direction, statistics)[0, :height, :width]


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
        groups: list[dict] = []
        for patches in _patches(pixels, model):
            groups.append({})
            network.translate(prepare(patches), direction, groups[-1])
        statistics = {norm: _pooled([each[norm] for each in groups]) for norm in groups[0]}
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


def _patches(pixels: np.ndarray, model: TranslatorSettings) -> Iterator[np.ndarray]:
    """Yield groups of patches from an even grid. Each group is spread over the whole image."""
    side = _rounded_up(max(_PATCH, model.smallest_side), model.side_multiple)
    height, width, _ = pixels.shape
    together, inner = max(1, (_TILE // side) ** 2), side - 2 * (side // RIM)
    spacing = max(inner, math.sqrt(height * width / (together * _GROUPS)))
    places = []
    for length in (height, width):
        count = min(math.ceil(length / spacing), together * _GROUPS)
        starts = ((np.arange(count) + 0.5) * length / count + side / 2).astype(int)
        mirrored = np.pad(np.arange(length), side, "symmetric")
        places.append([mirrored[start : start + side] for start in starts])
    cells = list(product(*places))
    order = np.argsort(np.arange(len(cells)) * _GOLDEN % 1)
    for group in np.array_split(order, -(-len(cells) // together)):
        yield np.array([pixels[np.ix_(*cells[index])] for index in group])


def _pooled(moments: list[tuple[Any, Any]]) -> tuple[Any, Any]:
    """Return the mean and the variance of equal groups, given those of each."""
    mean = sum(own for own, _ in moments) / len(moments)
    return mean, sum(variance + (own - mean) ** 2 for own, variance in moments) / len(moments)


def _rounded_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple
