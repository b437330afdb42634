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
    """Every model."""

    _target_: str = MISSING  # the class; {engine} stands for the engine's name
    # A public model's own, or the published weights of a ViT; otherwise for the run folder's name
    # only.
    name: str = MISSING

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
    """An image encoder."""

    _target_: str = "framework.engines.{engine}.models.resnet.ResNet"
    depth: int = 0  # a ResNet's layers (10, 18, 34, 50, 101, 152 or 200), or a ViT's blocks
    # Multiplies a ResNet's channels, of which 1/64 leaves one. For a ViT, a token's width.
    width: Annotated[float, Range(1 / 64)] = 1.0
    # imagenet: 7x7 of stride 2, and a max-pool; cifar: 3x3; auto: cifar up to 32 px.
    stem: Annotated[str, OneOf("auto", "imagenet", "cifar")] = "auto"
    # Above 0: selective kernels in bottlenecks, with ResNet-D's shortcuts and stem.
    sk_ratio: Share = 0.0
    se_ratio: Share = 0.0  # above 0: squeeze-and-excitation, sized by the block's inner width
    # BatchNorm spans all replicas. false: each its own rows, so results depend on their number.
    global_bn: bool = True
    pretrained: bool = False  # a public model starts from its published weights
    # Arguments of a public model or of your own. A ViT takes `mlp_ratio` (4), `layer_scale` (0),
    # `registers` (0), `epsilon` (1e-6), `grid` (learnt positions along a side) and `antialias`
    # (true).
    options: dict[str, Any] | None = None
    heads: Index = 0  # of a ViT, as are the following
    # 0: that of its published weights; else 2 up to 8 px, 4 up to 32, 8 up to 96, and 16. Pixels
    # beyond the last whole patch are not seen.
    patch_size: Index = 0
    drop_path: BelowOne = 0.0  # stochastic depth: the last block's rate, which rises from 0
    # Of its published weights' file, which resuming reads again; filled in.
    digest: str | None = None


@dataclass
class HeadSettings:
    """SimCLR's projection head.

    A hidden layer is dense, BatchNorm and ReLU, at the encoder's width. The last has neither a
    shift nor a ReLU.
    """

    # linear: the last layer alone; none: the loss sees the features.
    mode: Annotated[str, OneOf("none", "linear", "nonlinear")] = "nonlinear"
    layers: Count = 3  # 3 in SimCLR v2, and 2 in v1
    out_dim: Count = 128  # the projection's width
    # What feeds the probe: 0 the encoder's output, 1 the first layer, -1 the projection.
    selector: int = 0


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
