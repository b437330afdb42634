"""Feature distillation: a linear head predicts a frozen teacher's features of the same view."""

import torch
from torch import Tensor, nn

from framework.architectures.heads import MLPLayout
from framework.config.network import Architecture
from framework.engines.lightning.losses.prediction import normalized_error
from framework.engines.lightning.tasks.pretraining import Pretraining
from framework.engines.lightning.tasks.protocol import Tensors
from framework.workloads.contrastive.settings import PretrainSettings
from framework.workloads.contrastive.teacher import Teacher, load_teacher


class DistillFeatures(Pretraining):
    def __init__(self, settings: PretrainSettings, architecture: Architecture) -> None:
        super().__init__(settings, architecture)
        self.teacher = _Frozen(load_teacher(settings))  # no extra, so in no checkpoint
        widths = self.width, self.teacher.encoder.out_features
        self.predictor = self.add_mlp("predictor", MLPLayout(widths, batch_norm=False))

    def to(self, device: torch.device, memory_format: torch.memory_format) -> None:
        super().to(device, memory_format)
        self.teacher.to(device, memory_format=memory_format)  # type: ignore[call-overload]

    def embed(self, batch: Tensors) -> Tensors:
        features, targets = self.network(batch["image"]), self.teacher(batch["image"])
        outputs = {"predictions": self.predictor(features), "targets": targets}
        return outputs | self.probe(features[:, None])

    def criterion(self, embeddings: Tensors, batch: Tensors) -> tuple[Tensor, Tensors]:
        loss = normalized_error(embeddings["predictions"], embeddings["targets"])
        return loss, {"pretext_loss": loss}


class _Frozen(nn.Module):
    """Computes the teacher's features from images that are made for the student."""

    scale: Tensor
    shift: Tensor
    resize: Tensor | None

    def __init__(self, teacher: Teacher) -> None:
        super().__init__()
        self.encoder = teacher.encoder.eval()
        for name in ("scale", "shift", "resize"):
            array = getattr(teacher, name)
            self.register_buffer(name, None if array is None else torch.tensor(array))

    @torch.no_grad()
    def forward(self, images: Tensor) -> Tensor:
        images = images * self.scale[:, None, None] + self.shift[:, None, None]
        if self.resize is not None:
            images = self.resize @ images @ self.resize.T
        return self.encoder(images)
