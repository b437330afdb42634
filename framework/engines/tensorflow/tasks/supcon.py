"""SupCon (Khosla et al., 2020): the views of a class attract each other, and repel the rest."""

import tensorflow as tf

from framework.engines.tensorflow.losses.contrastive import supcon_loss
from framework.engines.tensorflow.tasks.projecting import Projecting
from framework.engines.tensorflow.tasks.protocol import Tensors
from framework.workloads.contrastive.settings import SupConSettings


class SupCon(Projecting):
    settings: SupConSettings

    def criterion(self, embeddings: Tensors, batch: Tensors) -> tuple[tf.Tensor, Tensors]:
        labels = batch["label"] if self.settings.use_labels else 0 * batch["label"] - 1
        loss = supcon_loss(embeddings["projections"], labels, self.settings.temperature)
        return loss, {"contrast_loss": loss}
