"""A policy: a list of operations, checked, and ready to draw parameters for any renderer."""

import functools
import inspect
import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from framework.augment import operations as ops
from framework.augment.arguments import naming, parse_arguments
from framework.augment.callables import UserOperation, takes_generator
from framework.augment.operations.base import Operation, Size, Stage
from framework.augment.operations.boxes import Box
from framework.augment.operations.crops import Resize, Window
from framework.augment.operations.mixing import Blend
from framework.augment.operations.photometric import Color, SampleIndex
from framework.config.values import check_choice, require
from framework.errors import UserError
from framework.rng import keys
from framework.rng.namespace import Array, ArrayNamespace
from framework.targets import locate

logger = logging.getLogger(__name__)


class PhotometricParams(NamedTuple):
    """What is done to a view once it has been resampled and clipped, in this order.

    `upend`, `transpose`, `solarize` and `hole` are () where no operation of the policy needs them.
    """

    flip: Array  # bool: mirror left and right
    upend: Array  # bool: mirror top and bottom
    transpose: Array  # bool. With the two mirrors, this makes every quarter turn.
    color: Color
    sigma: Array  # float64; 0 for no blur
    solarize: Array  # bool
    hole: Box | tuple[()]  # set to 0 after normalising


@dataclass(frozen=True)
class Policy:
    """An operation that is None is left out by renderers, and draws as if it never applied.

    Drawing has several parts, since only the geometry needs the source image's size:

        key = policy.keys(xp, seed, epoch, position)         # [...] -> [..., views or 1]
        box = policy.draw_box(xp, key, height, width)        # sizes are scalars or [...]
        window = policy.draw_window(xp, key, height, width)
        params = policy.draw_photometric(xp, key, SampleIndex(seed, epoch, id))
        blend = policy.draw_blend(xp, key)                   # [...], if it mixes

    A policy whose views differ has several `entries`. Its own fields and draws are the first's.
    """

    size: Size
    views: int | None  # None: one view, and no axis for it in a batch
    channels: int = 3
    crop: Resize = field(default_factory=Resize)
    flip: ops.Flip | ops.AlternatingFlip | None = None
    vertical_flip: ops.VerticalFlip | None = None
    quarter_turn: ops.QuarterTurn | None = None
    color: ops.ColorDistortion | None = None
    blur: ops.Blur | None = None
    solarize: ops.Solarize | None = None
    normalize: ops.Normalize | None = None
    erase: ops.Cutout | ops.RandomErasing | None = None
    mix: ops.Mix | None = None
    repeat: ops.Repeat | None = None
    before: tuple[UserOperation, ...] = ()  # on the source image
    after: tuple[UserOperation, ...] = ()  # on the view, before it is normalised
    dtype: type = np.float32  # or uint8, from 0 to 255, for a policy that only crops and flips
    name: str = "image"  # the batch's column, in which the entries of one name are stacked
    first_view: int = 0  # how many views the earlier entries have, so that each has its own key
    others: tuple["Policy", ...] = ()  # the later entries
    patches: int = 0  # if any, a batch has `patch_order`: a permutation of so many for each view

    @functools.cached_property
    def entries(self) -> tuple["Policy", ...]:
        return (replace(self, others=()), *self.others)

    @functools.cached_property
    def columns(self) -> dict[str, list[tuple[slice, "Policy"]]]:
        """The entries of each column of images, with the views of it that they fill."""
        columns: dict[str, list[tuple[slice, Policy]]] = {}
        for entry in self.entries:
            own = columns.setdefault(entry.name, [])
            first = own[-1][0].stop if own else 0
            own.append((slice(first, first + (entry.views or 1)), entry))
        return columns

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of one row of each column of images."""
        return {
            name: (*([views.stop] if last.views else []), *last.size, last.channels)
            for name, (*_, (views, last)) in self.columns.items()
        }

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one row of a batch's `image`."""
        return self.shapes[self.name]

    @property
    def row_values(self) -> int:
        """The number of values in all the views of one example."""
        return sum(map(math.prod, self.shapes.values()))

    @property
    def blur_radius(self) -> int:
        return min(self.size) // 10 // 2

    @property
    def windowed(self) -> bool:
        """Whether a view can be anything but the whole of the resampled box."""
        return isinstance(self.crop, ops.PadCrop | ops.ResizeCrop | ops.ResizeCenterCrop)

    @property
    def upends(self) -> bool:
        """Whether a view may be mirrored top to bottom."""
        return self.transposes or bool(self.vertical_flip and self.vertical_flip.probability)

    @property
    def transposes(self) -> bool:
        return bool(self.quarter_turn and self.quarter_turn.probability)

    @property
    def padding(self) -> str | None:
        """What lies beyond the resampled box, zeros or reflect; None if no window gets there."""
        return self.crop.mode if isinstance(self.crop, ops.PadCrop) else None

    @property
    def moments(self) -> np.ndarray:
        """The mean and the standard deviation that normalise each channel: [2, channels]."""
        moments = (
            (self.normalize.mean, self.normalize.std) if self.normalize else ([0] * 3, [1] * 3)
        )
        return np.array(moments, np.float32)[:, : self.channels].copy()

    def geometry(self) -> "Policy":
        """Return the part that ends with the flips and turns, as uint8. Its draws stay the same."""
        names = ("crop", "flip", "vertical_flip", "quarter_turn", "repeat", "before")
        kept = {name: getattr(self, name) for name in (*names, "name", "first_view", "patches")}
        others = tuple(entry.geometry() for entry in self.others)
        return Policy(self.size, self.views, dtype=np.uint8, others=others, **kept)

    def refuse_callables(self, loader: str) -> None:
        """Raise `UserError` if it calls Python code, which only the host loader can."""
        if own := [x for entry in self.entries for x in (*entry.before, *entry.after)]:
            raise UserError(
                f"loader={loader} cannot run {own[0].name}, which is Python code.\n"
                "Use loader=host, or remove that operation."
            )

    def keys(self, xp: ArrayNamespace, seed: int, epoch: Array, position: Array) -> Array:
        key = _row_key(xp, seed, epoch, position)
        return keys.words(xp, key, self.views or 1, self.first_view)

    def draw_box(self, xp: ArrayNamespace, key: Array, height: Array, width: Array) -> Box:
        return self.crop.draw(xp, *_geometry(xp, key, height, width), self.size)

    def draw_window(self, xp: ArrayNamespace, key: Array, height: Array, width: Array) -> Window:
        return self.crop.window(xp, *_geometry(xp, key, height, width), self.size)

    def draw_photometric(
        self, xp: ArrayNamespace, key: Array, sample: SampleIndex | None = None
    ) -> PhotometricParams:
        """Draw all that follows the crop. Only an alternating flip needs `sample`."""
        color = self.color or ops.ColorDistortion(strength=0)
        blur = self.blur or ops.Blur(probability=0)
        return PhotometricParams(
            *self._draw_orientation(xp, key, sample),
            color.draw(xp, stage_key(xp, key, Stage.COLOR)),
            blur.draw(xp, stage_key(xp, key, Stage.BLUR)),
            self.solarize.draw(xp, stage_key(xp, key, Stage.SOLARIZE)) if self.solarize else (),
            self.erase.draw(xp, stage_key(xp, key, Stage.ERASE), self.size) if self.erase else (),
        )

    def _draw_orientation(
        self, xp: ArrayNamespace, key: Array, sample: SampleIndex | None
    ) -> tuple[Array, Array, Array]:
        """Draw the flips and the turn, and reduce them to two mirrors and a transposition."""
        if isinstance(self.flip, ops.AlternatingFlip):
            assert sample is not None
            flip = self.flip.draw(xp, sample, self.views or 1, self.first_view)
        else:
            flip = (self.flip or ops.Flip(probability=0)).draw(xp, stage_key(xp, key, Stage.FLIP))
        if not self.upends:
            return flip, (), ()
        vertical = self.vertical_flip or ops.VerticalFlip(probability=0)
        upend = vertical.draw(xp, stage_key(xp, key, Stage.VERTICAL_FLIP))
        if not (self.quarter_turn and self.transposes):
            return flip, upend, ()
        turns = self.quarter_turn.draw(xp, stage_key(xp, key, Stage.QUARTER_TURN))
        # One turn mirrors left and right, three mirror top and bottom, and two do both.
        mirrors = xp.integers(flip) + (turns + 1) // 2, xp.integers(upend) + turns // 2
        return mirrors[0] % 2 > 0, mirrors[1] % 2 > 0, turns % 2 > 0

    def draw_blend(self, xp: ArrayNamespace, key: Array) -> Blend:
        assert self.mix is not None
        return self.mix.draw(xp, stage_key(xp, key[..., 0], Stage.MIX), self.size)

    def draw_patch_order(
        self, xp: ArrayNamespace, seed: int, epoch: Array, position: Array
    ) -> Array:
        """Permute the patches of each view of `image`: [..., views, patches], or [..., patches]."""
        key = stage_key(xp, _row_key(xp, seed, epoch, position), Stage.PATCH_ORDER)
        key = keys.words(xp, key, self.shape[0]) if self.views else keys.words(xp, key, 1)[..., 0]
        noise = keys.words(xp, key, self.patches) * self.patches
        return xp.sort(noise + xp.integers(list(range(self.patches)))) % self.patches

    def to_display(self, images: np.ndarray) -> np.ndarray:
        """Turn rendered images [..., channels] into uint8, undoing the normalisation."""
        mean, std = self.moments
        pixels = np.asarray(images, np.float32) * std + mean
        return np.rint(pixels.clip(0, 1) * 255).astype(np.uint8)


def _row_key(xp: ArrayNamespace, seed: int, epoch: Array, position: Array) -> Array:
    return keys.fold(xp, keys.fold(xp, keys.root(xp, seed, keys.DRAWS), epoch), position)


def _geometry(
    xp: ArrayNamespace, key: Array, height: Array, width: Array
) -> tuple[Array, Array, Array]:
    """Return the crop's key, and the source's height and width in its shape."""
    height, width = (xp.integers(side)[..., None] + key * 0 for side in (height, width))
    return stage_key(xp, key, Stage.CROP), height, width


def stage_key(xp: ArrayNamespace, key: Array, stage: Stage) -> Array:
    """Derive a stage's own key, so that adding an operation changes no other's draws."""
    return keys.words(xp, key, 1, first=int(stage))[..., 0]


def build_policy(
    operations: list[dict],
    *,
    image_size: int | Sequence[int],
    views: int | None,
    channels: int = 3,
    setting: str = "augmentation.train",
) -> Policy:
    """Check and assemble `operations`. `setting` is the key that messages name.

    `image_size` is a square's side, or a height and a width.
    """
    height, width = image_size if isinstance(image_size, Sequence) else (image_size, image_size)
    size = height, width
    require(min(size) >= 1, "image_size", image_size, "at least 1")
    check_choice("channels", channels, (1, 3))
    require(views is None or views >= 1, "views", views, "at least 1")
    built = [_build(entry, f"{setting}.{index}", size) for index, entry in enumerate(operations)]
    first = next((i for i, op in enumerate(built) if isinstance(op, Operation)), 0)
    if not (built and isinstance(built[first], Resize)):
        first = 0

    parts: dict[str, Any] = {"before": tuple(built[:first]), "after": ()}
    reached = 0
    for index, operation in enumerate(built[first:], first):
        stage = operation.stage if isinstance(operation, Operation) else Stage.CALLABLE
        if stage < reached or stage.name.lower() in parts:
            name, previous = (operations[i]["_target_"].split(".")[-1] for i in (index, index - 1))
            raise UserError(
                f"{setting}.{index}: {name} cannot come after {previous}.\n"
                "List at most one of each, in this order: a crop or Resize, a flip, VerticalFlip, "
                "QuarterTurn, ColorDistortion, Blur, Solarize, Normalize, Cutout or RandomErasing, "
                "Mix, Repeat.\n"
                "Your own operations go before the crop, or just before Normalize's place."
            )
        reached = stage
        if stage == Stage.CALLABLE:
            parts["after"] += (operation,)
        else:
            parts[stage.name.lower()] = operation  # a field of Policy

    policy = Policy(size, views, channels, **parts)
    normalize = policy.normalize
    if channels == 1 and normalize and len({*normalize.mean}) + len({*normalize.std}) > 2:
        raise UserError(
            f"{setting}: Normalize has values for three colours, but the images are grey.\n"
            "Give it one mean and one std."
        )
    if policy.mix and views is not None:
        raise UserError(
            f"{setting}: Mix blends labelled images, and this task compares views of one.\n"
            "Remove it, or choose another augmentation."
        )
    if policy.blur and policy.blur.probability and not policy.blur_radius:
        logger.warning("%s: Blur does nothing below image_size=20.", setting)
    return policy


def _build(entry: Any, setting: str, size: Size) -> Operation | UserOperation:
    if not isinstance(entry, Mapping) or not isinstance(entry.get("_target_"), str):
        raise UserError(
            f"{setting} is {entry!r}, which names no operation.\n"
            "Write it like {_target_: framework.augment.operations.Flip, probability: 0.5}."
        )
    arguments = {name: value for name, value in entry.items() if name != "_target_"}
    target = locate(entry["_target_"], f"{setting}._target_")
    where = f"{setting} ({entry['_target_'].split('.')[-1]})"
    with naming(where, setting):
        if inspect.isclass(target) and issubclass(target, Operation):
            return _built_in(target, arguments, size)
        return UserOperation(_bind(target, arguments), where)


def _bind(target: Any, arguments: dict[str, Any]) -> Any:
    """Instantiate a class, or bind a function's arguments, so that it takes just an image."""
    if inspect.isclass(target):
        target, arguments = target(**arguments), {}
    if not callable(target):
        raise TypeError("it cannot be called with an image")
    if inspect.isfunction(target):
        generator = {"rng": None} if takes_generator(target) else {}
        inspect.signature(target).bind(None, **generator, **arguments)
    return functools.partial(target, **arguments) if arguments else target


def _built_in(schema: Any, arguments: dict[str, Any], size: Size) -> Operation:
    if not hasattr(schema, "stage"):
        raise TypeError("it is a base class, not an operation")
    operation: Operation = parse_arguments(schema, arguments)
    operation.check(size)
    return operation
