"""BYOL (Grill et al., 2020): from one view, predict a momentum teacher's projection of another."""

import tensorflow as tf

from framework.config.network import Architecture
from framework.engines.tensorflow.losses.prediction import normalized_error
from framework.engines.tensorflow.models.heads import MLP
from framework.engines.tensorflow.tasks.momentum import MomentumPretraining
from framework.engines.tensorflow.tasks.pretraining import each_view
from framework.engines.tensorflow.tasks.protocol import Tensors
from framework.workloads.contrastive.settings import BYOLSettings
from framework.workloads.encoders.settings import EncoderSettings


class BYOL(MomentumPretraining):
    settings: BYOLSettings
    projector: MLP

    def __init__(self, settings: EncoderSettings, architecture: Architecture) -> None:
        super().__init__(settings, architecture)
        self.projector = self.add_mlp("projector", self.settings.projector_layout(self.width))
        self.predictor = self.add_mlp("predictor", self.settings.predictor_layout())
        self.teacher_projector = self.add_follower("projector")

    def embed(self, batch: Tensors) -> Tensors:
        features = each_view(self.student, batch["image"], training=True)
        predictions = self.predictor(self.projector(features, training=True), training=True)
        targets = each_view(self.teacher, batch["image"], training=True)
        targets = self.teacher_projector(targets, training=True)
        return {"predictions": predictions, "targets": targets} | self.probe(features)

    def criterion(self, embeddings: Tensors, batch: Tensors) -> tuple[tf.Tensor, Tensors]:
        other_views = embeddings["targets"][:, ::-1]
        loss = 2 * normalized_error(embeddings["predictions"], other_views)  # two directions
        return loss, {"pretext_loss": loss}
