"""The contrastive losses of SimCLR, MoCo v3, SupCon and CUT."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from framework.engines.lightning.distributed import gather, replica_index
from framework.engines.lightning.losses.precision import full_precision
from framework.engines.lightning.models.layers import unit

_LARGE = 1e9  # taken from a view's logit against itself


@full_precision
def nt_xent(
    a: Tensor, b: Tensor, temperature: float, normalize: bool = True
) -> tuple[Tensor, Tensor, Tensor]:
    """Return (loss, accuracy, entropy) for the projections [n,D] of two views.

    Each is a mean over this replica's n rows, against the N rows of all replicas. The loss adds
    the two directions. Accuracy and entropy are those of picking a row's b among all the b.
    """
    views_n2D = torch.stack([a, b], dim=1)
    if normalize:
        views_n2D = unit(views_n2D)
    a, b = (views_n2D / temperature).unbind(1)
    all_a, all_b = gather(views_n2D).unbind(1)

    labels_n = _global_rows(a)
    positives_nN = labels_n[:, None] == torch.arange(len(all_a), device=a.device)
    self_mask_nN = positives_nN.to(a.dtype) * _LARGE
    ab_nN = a @ all_b.T
    logits_a = torch.cat([ab_nN, a @ all_a.T - self_mask_nN], dim=1)
    logits_b = torch.cat([b @ all_a.T, b @ all_b.T - self_mask_nN], dim=1)
    loss = cross_entropy(logits_a, labels_n) + cross_entropy(logits_b, labels_n)

    accuracy = (ab_nN.argmax(dim=1) == labels_n).to(a.dtype).mean()
    p_nN = ab_nN.detach().softmax(dim=1)
    entropy = -(p_nN * torch.log(p_nN + 1e-8)).sum(dim=1).mean()
    return loss, accuracy, entropy


@full_precision
def info_nce(queries_n2D: Tensor, keys_n2D: Tensor, temperature: float) -> tuple[Tensor, Tensor]:
    """Return MoCo v3's (loss, accuracy): a query picks its image among the other view's keys.

    The loss adds the two directions, each times 2 * temperature. The keys get no gradient.
    """
    keys_N2D = gather(unit(keys_n2D.detach())).flip(1)
    logits_nN2 = torch.einsum("nvd,mvd->nmv", unit(queries_n2D), keys_N2D) / temperature
    labels_n2 = _global_rows(queries_n2D)[:, None].expand(-1, 2)
    accuracy = (logits_nN2.argmax(1) == labels_n2).to(logits_nN2.dtype).mean()
    return 4 * temperature * cross_entropy(logits_nN2, labels_n2), accuracy


@full_precision
def supcon_loss(z_n2D: Tensor, labels_n: Tensor, temperature: float) -> Tensor:
    """Return SupCon's loss, with the mean over positives outside the logarithm.

    A view's positives are its image's other view and, unless its label is -1, its class's views.
    """
    anchors_aD = unit(z_n2D).flatten(0, 1)
    labels_a = labels_n[:, None].expand(-1, 2).flatten()
    rows_a1 = _global_rows(anchors_aD)[:, None]
    all_AD, labels_A = gather(anchors_aD), gather(labels_a)
    rows_A = torch.arange(len(all_AD), device=all_AD.device)

    itself_aA = rows_a1 == rows_A
    same_class_aA = (labels_a[:, None] == labels_A) & (labels_A >= 0)
    positives_aA = ((same_class_aA | (rows_a1 // 2 == rows_A // 2)) & ~itself_aA).to(all_AD.dtype)
    log_p_aA = (anchors_aD @ all_AD.T / temperature).masked_fill(itself_aA, -_LARGE).log_softmax(1)
    return -((positives_aA * log_p_aA).sum(1) / positives_aA.sum(1)).mean()


def _global_rows(x: Tensor) -> Tensor:
    """Return where this replica's rows lie among those of all replicas."""
    return torch.arange(len(x), device=x.device) + replica_index() * len(x)


@full_precision
def patch_nce(queries: Tensor, keys: Tensor, temperature: float) -> Tensor:
    """Return CUT's loss: each patch [B,P,D] picks its own among the keys of its image."""
    logits = unit(queries) @ unit(keys.detach()).mT / temperature
    return -logits.log_softmax(2).diagonal(dim1=1, dim2=2).mean()
