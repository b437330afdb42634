"""Feature distillation: a linear head predicts a frozen teacher's features of the same view."""

import tensorflow as tf

from framework.architectures.heads import MLPLayout
from framework.config.network import Architecture
from framework.engines.tensorflow.losses.prediction import normalized_error
from framework.engines.tensorflow.tasks.pretraining import Pretraining
from framework.engines.tensorflow.tasks.protocol import Tensors
from framework.workloads.contrastive.settings import PretrainSettings
from framework.workloads.contrastive.teacher import load_teacher


class DistillFeatures(Pretraining):
    def __init__(self, settings: PretrainSettings, architecture: Architecture) -> None:
        super().__init__(settings, architecture)
        self.teacher = load_teacher(settings)  # no extra, so in no checkpoint
        widths = self.width, self.teacher.encoder.out_features
        self.predictor = self.add_mlp("predictor", MLPLayout(widths, batch_norm=False))

    def embed(self, batch: Tensors) -> Tensors:
        features = self.network(batch["image"], training=True)
        outputs = {"predictions": self.predictor(features), "targets": self._teach(batch["image"])}
        return outputs | self.probe(features[:, None])

    def criterion(self, embeddings: Tensors, batch: Tensors) -> tuple[tf.Tensor, Tensors]:
        loss = normalized_error(embeddings["predictions"], embeddings["targets"])
        return loss, {"pretext_loss": loss}

    def _teach(self, images: tf.Tensor) -> tf.Tensor:
        """Compute the teacher's features from images that are made for the student."""
        encoder, scale, shift, resize = self.teacher
        images = tf.cast(images, scale.dtype) * scale + shift
        if resize is not None:
            images = tf.einsum("yh,bhwc->bywc", resize, images)
            images = tf.einsum("xw,bywc->byxc", resize, images)
        return encoder(images, training=False)
