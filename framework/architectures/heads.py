"""The heads that self-supervised methods train beside the network: sizes and first weights."""

import zlib
from dataclasses import dataclass

import numpy as np

from framework.architectures.vit import TOKEN_STD, BlockLayout, sincos_positions
from framework.arrays import Arrays


@dataclass(frozen=True)
class MLPLayout:
    widths: tuple[int, ...]  # the input's, and then each dense layer's
    batch_norm: bool = True  # hidden layers end in BatchNorm and ReLU; else in a bias and GELU
    standardised: bool = False  # the output goes through a BatchNorm with nothing to learn


@dataclass(frozen=True)
class DecoderLayout:
    """MAE's decoder."""

    inputs: int  # the encoder's width
    block: BlockLayout
    depth: int
    grid: int  # patches along a side
    outputs: int  # the values in a patch

    def positions(self) -> np.ndarray:
        return sincos_positions(self.grid, self.block.width).astype(np.float32)


def first_weights(fresh: Arrays, seed: int, head: str) -> Arrays:
    """Draw a head's matrices (Xavier-uniform) and tokens anew, and set its biases to 0.

    Weights files hold no head, so this is what makes the engines start from the same ones.
    """

    def drawn(name: str, array: np.ndarray) -> np.ndarray:
        rng = np.random.default_rng([seed, zlib.crc32(f"{head}.{name}".encode())])
        if name.endswith("token"):
            return TOKEN_STD * rng.standard_normal(array.shape, np.float32)
        if name.endswith("weight") and array.ndim == 2:
            return (6 / sum(array.shape)) ** 0.5 * (2 * rng.random(array.shape, np.float32) - 1)
        return np.zeros_like(array) if name.endswith("bias") else array

    return {name: drawn(name, array) for name, array in fresh.items()}
