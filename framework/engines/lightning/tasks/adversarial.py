"""What the tasks that translate images share: the step, the discriminators and the evaluation."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from framework.architectures.translator import TranslatorArchitecture
from framework.engines.lightning.losses import adversarial
from framework.engines.lightning.models.cyclegan import Translator, build_network
from framework.engines.lightning.tasks.protocol import Group, Task, Tensors, Update
from framework.workloads.translation.settings import AdversarialSettings, TranslationSettings


class Adversarial(Task):
    network: Translator

    def __init__(self, settings: TranslationSettings, architecture: TranslatorArchitecture) -> None:
        assert isinstance(settings.task, AdversarialSettings)
        self.settings, self.architecture = settings.task, architecture
        self.network = build_network(architecture, settings.seed, settings.precision)
        parameters = dict(self.network.named_parameters())
        self.groups = {name: Group(*x) for name, x in self.settings.groups(parameters).items()}
        self.dtype = next(self.network.parameters()).dtype
        size, capacity = settings.train_size, self.settings.pool_size
        self.pools = {
            domain: torch.zeros(capacity, architecture.channels(domain), *size, dtype=self.dtype)
            for domain in (architecture.judged if capacity else ())
        }

    @abstractmethod
    def generate(self, batch: Tensors) -> Tensors:
        """Return the generators' loss and its terms, and the fakes under their domains' names."""

    def step(self, batch: Tensors, update: Update) -> Tensors:
        metrics = update(lambda: self.generate(batch), "generators")
        fakes = {to: metrics.pop(to).detach() for _, to in self.architecture.routes.values()}
        if not self.architecture.judged:
            return metrics
        for domain, pool in self.pools.items():
            fakes[domain] = adversarial.exchange(pool, fakes[domain], batch[f"pool_{domain}"])
        losses = update(lambda: self._discriminate(batch, fakes), "discriminators")
        return metrics | {"discriminator_loss": losses.pop("loss")} | losses

    def adversarial_loss(self, batch: Tensors, domain: str, fake: Tensor) -> Tensor:
        logits = self._judge(batch, partial(self.run, f"discriminator_{domain}"), fake)
        return adversarial.generator_loss(self.settings.adversarial, logits)

    def _judge(
        self, batch: Tensors, discriminator: Callable[[Tensor], Tensor], x: Tensor
    ) -> Tensor:
        is_conditional = self.architecture.judges == "pairs"
        return discriminator(torch.cat([batch["a"].to(x), x], 1) if is_conditional else x)

    def _discriminate(self, batch: Tensors, fakes: Tensors) -> Tensors:
        settings, outputs, weighted = self.settings, {}, []
        for domain in self.architecture.judged:
            judge = partial(self._judge, batch, partial(self.run, f"discriminator_{domain}"))
            real, fake = batch[domain], fakes[domain]
            logits = judge(real), judge(fake)
            weighted.append(adversarial.discriminator_loss(settings.adversarial, *logits))
            if settings.penalty != "none":
                if settings.penalty == "dragan":
                    fake = adversarial.perturbed(real, batch[f"noise_{domain}"])
                # Past torch.compile, whose graphs have no second derivative.
                plain = getattr(self.network, f"discriminator_{domain}").forward
                judge = partial(self._judge, batch, plain)
                penalty = adversarial.gradient_penalty(judge, real, fake, batch[f"share_{domain}"])
                outputs[f"penalty_{domain}"] = penalty
                weighted.append(settings.penalty_weight * penalty)
        return {"loss": torch.stack(weighted).sum()} | outputs

    def infer(self, batch: Tensors) -> Tensors:
        """Return both domains' images, their translations and any way back, channels last."""
        images = {domain: batch[domain].to(self.dtype) for domain in "ab"}
        for direction, (source, target) in self.architecture.routes.items():
            images[direction] = self.run(direction, batch[source])
            if self.architecture.is_two_way:
                images[f"cycle_{source}"] = self.run(f"{target}2{source}", images[direction])
        return {name: x.movedim(1, -1).contiguous() for name, x in images.items()}

    def run(self, part: str, images: Tensor) -> Tensor:
        """Run one of the networks. Losses and pools never have 16 bits."""
        return getattr(self.network, part)(images).to(self.dtype)

    def to(self, device: torch.device, memory_format: torch.memory_format) -> None:
        super().to(device, memory_format)
        self.pools = {domain: pool.to(device) for domain, pool in self.pools.items()}

    def state(self) -> Tensors:
        return {f"pool_{domain}": pool for domain, pool in self.pools.items()}


def distance(images: Tensor, others: Tensor) -> Tensor:
    """Return the mean absolute difference."""
    return (images - others).abs().mean((1, 2, 3)).mean()
