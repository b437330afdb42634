"""CUT (Park et al., 2020): fool a discriminator, while each patch still resembles its source."""

import torch
from torch import Tensor

from framework.architectures.translator import taps
from framework.engines.lightning.losses.contrastive import patch_nce
from framework.engines.lightning.models.cyclegan import with_channels
from framework.engines.lightning.tasks.adversarial import Adversarial
from framework.engines.lightning.tasks.protocol import Tensors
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
        loss = fooling + self.settings.nce_weight * torch.stack([*contrast.values()]).mean()
        return {"loss": loss, "b": fakes["a"], "adversarial_a2b": fooling} | contrast

    def _contrast(self, batch: Tensors, images: Tensor, fake: Tensor) -> Tensor:
        with torch.no_grad():
            keys = self._projected(batch, self._features(images))
        maps = self._features(with_channels(fake, images.shape[1]))
        queries = self._projected(batch, [self._mirrored(batch, x) for x in maps])
        pairs = zip(queries, keys, strict=True)
        return torch.stack([patch_nce(*pair, self.settings.temperature) for pair in pairs]).mean()

    def _features(self, images: Tensor) -> list[Tensor]:
        stages = [tap.stage for tap in taps(self.architecture.model, images.shape[1])]
        return self.network.get_submodule("a2b").features(images, stages)  # type: ignore[operator]

    def _projected(self, batch: Tensors, maps: list[Tensor]) -> list[Tensor]:
        """Return the drawn patches of each map, through its head: [B,P,D]."""
        projections = []
        for index, (head, x) in enumerate(zip(self.network.heads, maps, strict=True)):
            patches = x.flatten(2).take_along_dim(batch[f"patches_{index}"][:, None], 2)
            projections.append(head(patches[..., None])[..., 0].mT.to(self.dtype))
        return projections

    def _mirrored(self, batch: Tensors, x: Tensor) -> Tensor:
        if not self.settings.flip_equivariance:
            return x
        return torch.where(batch["mirror"][:, None, None, None], x.flip(3), x)
