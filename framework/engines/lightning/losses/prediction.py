"""The losses of predicting a target that gets no gradient."""

import torch
from torch import Tensor

from framework.engines.lightning.distributed import gather
from framework.engines.lightning.losses.precision import full_precision
from framework.engines.lightning.models.layers import unit
from framework.evaluation.reconstruction import PATCH_EPSILON


@full_precision
def normalized_error(predictions: Tensor, targets: Tensor) -> Tensor:
    """Return the mean squared distance of L2-normalised vectors [...,D]: 2 - 2 * their cosine."""
    return (unit(predictions) - unit(targets.detach())).square().sum(-1).mean()


@full_precision
def dino_loss(
    student_nVK: Tensor,
    teacher_nGK: Tensor,
    center_K: Tensor,
    student_temperature: float,
    teacher_temperature: float,
) -> tuple[Tensor, Tensor]:
    """Return (loss, the teacher's entropy), from logits. The teacher saw the first G of V views.

    The loss is the mean cross-entropy over the pairs of different views.
    """
    log_p_nGK = ((teacher_nGK.detach() - center_K) / teacher_temperature).log_softmax(2)
    log_q_nVK = (student_nVK / student_temperature).log_softmax(2)
    p_nGK = log_p_nGK.exp()
    cross_entropy_GV = -(p_nGK @ log_q_nVK.mT).mean(0)
    globals_, views = cross_entropy_GV.shape
    different_GV = 1 - torch.eye(globals_, views, dtype=p_nGK.dtype, device=p_nGK.device)
    loss = (cross_entropy_GV * different_GV).sum() / (globals_ * (views - 1))
    return loss, -(p_nGK * log_p_nGK).sum(2).mean()


@full_precision
def sinkhorn_center(teacher_nGK: Tensor, temperature: float, rounds: int) -> Tensor:
    """Return the centre with which the global batch uses all prototypes alike, as in DINOv2."""
    logits_NK = balanced_NK = teacher_nGK.detach().flatten(0, 1) / temperature
    for _ in range(rounds):
        center_K = gather(balanced_NK.logsumexp(0, keepdim=True)).logsumexp(0)
        balanced_NK = logits_NK - (logits_NK - center_K).logsumexp(1, keepdim=True)
    return temperature * center_K


@full_precision
def patch_error(predicted: Tensor, patches: Tensor, normalize: bool) -> Tensor:
    """Return MAE's mean squared error on patches [...,values], each standardised if `normalize`."""
    if normalize:
        variance, mean = torch.var_mean(patches, -1, keepdim=True)
        patches = (patches - mean) * (variance + PATCH_EPSILON).rsqrt()
    return (predicted - patches).square().mean()
