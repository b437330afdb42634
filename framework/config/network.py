"""The schemas of the `model` group and of a whole network, and their checks."""

import math
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

from omegaconf import MISSING

from framework.config.values import check_choice, require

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
class NetworkSettings:
    """What the `model` group has in every recipe."""

    _target_: str = MISSING  # {engine} stands for the engine's name
    name: str = MISSING  # for the run folder's name only

    def check(self) -> None:
        """Raise `UserError` if the network cannot be built."""


class Blueprint(Protocol):
    """A dataclass with all that either engine needs to rebuild a network."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    kind: ClassVar[str]  # stored with the weights; see `framework.runs.weights`

    @property
    def model(self) -> NetworkSettings: ...

    def check(self) -> None: ...


@dataclass
class ModelSettings(NetworkSettings):
    """An image encoder."""

    _target_: str = "framework.engines.{engine}.models.resnet.ResNet"
    depth: int = MISSING
    width: float = 1.0
    stem: str = "auto"  # imagenet or cifar; auto takes cifar up to 32 px
    sk_ratio: float = 0.0
    se_ratio: float = 0.0
    global_bn: bool = True  # BatchNorm statistics span all replicas

    def check(self) -> None:
        check_model(self)


@dataclass
class HeadSettings:
    mode: str = "nonlinear"  # none, linear or nonlinear
    layers: int = 3
    out_dim: int = 128
    selector: int = 0  # the activation that feeds the classifier; 0 is the encoder's output


@dataclass
class Architecture:
    """An image encoder, with its projection head and classifier."""

    kind: ClassVar[str] = "encoder"

    model: ModelSettings
    image_size: int
    num_classes: int  # 0: no classifier
    head: HeadSettings = field(default_factory=HeadSettings)

    def check(self) -> None:
        check_model(self.model)
        check_head(self.head)


def check_model(model: ModelSettings) -> None:
    """Refuse a `model` group that cannot be built. The depth of a user's encoder is its own."""
    if model._target_.endswith(".models.resnet.ResNet"):
        check_choice("model.depth", model.depth, tuple(RESNET_BLOCKS))
    check_choice("model.stem", model.stem, ("auto", "imagenet", "cifar"))
    require(
        1 / 64 <= model.width < math.inf,
        "model.width",
        model.width,
        "a multiplier of at least 1/64, which leaves one channel",
    )
    for key, ratio in (("sk_ratio", model.sk_ratio), ("se_ratio", model.se_ratio)):
        require(0 <= ratio <= 1, f"model.{key}", ratio, "a number from 0 (off) to 1")


def check_head(head: HeadSettings) -> None:
    """Refuse a projection head that cannot be built."""
    check_choice("task.head.mode", head.mode, ("none", "linear", "nonlinear"))
    require(head.layers >= 1, "task.head.layers", head.layers, "1 or more")
    require(head.out_dim >= 1, "task.head.out_dim", head.out_dim, "1 or more")
    last = head_depth(head)
    require(
        -last - 1 <= head.selector <= last,
        "task.head.selector",
        head.selector,
        f"0 (the encoder's output) to {last} (the projection of this {head.mode!r} head), "
        "or count back from -1",
    )


def head_depth(head: HeadSettings) -> int:
    """The number of dense layers in the projection head."""
    return {"none": 0, "linear": 1, "nonlinear": head.layers}[head.mode]
