"""What the tasks that translate images share: the step, the discriminators and the evaluation."""

from abc import abstractmethod
from functools import partial

import tensorflow as tf

from framework.architectures.translator import TranslatorArchitecture
from framework.engines.tensorflow.losses import adversarial
from framework.engines.tensorflow.models.cyclegan import build_network
from framework.engines.tensorflow.tasks.protocol import Group, Task, Tensors, Update
from framework.engines.tensorflow.weights import named_variables
from framework.workloads.translation.settings import AdversarialSettings, TranslationSettings


class Adversarial(Task):
    def __init__(self, settings: TranslationSettings, architecture: TranslatorArchitecture) -> None:
        assert isinstance(settings.task, AdversarialSettings)
        self.settings, self.architecture = settings.task, architecture
        self.network = build_network(architecture, settings.seed, settings.precision)
        parameters = named_variables(self.network, trainable_only=True)
        self.groups = {name: Group(*x) for name, x in self.settings.groups(parameters).items()}
        self.dtype = self.network.variable_dtype
        self.pools = {}
        for domain in architecture.judged if self.settings.pool_size else ():
            shape = (self.settings.pool_size, *settings.train_size, architecture.channels(domain))
            self.pools[domain] = tf.Variable(partial(tf.zeros, shape, self.dtype), trainable=False)

    @abstractmethod
    def generate(self, batch: Tensors) -> Tensors:
        """Return the generators' loss and its terms, and the fakes under their domains' names."""

    def step(self, batch: Tensors, update: Update) -> Tensors:
        batch = self._widened(batch)
        metrics = update(lambda: self.generate(batch), "generators")
        targets = [target for _, target in self.architecture.routes.values()]
        fakes = {domain: tf.stop_gradient(metrics.pop(domain)) for domain in targets}
        if not self.architecture.judged:
            return metrics
        for domain, pool in self.pools.items():
            fakes[domain] = adversarial.exchange(pool, fakes[domain], batch[f"pool_{domain}"])
        losses = update(lambda: self._discriminate(batch, fakes), "discriminators")
        return metrics | {"discriminator_loss": losses.pop("loss")} | losses

    def adversarial_loss(self, batch: Tensors, domain: str, fake: tf.Tensor) -> tf.Tensor:
        logits = self._judge(batch, domain, fake)
        return adversarial.generator_loss(self.settings.adversarial, logits)

    def _judge(self, batch: Tensors, domain: str, images: tf.Tensor) -> tf.Tensor:
        if self.architecture.judges == "pairs":
            images = tf.concat([batch["a"], images], 3)
        return self.run(f"discriminator_{domain}", images)

    def _discriminate(self, batch: Tensors, fakes: Tensors) -> Tensors:
        settings, outputs, weighted = self.settings, {}, []
        for domain in self.architecture.judged:
            judge = partial(self._judge, batch, domain)
            real, fake = batch[domain], fakes[domain]
            logits = judge(real), judge(fake)
            weighted.append(adversarial.discriminator_loss(settings.adversarial, *logits))
            if settings.penalty != "none":
                if settings.penalty == "dragan":
                    fake = adversarial.perturbed(real, batch[f"noise_{domain}"])
                penalty = adversarial.gradient_penalty(judge, real, fake, batch[f"share_{domain}"])
                outputs[f"penalty_{domain}"] = penalty
                weighted.append(settings.penalty_weight * penalty)
        return {"loss": tf.add_n(weighted)} | outputs

    def infer(self, batch: Tensors) -> Tensors:
        """Return both domains' images, their translations and any way back."""
        images = self._widened({domain: batch[domain] for domain in "ab"})
        for direction, (source, target) in self.architecture.routes.items():
            images[direction] = fake = self.run(direction, images[source], training=False)
            if self.architecture.is_two_way:
                images[f"cycle_{source}"] = self.run(f"{target}2{source}", fake, training=False)
        return images

    def run(self, part: str, images: tf.Tensor, training: bool = True) -> tf.Tensor:
        """Run one of the networks. Losses and pools never have 16 bits."""
        return tf.cast(getattr(self.network, part)(images, training=training), self.dtype)

    def _widened(self, batch: Tensors) -> Tensors:
        return {k: tf.cast(x, self.dtype) if x.dtype.is_floating else x for k, x in batch.items()}

    def state(self) -> dict[str, tf.Variable]:
        return {f"pool_{domain}": pool for domain, pool in self.pools.items()}


def distance(images: tf.Tensor, others: tf.Tensor) -> tf.Tensor:
    """Return the mean absolute difference."""
    return tf.reduce_mean(tf.reduce_mean(tf.abs(images - others), axis=[1, 2, 3]))
