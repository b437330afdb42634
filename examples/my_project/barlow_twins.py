"""A method of your own: Barlow Twins (Zbontar et al., 2021), on the Lightning engine.

The runner brings devices, precision, the schedule, checkpoints, tracking and kNN evaluation.
"""

import torch
from torch import Tensor
from torch.nn import functional

from framework import Settings
from framework.config.network import Architecture
from framework.engines.lightning.distributed import gather
from framework.engines.lightning.models.network import Network, build_network
from framework.engines.lightning.tasks.protocol import Group, Task, Tensors, Update
from framework.workloads.decay import plan_decay


def barlow_terms(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """Of two views' projections [B,D]: how far each feature is from agreeing between the views,
    and how much different features agree.
    """
    a, b = ((z - z.mean(0)) / (z.var(0, correction=0) + 1e-5).sqrt() for z in (a, b))
    correlation = a.T @ b / len(a)  # [D,D]
    diagonal = correlation.diagonal()
    return (1 - diagonal).square().sum(), (correlation - diagonal.diag()).square().sum()


class BarlowTwins(Task):
    network: Network

    def __init__(self, settings: Settings, architecture: Architecture) -> None:
        self.redundancy_weight = settings.task.options["redundancy_weight"]
        self.network = build_network(architecture, settings.seed, settings.precision)
        parameters = dict(self.network.named_parameters())
        decayed = plan_decay("adamw", parameters).in_optimizer  # no bias, and no normalisation
        self.groups = {"main": Group(parameters, decayed)}

    def step(self, batch: Tensors, update: Update) -> Tensors:
        return update(lambda: self.objective(batch), "main")

    def objective(self, batch: Tensors) -> Tensors:
        # [B,2,3,H,W] to [2B,3,H,W]: rows 2i and 2i+1 are the views of image i.
        _, projections, logits = self.network.outputs(batch["image"].flatten(0, 1))
        with torch.autocast(projections.device.type, enabled=False):
            # The correlation is over the global batch, whatever the number of devices.
            z = gather(projections.to(batch["image"].dtype))
            invariance, redundancy = barlow_terms(z[0::2], z[1::2])
        loss = invariance + self.redundancy_weight * redundancy
        if logits is not None:  # a linear probe, whose gradient stops short of the encoder
            labels = batch["label"].repeat_interleave(2)
            errors = functional.cross_entropy(logits, labels, ignore_index=-1, reduction="none")
            loss = loss + errors.mean()
        return {"loss": loss, "invariance": invariance, "redundancy": redundancy}

    def infer(self, batch: Tensors) -> Tensors:
        features, _, logits = self.network.outputs(batch["image"])
        return (
            {"features": features} if logits is None else {"features": features, "logits": logits}
        )
