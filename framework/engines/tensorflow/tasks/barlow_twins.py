"""Barlow Twins (Zbontar et al., 2021): two views' cross-correlation is pulled to the identity."""

import tensorflow as tf

from framework.engines.tensorflow.losses.redundancy import barlow_twins
from framework.engines.tensorflow.tasks.projecting import Projecting
from framework.engines.tensorflow.tasks.protocol import Tensors
from framework.workloads.contrastive.settings import BarlowTwinsSettings
from framework.workloads.decay import LearningRateScale


class BarlowTwins(Projecting):
    settings: BarlowTwinsSettings

    def criterion(self, embeddings: Tensors, batch: Tensors) -> tuple[tf.Tensor, Tensors]:
        invariance, redundancy = barlow_twins(embeddings["projections"])
        loss = invariance + self.settings.redundancy_weight * redundancy
        return loss, {"pretext_loss": loss, "invariance": invariance, "redundancy": redundancy}

    def lr_scale(self) -> LearningRateScale:
        return self.settings.lr_scale(self.trained)
