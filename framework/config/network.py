"""The schemas of the `model` and `optimizer` groups, and of a whole network; and their checks."""

import math
from dataclasses import dataclass, field

from omegaconf import MISSING

from framework.errors import UserError

RESNET_BLOCKS = {  # depth: the number of blocks in each of the four groups
    10: (1, 1, 1, 1),
    18: (2, 2, 2, 2),
    34: (3, 4, 6, 3),
    50: (3, 4, 6, 3),
    101: (3, 4, 23, 3),
    152: (3, 8, 36, 3),
    200: (3, 24, 36, 3),
}
PRECISIONS = ("float32", "float64", "bfloat16", "float16")


@dataclass
class ModelSettings:
    _target_: str = "framework.engines.{engine}.models.resnet.ResNet"
    name: str = MISSING  # for the run folder's name only
    depth: int = MISSING
    width: float = 1.0
    stem: str = "auto"  # imagenet or cifar; auto takes cifar up to 32 px
    sk_ratio: float = 0.0
    se_ratio: float = 0.0
    global_bn: bool = True  # BatchNorm statistics span all replicas


@dataclass
class HeadSettings:
    mode: str = "nonlinear"  # none, linear or nonlinear
    layers: int = 3
    out_dim: int = 128
    selector: int = 0  # the activation that feeds the classifier; 0 is the encoder's output


@dataclass
class Architecture:
    """All that either engine needs to rebuild a network."""

    model: ModelSettings
    image_size: int
    num_classes: int  # 0: no classifier
    head: HeadSettings = field(default_factory=HeadSettings)


@dataclass
class OptimizerSettings:
    name: str = MISSING  # lars, sgd or adamw
    lr: float = MISSING
    lr_scaling: str = "none"  # linear: lr * batch_size / 256; sqrt: lr * sqrt(batch_size)
    warmup_epochs: float = 0.0
    weight_decay: float = 0.0
    momentum: float = 0.9  # lars, sgd
    nesterov: bool = False  # lars, sgd
    classic_momentum: bool = True  # lars: the rate sits inside the momentum buffer
    trust_coefficient: float = 0.001  # lars
    beta1: float = 0.9  # adamw
    beta2: float = 0.999  # adamw
    eps: float = 1e-8  # adamw


def check_model(model: ModelSettings) -> None:
    """Refuse a `model` group that cannot be built. The depth of a user's encoder is its own."""
    if model._target_.endswith(".models.resnet.ResNet"):
        check_choice("model.depth", model.depth, tuple(RESNET_BLOCKS))
    check_choice("model.stem", model.stem, ("auto", "imagenet", "cifar"))
    _require(
        1 / 64 <= model.width < math.inf,
        "model.width",
        model.width,
        "a multiplier of at least 1/64, which leaves one channel",
    )
    for key, ratio in (("sk_ratio", model.sk_ratio), ("se_ratio", model.se_ratio)):
        _require(0 <= ratio <= 1, f"model.{key}", ratio, "a number from 0 (off) to 1")


def check_head(head: HeadSettings) -> None:
    """Refuse a projection head that cannot be built."""
    check_choice("task.head.mode", head.mode, ("none", "linear", "nonlinear"))
    _require(head.layers >= 1, "task.head.layers", head.layers, "1 or more")
    _require(head.out_dim >= 1, "task.head.out_dim", head.out_dim, "1 or more")
    last = head_depth(head)
    _require(
        -last - 1 <= head.selector <= last,
        "task.head.selector",
        head.selector,
        f"0 (the encoder's output) to {last} (the projection of this {head.mode!r} head), "
        "or count back from -1",
    )


def check_optimizer(o: OptimizerSettings) -> None:
    """Refuse an `optimizer` group that cannot train."""
    check_choice("optimizer.name", o.name, ("lars", "sgd", "adamw"))
    check_choice("optimizer.lr_scaling", o.lr_scaling, ("none", "linear", "sqrt"))
    for key in ("lr", "warmup_epochs", "weight_decay"):
        value = getattr(o, key)
        _require(0 <= value < math.inf, f"optimizer.{key}", value, "a finite number, 0 or more")
    for key in ("trust_coefficient", "eps"):
        value = getattr(o, key)
        _require(0 < value < math.inf, f"optimizer.{key}", value, "a finite number above 0")
    for key in ("momentum", "beta1", "beta2"):
        value = getattr(o, key)
        _require(0 <= value < 1, f"optimizer.{key}", value, "a number from 0 to below 1")
    if o.nesterov and o.name != "adamw":
        _require(
            o.momentum > 0,
            "optimizer.momentum",
            o.momentum,
            "a number above 0, or optimizer.nesterov=false",
        )


def head_depth(head: HeadSettings) -> int:
    """The number of dense layers in the projection head."""
    return {"none": 0, "linear": 1, "nonlinear": head.layers}[head.mode]


def check_choice(setting: str, value: object, choices: tuple[object, ...]) -> None:
    """Refuse a value that is not among `choices`, and list them."""
    _require(value in choices, setting, value, f"one of {', '.join(map(str, choices))}")


def _require(holds: bool, setting: str, value: object, wanted: str) -> None:
    # Callers state what must hold, so that NaN, which fails every comparison, is refused.
    if not holds:
        raise UserError(f"{setting}={value} is not possible.\nUse {wanted}.")
