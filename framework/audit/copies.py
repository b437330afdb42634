"""Finding images that are the same, or that were resized or compressed from the same one."""

from typing import NamedTuple

import numpy as np

from framework.audit.inspection import THUMBNAIL

_SMALLEST_SIDE = 32  # smaller pictures, such as two handwritten ones, are alike by chance
_LEAST_CONTRAST = 4.0  # in grey levels, as a standard deviation
_MAX_RMS = 0.2  # between two thumbnails, as a share of their contrast
_MAX_TINT = 6  # between their mean colours, in levels
_MAX_HAMMING = 8  # of the 64 in a perceptual hash
_NEIGHBOURS = 64  # among those that share a quarter of a perceptual hash
_BLOCK = 1 << 14


class Groups(NamedTuple):
    """For each image, a number that its copies share."""

    same: np.ndarray  # pixel for pixel
    alike: np.ndarray  # those, and near copies


def group_copies(facts: np.ndarray) -> Groups:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    _, firsts, same = np.unique(facts["digest"], return_index=True, return_inverse=True)
    large = np.minimum(facts["height"], facts["width"])[firsts] >= _SMALLEST_SIDE
    places = np.flatnonzero(large)
    pairs = places[_near_pairs(facts, firsts[places])]
    links = coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), shape=(len(firsts),) * 2)
    return Groups(same, connected_components(links, directed=False)[1][same])


def _near_pairs(facts: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Find near copies as indices [pairs, 2] into `rows`. Sorting by each quarter of the
    perceptual hashes brings them together, so that not every pair is compared.
    """
    found = [np.zeros((0, 2), np.int64)]
    blocks = [rows[start : start + _BLOCK] for start in range(0, len(rows), _BLOCK)]
    if not blocks:
        return found[0]
    hashes = np.concatenate([_perceptual_hashes(facts["thumbnail"][block]) for block in blocks])
    for quarter in hashes.view(np.uint16).reshape(-1, 4).T:
        order = np.lexsort((hashes, quarter))
        for distance in range(1, _NEIGHBOURS + 1):
            pairs = np.stack([order[:-distance], order[distance:]], axis=1)
            pairs = pairs[quarter[pairs[:, 0]] == quarter[pairs[:, 1]]]
            if not len(pairs):
                break
            bits = np.bitwise_count(hashes[pairs[:, 0]] ^ hashes[pairs[:, 1]])
            for part in np.array_split(pairs[bits <= _MAX_HAMMING], len(pairs) // _BLOCK + 1):
                found.append(part[_look_alike(*(facts[rows[side]] for side in part.T))])
    return np.concatenate(found)


def _perceptual_hashes(thumbnails: np.ndarray) -> np.ndarray:
    """Tell in 64 bits whether each of the 8 x 8 lowest DCT terms is above their median."""
    basis = np.cos(np.pi / THUMBNAIL * np.outer(np.arange(8), np.arange(THUMBNAIL) + 0.5))
    spectra = (basis @ thumbnails @ basis.T).reshape(-1, 64)
    above = spectra > np.median(spectra, axis=1, keepdims=True)
    return np.packbits(above, axis=1).view(np.uint64)[:, 0]


def _look_alike(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    a, b = (each["thumbnail"].astype(np.float32) for each in (first, second))
    contrast = np.minimum(a.std(axis=(1, 2)), b.std(axis=(1, 2)))
    rms = np.sqrt(np.square(a - b).mean(axis=(1, 2)))
    tint = np.abs(first["colour"].astype(np.int16) - second["colour"]).max(axis=1)
    return (contrast >= _LEAST_CONTRAST) & (rms <= _MAX_RMS * contrast) & (tint <= _MAX_TINT)
