"""MAE (He et al., 2022): a ViT sees a few patches, and a small decoder predicts the others."""

from torch import Tensor

from framework.config.network import Architecture
from framework.engines.lightning.losses.prediction import patch_error
from framework.engines.lightning.models.heads import MaskedDecoder
from framework.engines.lightning.models.vit import patchify
from framework.engines.lightning.tasks.pretraining import Pretraining
from framework.engines.lightning.tasks.protocol import Tensors
from framework.workloads.contrastive.settings import MAESettings
from framework.workloads.encoders.settings import EncoderSettings


class MAE(Pretraining):
    settings: MAESettings

    def __init__(self, settings: EncoderSettings, architecture: Architecture) -> None:
        super().__init__(settings, architecture)
        self.decoder = self.add_head("decoder", MaskedDecoder(self.settings.layout(architecture)))

    def embed(self, batch: Tensors) -> Tensors:
        encoder, order = self.network.encoder, batch["patch_order"]
        count = self.settings.visible(order.shape[1])
        visible, hidden = order[:, :count], order[:, count:]
        tokens = encoder.tokens(batch["image"], visible)
        patches = patchify(batch["image"], encoder.layout.patch_size)
        return {
            "predicted": self.decoder(tokens, visible, hidden),
            "targets": patches.take_along_dim(hidden[..., None], 1),
            "patches": patches,
        } | self.probe(tokens[:, :1])

    def criterion(self, embeddings: Tensors, batch: Tensors) -> tuple[Tensor, Tensors]:
        normalize = self.settings.normalize_targets
        loss = patch_error(embeddings["predicted"], embeddings["targets"], normalize)
        return loss, {"pretext_loss": loss}

    def infer(self, batch: Tensors) -> Tensors:
        if "patch_order" not in batch:
            return super().infer(batch)
        outputs = self.embed(batch) | batch
        return {key: outputs[key] for key in ("predicted", "patches", "patch_order")}
