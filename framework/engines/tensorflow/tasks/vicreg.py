"""VICReg (Bardes et al., 2022): views agree, while each column varies and no two covary."""

import tensorflow as tf

from framework.engines.tensorflow.losses.redundancy import vicreg
from framework.engines.tensorflow.tasks.projecting import Projecting
from framework.engines.tensorflow.tasks.protocol import Tensors
from framework.workloads.contrastive.settings import VICRegSettings


class VICReg(Projecting):
    settings: VICRegSettings

    def criterion(self, embeddings: Tensors, batch: Tensors) -> tuple[tf.Tensor, Tensors]:
        invariance, variance, covariance = vicreg(embeddings["projections"])
        loss = (
            self.settings.invariance_weight * invariance
            + self.settings.variance_weight * variance
            + self.settings.covariance_weight * covariance
        )
        terms = {"invariance": invariance, "variance": variance, "covariance": covariance}
        return loss, {"pretext_loss": loss} | terms
