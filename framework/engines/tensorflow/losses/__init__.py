"""Losses, each usable by itself."""

from framework.engines.tensorflow.losses.contrastive import info_nce, nt_xent, supcon_loss
from framework.engines.tensorflow.losses.prediction import (
    dino_loss,
    normalized_error,
    patch_error,
    sinkhorn_center,
)
from framework.engines.tensorflow.losses.redundancy import barlow_twins, vicreg
