"""The losses that keep a projection's columns apart, by statistics of the global batch."""

from torch import Tensor

from framework.engines.lightning.distributed import gather
from framework.engines.lightning.losses.precision import full_precision

_BARLOW_EPSILON, _VICREG_EPSILON = 1e-5, 1e-4


@full_precision
def barlow_twins(z_n2D: Tensor) -> tuple[Tensor, Tensor]:
    """Return (invariance, redundancy): how far the views' cross-correlation is from the identity.

    They are the sums of squares on its diagonal and off it, and equal on all replicas.
    """
    z_N2D = gather(z_n2D)
    z_N2D = z_N2D - z_N2D.mean(0)
    a, b = (z_N2D * (z_N2D.square().mean(0) + _BARLOW_EPSILON).rsqrt()).unbind(1)
    correlation_DD = a.T @ b / len(a)
    return (1 - correlation_DD.diagonal()).square().sum(), _off_diagonal_squares(correlation_DD)


@full_precision
def vicreg(z_n2D: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return VICReg's (invariance, variance, covariance) terms, which are equal on all replicas."""
    z_N2D = gather(z_n2D)
    invariance = (z_N2D[:, 0] - z_N2D[:, 1]).square().mean()
    centred_2ND = (z_N2D - z_N2D.mean(0)).transpose(0, 1)
    covariance_2DD = centred_2ND.mT @ centred_2ND / (len(z_N2D) - 1)
    deviations_2D = (covariance_2DD.diagonal(dim1=1, dim2=2) + _VICREG_EPSILON).sqrt()
    variance = (1 - deviations_2D).relu().mean()
    return invariance, variance, _off_diagonal_squares(covariance_2DD) / z_N2D.shape[2]


def _off_diagonal_squares(matrices: Tensor) -> Tensor:
    return (matrices - matrices.diagonal(dim1=-2, dim2=-1).diag_embed()).square().sum()
