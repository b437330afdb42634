"""What a GAN's step draws for each row: the pool's moves, a penalty's noise, and CUT's patches."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from framework.data.feed import Column, Feed
from framework.rng import keys
from framework.rng.namespace import Array, ArrayNamespace

_POOL, _PENALTY, _PATCHES = 2, 3, 4  # the substreams of a domain's seed


@dataclass(frozen=True)
class GanDraws:
    """The `RowDraws` of the training feeds of those domains that have a discriminator."""

    feeds: Mapping[str, Feed]
    pool_size: int
    penalty: str

    def columns(self, rows: int) -> dict[str, Column]:
        columns = {}
        for domain, feed in self.feeds.items():
            if self.pool_size:
                columns[f"pool_{domain}"] = Column((rows, 3), np.int64)
            if self.penalty != "none":
                columns[f"share_{domain}"] = Column((rows,), np.float32)
            if self.penalty == "dragan":
                columns[f"noise_{domain}"] = Column((rows, *feed.policy.shape), np.float32)
        return columns

    def draw(self, xp: ArrayNamespace, place: Array, own: slice, stack: Array) -> dict[str, Array]:
        columns = {}
        for domain, feed in self.feeds.items():
            if self.pool_size:
                moves = pool_moves(xp, _keys(xp, feed, _POOL, place), place, self.pool_size)
                columns[f"pool_{domain}"] = stack(moves, axis=1)[own]
            if self.penalty != "none":
                key = _keys(xp, feed, _PENALTY, place[own])
                columns[f"share_{domain}"] = keys.uniforms(xp, key, 1)[..., 0]
            if self.penalty == "dragan":
                columns[f"noise_{domain}"] = _noise(xp, key, feed.policy.shape)
        return columns


@dataclass(frozen=True, kw_only=True)
class PatchDraws(GanDraws):
    """Adds CUT's positions in each feature map, and whether the generator gets a mirror image."""

    areas: Sequence[int]  # the number of positions in each map
    patches: int

    def columns(self, rows: int) -> dict[str, Column]:
        shapes = ((rows, min(self.patches, area)) for area in self.areas)
        own = {f"patches_{index}": Column(shape, np.int64) for index, shape in enumerate(shapes)}
        return super().columns(rows) | own | {"mirror": Column((rows,), np.bool_)}

    def draw(self, xp: ArrayNamespace, place: Array, own: slice, stack: Array) -> dict[str, Array]:
        """Draw one position from each of as many equal runs of the map, so that none repeats."""
        columns, key = (
            super().draw(xp, place, own, stack),
            _keys(xp, self.feeds["b"], _PATCHES, place[own]),
        )
        for index, area in enumerate(self.areas):
            count = min(self.patches, area)
            edges = xp.integers((np.arange(count + 1) * area // count).tolist())
            words = keys.words(xp, keys.fold(xp, key, index), count)
            columns[f"patches_{index}"] = edges[..., :-1] + words % (
                edges[..., 1:] - edges[..., :-1]
            )
        return columns | {"mirror": keys.uniforms(xp, key, 1)[..., 0] < 0.5}


class Moves(NamedTuple):
    """One entry for each of the B rows of a global batch.

    `shown` and `kept` index 2B candidates: what each row's slot held before the step, and then the
    new fakes. Rows that share a slot agree on what it keeps, so they may write in any order.
    """

    slot: Array
    shown: Array  # the image that the discriminator gets
    kept: Array  # the image that the slot holds after the step


def pool_moves(xp: ArrayNamespace, key: Array, place: Array, capacity: int) -> Moves:
    """Offer the fakes to the pool one by one. `place` [B] counts those offered before each.

    Until the pool is full, a fake is stored and shown. After that, by the toss of a coin, it is
    either only shown, or takes the slot of a stored one, which is shown in its place.
    """
    count = place.shape[0]
    row, none = xp.integers(list(range(count))), xp.integers(-1)
    u = keys.uniforms(xp, key, 2)
    slot = xp.where(place < capacity, place, xp.integers(u[..., 0] * float(capacity)))
    swaps = (place >= capacity) & (u[..., 1] < 0.5)
    written = xp.where(swaps, slot, xp.where(place < capacity, slot, none))
    writes = (written <= slot[..., None]) & (written >= slot[..., None])  # [row, into its slot]

    def content(writers: Array) -> Array:
        last = -xp.smallest(-xp.where(writers, row, none))
        return xp.where(last < 0, row, last + count)

    shown = xp.where(swaps, content(writes & (row < row[..., None])), row + count)
    return Moves(slot, shown, content(writes))


def _keys(xp: ArrayNamespace, feed: Feed, use: int, place: Array) -> Array:
    return keys.fold(xp, keys.root(xp, keys.substream(feed.seed, use), keys.DRAWS), place)


def _noise(xp: ArrayNamespace, key: Array, shape: tuple[int, ...]) -> Array:
    """Return a uniform number for each value of each image: [rows] -> [rows, H, W, C]."""
    height, width, channels = shape
    pixels = keys.words(xp, keys.words(xp, key, height, first=1), width, first=1 + height)
    return keys.uniforms(xp, pixels, channels)
