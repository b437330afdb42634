"""The sizes and layers of the networks that translate images."""

from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np

from framework.config.bounds import BelowOne, Index, OneOf, Range, Side, check_fields
from framework.config.dataset import Channels
from framework.config.network import NetworkSettings
from framework.config.values import applies_only, require
from framework.errors import UserError

DIRECTIONS = {"a2b": ("a", "b"), "b2a": ("b", "a")}  # from, to
NORMS = ("instance", "batch", "layer", "none")

LEAK = 0.2
SKIP_SCALE = 0.99  # of an image before the inverse of tanh, which is infinite for black and white
_WIDEST = 8  # the widest layer of a discriminator or a U-Net, as a multiple of its first
_BRANCH_GAIN = 0.1  # of a layer that ends a block or a network, where no norm follows

Direction = Annotated[str, OneOf(*DIRECTIONS)]


@dataclass
class Statistics:
    """Holds the mean and variance that each instance norm takes in place of an image's own.

    A norm that has none adds those of its whole batch, whose pixels count by `weights` [N,H,W].
    """

    moments: dict[Any, tuple[Any, Any]] = field(default_factory=dict)
    weights: np.ndarray | None = None

    def shares(self, height: int, width: int) -> np.ndarray:
        """Return the weights for maps of this size. They add up to 1."""
        assert self.weights is not None
        rows, columns = (
            np.arange(own) * whole // own
            for own, whole in zip((height, width), self.weights.shape[1:], strict=True)
        )
        weights = self.weights[:, rows][:, :, columns]
        return weights / weights.sum()


@dataclass
class TranslatorSettings(NetworkSettings):
    """Generators, and PatchGAN discriminators."""

    # A generator, built as `Class(model, inputs, outputs)`, and on TensorFlow with the dtype policy
    # too.
    _target_: str = "framework.engines.{engine}.models.cyclegan.Generator"
    filters: Annotated[int, Range(1, 1024)] = 64  # of a generator's first layer
    # How often it halves the image, whose sides are multiples of 2 to this power.
    downsamplings: Annotated[int, Range(0, 10)] = 2
    blocks: Annotated[int, Range(0, 100)] = 9  # residual ones, at the smallest size
    # The output is `tanh(f(x) + atanh(0.99 x))`, and f starts at 0, so a short run keeps detail.
    # Not in the papers.
    skip: bool = False
    discriminator_filters: Annotated[int, Range(1, 1024)] = 64  # of its first layer
    # Of stride 2; 1, 2 and 3 see patches of 16, 34 and 70 px.
    discriminator_layers: Annotated[int, Range(1, 8)] = 3
    # batch spans the global batch, and layer each pixel's channels; none has He's initial weights.
    norm: Annotated[str, OneOf(*NORMS)] = "instance"
    generator: Annotated[str, OneOf("resnet", "unet")] = "resnet"  # CycleGAN's, or pix2pix's
    dropout: BelowOne = 0.0  # of a U-Net's widest layers, on the way up
    # Off, a discriminator has no norm. Its strides turn a generator's regular grid into a
    # constant, which instance or batch norm would take away before it is judged.
    discriminator_norm: bool = True

    def check(self) -> None:
        super().check()
        halvings = self.downsamplings
        if self.generator == "unet":
            require(halvings > 0, "model.downsamplings", halvings, "at least 1 in a U-Net")
        else:
            require(halvings <= 6, "model.downsamplings", halvings, "at most 6 in a ResNet")
            applies_only("model.generator=unet", "model.dropout", self.dropout, 0.0)

    @property
    def side_multiple(self) -> int:
        """A generator keeps an image's size only if both sides are multiples of this."""
        return int(2**self.downsamplings)

    @property
    def smallest_side(self) -> int:
        """A generator cannot pad a smaller image by reflection."""
        reflects = self.generator == "resnet" or self.blocks
        return max(4, 2 * self.side_multiple) if reflects else self.side_multiple


@dataclass
class TranslatorArchitecture:
    kind: ClassVar[str] = "cyclegan"
    builder: ClassVar[str] = "framework.engines.{engine}.models.cyclegan.build_network"

    model: TranslatorSettings
    height: Side  # of the images that it is evaluated on
    width: Side
    a_channels: Channels = 3
    b_channels: Channels = 3
    directions: list[Direction] = field(default_factory=lambda: [*DIRECTIONS])  # of the generators
    # What the discriminator of each target domain gets. A pair is an input and a translation.
    judges: Annotated[str, OneOf("images", "pairs", "nothing")] = "images"
    projection: Index = 0  # the width of CUT's heads; 0: it has none

    def check(self) -> None:
        check_fields(self)
        self.model.check()

    def require_equal_channels(self, reason: str, remedy: str = "Turn that off") -> None:
        if self.a_channels != self.b_channels:
            raise UserError(
                f"{reason}, but A has {self.a_channels} channel(s) and B has {self.b_channels}.\n"
                f"{remedy}, or add dataset.a_channels=3 dataset.b_channels=3."
            )

    def channels(self, domain: str) -> int:
        return self.a_channels if domain == "a" else self.b_channels

    @property
    def routes(self) -> dict[str, tuple[str, str]]:
        """Return the domain that each generator reads, and the one that it writes."""
        return {direction: DIRECTIONS[direction] for direction in self.directions}

    @property
    def is_two_way(self) -> bool:
        return len(self.directions) > 1

    @property
    def judged(self) -> dict[str, int]:
        """Return the channels that each discriminator takes, by its domain."""
        sources = {target: source for source, target in self.routes.values()}
        return {
            domain: self.channels(domain) + (self.judges == "pairs") * self.channels(source)
            for domain, source in sorted(sources.items())
            if self.judges != "nothing"
        }

    def chosen(self, direction: str | None) -> str:
        """Return the direction that a command was given, or else the first."""
        wanted = f"{' or '.join(self.directions)}: these weights have no other generator"
        require(direction in (None, *self.directions), "direction", direction, wanted)
        return direction or self.directions[0]


@dataclass(frozen=True)
class UnitLayout:
    """Padding, a convolution, a norm and an activation."""

    inputs: int
    outputs: int
    kernel: int
    norm: str
    activation: str  # relu, leaky or none
    stride: int = 1
    reflect: bool = False  # else the padding is zeros
    transposed: bool = False  # doubles the image
    std: float = 0.02  # of the initial weights
    unbiased: bool = False  # even without a norm
    dropout: float = 0.0

    @property
    def padding(self) -> int:
        return (self.kernel - 1) // 2

    @property
    def bias(self) -> bool:
        """The other norms have their own shift. Instance norm cancels it, as in the original."""
        return _needs_bias(self.norm) and not self.unbiased


class GeneratorLayout(NamedTuple):
    down: list[UnitLayout]
    blocks: list[list[UnitLayout]]  # each is added to its input
    # tanh follows. In a U-Net, all but the first also get the rectified output of their size.
    up: list[UnitLayout]


class Tap(NamedTuple):
    """A feature map that CUT compares."""

    stage: int  # 0 is the image; then each convolution on the way down, and then each block
    channels: int
    stride: int


def generator_layout(model: TranslatorSettings, inputs: int, outputs: int) -> GeneratorLayout:
    down, up = (_unet if model.generator == "unet" else _resnet)(model, inputs, outputs)
    width = down[-1].outputs
    block = [UnitLayout(width, width, 3, model.norm, x, reflect=True) for x in ("relu", "none")]
    down, block, up = (_initialised(model, units) for units in (down, block, up))
    if model.skip:
        up[-1] = replace(up[-1], std=0.0)
    return GeneratorLayout(down, [block] * model.blocks, up)


def _resnet(
    model: TranslatorSettings, inputs: int, outputs: int
) -> tuple[list[UnitLayout], list[UnitLayout]]:
    widths, norm = [model.filters * 2**i for i in range(model.downsamplings + 1)], model.norm
    down = [UnitLayout(inputs, widths[0], 7, norm, "relu", reflect=True)]
    down += [UnitLayout(*pair, 3, norm, "relu", stride=2) for pair in pairwise(widths)]
    up = [
        UnitLayout(*pair, 3, norm, "relu", stride=2, transposed=True)
        for pair in pairwise(widths[::-1])
    ]
    return down, [*up, UnitLayout(widths[0], outputs, 7, "none", "none", reflect=True)]


def _unet(
    model: TranslatorSettings, inputs: int, outputs: int
) -> tuple[list[UnitLayout], list[UnitLayout]]:
    widths, norm = _widths(model.filters, model.downsamplings), model.norm
    down = [UnitLayout(*pair, 4, norm, "leaky", stride=2) for pair in pairwise([inputs, *widths])]
    for end in (0, -1):
        down[end] = replace(down[end], norm="none", unbiased=not _needs_bias(norm))
    down[-1] = replace(down[-1], activation="relu")
    up: list[UnitLayout] = []
    for wide, narrow in pairwise([*widths[::-1], outputs]):
        unit = UnitLayout(wide * (2 if up else 1), narrow, 4, norm, "relu", 2, transposed=True)
        up.append(replace(unit, dropout=model.dropout) if up and wide == narrow else unit)
    up[-1] = replace(up[-1], norm="none", activation="none", dropout=0.0)
    return down, up


def discriminator_layout(model: TranslatorSettings, inputs: int) -> list[UnitLayout]:
    model = model if model.discriminator_norm else replace(model, norm="none")
    halvings = model.discriminator_layers
    widths = _widths(model.discriminator_filters, halvings + 1)
    units = [UnitLayout(inputs, widths[0], 4, "none", "leaky", stride=2)]
    for index, pair in enumerate(pairwise(widths), 1):
        units.append(UnitLayout(*pair, 4, model.norm, "leaky", stride=2 if index < halvings else 1))
    return _initialised(model, [*units, UnitLayout(widths[-1], 1, 4, "none", "none")])


def taps(model: TranslatorSettings, inputs: int) -> list[Tap]:
    """Return the image, the last two convolutions going down, and the first and middle blocks."""
    stages = [Tap(0, inputs, 1)]
    for unit in generator_layout(model, inputs, inputs).down:
        stages.append(Tap(len(stages), unit.outputs, stages[-1].stride * unit.stride))
    blocks = sorted({0, model.blocks // 2}) if model.blocks else []
    deep = [stages[-1]._replace(stage=len(stages) + block) for block in blocks]
    return [stages[0], *stages[1:][-2:], *deep]


def head_layout(inputs: int, width: int) -> list[UnitLayout]:
    """Return CUT's MLP, which takes each position by itself."""
    layers = ((inputs, "relu"), (width, "none"))
    return [UnitLayout(size, width, 1, "none", x, std=(2 / size) ** 0.5) for size, x in layers]


def _widths(first: int, count: int) -> list[int]:
    return [first * min(2**i, _WIDEST) for i in range(count)]


def _needs_bias(norm: str) -> bool:
    return norm in ("instance", "none")


def _initialised(model: TranslatorSettings, units: list[UnitLayout]) -> list[UnitLayout]:
    """Without a norm, start from He's weights: a deviation of 0.02 would let the signal fade."""
    if model.norm != "none":
        return units

    def std(unit: UnitLayout) -> float:
        fan_in = unit.inputs * unit.kernel**2 / (4 if unit.transposed else 1)
        return float((2 / fan_in) ** 0.5 * (_BRANCH_GAIN if unit.activation == "none" else 1))

    return [replace(unit, std=std(unit)) for unit in units]
