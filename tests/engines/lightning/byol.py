"""BYOL (Grill et al., 2020), with only what docs/api.md describes."""

import copy
import math

import torch
from torch import nn
from torch.nn import functional

from framework.engines.lightning.models.network import build_network
from framework.engines.lightning.models.norm import BatchNorm
from framework.engines.lightning.tasks.protocol import ContrastiveTask, Group, Task
from framework.workloads.decay import plan_decay


class BYOL(Task):
    can_accumulate = True

    def __init__(self, settings, architecture):
        self.momentum, width = settings.task.options["momentum"], settings.task.head.out_dim
        self.network = build_network(architecture, settings.seed, settings.precision)
        self.teacher = copy.deepcopy(self.network).requires_grad_(False)
        self.predictor = nn.Sequential(
            nn.Linear(width, 8), BatchNorm(8), nn.ReLU(), nn.Dropout(0.1), nn.Linear(8, width)
        )
        self.extras = {"predictor": self.predictor, "teacher": self.teacher}
        parameters = dict(self.network.named_parameters())
        parameters |= self.predictor.named_parameters(prefix="predictor")
        self.groups = {"main": Group(parameters, plan_decay("adamw", parameters).in_optimizer)}

    def on_start(self):
        self.teacher.load_state_dict(self.network.state_dict())

    def embed(self, batch):
        images = batch["image"].flatten(0, 1)
        online = self.predictor(self.network.outputs(images)[1])
        with torch.no_grad():
            target = self.teacher.outputs(images)[1]
        return {"online": online.unflatten(0, (-1, 2)), "target": target.unflatten(0, (-1, 2))}

    def loss(self, embeddings, batch):
        online, target = embeddings["online"], embeddings["target"].flip(1)
        loss = 2 - 2 * functional.cosine_similarity(online, target, dim=-1).mean()
        return {"loss": loss, "progress": loss.new_tensor(self.clock.step / self.clock.total_steps)}

    def step(self, batch, update):
        metrics = update(lambda: self.loss(self.embed(batch), batch), "main")
        return metrics | {"progress": metrics["loss"].new_tensor(update.step / update.total_steps)}

    def after_update(self):
        progress = self.clock.step / self.clock.total_steps
        rate = (1 - self.momentum) * (1 + math.cos(math.pi * progress)) / 2
        for target, online in zip(
            self.teacher.parameters(), self.network.parameters(), strict=True
        ):
            target.lerp_(online, rate)

    def infer(self, batch):
        return {"features": self.network(batch["image"])}


class Cached(BYOL, ContrastiveTask):
    """Takes the gradient cache's path, which never calls `step`."""
