"""Trains a classifier from labels, or distils it from a teacher's predictions."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from framework.config.network import Architecture
from framework.config.schema import ImageSettings
from framework.data.targets import NUMBER
from framework.engines.lightning.models.layers import widened
from framework.engines.lightning.models.network import Network, build_network
from framework.engines.lightning.models.norm import BatchNorm
from framework.engines.lightning.optimizers.muon import Muon
from framework.engines.lightning.tasks.protocol import Group, Task, Tensors, Update
from framework.evaluation.tta import further_views
from framework.workloads.classification.muon import muon_rules
from framework.workloads.classification.settings import ClassifySettings, frozen_parts
from framework.workloads.classification.teacher import load_teacher
from framework.workloads.decay import decayed_names, layer_scales, split_decay


class Classify(Task):
    network: Network

    def __init__(self, settings: ImageSettings, architecture: Architecture) -> None:
        assert isinstance(settings.task, ClassifySettings)
        self.settings = settings.task
        self.network = network = build_network(architecture, settings.seed, settings.precision)
        frozen = frozen_parts(self.settings, architecture)
        self._frozen = [part for name, part in network.named_modules() if f"{name}." in frozen]
        if self.settings.freeze_batch_norm:
            norms = BatchNorm | nn.modules.batchnorm._BatchNorm
            self._frozen += [part for part in network.modules() if isinstance(part, norms)]
        for part in self._frozen:
            part.requires_grad_(False)

        trained = {name: each for name, each in network.named_parameters() if each.requires_grad}
        names = decayed_names(trained, network, self.settings.decayed)
        decayed, optimizer = split_decay(settings.optimizer.kind, names).in_optimizer, None
        if settings.optimizer.kind == "muon":
            rules = muon_rules(settings, trained, network.head.widths[network.selector])
            optimizer = Muon(settings.optimizer, trained, rules)
        scales = layer_scales(trained, self.settings.layer_decay)
        self.groups = {"main": Group(trained, decayed, optimizer, scales)}

    def train(self, mode: bool) -> None:
        super().train(mode)
        for part in self._frozen:
            part.eval()

    def step(self, batch: Tensors, update: Update) -> Tensors:
        return update(lambda: self._objective(batch), "main")

    def _objective(self, batch: Tensors) -> Tensors:
        logits = widened(self.network.logits(batch["image"]))
        if "target" in batch:
            return self._on_targets(logits, batch)
        smoothing = self.settings.label_smoothing

        def errors(labels: Tensor) -> Tensor:
            # An unlabelled row adds 0, so that the mean over replicas is the global batch's.
            return functional.cross_entropy(
                logits, labels, ignore_index=-1, reduction="none", label_smoothing=smoothing
            )

        losses = errors(batch["label"])
        if "mix_label" in batch:
            losses = losses.lerp(errors(batch["mix_label"]), batch["mix_weight"].to(losses.dtype))
        correct = logits.argmax(1) == batch["label"]
        return {"loss": losses.mean(), "accuracy": correct.to(logits.dtype).mean()}

    def _on_targets(self, logits: Tensor, batch: Tensors) -> Tensors:
        """Learn several labels or numbers. An unknown one, which is NaN, adds 0."""
        targets = batch["target"].to(logits.dtype)
        agrees = (logits >= 0).to(logits.dtype) == targets
        if "mix_target" in batch:
            share = batch["mix_weight"].to(logits.dtype)[:, None]
            targets = targets.lerp(batch["mix_target"].to(logits.dtype), share)
        known, targets = ~targets.isnan(), targets.nan_to_num()
        if self.settings.target == NUMBER:
            return {"loss": ((logits - targets).square() * known).mean()}
        targets = targets + self.settings.label_smoothing * (0.5 - targets)
        losses = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
        return {"loss": (losses * known).mean(), "label_accuracy": agrees.to(logits.dtype).mean()}

    def infer(self, batch: Tensors) -> Tensors:
        images = batch["image"]
        weight, views = further_views(self.settings.tta, images.shape[-1])
        features = self.network.classifier_input(images)
        assert self.network.classifier is not None
        logits = weight * widened(self.network.classifier(features))
        for rows, columns, weight in views:
            # Into a tensor of the images' layout, which a convolution's speed depends on.
            view = torch.empty_like(images).copy_(images[:, :, rows][..., columns])
            logits += weight * widened(self.network.logits(view))
        return {"logits": logits, "features": features}


class Distill(Classify):
    def __init__(self, settings: ImageSettings, architecture: Architecture) -> None:
        super().__init__(settings, architecture)
        network, scale, shift = load_teacher(settings)
        self._teacher = _Teacher(network, scale, shift).eval()

    def to(self, device: torch.device, memory_format: torch.memory_format) -> None:
        super().to(device, memory_format)
        self._teacher.to(device, memory_format=memory_format)  # type: ignore[call-overload]

    def _objective(self, batch: Tensors) -> Tensors:
        temperature = self.settings.temperature
        teacher, logits = self._teacher(batch["image"]), self.network.logits(batch["image"])
        targets = (teacher / temperature).softmax(1)
        loss = temperature**2 * functional.cross_entropy(widened(logits) / temperature, targets)
        agrees = logits.argmax(1) == teacher.argmax(1)
        return {"loss": loss, "teacher_agreement": agrees.to(loss.dtype).mean()}

    def infer(self, batch: Tensors) -> Tensors:
        return super().infer(batch) | {"teacher_logits": self._teacher(batch["image"])}


class _Teacher(nn.Module):
    """Compute the teacher's logits from images that are normalised for the student."""

    scale: Tensor
    shift: Tensor

    def __init__(self, network: Network, scale: list[float], shift: list[float]) -> None:
        super().__init__()
        self.network = network
        for name, values in (("scale", scale), ("shift", shift)):
            self.register_buffer(name, torch.tensor(values, dtype=torch.float64).view(3, 1, 1))

    def forward(self, images: Tensor) -> Tensor:
        with torch.no_grad():
            images = images * self.scale.to(images.dtype) + self.shift.to(images.dtype)
            return widened(self.network.logits(images))
