"""Finding images that are the same, or that were resized or compressed from the same one."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from framework.audit.inspection import THUMBNAIL

_SMALLEST_SIDE = 32  # smaller pictures, such as two handwritten ones, are alike by chance
_LEAST_CONTRAST = 4.0  # in grey levels, as a standard deviation
_MOST_GAP = 0.2  # between two thumbnails, as a share of their contrast
_MOST_TINT = 6  # between their mean colours, in levels
_MOST_BITS = 8  # of the 64 in a signature
_NEIGHBOURS = 64  # among those that share a quarter of a signature
_BLOCK = 1 << 14


class Groups(NamedTuple):
    """For each image, a number that its copies share."""

    same: np.ndarray  # pixel for pixel
    alike: np.ndarray  # those, and near copies


def group_copies(facts: np.ndarray) -> Groups:
    _, firsts, same = np.unique(facts["digest"], return_index=True, return_inverse=True)
    large = np.minimum(facts["height"], facts["width"])[firsts] >= _SMALLEST_SIDE
    places = np.flatnonzero(large)
    pairs = places[_near_pairs(facts, firsts[places])]
    links = coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), shape=(len(firsts),) * 2)
    return Groups(same, connected_components(links, directed=False)[1][same])


def _near_pairs(facts: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Places in `rows`, as [pairs, 2]. Sorting by each quarter of the signatures brings near
    copies together, so that not every pair is compared.
    """
    found = [np.zeros((0, 2), np.int64)]
    blocks = [rows[start : start + _BLOCK] for start in range(0, len(rows), _BLOCK)]
    if not blocks:
        return found[0]
    signatures = np.concatenate([_signatures(facts["thumbnail"][block]) for block in blocks])
    for quarter in signatures.view(np.uint16).reshape(-1, 4).T:
        order = np.lexsort((signatures, quarter))
        for distance in range(1, _NEIGHBOURS + 1):
            pairs = np.stack([order[:-distance], order[distance:]], axis=1)
            pairs = pairs[quarter[pairs[:, 0]] == quarter[pairs[:, 1]]]
            if not len(pairs):
                break
            bits = np.bitwise_count(signatures[pairs[:, 0]] ^ signatures[pairs[:, 1]])
            for part in np.array_split(pairs[bits <= _MOST_BITS], len(pairs) // _BLOCK + 1):
                found.append(part[_look_alike(*(facts[rows[side]] for side in part.T))])
    return np.concatenate(found)


def _signatures(thumbnails: np.ndarray) -> np.ndarray:
    """Whether each of the 8 x 8 lowest frequencies is above their median, as 64 bits."""
    waves = np.cos(np.pi / THUMBNAIL * np.outer(np.arange(8), np.arange(THUMBNAIL) + 0.5))
    spectra = (waves @ thumbnails @ waves.T).reshape(-1, 64)
    above = spectra > np.median(spectra, axis=1, keepdims=True)
    return np.packbits(above, axis=1).view(np.uint64)[:, 0]


def _look_alike(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    a, b = (each["thumbnail"].astype(np.float32) for each in (first, second))
    contrast = np.minimum(a.std(axis=(1, 2)), b.std(axis=(1, 2)))
    gap = np.sqrt(np.square(a - b).mean(axis=(1, 2)))
    tint = np.abs(first["colour"].astype(np.int16) - second["colour"]).max(axis=1)
    return (contrast >= _LEAST_CONTRAST) & (gap <= _MOST_GAP * contrast) & (tint <= _MOST_TINT)
