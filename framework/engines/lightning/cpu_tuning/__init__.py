"""Faster forms of torch's operations for a CPU. On any other device, each calls torch's own.

docs/results.md has their gains. One that gains less than 10% of a step does not belong here.
"""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from framework.engines.lightning.cpu_tuning import columnwise_norm, winograd

ENABLED = True  # tests turn it off, to take a GPU's path

_LEVELS = 2**16
_BLOCK = 32
_LONGEST_SUM = 4096  # of so many values, one float32 still keeps enough digits
_FEWEST_PACKED = 2**18  # values; for fewer, oneDNN's call costs more than it saves
_ROWS = 256  # that packed weights are laid out for: the default batch's beams


def _applies(x: Tensor) -> bool:
    return ENABLED and x.is_cpu and not torch.compiler.is_compiling()


def _in_float32(x: Tensor) -> bool:
    return _applies(x) and x.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")


def batch_norm(
    x: Tensor,
    running: tuple[Tensor, Tensor],
    weight: Tensor,
    bias: Tensor | None,
    training: bool,
    momentum: float,
    epsilon: float,
) -> Tensor:
    """Compute `functional.batch_norm`, without the rounding that it has for channels-last."""
    long = training and x.ndim == 4 and x.numel() > _LONGEST_SUM * x.shape[1]
    if long and _in_float32(x) and x.is_contiguous(memory_format=torch.channels_last):
        return columnwise_norm.normalise(x, *running, weight, bias, momentum, epsilon)
    return functional.batch_norm(x, *running, weight, bias, training, momentum, epsilon)


def conv3x3(x: Tensor, weight: Tensor, training: bool) -> Tensor:
    """Convolve with a padding of 1: by Winograd's method, in training on many wide maps."""
    count, _, height, width = x.shape
    wide = training and weight.shape[1] >= 64 and weight.shape[0] >= 128
    large = wide and min(height, width) >= 3 and count * -(-height // 4) * -(-width // 4) >= 128
    if large and _in_float32(x):
        return winograd.convolve(x, weight)
    return functional.conv2d(x, weight, padding=1)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Compute `functional.linear`, by oneDNN if the weight is `packed`."""
    if (blocks := getattr(weight, "blocks", None)) is None:
        return functional.linear(x, weight, bias)
    return torch.ops.mkldnn._linear_pointwise(x, blocks, bias, "none", [], "")


def packed(network: nn.Module, *matrices: Tensor) -> None:
    """Lay out once, for oneDNN, the large matrices of a network that will train no more."""
    layers: list[Any] = [x for x in network.modules() if type(x).forward is nn.Linear.forward]
    for weight in [*matrices, *(layer.weight for layer in layers)]:
        suits = weight.dtype == torch.float32 and weight.numel() >= _FEWEST_PACKED
        if suits and _applies(weight) and torch.backends.mkldnn.is_available():
            vars(weight)["blocks"] = torch.ops.mkldnn._reorder_linear_weight(weight.detach(), _ROWS)
    for layer in layers:
        vars(layer)["forward"] = partial(linear, weight=layer.weight, bias=layer.bias)


def topk(x: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Compute `topk` of rows. The k highest values lie in the k blocks with the highest maxima."""
    blocks = x.shape[1] // _BLOCK
    if not (_applies(x) and blocks >= 4 * k):
        return x.topk(k)
    best = x[:, : blocks * _BLOCK].unflatten(1, (blocks, _BLOCK)).amax(2).topk(k).indices
    rest = torch.arange(blocks * _BLOCK, x.shape[1]).expand(len(x), -1)
    ids = torch.cat([(best[..., None] * _BLOCK + torch.arange(_BLOCK)).flatten(1), rest], 1)
    values, places = x.gather(1, ids).topk(k)
    return values, ids.gather(1, places)


class Dropout(nn.Dropout):
    """Draws 16 bits for each value with NumPy, from a seed that torch's generator gives."""

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and self.p and _applies(x)):
            return super().forward(x)
        bits = np.random.SFC64(int(torch.randint(2**62, ()))).random_raw(-(-x.numel() // 4))
        threshold = min(round(self.p * _LEVELS), _LEVELS - 1)
        keep = bits.view(np.uint16)[: x.numel()] >= threshold
        scales = np.multiply(keep, np.float32(_LEVELS / (_LEVELS - threshold)))
        return x * torch.from_numpy(scales).view(x.shape).to(x.dtype)


def attention(q: Tensor, k: Tensor, v: Tensor, attention_mask: Tensor, dropout: Dropout) -> Tensor:
    """Compute scaled dot-product attention, written out where `dropout` beats torch's own."""
    rate = dropout.p if dropout.training else 0.0
    if not (rate and _applies(q)):
        return functional.scaled_dot_product_attention(q, k, v, attention_mask, rate)
    return dropout(attention_mask.add(q @ k.mT, alpha=q.shape[-1] ** -0.5).softmax(-1)) @ v
