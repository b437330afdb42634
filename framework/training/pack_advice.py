"""Telling a run that waits for its images how to pack them, and what that will gain."""

import logging
import math
from dataclasses import fields
from time import monotonic

from framework.config.dataset import DatasetSettings
from framework.config.schema import Settings
from framework.config.values import typed
from framework.data.feed import Feed, Stream
from framework.data.image_cache import allowance
from framework.data.source import opened
from framework.data.spans import evenly_spaced
from framework.errors import UserError

_log = logging.getLogger(__name__)

_WATCHED_SECONDS = 20.0  # of training, before it is judged
_WAITING = 0.25  # of the time; less is not worth a pack
_SAMPLES = 8
_SHORT_SIDE, _SPARE = 256, 8 / 7  # a pack's default, and how much of it a view leaves out
_GROUPS = ("folder", "imagenet", "tfds", "webdataset", "huggingface")  # of encoded images


class PackAdvice:
    """Speaks at most once."""

    def __init__(self, settings: Settings, feed: Stream) -> None:
        self._settings = settings
        self._began: float | None = None
        dataset = settings.dataset
        self._group = dataset._target_.removeprefix("framework.data.sources.").partition(".")[0]
        can_pack = self._group in _GROUPS and settings.loader.name == "host" and not dataset.packed
        self._feed = feed if can_pack and isinstance(feed, Feed) else None

    def consider(self, waiting: float) -> None:
        """`waiting` is the share of the last seconds that went to waiting for data."""
        self._began = self._began or monotonic()
        if self._feed is None or waiting < _WAITING or monotonic() - self._began < _WATCHED_SECONDS:
            return
        (feed, self._feed), settings = (self._feed, None), self._settings
        try:
            rows = evenly_spaced(feed.examples, _SAMPLES)
            sizes = [opened(feed.source, row)[0].size for row in rows]
        except UserError:  # a broken file is for the loader to report
            return
        side = max(_SHORT_SIDE, math.ceil(_SPARE * max(feed.policy.size)))
        scale = 3 * feed.examples / len(sizes)
        decoded = scale * sum(map(math.prod, sizes))
        packed = scale * sum(math.prod(x) * min(1, side / min(x)) ** 2 for x in sizes)
        kept = settings.loader.cache is not False
        if kept and decoded < allowance(0, settings.hardware.devices or 1):
            return  # the waiting ends with the first epoch
        output = f"{self._group}.pack"
        _log.warning(
            "This run waits for its images %.0f%% of the time. From a pack of about %.2g GB it "
            "would train up to %.1f times as fast:\n  python -m recipes.pack %s\nThen add "
            "dataset.packed=%s. It shrinks images to a shorter side of %d px, which makes another "
            "run.",
            *(100 * waiting, packed / 1e9, 1 / max(0.01, 1 - waiting)),
            *(" ".join([*self._data(), f"short_side={side}", f"output={output}"]), output, side),
        )

    def _data(self) -> list[str]:
        """Return the arguments that give the run's own images."""
        settings, usual = self._settings, DatasetSettings(name=self._group)
        values = {f.name: getattr(settings.dataset, f.name) for f in fields(usual)}
        own = {f"dataset.{k}": x for k, x in values.items() if x != getattr(usual, k)}
        own |= {"data_dir": settings.data_dir, "target": getattr(settings.task, "target", None)}
        return [f"dataset={self._group}"] + [
            typed(key, x) if isinstance(x, str) else f"'{key}={x}'".replace(" ", "")
            for key, x in own.items()
            if x is not None and key != "dataset._target_"
        ]
