"""BatchNorm's statistics, from those of equal parts of a batch."""

import torch
from torch import Tensor


def pooled_moments(means_PC: Tensor, variances_PC: Tensor) -> tuple[Tensor, Tensor]:
    """Combine variances about the parts' own means: E[x^2] - E[x]^2 would cancel in float32."""
    mean = means_PC.mean(0)
    return mean, (variances_PC + (means_PC - mean).square()).mean(0)


def track_moments(
    running_mean: Tensor,
    running_var: Tensor,
    mean: Tensor,
    variance: Tensor,
    count: int,
    momentum: float,
) -> None:
    """Move the running statistics, as torch does: towards the unbiased variance."""
    with torch.no_grad():
        running_mean.lerp_(mean, momentum)
        running_var.lerp_(variance * (count / (count - 1)), momentum)
