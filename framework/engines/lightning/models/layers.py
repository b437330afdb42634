"""Convolutions and dense layers with SimCLR's initialisers and padding."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from framework.engines.lightning import cpu_tuning

_AVX2_FLOATS = 8  # in one register
_TRUNCATED_STD = 0.87962566103423978  # of a unit normal cut at two standard deviations


class Conv(nn.Conv2d):
    """A convolution without bias, padded by (kernel - 1) / 2 zeros on each side."""

    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int = 1) -> None:
        super().__init__(inputs, outputs, kernel, stride, padding=kernel // 2, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        if self.kernel_size == (1, 1) and self.stride != (1, 1) and self.in_channels < _AVX2_FLOATS:
            # In channels-last, oneDNN's strided kernel would write past its buffer.
            return functional.conv2d(x[:, :, :: self.stride[0], :: self.stride[1]], self.weight)
        plain = self.kernel_size == (3, 3) and self.stride == (1, 1)
        if plain and not self.weight.is_contiguous():  # so channels-last, which its result is
            return cpu_tuning.conv3x3(x, self.weight, self.training)
        return super().forward(x)

    def reset_parameters(self) -> None:
        _scale_variance(self.weight)


class Linear(nn.Linear):
    """A dense layer: normal weights of deviation `std`, or without it those of `Conv`."""

    def __init__(
        self, inputs: int, outputs: int, bias: bool = True, std: float | None = None
    ) -> None:
        self.std = std
        super().__init__(inputs, outputs, bias)

    def reset_parameters(self) -> None:
        if self.std is None:
            _scale_variance(self.weight)
        else:
            nn.init.normal_(self.weight, std=self.std)
        if self.bias is not None:
            nn.init.zeros_(self.bias)


def widened(x: Tensor) -> Tensor:
    """Return 16-bit floats as float32, and anything else as it is."""
    return x.float() if x.dtype in (torch.bfloat16, torch.float16) else x


def unit(x: Tensor) -> Tensor:
    """L2-normalise the last axis, in at least float32."""
    return functional.normalize(widened(x), dim=-1, eps=1e-6)


def _scale_variance(weight: Tensor) -> None:
    """Draw from a truncated normal whose variance, after the cut, is 1 / fan-in."""
    std = weight[0].numel() ** -0.5 / _TRUNCATED_STD
    nn.init.trunc_normal_(weight, std=std, a=-2 * std, b=2 * std)
