"""The schema of the `optimizer` group, and its checks."""

import math
from dataclasses import dataclass

from omegaconf import MISSING

from framework.config.values import check_choice, check_positive, check_range, require


@dataclass
class OptimizerSettings:
    name: str = MISSING  # lars, sgd, adamw or muon
    lr: float = MISSING
    lr_scaling: str = "none"  # linear: lr * batch_size / 256; sqrt: lr * sqrt(batch_size)
    weight_decay: float = 0.0
    momentum: float = 0.9  # lars, sgd, muon
    nesterov: bool = False  # lars, sgd, muon
    classic_momentum: bool = True  # lars: the rate sits inside the momentum buffer
    trust_coefficient: float = 0.001  # lars
    beta1: float = 0.9  # adamw
    beta2: float = 0.999  # adamw
    eps: float = 1e-8  # adamw
    # muon updates the convolutions, and SGD the rest. These two rates and weight_decay are for
    # each example, so they are multiplied by batch_size.
    bias_lr: float = 0.053
    classifier_lr: float = 0.67
    sgd_momentum: float = 0.85
    clip_norm: float | None = None  # of the global batch's whole gradient

    schedule: str = "cosine"  # after the warm-up; or linear, constant, step, inverse_sqrt
    warmup_epochs: float = 0.0
    warmup_steps: int | None = None  # wins over warmup_epochs
    warmup_from: float = 0.0  # the first rate, as a share of the peak
    decay_from: float = 0.0  # cosine, linear: the share of the run before the rate starts to fall
    step_epochs: float = 30.0  # step: the rate is multiplied by step_factor this often
    step_factor: float = 0.1
    per_epoch: bool = False  # the rate changes only between epochs

    average_decay: float | None = None  # evaluate and keep a moving average of the weights
    average_every: int = 32  # steps between two updates of it


def check_optimizer(o: OptimizerSettings) -> None:
    """Refuse an `optimizer` group that cannot train."""
    check_choice("optimizer.name", o.name, ("lars", "sgd", "adamw", "muon"))
    check_choice("optimizer.lr_scaling", o.lr_scaling, ("none", "linear", "sqrt"))
    schedules = ("cosine", "linear", "constant", "step", "inverse_sqrt")
    check_choice("optimizer.schedule", o.schedule, schedules)
    for key in ("lr", "warmup_epochs", "weight_decay"):
        value = getattr(o, key)
        require(0 <= value < math.inf, f"optimizer.{key}", value, "a finite number, 0 or more")
    for key in ("trust_coefficient", "eps", "clip_norm", "step_epochs", "average_every"):
        check_positive(f"optimizer.{key}", getattr(o, key))
    for key in ("momentum", "sgd_momentum", "beta1", "beta2", "average_decay"):
        value = getattr(o, key) or 0
        require(0 <= value < 1, f"optimizer.{key}", value, "a number from 0 to below 1")
    for key in ("warmup_from", "decay_from", "step_factor"):
        check_range(f"optimizer.{key}", getattr(o, key), 0, 1)
    check_range("optimizer.warmup_steps", o.warmup_steps, 0)
    if o.name == "muon":
        for key in ("lr", "bias_lr", "classifier_lr"):
            check_positive(f"optimizer.{key}", getattr(o, key))
        require(o.lr_scaling == "none", "optimizer.lr_scaling", o.lr_scaling, "none with Muon")
    if o.nesterov and o.name != "adamw":
        require(
            o.momentum > 0,
            "optimizer.momentum",
            o.momentum,
            "a number above 0, or optimizer.nesterov=false",
        )


def check_general(o: OptimizerSettings) -> None:
    """Refuse, besides, an optimiser that needs to know the network."""
    check_optimizer(o)
    wanted = "lars, sgd or adamw: Muon is for recipes.classify with model=airbench"
    require(o.name != "muon", "optimizer.name", o.name, wanted)
