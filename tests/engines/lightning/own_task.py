"""A task from public names: two groups share a bias, and a shift lies outside the network."""

import torch

from framework.engines.lightning.models.network import build_network
from framework.engines.lightning.tasks.protocol import Group, Task


class Forgetful(Task):
    def __init__(self, settings, architecture):
        self.network = build_network(architecture, settings.seed, settings.precision)
        self.shift = torch.nn.Parameter(torch.zeros(()))
        shared = {"classifier.bias": self.network.classifier.bias}
        self.groups = {"a": Group(shared, ()), "b": Group(shared | {"shift": self.shift}, ())}

    def step(self, batch, update):
        def objective():
            label = batch["label"].float().mean()
            return {"loss": self.network.classifier.bias.sum() + self.shift * label}

        update(objective, "a")
        return update(objective, "b")

    def infer(self, batch):
        return {"features": self.network(batch["image"])}


class Sharing(Forgetful):
    def state(self):
        return {"shift": self.shift}
