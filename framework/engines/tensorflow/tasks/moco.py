"""MoCo v3 (Chen et al., 2021): BYOL's networks, with the global batch's keys as negatives."""

import tensorflow as tf

from framework.engines.tensorflow.losses.contrastive import info_nce
from framework.engines.tensorflow.tasks.byol import BYOL
from framework.engines.tensorflow.tasks.protocol import ContrastiveTask, Tensors
from framework.workloads.contrastive.settings import MoCoSettings


class MoCo(BYOL, ContrastiveTask):
    settings: MoCoSettings

    def criterion(self, embeddings: Tensors, batch: Tensors) -> tuple[tf.Tensor, Tensors]:
        queries, keys = embeddings["predictions"], embeddings["targets"]
        loss, accuracy = info_nce(queries, keys, self.settings.temperature)
        return loss, {"contrast_loss": loss, "contrast_accuracy": accuracy}
