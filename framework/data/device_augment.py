"""`loader.finish=device`: the host crops, flips and turns, and sends bytes and the other draws."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple, Self

import numpy as np

from framework.augment.operations.boxes import Box
from framework.augment.operations.mixing import Blend
from framework.augment.operations.photometric import Color
from framework.augment.policy import PhotometricParams, Policy
from framework.config.schema import LoaderSettings
from framework.data.feed import Batch, Column, Feed, Shard, Stream
from framework.data.order import batch_rows
from framework.data.zipped import ZippedFeed
from framework.errors import UserError
from framework.rng.namespace import NUMPY, Array, ArrayNamespace

# Colour order, jitter, grey, hole, patch and solarize; colour amounts, sigma, opacity and weight.
_INT_PARAMS, _FLOAT_PARAMS = 15, 7


def training_stream(feed: Stream, loader: LoaderSettings) -> Stream:
    """Return the stream that an engine's training loop takes for `feed`."""
    if loader.cache is not False and isinstance(feed, Feed):
        feed = replace(feed, cached=True)
    elif loader.cache is not False and isinstance(feed, ZippedFeed):
        feed = replace(feed, feeds={k: replace(x, cached=True) for k, x in feed.feeds.items()})
    if loader.finish != "device":
        return feed
    if not isinstance(feed, Feed | ZippedFeed):
        raise UserError("loader.finish=device is for images.\nLeave it out.")
    return DeviceAugmentFeed(feed)


class Entry(NamedTuple):
    """Some views of a column of images, which are finished alike."""

    feed: Feed  # with that entry's policy
    views: slice
    params: tuple[str, str]  # the columns of their draws: whole numbers, and real ones


@dataclass(frozen=True)
class DeviceAugmentFeed(Stream):
    """A `Stream` of uint8 views, with two further columns for the draws of each `Entry`."""

    whole: Feed | ZippedFeed

    start = property(attrgetter("whole.start"))
    stop = property(attrgetter("whole.stop"))
    batch_size = property(attrgetter("whole.batch_size"))
    examples = property(attrgetter("whole.examples"))

    def __post_init__(self) -> None:
        for feed, _, _ in self._all_entries():
            if feed.policy.after:
                raise UserError(
                    f"loader.finish=device cannot run {feed.policy.after[0].name}, which is Python "
                    "code that follows the crop.\nUse loader.finish=host, or move that operation."
                )

    @property
    def feeds(self) -> dict[str, Feed]:
        """Return the feeds, by the column of their first images."""
        return {"image": self.whole} if isinstance(self.whole, Feed) else dict(self.whole.feeds)

    @cached_property
    def entries(self) -> dict[str, list[Entry]]:
        """Return the entries of each column of images."""
        entries: dict[str, list[Entry]] = {}
        for first, feed in self.feeds.items():
            for name, own in feed.policy.columns.items():
                column = first if name == "image" else name
                entries[column] = [
                    Entry(replace(feed, policy=policy), views, _params(column, views.start))
                    for views, policy in own
                ]
        return entries

    def _all_entries(self) -> list[Entry]:
        return [entry for own in self.entries.values() for entry in own]

    @property
    def geometry(self) -> Feed | ZippedFeed:
        """Return the part of the work that stays on the host."""
        parts = {name: replace(x, policy=x.policy.geometry()) for name, x in self.feeds.items()}
        if isinstance(self.whole, Feed):
            return parts["image"]
        return replace(self.whole, feeds=parts)

    def between(self, start: int, stop: int) -> Self:
        return replace(self, whole=self.whole.between(start, stop))

    def check_loader(self, name: str) -> None:
        self.whole.check_loader(name)

    def columns(self, replicas: int) -> dict[str, Column]:
        self.whole.columns(replicas)  # refuses a batch that cannot be mixed
        columns = self.geometry.columns(replicas)
        for feed, _, (ints, floats) in self._all_entries():
            views = self.batch_size // replicas, feed.policy.views or 1
            columns[ints] = Column((*views, _INT_PARAMS), np.int32)
            columns[floats] = Column((*views, _FLOAT_PARAMS), np.float32)
        return columns

    def batches(self, shard: Shard, threads: int, prefetch: int) -> Generator[Batch]:
        columns = self.columns(shard.parts)
        with closing(self.geometry.batches(shard, threads, prefetch)) as batches:
            for step, batch in enumerate(batches, self.start):
                draws = self.draws(NUMPY, step, shard, np.stack)
                yield batch | {key: x.astype(columns[key].dtype) for key, x in draws.items()}

    def draws(
        self, xp: ArrayNamespace, step: Array, shard: Shard, stack: Array
    ) -> dict[str, Array]:
        """Return the added columns of the shard's rows at one step. `stack` is the library's."""
        columns = {}
        for feed, _, (ints, floats) in self._all_entries():
            rows, policy = batch_rows(xp, feed, step, shard), replace(feed.policy, flip=None)
            key = policy.keys(xp, feed.seed, rows.epoch, rows.position)
            *_, color, sigma, solarize, hole = policy.draw_photometric(xp, key)
            patch, shares = [key * 0] * 4, [sigma * 0.0] * 2
            if policy.mix:  # which has one view
                box, *blend = policy.draw_blend(xp, key)
                patch, shares = ([x[..., None] for x in each] for each in (box, blend))
            order, amounts = ([x[..., i] for i in range(4)] for x in (color.order, color.amounts))
            flags = [xp.integers(color.jitter), xp.integers(color.grey)]
            solarize = xp.integers(solarize) if policy.solarize else key * 0
            columns[ints] = stack([*order, *flags, *(hole or [key * 0] * 4), *patch, solarize], -1)
            columns[floats] = stack([*amounts, sigma, *shares], -1)
        return columns


def _params(column: str, first_view: int) -> tuple[str, str]:
    return f"{column}_{first_view}_int_params", f"{column}_{first_view}_float_params"


def unpacked(
    policy: Policy, int_params: Array, float_params: Array
) -> tuple[PhotometricParams, Blend | tuple[()]]:
    """Return the draws of N views from any library's [N, ...] columns. Nothing is flipped."""
    hole, patch = (Box._make(int_params[:, first + i] for i in range(4)) for first in (6, 10))
    color = Color(
        int_params[:, 4] > 0, int_params[:, :4], float_params[:, :4], int_params[:, 5] > 0
    )
    photometric = PhotometricParams(
        None, (), (), color, float_params[:, 4], int_params[:, 14] > 0, hole if policy.erase else ()
    )
    return photometric, Blend(patch, float_params[:, 5], float_params[:, 6]) if policy.mix else ()
