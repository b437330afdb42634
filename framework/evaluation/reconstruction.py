"""Putting a masked autoencoder's patches back together, to look at."""

import math

import numpy as np

PATCH_EPSILON = 1e-6  # added to a patch's variance where it is normalised


def reconstruction_panels(
    patches: np.ndarray,
    predicted: np.ndarray,
    hidden: np.ndarray,
    blank: np.ndarray,
    normalized: bool,
) -> list[np.ndarray]:
    """Return the images [N,H,W,3] with the hidden patches `blank`, as predicted, and as they are.

    `hidden` [N,K] indexes `patches` [N,P,values], and `predicted` is [N,K,values]. A `normalized`
    prediction gets its patch's true mean and variance.
    """
    rows = np.arange(len(patches))[:, None]
    if normalized:
        true = patches[rows, hidden]
        deviation = np.sqrt(true.var(2, ddof=1, keepdims=True) + PATCH_EPSILON)
        predicted = predicted * deviation + true.mean(2, keepdims=True)
    masked, filled = patches.copy(), patches.copy()
    masked[rows, hidden], filled[rows, hidden] = np.resize(blank, patches.shape[2]), predicted
    return [_images(panel) for panel in (masked, filled, patches)]


def _images(patches: np.ndarray) -> np.ndarray:
    grid, side = math.isqrt(patches.shape[1]), math.isqrt(patches.shape[2] // 3)
    tiles = patches.reshape(-1, grid, grid, side, side, 3)
    return tiles.swapaxes(2, 3).reshape(-1, grid * side, grid * side, 3)
