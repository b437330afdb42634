"""BYOL (Grill et al., 2020): from one view, predict a momentum teacher's projection of another."""

import torch
from torch import Tensor

from framework.config.network import Architecture
from framework.engines.lightning.losses.prediction import normalized_error
from framework.engines.lightning.models.heads import MLP
from framework.engines.lightning.tasks.momentum import MomentumPretraining
from framework.engines.lightning.tasks.pretraining import each_view
from framework.engines.lightning.tasks.protocol import Tensors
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
        features = each_view(self.student, batch["image"])
        predictions = self.predictor(self.projector(features))
        with torch.no_grad():
            targets = self.teacher_projector(each_view(self.teacher, batch["image"]))
        return {"predictions": predictions, "targets": targets} | self.probe(features)

    def criterion(self, embeddings: Tensors, batch: Tensors) -> tuple[Tensor, Tensors]:
        other_views = embeddings["targets"].flip(1)
        loss = 2 * normalized_error(embeddings["predictions"], other_views)  # two directions
        return loss, {"pretext_loss": loss}
