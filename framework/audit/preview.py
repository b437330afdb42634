"""Pictures of what a network will be fed, made by the loader that will feed it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from framework.audit.inspection import Inspected, as_bytes
from framework.augment.policy import Policy
from framework.augment.views import displayed_views
from framework.data.feed import Feed, Shard
from framework.data.fingerprints import mixed_order
from framework.data.sources.files import FileSource
from framework.data.subsets import Subset
from framework.evaluation.figures import Picture
from framework.evaluation.pictures import captioned_sheet, view_sheet

_SHEET_IMAGES, _VIEWED_IMAGES, _DRAWS = 32, 6, 4
_BACKDROP = (225, 229, 235)


def previews(split: Inspected, train: Policy, held_out: Policy, seed: int) -> list[Picture]:
    """Draw a training split's sheets, whose names end in its domain, if it has one."""
    readable = split.readable
    if not len(readable):
        return []
    first = readable[: 100 * _SHEET_IMAGES]
    ids = first[mixed_order(range(len(first)), split.facts["label"][first])[:_SHEET_IMAGES]]
    draws = _rendered(split, ids, train, 1 if train.others else _DRAWS, seed)  # [N,views,H,W,3]
    (evaluated,) = _rendered(split, ids[:_VIEWED_IMAGES], held_out, 1, None).swapaxes(0, 1)
    height, width = held_out.size
    lines = [
        [
            stored_image(split, index, (width, height)),
            evaluated[row],
            *(np.asarray(Image.fromarray(draw).resize((width, height))) for draw in draws[row]),
        ]
        for row, index in enumerate(ids[:_VIEWED_IMAGES].tolist())
    ]
    suffix = "".join(f"_{word.lower()}" for word in split.name.split()[1:])
    return [
        Picture(
            f"contact_sheet{suffix}",
            f"Training images as the network gets them, at {train.size[1]} x {train.size[0]} px.",
            captioned_sheet(draws[:, 0], [_caption(split, index) for index in ids.tolist()]),
        ),
        Picture(
            f"views{suffix}",
            "Each group: an image as stored, as evaluation sees it, and "
            f"{draws.shape[1]} training views.",
            view_sheet(np.array(lines)),
        ),
    ]


def stored_image(split: Inspected, index: int, size: tuple[int, int]) -> np.ndarray:
    """Fit the whole image onto a backdrop of that width and height."""
    image = as_bytes(split.source[index].image).convert("RGB")
    scale = min(size[0] / image.width, size[1] / image.height)
    fitted = [max(1, round(side * scale)) for side in image.size]
    method = Image.Resampling.LANCZOS if scale < 1 else Image.Resampling.NEAREST
    image = image.resize((fitted[0], fitted[1]), method)
    return np.asarray(ImageOps.pad(image, size, color=_BACKDROP))


def _rendered(
    split: Inspected, ids: np.ndarray, policy: Policy, draws: int, seed: int | None
) -> np.ndarray:
    """Render uint8 [N,draws * views,H,W,3]: an epoch for each draw, or without a seed, one pass."""
    source = Subset(split.source, np.resize(ids, len(ids) + len(ids) % 2))  # Mix takes pairs
    policy = replace(policy, repeat=None)
    feed = Feed(source, policy, len(source), draws, seed=seed or 0, shuffled=seed is not None)
    batches = feed.batches(Shard(), threads=1, prefetch=0)
    epochs = [displayed_views(policy, batch)[np.argsort(batch["id"])] for batch in batches]
    shown = np.concatenate(epochs, axis=1)[: len(ids)]
    return np.repeat(shown, 3 // shown.shape[-1], axis=-1)


def _caption(split: Inspected, index: int) -> str:
    in_file = isinstance(split.source, FileSource)
    name = Path(split.example(index)).name if in_file else f"example {index}"
    return "\n".join(filter(None, (split.class_of(index), name)))
