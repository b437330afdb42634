"""CUT (Park et al., 2020): fool a discriminator, while each patch still resembles its source."""

import tensorflow as tf

from framework.architectures.translator import taps
from framework.engines.tensorflow.losses.contrastive import patch_nce
from framework.engines.tensorflow.models.cyclegan import with_channels
from framework.engines.tensorflow.tasks.adversarial import Adversarial
from framework.engines.tensorflow.tasks.protocol import Tensors
from framework.workloads.translation.settings import CUTSettings


class CUT(Adversarial):
    settings: CUTSettings

    def generate(self, batch: Tensors) -> Tensors:
        fakes, contrast = {}, {}
        for domain in "ab" if self.settings.identity else "a":
            images = with_channels(batch[domain], self.architecture.a_channels)
            fakes[domain] = self.run("a2b", self._mirrored(batch, images))
            contrast[f"patch_nce_{domain}"] = self._contrast(batch, images, fakes[domain])
        fooling = self.adversarial_loss(batch, "b", fakes["a"])
        loss = fooling + self.settings.nce_weight * tf.reduce_mean([*contrast.values()])
        return {"loss": loss, "b": fakes["a"], "adversarial_a2b": fooling} | contrast

    def _contrast(self, batch: Tensors, images: tf.Tensor, fake: tf.Tensor) -> tf.Tensor:
        keys = self._projected(batch, self._features(images))
        maps = self._features(with_channels(fake, images.shape[3]))
        queries = self._projected(batch, [self._mirrored(batch, x) for x in maps])
        pairs = zip(queries, keys, strict=True)
        return tf.reduce_mean([patch_nce(*pair, self.settings.temperature) for pair in pairs])

    def _features(self, images: tf.Tensor) -> list[tf.Tensor]:
        stages = [tap.stage for tap in taps(self.architecture.model, images.shape[3])]
        return self.network.a2b.features(images, stages)

    def _projected(self, batch: Tensors, maps: list[tf.Tensor]) -> list[tf.Tensor]:
        """Return the drawn patches of each map, through its head: [B,P,D]."""
        projections = []
        for index, (head, x) in enumerate(zip(self.network.heads, maps, strict=True)):
            positions = tf.reshape(x, [-1, x.shape[1] * x.shape[2], 1, x.shape[3]])
            patches = tf.gather(positions, batch[f"patches_{index}"], batch_dims=1)
            projections.append(tf.cast(head(patches)[:, :, 0], self.dtype))
        return projections

    def _mirrored(self, batch: Tensors, x: tf.Tensor) -> tf.Tensor:
        if not self.settings.flip_equivariance:
            return x
        return tf.where(batch["mirror"][:, None, None, None], tf.reverse(x, [2]), x)
