"""MoCo v3 (Chen et al., 2021): BYOL's networks, with the global batch's keys as negatives."""

from torch import Tensor

from framework.engines.lightning.losses.contrastive import info_nce
from framework.engines.lightning.tasks.byol import BYOL
from framework.engines.lightning.tasks.protocol import ContrastiveTask, Tensors
from framework.workloads.contrastive.settings import MoCoSettings


class MoCo(BYOL, ContrastiveTask):
    settings: MoCoSettings

    def criterion(self, embeddings: Tensors, batch: Tensors) -> tuple[Tensor, Tensors]:
        queries, keys = embeddings["predictions"], embeddings["targets"]
        loss, accuracy = info_nce(queries, keys, self.settings.temperature)
        return loss, {"contrast_loss": loss, "contrast_accuracy": accuracy}
