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
    """Every optimiser."""

    name: str = MISSING  # lars, sgd, adam, adamw or muon
    lr: NonNegative = MISSING  # the peak learning rate, before `lr_scaling`
    # linear: lr * batch_size / 256; sqrt: lr * sqrt(batch_size)
    lr_scaling: Annotated[str, OneOf("none", "linear", "sqrt")] = "none"
    weight_decay: NonNegative = 0.0  # its coefficient
    final_weight_decay: NonNegative | None = None  # adamw: reached along half a cosine
    momentum: BelowOne = 0.9  # lars, sgd, muon
    nesterov: bool = False  # lars, sgd, muon
    # lars: `g += wd w; v = m v + lr q g; w -= v`. false applies `lr q` after the momentum, with q
    # from the update's norm.
    classic_momentum: bool = True
    trust_coefficient: Positive = 0.001  # lars: q is this times ‖w‖ / ‖g‖, or 1 if a norm is 0
    beta1: BelowOne = 0.9  # adam, adamw
    beta2: BelowOne = 0.999  # adam, adamw
    eps: Positive = 1e-8  # adam, adamw
    clip_norm: Positive | None = None  # the largest L2 norm of the global batch's whole gradient

    schedule: Annotated[str, OneOf(*_SCHEDULES)] = "cosine"  # after the warm-up
    warmup_epochs: NonNegative = 0.0  # in which the learning rate rises in a line
    warmup_steps: Index | None = None  # wins over warmup_epochs
    warmup_from: Share = 0.0  # the first learning rate, as a share of the peak
    decay_from: Share = 0.0  # cosine, linear: the share of the run before the fall
    step_epochs: Positive = 30.0  # step: the epochs between two step_factors
    step_factor: Share = 0.1  # step: multiplies the learning rate
    per_epoch: bool = False  # the learning rate changes only between epochs

    # Evaluate and keep a mean of the weights and running statistics. Step s of T has a share in
    # proportion to `average_decay ^ ((T - s) / average_every)`, and the warm-up none. The shares
    # add up to 1, so a short run gets nearly a plain mean.
    average_decay: BelowOne | None = None
    average_every: Count = 32  # steps between two updates of it; the last weights always count

    # A torch or Keras optimiser, which wins over `name`, `momentum`, the betas and `eps`. The
    # schedule, `clip_norm` and what decays still apply.
    _target_: str | None = None
    options: dict[str, Any] = field(default_factory=dict)  # its arguments

    @property
    def kind(self) -> str:
        """Return the optimiser that runs: `_target_` if it is set, and else `name`."""
        return self._target_ or self.name


@dataclass
class MuonSettings(OptimizerSettings):
    """`optimizer=muon`.

    It is for `model=airbench` alone. Each 3x3 kernel is rescaled to a fixed norm, and steps along
    its orthogonalised momentum. Nesterov SGD updates the rest. Its learning rates and
    `weight_decay` count for each example, so `batch_size` multiplies them.
    """

    bias_lr: Positive = 0.053  # of the biases; the whitening's stops after 3/8 of a linear schedule
    classifier_lr: Positive = 0.67  # of the last layer
    sgd_momentum: BelowOne = 0.85  # of those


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
