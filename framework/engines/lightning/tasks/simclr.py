"""SimCLR: two views of an image attract each other, and repel the rest of the global batch."""

from torch import Tensor

from framework.engines.lightning.losses.contrastive import nt_xent
from framework.engines.lightning.tasks.pretraining import Pretraining
from framework.engines.lightning.tasks.protocol import ContrastiveTask, Tensors
from framework.workloads.contrastive.settings import SimCLRSettings


class SimCLR(Pretraining, ContrastiveTask):
    settings: SimCLRSettings

    def embed(self, batch: Tensors) -> Tensors:
        # One pass for both views, so that BatchNorm sees both. Rows 2i and 2i+1 are one image's.
        _, projections, logits = self.network.outputs(batch["image"].flatten(0, 1))
        outputs = {"projections": projections, "logits": logits}
        return {key: x.unflatten(0, (-1, 2)) for key, x in outputs.items() if x is not None}

    def criterion(self, embeddings: Tensors, batch: Tensors) -> tuple[Tensor, Tensors]:
        a, b = embeddings["projections"].unbind(1)
        loss, accuracy, entropy = nt_xent(a, b, self.settings.temperature, self.settings.normalize)
        return loss, {
            "contrast_loss": loss,
            "contrast_accuracy": accuracy,
            "contrast_entropy": entropy,
        }
