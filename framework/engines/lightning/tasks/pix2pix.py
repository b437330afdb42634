"""pix2pix (Isola et al., 2017): stay close to the true image, and fool a judge of pairs."""

from framework.engines.lightning.tasks.adversarial import Adversarial, distance
from framework.engines.lightning.tasks.protocol import Tensors
from framework.workloads.translation.settings import Pix2PixSettings


class Pix2Pix(Adversarial):
    settings: Pix2PixSettings

    def generate(self, batch: Tensors) -> Tensors:
        settings, fake = self.settings, self.run("a2b", batch["a"])
        terms = {"reconstruction": distance(fake, batch["b"])}
        loss = settings.l1_weight * terms["reconstruction"]
        if settings.adversarial_weight:
            terms["adversarial_a2b"] = self.adversarial_loss(batch, "b", fake)
            loss = loss + settings.adversarial_weight * terms["adversarial_a2b"]
        return {"loss": loss, "b": fake} | terms
