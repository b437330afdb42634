"""The schema of the `optimizer` group, and its checks."""

from dataclasses import dataclass, field
from typing import Annotated, Any

from omegaconf import MISSING

from framework.config.bounds import (
    BelowOne,
    Count,
    Index,
    NonNegative,
    OneOf,
    Positive,
    Share,
    check_fields,
)
from framework.config.values import applies_only, not_allowed, one_of, require

_NAMES = ("lars", "sgd", "adam", "adamw", "muon")
_SCHEDULES = ("cosine", "linear", "constant", "step", "inverse_sqrt")


@dataclass
class OptimizerSettings:
    name: str = MISSING  # lars, sgd, adam, adamw or muon
    lr: NonNegative = MISSING
    # linear: lr * batch_size / 256; sqrt: lr * sqrt(batch_size)
    lr_scaling: Annotated[str, OneOf("none", "linear", "sqrt")] = "none"
    weight_decay: NonNegative = 0.0
    final_weight_decay: NonNegative | None = None  # adamw: reached along half a cosine
    momentum: BelowOne = 0.9  # lars, sgd, muon
    nesterov: bool = False  # lars, sgd, muon
    classic_momentum: bool = True  # lars: the learning rate sits inside the momentum buffer
    trust_coefficient: Positive = 0.001  # lars
    beta1: BelowOne = 0.9  # adam, adamw
    beta2: BelowOne = 0.999  # adam, adamw
    eps: Positive = 1e-8  # adam, adamw
    clip_norm: Positive | None = None  # of the global batch's whole gradient

    schedule: Annotated[str, OneOf(*_SCHEDULES)] = "cosine"  # after the warm-up
    warmup_epochs: NonNegative = 0.0
    warmup_steps: Index | None = None  # wins over warmup_epochs
    warmup_from: Share = 0.0  # the first learning rate, as a share of the peak
    decay_from: Share = 0.0  # cosine, linear: the share of the run before the fall
    step_epochs: Positive = 30.0  # step: the epochs between two step_factors
    step_factor: Share = 0.1
    per_epoch: bool = False  # the learning rate changes only between epochs

    average_decay: BelowOne | None = None  # evaluate and keep a moving average of the weights
    average_every: Count = 32  # steps between two updates of it

    _target_: str | None = None  # an optimiser class of the engine, which wins over name
    options: dict[str, Any] = field(default_factory=dict)  # its arguments

    @property
    def kind(self) -> str:
        """Return the optimiser that runs: `_target_` if it is set, and else `name`."""
        return self._target_ or self.name


@dataclass
class MuonSettings(OptimizerSettings):
    """Muon updates the convolutions, and SGD the rest."""

    # These two learning rates and weight_decay are per example, so batch_size multiplies them.
    bias_lr: Positive = 0.053
    classifier_lr: Positive = 0.67
    sgd_momentum: BelowOne = 0.85


def check_optimizer(o: OptimizerSettings) -> None:
    """Refuse an `optimizer` group that cannot train."""
    check_fields(o, "optimizer")
    if o.kind != "adamw":
        applies_only("optimizer.name=adamw", "optimizer.final_weight_decay", o.final_weight_decay)
    if o._target_:
        for key in o.options.keys() & {"lr", "learning_rate", "weight_decay"}:
            wanted = "optimizer.lr and optimizer.weight_decay, which Tandem applies"
            raise not_allowed(f"optimizer.options.{key}", o.options[key], wanted)
        return
    wanted = f"{one_of(_NAMES)}, or name a class with optimizer._target_"
    require(o.name in _NAMES, "optimizer.name", o.name, wanted)
    applies_only("an optimizer._target_", "optimizer.options", o.options, {})
    if o.name == "muon":
        require(o.lr > 0, "optimizer.lr", o.lr, "a number above 0 with Muon")
        require(o.lr_scaling == "none", "optimizer.lr_scaling", o.lr_scaling, "none with Muon")
    if o.nesterov and o.name not in ("adam", "adamw"):
        wanted = "a number above 0, or optimizer.nesterov=false"
        require(o.momentum > 0, "optimizer.momentum", o.momentum, wanted)


def check_general(o: OptimizerSettings) -> None:
    """Refuse what `check_optimizer` does, and Muon, which needs to know the network."""
    check_optimizer(o)
    wanted = "another optimiser: Muon is for recipes.classify with model=airbench"
    require(o.kind != "muon", "optimizer.name", o.name, wanted)
