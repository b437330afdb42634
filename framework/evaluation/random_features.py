"""Fixed random filters, in whose features KID needs no download and no engine.

A texture is described by how peaked each filter's responses are, and by how they change from scale
to scale, which shows blur. Their sheer size is left out, since mere sharpening would match that.
"""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from framework.rng import keys
from framework.rng.namespace import NUMPY

NAME = "fixed random filters"
_SCALES, _SIDE = 4, 5
_FILTERS, _GREY_FILTERS = 32, 24  # at each scale; the latter weigh all channels alike
_SLOPES = np.s_[:3, :8]  # the scales and filters whose responses are compared
_OPPONENTS = np.array([[1, 1, 1], [3, -3, 0], [1.5, 1.5, -3]], np.float32).T / 3
_FLOOR = 0.01  # of a response, so that flat images have a logarithm
_LEAST_SPREAD = 0.05  # of a feature among the real images, which may all be alike


def random_features(images: np.ndarray) -> np.ndarray:
    """Describe images [B,H,W,1 or 3] from -1 to 1 by their colours, and textures at four scales."""
    return np.array([_described(image) for image in images])


def standardised(features: np.ndarray, real: np.ndarray) -> np.ndarray:
    """Measure each feature by its spread among the real images, as KID's kernel expects.

    Far values are compressed, or that cubic kernel would follow a few odd images.
    """
    return np.arcsinh((features - real.mean(0)) / np.hypot(real.std(0), _LEAST_SPREAD))


def _described(image: np.ndarray) -> np.ndarray:
    x = np.broadcast_to(image, (*image.shape[:2], 3)).astype(np.float32)
    colours = x @ _OPPONENTS
    parts = [colours.mean((0, 1)), np.log(colours.std((0, 1)) + _FLOOR)]
    sizes = []
    for kernel in _kernels():
        padded = np.pad(x, [(_SIDE // 2,) * 2] * 2 + [(0, 0)], "edge")
        responses = np.tensordot(sliding_window_view(padded, (_SIDE, _SIDE), (0, 1)), kernel, 3)
        l1, l2 = np.abs(responses).mean((0, 1)), np.sqrt(np.square(responses).mean((0, 1)))
        parts.append(np.log((l2 + _FLOOR) / (l1 + _FLOOR)))
        sizes.append(np.log(l1 + _FLOOR))
        x = _halved(x)
    return np.concatenate([*parts, *np.diff(np.array(sizes)[_SLOPES], axis=0)])


def _halved(x: np.ndarray) -> np.ndarray:
    x = np.pad(x, [(0, x.shape[0] % 2), (0, x.shape[1] % 2), (0, 0)], "edge")
    return (x[::2, ::2] + x[1::2, ::2] + x[::2, 1::2] + x[1::2, 1::2]) / 4


@cache
def _kernels() -> list[np.ndarray]:
    """Return each scale's [3,side,side,filters]. They ignore a flat area."""
    from scipy.special import ndtri

    kernels, inputs = [], 3 * _SIDE**2
    for scale in range(_SCALES):
        rows = keys.words(NUMPY, keys.root(NUMPY, scale, keys.DRAWS), inputs)
        normal = ndtri(keys.uniforms(NUMPY, rows, _FILTERS) + 2.0**-33)
        kernel = normal.reshape(3, _SIDE, _SIDE, _FILTERS) / np.sqrt(inputs)
        kernel[..., :_GREY_FILTERS] = kernel[:1, ..., :_GREY_FILTERS]
        kernels.append((kernel - kernel.mean((1, 2), keepdims=True)).astype(np.float32))
    return kernels
