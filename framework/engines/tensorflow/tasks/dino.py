"""DINO (Caron et al., 2021): every view predicts a sharpened, centred teacher's global views."""

from functools import partial

import tensorflow as tf

from framework.config.network import Architecture
from framework.engines.tensorflow.losses.prediction import dino_loss, sinkhorn_center
from framework.engines.tensorflow.models.heads import Center, Prototypes
from framework.engines.tensorflow.tasks.momentum import MomentumPretraining
from framework.engines.tensorflow.tasks.pretraining import each_view
from framework.engines.tensorflow.tasks.protocol import Tensors
from framework.workloads.contrastive.settings import DINOSettings
from framework.workloads.encoders.settings import EncoderSettings


class DINO(MomentumPretraining):
    settings: DINOSettings
    keeps_teacher = True  # which is the better encoder, and the one that the paper scores

    def __init__(self, settings: EncoderSettings, architecture: Architecture) -> None:
        super().__init__(settings, architecture)
        own = self.settings
        self.student_projector = self.add_mlp("projector", own.projector_layout(self.width))
        last_layer = partial(Prototypes, own.projector.out_dim, own.prototypes)
        self.prototypes = self.add_head("prototypes", last_layer)
        self.projector = self.teacher_projector = self.add_follower("projector")
        self.teacher_prototypes = self.add_follower("prototypes")
        center = partial(Center, own.prototypes, own.center_momentum, settings.micro_batches)
        self.center = self.add_head("center", center)

    def embed(self, batch: Tensors) -> Tensors:
        views = [batch[name] for name in ("image", "local_image") if name in batch]
        student = tf.concat([each_view(self.student, size, training=True) for size in views], 1)
        frozen = self.clock.step < self.settings.frozen_steps(self.clock.total_steps)
        student = self.prototypes(self.student_projector(student, training=True), frozen)
        features = each_view(self.teacher, batch["image"], training=True)
        teacher = self.teacher_prototypes(self.teacher_projector(features, training=True))
        return {"student": student, "teacher": teacher} | self.probe(features)

    def criterion(self, embeddings: Tensors, batch: Tensors) -> tuple[tf.Tensor, Tensors]:
        own, student, teacher = self.settings, embeddings["student"], embeddings["teacher"]
        temperature = own.teacher_temperature_at(self.progress(), tf.minimum)
        if own.sinkhorn:
            center = sinkhorn_center(teacher, temperature, own.sinkhorn)
        else:
            center = self.center.value.value
            self.center.observe(teacher)
        loss, entropy = dino_loss(student, teacher, center, own.student_temperature, temperature)
        return loss, {"pretext_loss": loss, "teacher_entropy": entropy}

    def after_update(self) -> None:
        super().after_update()
        self.center.move()
