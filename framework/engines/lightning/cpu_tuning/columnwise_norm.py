"""BatchNorm of channels-last maps that is as accurate as that of contiguous ones.

For this layout torch's CPU kernels add all of a channel's values in one float32. Here they get each
column of pixels as channels of its own, and the columns' results are combined.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from framework.engines.lightning.moments import pooled_moments, track_moments


def normalise(
    x: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    momentum: float,
    epsilon: float,
) -> Tensor:
    """Compute `functional.batch_norm` in training."""
    with torch.no_grad():
        by_column = torch.batch_norm_update_stats(_by_column(x), None, None, 0.0)
        parts = (each.view(-1, x.shape[1]) for each in by_column)
        mean, variance = pooled_moments(*parts)
    track_moments(running_mean, running_var, mean, variance, x.numel() // x.shape[1], momentum)
    return _Normalise.apply(x, weight, bias, mean, variance, epsilon)


def _by_column(x: Tensor) -> Tensor:
    return x.permute(0, 2, 3, 1).reshape(-1, x.shape[3] * x.shape[1])


class _Normalise(torch.autograd.Function):
    """Its gradient takes `mean` and `variance` for the statistics of `x`."""

    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        mean: Tensor,
        variance: Tensor,
        epsilon: float,
    ) -> Tensor:
        ctx.save_for_backward(x, weight, mean, variance)
        ctx.epsilon = epsilon
        return functional.batch_norm(x, mean, variance, weight, bias, eps=epsilon)

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight, mean, variance), epsilon = ctx.saved_tensors, ctx.epsilon
        invstd = (variance + epsilon).rsqrt()

        def native(dy: Tensor, x: Tensor, columns: int, with_dx: bool) -> list[Tensor]:
            scale, *statistics = (each.repeat(columns) for each in (weight, mean, invstd))
            return torch.ops.aten.native_batch_norm_backward(
                dy, x, scale, None, None, *statistics, True, epsilon, [with_dx, True, True]
            )

        if torch.is_grad_enabled():  # a second derivative is wanted, which only that one has
            dx, dweight, dbias = native(dy, x, 1, True)
        else:
            dy = dy.contiguous(memory_format=torch.channels_last)
            _, *sums = native(_by_column(dy), _by_column(x), x.shape[3], False)
            dweight, dbias = (each.view(-1, x.shape[1]).sum(0) for each in sums)
            scale = weight * invstd
            share = scale / -(x.numel() // x.shape[1])
            dx = functional.batch_norm(
                x, mean, variance, share * dweight, share * dbias, eps=epsilon
            ).addcmul_(dy, scale[:, None, None])
        return dx, dweight, dbias if ctx.needs_input_grad[2] else None, None, None, None
