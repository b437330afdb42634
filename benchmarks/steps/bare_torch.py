"""The loops that one would write by hand in torch: no Trainer, no metrics and no checkpoints."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, l1_loss, normalize

from benchmarks.steps.recipe import settings_of
from framework.data.feed import Shard
from framework.engines.lightning.losses.adversarial import exchange
from framework.engines.lightning.models import cyclegan, network, transformer
from framework.training.hardware import place
from framework.training.job import prepare

Step = Callable[[dict[str, Tensor]], Tensor]


def train(recipe: str, overrides: tuple[str, ...] = ()) -> Iterator[list[float]]:
    """Yields each step's loss."""
    job = prepare(place(settings_of(recipe, "lightning", *overrides), None))
    step = _STEPS[recipe](job.settings, job.workload.architecture)
    for arrays in job.feed("train").batches(Shard(), threads=1, prefetch=2):
        batch = {key: torch.from_numpy(array) for key, array in arrays.items()}
        batch |= {key: x.movedim(-1, -3) for key, x in batch.items() if x.ndim >= 4}
        if not job.settings.hardware.channels_last:
            batch = {key: x.contiguous() for key, x in batch.items()}
        yield [step(batch).item()]


def _updater(settings: Any, *modules: torch.nn.Module) -> Callable[[Tensor], Tensor]:
    for module in modules if settings.hardware.channels_last else ():
        module.to(memory_format=torch.channels_last)
    own, parameters = settings.optimizer, [x for each in modules for x in each.parameters()]
    optimizer = torch.optim.AdamW(parameters, own.lr / 10, (own.beta1, own.beta2), foreach=True)

    def update(loss: Tensor) -> Tensor:
        optimizer.zero_grad()
        loss.backward(inputs=parameters)
        optimizer.step()
        return loss

    return update


def _simclr(settings: Any, architecture: Any) -> Step:
    net = network.build_network(architecture, 0)
    update = _updater(settings, net)

    def step(batch: dict[str, Tensor]) -> Tensor:
        _, z, logits = net.outputs(batch["image"].flatten(0, 1))
        z = normalize(z)
        similarity = (z @ z.T / settings.task.temperature).fill_diagonal_(-torch.inf)
        assert logits is not None
        probe = cross_entropy(logits, batch["label"].repeat_interleave(2))
        return update(cross_entropy(similarity, torch.arange(len(z)) ^ 1) + probe)

    return step


def _classify(settings: Any, architecture: Any) -> Step:
    net = network.build_network(architecture, 0)
    update, smoothing = _updater(settings, net), settings.task.label_smoothing
    return lambda batch: update(
        cross_entropy(net.logits(batch["image"]), batch["label"], label_smoothing=smoothing)
    )


def _cyclegan(settings: Any, architecture: Any) -> Step:
    net: Any = cyclegan.build_network(architecture, 0)
    judges = net.discriminator_a, net.discriminator_b
    generators, discriminators = _updater(settings, net.a2b, net.b2a), _updater(settings, *judges)
    pools = {x: torch.zeros(settings.task.pool_size, 3, *settings.train_size) for x in "ab"}

    def step(batch: dict[str, Tensor]) -> Tensor:
        a, b = reals = batch["a"], batch["b"]
        fake_a, fake_b = fakes = net.b2a(b), net.a2b(a)
        cycle = l1_loss(net.b2a(fake_b), a) + l1_loss(net.a2b(fake_a), b)
        fooling = sum((d(x) - 1).square().mean() for d, x in zip(judges, fakes, strict=True))
        loss = generators(fooling + settings.task.cycle_weight * cycle)
        shown = [
            exchange(pools[x], y, batch[f"pool_{x}"]) for x, y in zip("ab", fakes, strict=True)
        ]
        terms = [
            (d(real) - 1).square().mean() + d(fake).square().mean()
            for d, real, fake in zip(judges, reals, shown, strict=True)
        ]
        discriminators(terms[0] + terms[1])
        return loss

    return step


def _seq2seq(settings: Any, architecture: Any) -> Step:
    net = transformer.build_network(architecture, 0)
    update, smoothing = _updater(settings, net), settings.task.label_smoothing

    def step(batch: dict[str, Tensor]) -> Tensor:
        logits = net(batch["inputs"], batch["lengths"], batch["targets"]).flatten(0, 1)
        targets = batch["targets"].flatten().long()
        return update(cross_entropy(logits, targets, ignore_index=0, label_smoothing=smoothing))

    return step


_STEPS = {"simclr": _simclr, "classify": _classify, "cyclegan": _cyclegan, "seq2seq": _seq2seq}
