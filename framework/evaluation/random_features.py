"""A fixed random convolutional network, in whose features KID needs no download and no engine."""

from functools import cache
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import ndtri

from framework.rng import keys
from framework.rng.namespace import NUMPY

NAME = "a fixed random network"
_WIDTHS = (3, 16, 32, 64, 128)  # each layer after the first halves the image
_FLOOR = 0.01  # of a response, so that flat images have a logarithm
_LEAST_SPREAD = 0.05  # of a feature among the real images, which may all be alike


def random_features(images: np.ndarray) -> np.ndarray:
    """Describe images [B,H,W,1 or 3] from -1 to 1 by their colours, and textures at four scales."""
    return np.array([_described(image) for image in images])


def standardised(features: np.ndarray, real: np.ndarray) -> np.ndarray:
    """Measure each feature by its spread among the real images, as KID's kernel expects."""
    return (features - real.mean(0)) / np.hypot(real.std(0), _LEAST_SPREAD)


def _described(image: np.ndarray) -> np.ndarray:
    x = np.broadcast_to(image, (*image.shape[:2], 3)).astype(np.float32)
    parts = [x.mean((0, 1)), x.std((0, 1))]
    for layer, kernel in enumerate(_kernels()):
        stride = 2 if layer else 1
        padded = np.pad(x, [(1, 1), (1, 1), (0, 0)], "symmetric")
        windows = sliding_window_view(padded, (3, 3), (0, 1))[::stride, ::stride]
        x = np.abs(np.tensordot(windows, kernel, 3))
        parts.append(np.log(x.mean((0, 1)) + _FLOOR))
    return np.concatenate(parts)


@cache
def _kernels() -> list[np.ndarray]:
    """Return each layer's [inputs,3,3,outputs]. Every other filter ignores a flat area."""
    kernels = []
    for layer, (inputs, outputs) in enumerate(pairwise(_WIDTHS)):
        rows = keys.words(NUMPY, keys.root(NUMPY, layer, keys.DRAWS), inputs * 9)
        normal = ndtri(keys.uniforms(NUMPY, rows, outputs) + 2.0**-33)
        kernel = normal.reshape(inputs, 3, 3, outputs) / np.sqrt(inputs * 9)
        kernel[..., ::2] -= kernel[..., ::2].mean((1, 2), keepdims=True)
        kernels.append(kernel.astype(np.float32))
    return kernels
