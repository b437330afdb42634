"""Losses, each usable by itself."""

from framework.engines.lightning.losses.contrastive import info_nce, nt_xent, supcon_loss
from framework.engines.lightning.losses.prediction import (
    dino_loss,
    normalized_error,
    patch_error,
    sinkhorn_center,
)
from framework.engines.lightning.losses.redundancy import barlow_twins, vicreg
