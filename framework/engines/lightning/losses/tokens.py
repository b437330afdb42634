"""Cross-entropy with label smoothing, over a vocabulary."""

import torch
from torch import Tensor
from torch.nn import functional

from framework.data.text.vocabulary import PAD
from framework.workloads.sequences.settings import smoothed


def smoothed_cross_entropy(
    logits: Tensor, targets: Tensor, smoothing: float = 0.0, padding: int = PAD
) -> Tensor:
    """Return each token's loss, less the smoothed target's own entropy. Padding gives 0."""
    on_value, off_value, entropy = smoothed(smoothing, logits.shape[-1])
    dtype = torch.promote_types(logits.dtype, torch.float32)
    log_probs = functional.log_softmax(logits, -1, dtype=dtype)
    nll = -log_probs.gather(-1, targets[..., None])[..., 0]
    losses = (on_value - off_value) * nll - off_value * log_probs.sum(-1) - entropy
    return torch.where(targets != padding, losses, 0)
