"""What the self-supervised tasks share: heads, the online probe and weight decay."""

from abc import abstractmethod
from functools import cached_property
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from framework.architectures.heads import MLPLayout, first_weights
from framework.config.network import Architecture
from framework.config.schema import TaskSettings
from framework.engines.lightning.models.heads import MLP
from framework.engines.lightning.models.network import Network, build_network
from framework.engines.lightning.tasks.protocol import Group, Task, Tensors, Update
from framework.engines.lightning.weights import export_weights, import_weights
from framework.workloads.decay import Decay, LearningRateScale, plan_decay
from framework.workloads.encoders.settings import EncoderSettings

_Module = TypeVar("_Module", bound=nn.Module)


class Pretraining(Task):
    """A subclass adds its heads, and writes `embed` and `criterion`.

    If its loss compares the images of a batch, it subclasses `ContrastiveTask` too.
    """

    network: Network
    settings: TaskSettings
    extras: dict[str, nn.Module]
    projector: nn.Module | None = None  # whose output is watched for collapse
    can_accumulate = True

    def __init__(self, settings: EncoderSettings, architecture: Architecture) -> None:
        self.run, self.settings, self.extras = settings, settings.task, {}
        self.network = build_network(architecture, settings.seed, settings.precision)
        self.width: int = self.network.encoder.out_features
        self.trained: Tensors = dict(self.network.named_parameters())

    @abstractmethod
    def embed(self, batch: Tensors) -> Tensors:
        """Return what `criterion` needs, with a row for each image, and the probe's `logits`."""

    @abstractmethod
    def criterion(self, embeddings: Tensors, batch: Tensors) -> tuple[Tensor, Tensors]:
        """Return the method's own loss, and what to log."""

    def add_head(self, name: str, head: _Module) -> _Module:
        """Give a module its first weights, and have it trained and saved."""
        import_weights(head, first_weights(export_weights(head), self.run.seed, name))
        self.extras[name] = head
        self.trained |= head.named_parameters(prefix=name)
        return head

    def add_mlp(self, name: str, layout: MLPLayout) -> MLP:
        return self.add_head(name, MLP(layout, self.run.model.global_bn))

    @cached_property
    def decay(self) -> Decay:
        return plan_decay(self.run.optimizer.kind, self.trained, self.network)

    @cached_property
    def groups(self) -> dict[str, Group]:  # type: ignore[override]
        return {"main": Group(dict(self.trained), self.decay.in_optimizer, None, self.lr_scale())}

    def lr_scale(self) -> LearningRateScale:
        return 1.0

    def probe(self, features_nVD: Tensor) -> Tensors:
        """Return the linear probe's `logits`, if there is one. Their gradient stops at it."""
        if (classifier := self.network.classifier) is None:
            return {}
        return {"logits": each_view(classifier, features_nVD.detach())}

    def step(self, batch: Tensors, update: Update) -> Tensors:
        return update(lambda: self.loss(self.embed(batch), batch), "main")

    def loss(self, embeddings: Tensors, batch: Tensors) -> Tensors:
        loss, metrics = self.criterion(embeddings, batch)
        if "logits" in embeddings:
            # An unlabelled row adds 0, so that the mean over replicas is the global batch's.
            labels = batch["label"][:, None].expand(embeddings["logits"].shape[:2]).flatten()
            logits = embeddings["logits"].flatten(0, 1).to(loss.dtype)
            errors = functional.cross_entropy(logits, labels, ignore_index=-1, reduction="none")
            metrics["probe_loss"] = errors.mean()
            metrics["probe_accuracy"] = (logits.argmax(1) == labels).to(loss.dtype).mean()
            loss = loss + metrics["probe_loss"]
        if self.decay.in_loss and (weight_decay := self.run.optimizer.weight_decay):
            squares = torch.stack([self.trained[x].square().sum() for x in self.decay.in_loss])
            metrics["weight_decay"] = weight_decay * squares.sum() / 2
            loss = loss + metrics["weight_decay"]
        return {"loss": loss} | metrics

    def infer(self, batch: Tensors) -> Tensors:
        features, projections, logits = self.network.outputs(batch["image"])
        outputs = {"features": features} | ({} if logits is None else {"logits": logits})
        if self.projector is not None:
            return outputs | {"projections": self.projector(features)}
        return outputs | ({"projections": projections} if self.network.head.blocks else {})


def each_view(module: nn.Module, views: Tensor) -> Tensor:
    """Map [n,V,...] to [n,V,D] in one pass, so that BatchNorm sees all views."""
    return module(views.flatten(0, 1)).unflatten(0, views.shape[:2])
