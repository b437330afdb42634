"""`augmentation.views`: views that differ in size or operations, all from one decoded image."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np

from framework.augment.arguments import naming, parse_arguments
from framework.augment.policy import Policy, build_policy
from framework.config.bounds import PositiveShare, Range, Side
from framework.config.schema import AugmentationSettings
from framework.config.values import require
from framework.errors import UserError


@dataclass(frozen=True, kw_only=True)
class Views:
    """An entry of the list. Those of one name are stacked in the batch's column of that name."""

    # Its column of the batch, in which entries are stacked. The list begins with `image`.
    name: str = "image"
    count: Annotated[int, Range(0, 256)] = 1  # of views, each drawn anew; 0 leaves the entry out
    size: Side | None = None  # in pixels; `image` always has `image_size`
    # Of `image_size`, where `size` is unset; rounded to whole patches for a ViT.
    scale: PositiveShare = 1.0
    # unset: those of `augmentation.train`, whose `Normalize` and `Repeat` every view gets.
    operations: list[Any] | None = None

    def side(self, image_size: int, multiple: int) -> int:
        if self.size is None and self.scale < 1:
            return max(1, round(image_size * self.scale / multiple)) * multiple
        side = self.size or image_size
        require(side % multiple == 0, "size", side, f"a multiple of {multiple}, the model's patch")
        return side


def training_policy(
    settings: AugmentationSettings, image_size: int, views: int | None, side_multiple: int = 1
) -> Policy:
    """Build `augmentation.views`, or without any, `views` draws of `augmentation.train`.

    Every entry gets the `Normalize` and the `Repeat` of `augmentation.train`.
    """
    if not settings.views:
        return build_policy(settings.train, image_size=image_size, views=views)
    train = build_policy(settings.train, image_size=image_size, views=1)
    entries: list[Policy] = []
    sides, first = {"image": image_size}, 0
    for index, given in enumerate(settings.views):
        setting = f"augmentation.views.{index}"
        with naming(setting, setting):
            if not isinstance(given, Mapping):
                raise TypeError(f"{given!r} is not like {{name: image, count: 2}}")
            listed: Views = parse_arguments(Views, given)
            side = listed.side(image_size, side_multiple)
            shared = sides.setdefault(listed.name, side)
            wanted = f"{shared}, the size of the views called {listed.name}, or another name"
            require(side == shared, "size", side, wanted)
        if listed.count:
            entry = _entry(settings, listed, side, setting)
            entries.append(
                replace(entry, normalize=train.normalize, repeat=train.repeat, first_view=first)
            )
            first += listed.count
    if not entries or entries[0].name != "image":
        raise UserError("augmentation.views does not begin with a view called image.\nAdd one.")
    policy = replace(entries[0], others=tuple(entries[1:]))
    return replace(policy, views=None) if views is None and policy.shape[0] == 1 else policy


def _entry(settings: AugmentationSettings, listed: Views, side: int, setting: str) -> Policy:
    if listed.operations is None:
        entry = build_policy(settings.train, image_size=side, views=listed.count)
    else:
        entry = build_policy(
            listed.operations, image_size=side, views=listed.count, setting=f"{setting}.operations"
        )
        if entry.normalize or entry.repeat:
            raise UserError(
                f"{setting}.operations has a Normalize or a Repeat, which all views share.\n"
                "List it in augmentation.train only."
            )
    return replace(entry, name=listed.name)


def check_views(policy: Policy, task: str, views: int | None, extra: Collection[str]) -> None:
    """Refuse a policy unless it has so many views called `image`, and none but `extra` besides."""
    counts = {name: own[-1][0].stop for name, own in policy.columns.items()}
    if counts["image"] != (views or 1) or counts.keys() - {"image", *extra}:
        given = " and ".join(f"{count} called {name}" for name, count in counts.items())
        taken = " and ".join([f"{views or 1} called image", *(f"any called {x}" for x in extra)])
        raise UserError(
            f"augmentation.views gives {given}, but task={task} takes {taken}.\n"
            "Choose another augmentation, or set augmentation.views=[] to draw every view from "
            "augmentation.train."
        )


def displayed_views(policy: Policy, batch: Mapping[str, np.ndarray]) -> np.ndarray:
    """Return all of a batch's views as uint8 [N,V,H,W,C]. Smaller ones get a white margin."""
    columns = [policy.to_display(batch[name]) for name in policy.shapes]
    columns = [x.reshape(len(x), -1, *x.shape[-3:]) for x in columns]
    largest = np.max([x.shape for x in columns], axis=0)

    def centred(views: np.ndarray) -> np.ndarray:
        spare = (largest - views.shape) * [0, 0, 1, 1, 0]
        return np.pad(views, np.stack([spare // 2, spare - spare // 2], 1), constant_values=255)

    return np.concatenate([centred(x) for x in columns], axis=1)
