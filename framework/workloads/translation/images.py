"""How a translation's images are prepared, compared and shown."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from framework.architectures.translator import TranslatorArchitecture
from framework.augment.operations import Normalize
from framework.augment.operations.photometric import LUMA_WEIGHTS
from framework.augment.policy import Policy, build_policy
from framework.config.dataset import DOMAINS
from framework.data.feed import Feed
from framework.data.source import Source
from framework.data.zipped import ZippedFeed
from framework.errors import UserError

_SIGNED = Normalize(mean=(0.5, 0.5, 0.5), std=(0.5, 0.5, 0.5))
_LUMA = np.array(LUMA_WEIGHTS, np.float32)[:, None]


def policies(
    architecture: TranslatorArchitecture,
    operations: list[Any],
    setting: str,
    size: tuple[int, int] | None = None,
) -> dict[str, Policy]:
    """Return each domain's policy. Its pixels always span a generator's range, -1 to 1."""
    size = size or (architecture.height, architecture.width)
    policy = build_policy(operations, image_size=size, views=None, setting=setting)
    if policy.normalize not in (None, _SIGNED) or policy.mix:
        raise UserError(
            f"{setting} has a Mix or a Normalize of its own, but a generator takes single images "
            "from -1 to 1.\nRemove that operation, or use augmentation=cyclegan."
        )
    policy = replace(policy, normalize=_SIGNED)
    return {domain: replace(policy, channels=architecture.channels(domain)) for domain in DOMAINS}


def one_pass(
    sources: Mapping[str, Source], policies: Mapping[str, Policy], batch_size: int
) -> ZippedFeed:
    """Return every example of both domains once, in order."""
    feeds = {name: Feed.one_pass(sources[name], policies[name], batch_size) for name in DOMAINS}
    return ZippedFeed(feeds).between(0, max(feed.stop for feed in feeds.values()))


def mean_errors(images: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return each pair's mean absolute error, where black against white is 1."""
    return np.abs(images - others).mean((1, 2, 3), np.float64) / 2


def with_channels(images: np.ndarray, channels: int) -> np.ndarray:
    """Repeat grey, or take the luma of colours."""
    if images.shape[-1] == channels:
        return images
    return images @ _LUMA if channels == 1 else np.repeat(images, 3, axis=-1)


def to_bytes(images: np.ndarray) -> np.ndarray:
    """Convert images [..., 1 or 3] from -1 to 1 to uint8 RGB."""
    pixels = np.rint((np.nan_to_num(images).clip(-1, 1) + 1) * 127.5).astype(np.uint8)
    return with_channels(pixels, 3)
