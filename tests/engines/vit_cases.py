"""A small ViT and its inputs. As a program, it is the TensorFlow half of a test."""

import sys
from pathlib import Path

import numpy as np

from framework.config.network import Architecture, HeadSettings, ModelSettings

TARGET = "framework.engines.{engine}.models.vit.ViT"
DETAILED = {"registers": 2, "layer_scale": 0.5, "mlp_ratio": 2.3, "epsilon": 1e-3}
KEEP = [[8, 0, 3], [1, 2, 7]]
SIZES = [(20, 20), (8, 8), (12, 28)]


def small(**model):
    sizes = {"depth": 2, "width": 16, "heads": 2, "patch_size": 4} | model
    return Architecture(ModelSettings(TARGET, "vit", **sizes), 12, 3, HeadSettings(mode="none"))


def pretrained(folder):
    architecture = small(pretrained=True, patch_size=0)
    architecture.model.name = str(folder)
    return architecture


def images(height, width):
    return np.random.default_rng(0).normal(size=(2, height, width, 3))


def shaken(arrays):
    """Add noise, so that no bias is 0 and no scale is 1."""
    rng = np.random.default_rng(1)
    return {k: x + rng.normal(0, 0.1, x.shape).astype(x.dtype) for k, x in sorted(arrays.items())}


def run_tensorflow(folder):
    import tensorflow as tf

    from framework.engines.tensorflow.models.network import build_network

    vit, found = build_network(pretrained(folder), 0).encoder, {}
    for size in SIZES:
        batch = tf.constant(images(*size), tf.float32)
        found |= {f"tokens {size}": vit.tokens(batch), f"features {size}": vit(batch)}
    np.savez(folder / "tokens.npz", **found, kept=vit.tokens(batch, tf.constant(KEEP)))
    assert "torch" not in sys.modules


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        run_tensorflow(Path(argument))
