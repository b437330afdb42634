"""MAE (He et al., 2022): a ViT sees a few patches, and a small decoder predicts the others."""

from functools import partial

import tensorflow as tf

from framework.config.network import Architecture
from framework.engines.tensorflow.losses.prediction import patch_error
from framework.engines.tensorflow.models.heads import MaskedDecoder
from framework.engines.tensorflow.models.vit import patchify
from framework.engines.tensorflow.tasks.pretraining import Pretraining
from framework.engines.tensorflow.tasks.protocol import Tensors
from framework.workloads.contrastive.settings import MAESettings
from framework.workloads.encoders.settings import EncoderSettings


class MAE(Pretraining):
    settings: MAESettings

    def __init__(self, settings: EncoderSettings, architecture: Architecture) -> None:
        super().__init__(settings, architecture)
        layout = self.settings.layout(architecture)
        self.decoder = self.add_head("decoder", partial(MaskedDecoder, layout))

    def embed(self, batch: Tensors, training: bool = True) -> Tensors:
        encoder, order = self.network.encoder, tf.cast(batch["patch_order"], tf.int32)
        count = self.settings.visible(order.shape[1])
        visible, hidden = order[:, :count], order[:, count:]
        tokens = encoder.tokens(batch["image"], visible, training=training)
        patches = patchify(batch["image"], encoder.layout.patch_size)
        return {
            "predicted": self.decoder(tokens, visible, hidden),
            "targets": tf.gather(patches, hidden, batch_dims=1),
            "patches": patches,
        } | self.probe(tokens[:, :1])

    def criterion(self, embeddings: Tensors, batch: Tensors) -> tuple[tf.Tensor, Tensors]:
        normalize = self.settings.normalize_targets
        loss = patch_error(embeddings["predicted"], embeddings["targets"], normalize)
        return loss, {"pretext_loss": loss}

    def infer(self, batch: Tensors) -> Tensors:
        if "patch_order" not in batch:
            return super().infer(batch)
        outputs = self.embed(batch, training=False) | batch
        return {key: outputs[key] for key in ("predicted", "patches", "patch_order")}
