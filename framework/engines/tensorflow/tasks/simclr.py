"""SimCLR: two views of an image attract each other, and repel the rest of the global batch."""

import tensorflow as tf

from framework.engines.tensorflow.losses.contrastive import nt_xent
from framework.engines.tensorflow.tasks.pretraining import Pretraining
from framework.engines.tensorflow.tasks.protocol import ContrastiveTask, Tensors
from framework.workloads.contrastive.settings import SimCLRSettings


class SimCLR(Pretraining, ContrastiveTask):
    settings: SimCLRSettings

    def embed(self, batch: Tensors) -> Tensors:
        # One pass for both views, so that BatchNorm sees both. Rows 2i and 2i+1 are one image's.
        images = tf.reshape(batch["image"], [-1, *batch["image"].shape[2:]])
        _, projections, logits = self.network.outputs(images, training=True)
        outputs = {"projections": projections, "logits": logits}
        return {k: tf.reshape(x, [-1, 2, x.shape[1]]) for k, x in outputs.items() if x is not None}

    def criterion(self, embeddings: Tensors, batch: Tensors) -> tuple[tf.Tensor, Tensors]:
        a, b = tf.unstack(embeddings["projections"], axis=1)
        loss, accuracy, entropy = nt_xent(a, b, self.settings.temperature, self.settings.normalize)
        return loss, {
            "contrast_loss": loss,
            "contrast_accuracy": accuracy,
            "contrast_entropy": entropy,
        }
