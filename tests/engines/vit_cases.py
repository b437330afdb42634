"""A small ViT and its inputs, for the tests of both engines."""

import numpy as np

from framework.config.network import Architecture, HeadSettings, ModelSettings

TARGET = "framework.engines.{engine}.models.vit.ViT"
DETAILED = {"registers": 2, "layer_scale": 0.5, "mlp_ratio": 2.3, "epsilon": 1e-3}
KEEP = [[8, 0, 3], [1, 2, 7]]


def small(**model):
    sizes = {"depth": 2, "width": 16, "heads": 2, "patch_size": 4} | model
    return Architecture(ModelSettings(TARGET, "vit", **sizes), 12, 3, HeadSettings(mode="none"))


def images(height, width):
    return np.random.default_rng(0).normal(size=(2, height, width, 3))


def shaken(arrays):
    """Add noise, so that no bias is 0 and no scale is 1."""
    rng = np.random.default_rng(1)
    return {k: x + rng.normal(0, 0.1, x.shape).astype(x.dtype) for k, x in sorted(arrays.items())}
