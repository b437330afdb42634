"""An augmentation of your own: a function of one view, float32 [H,W,3] from 0 to 1."""

import numpy as np


def dye(image: np.ndarray, rng: np.random.Generator, invert: float) -> np.ndarray:
    """Shuffle the channels and invert some. `rng` is seeded for this view, so resuming is exact."""
    shuffled = image[..., rng.permutation(3)]
    return np.where(rng.random(3) < invert, 1 - shuffled, shuffled)
