"""Batch normalisation that can span all replicas, on any device."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.modules._functions import SyncBatchNorm
from torch.overrides import TorchFunctionMode

from framework.architectures.resnet import NORM_EPSILON, NORM_MOMENTUM
from framework.engines.lightning import cpu_tuning, distributed
from framework.engines.lightning.distributed import replica_count
from framework.engines.lightning.moments import pooled_moments, track_moments


class BatchNorm(nn.Module):
    """torch's BatchNorm for [B,C] or [B,C,H,W], where every replica has the same shape.

    With `global_bn`, the statistics are those of all replicas' rows. Without it each replica
    normalises by its own, and the running statistics follow the replicas' mean.
    `scale` is where the learnt scale starts; with None, there is none.
    """

    running_mean: Tensor
    running_var: Tensor

    def __init__(
        self,
        channels: int,
        global_bn: bool = True,
        shift: bool = True,
        scale: float | None = 1.0,
        epsilon: float = NORM_EPSILON,
        momentum: float = NORM_MOMENTUM,
    ) -> None:
        super().__init__()
        self.global_bn, self.epsilon, self.momentum = global_bn, epsilon, momentum
        self.weight = None if scale is None else nn.Parameter(torch.full((channels,), float(scale)))
        self.bias = nn.Parameter(torch.zeros(channels)) if shift else None
        self.register_buffer("running_mean", torch.zeros(channels))
        self.register_buffer("running_var", torch.ones(channels))

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or replica_count() == 1:
            return self._native(x, self.running_mean, self.running_var)
        if not self.global_bn:
            return self._within_replica(x)
        return self._by_cuda_kernels(x) if x.is_cuda else self._across_replicas(x)

    def _scale(self) -> Tensor:
        return torch.ones_like(self.running_var) if self.weight is None else self.weight

    def _native(self, x: Tensor, mean: Tensor, variance: Tensor) -> Tensor:
        affine = self._scale(), self.bias
        return cpu_tuning.batch_norm(
            x, (mean, variance), *affine, self.training, self.momentum, self.epsilon
        )

    def _within_replica(self, x: Tensor) -> Tensor:
        # Copies, because the backward pass refuses tensors that changed after it saved them.
        mean, variance = self.running_mean.clone(), self.running_var.clone()
        y = self._native(x, mean, variance)
        mean, variance = distributed.replica_mean(torch.stack([mean, variance]))
        self.running_mean.copy_(mean)
        self.running_var.copy_(variance)
        return y

    def _by_cuda_kernels(self, x: Tensor) -> Tensor:
        return _EqualShapes.apply(x, self._scale(), self.bias, self)

    def _across_replicas(self, x: Tensor) -> Tensor:
        state = self.running_mean, self.running_var, self.weight, self.bias
        return _global_batch_norm(x, *state, self.momentum, self.epsilon)


def span_replicas(layer: nn.Module) -> None:
    """Give a layer that calls torch's `batch_norm` the statistics of all replicas' rows."""
    layer.register_forward_pre_hook(_enter_global_statistics)
    layer.register_forward_hook(_leave_global_statistics, always_call=True)


class _GlobalStatistics(TorchFunctionMode):
    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function is functional.batch_norm and kwargs["training"]:
            function = _global_batch_norm
            kwargs = {key: x for key, x in kwargs.items() if key != "training"}
        return function(*args, **kwargs or {})


def _enter_global_statistics(layer: nn.Module, *_: object) -> None:
    if layer.training:
        _GlobalStatistics().__enter__()


def _leave_global_statistics(layer: nn.Module, *_: object) -> None:
    if layer.training:
        _GlobalStatistics().__exit__(None, None, None)


def _global_batch_norm(
    x: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None,
    bias: Tensor | None,
    momentum: float,
    eps: float,
) -> Tensor:
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    axes = [0, *range(2, x.ndim)]
    per_channel = [-1] + [1] * (x.ndim - 2)

    local_mean = wide.mean(axes)
    centred = wide - local_mean.view(per_channel)
    local = torch.stack([local_mean, centred.square().mean(axes)])
    mean, variance = pooled_moments(*distributed.gather(local[None]).unbind(1))
    if running_mean is not None and running_var is not None:
        count = x.numel() // x.shape[1] * replica_count()
        track_moments(running_mean, running_var, mean, variance, count, momentum)

    scale = torch.rsqrt(variance + eps)
    if weight is not None:
        scale = weight * scale
    shift = (local_mean - mean) * scale
    if bias is not None:
        shift = shift + bias
    return torch.addcmul(shift.view(per_channel), centred, scale.view(per_channel)).to(x.dtype)


class _EqualShapes(torch.autograd.Function):
    """torch's SyncBatchNorm without its masks for empty replicas, which make the host wait."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, norm: BatchNorm
    ) -> Tensor:
        running, epsilon = (norm.running_mean, norm.running_var), norm.epsilon
        if not x.is_contiguous(memory_format=torch.channels_last):
            x = x.contiguous()
        local_2C = torch.stack(torch.batch_norm_stats(x, epsilon))
        # A gather, as a sum of rows placed among zeros: one collective, and no list to copy from.
        all_2RC = local_2C.new_zeros(2, replica_count(), x.shape[1])
        all_2RC[:, distributed.replica_index()] = local_2C
        torch.distributed.all_reduce(all_2RC)
        counts_R = norm.running_mean.new_full([replica_count()], x.numel() // x.shape[1])
        mean, invstd = torch.batch_norm_gather_stats_with_counts(
            x, all_2RC[0], all_2RC[1], *running, norm.momentum, epsilon, counts_R
        )
        # What torch's own backward pass reads.
        ctx.save_for_backward(x, weight, mean, invstd, counts_R.int()[:, None])
        ctx.process_group = torch.distributed.group.WORLD
        return torch.batch_norm_elemt(x, weight, bias, mean, invstd, epsilon)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return *SyncBatchNorm.backward(ctx, gradient)[:3], None
