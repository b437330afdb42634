"""The schemas of the `model` group and of a whole network, and their checks."""

from dataclasses import asdict, dataclass, field
from typing import Annotated, Any, ClassVar, Protocol

from omegaconf import MISSING

from framework.config.bounds import BelowOne, Count, Index, OneOf, Range, Share, check_fields
from framework.config.values import require

PRECISIONS = ("float32", "float64", "bfloat16", "float16")
# A weights file holds these only if they are set, so that earlier versions read all other models.
VIT_FIELDS = ("heads", "patch_size", "drop_path", "digest")


@dataclass
class NetworkSettings:
    """What the `model` group has in every recipe."""

    _target_: str = MISSING  # {engine} stands for the engine's name
    name: str = MISSING  # a public model's own; otherwise for the run folder's name only

    def check(self) -> None:
        """Raise `UserError` if the network cannot be built."""
        check_fields(self, "model")


class ArchitectureSpec(Protocol):
    """A dataclass with all that either engine needs to rebuild a network."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    kind: ClassVar[str]  # stored with the weights
    builder: ClassVar[str]  # each engine's function (architecture, seed, precision)

    @property
    def model(self) -> NetworkSettings: ...

    def check(self) -> None: ...


@dataclass
class ModelSettings(NetworkSettings):
    """An image encoder. framework/architectures/encoders.py says what each can do."""

    _target_: str = "framework.engines.{engine}.models.resnet.ResNet"
    depth: int = 0  # a ResNet's layers, or a ViT's blocks
    # Multiplies a ResNet's channels, of which 1/64 leaves one. For a ViT, a token's width.
    width: Annotated[float, Range(1 / 64)] = 1.0
    stem: Annotated[str, OneOf("auto", "imagenet", "cifar")] = "auto"  # auto: cifar up to 32 px
    sk_ratio: Share = 0.0
    se_ratio: Share = 0.0
    global_bn: bool = True  # BatchNorm statistics span all replicas
    pretrained: bool = False  # a public model starts from its published weights
    # A public model's or a ViT's arguments, or all that a `_target_` outside Tandem is called with.
    options: dict[str, Any] | None = None
    heads: Index = 0  # of a ViT, as are the following
    patch_size: Index = 0  # 0: that of its published weights, or one that suits image_size
    drop_path: BelowOne = 0.0  # stochastic depth: the last block's rate, which rises from 0
    digest: str | None = None  # of its published weights' file; filled in


@dataclass
class HeadSettings:
    mode: Annotated[str, OneOf("none", "linear", "nonlinear")] = "nonlinear"
    layers: Count = 3
    out_dim: Count = 128
    selector: int = 0  # the activation that feeds the classifier; 0 is the encoder's output


@dataclass
class Architecture:
    """An image encoder, with its projection head and classifier."""

    kind: ClassVar[str] = "encoder"
    builder: ClassVar[str] = "framework.engines.{engine}.models.network.build_network"

    model: ModelSettings
    image_size: int
    num_classes: int  # 0: no classifier
    head: HeadSettings = field(default_factory=HeadSettings)

    def check(self) -> None:
        self.model.check()
        check_head(self.head)


def stored_form(architecture: ArchitectureSpec) -> dict[str, Any]:
    """Return the architecture as a weights file describes it."""
    stored = asdict(architecture)
    if isinstance(architecture.model, ModelSettings):
        for key in VIT_FIELDS:
            if stored["model"][key] == getattr(ModelSettings, key):
                del stored["model"][key]
    return stored


def check_head(head: HeadSettings) -> None:
    """Refuse a projection head that cannot be built."""
    check_fields(head, "task.head")
    last = head_depth(head)
    require(
        -last - 1 <= head.selector <= last,
        "task.head.selector",
        head.selector,
        f"0 (the encoder's output) to {last} (the projection of this {head.mode!r} head), "
        "or count back from -1",
    )


def head_depth(head: HeadSettings) -> int:
    """Count the dense layers in the projection head."""
    return {"none": 0, "linear": 1, "nonlinear": head.layers}[head.mode]


def classifier_layer(head: HeadSettings) -> int:
    """Return the layer that the classifier reads, counted from the encoder's output at 0."""
    return head.selector % (head_depth(head) + 1)
