"""The host loader: threads read and render batches ahead of the consumer."""

from __future__ import annotations

import itertools
import math
import threading
import weakref
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from framework.augment.lazy_image import LazyImage
from framework.augment.operations.photometric import SampleIndex
from framework.data.feed import MIXED, Batch, Column, Feed, Shard
from framework.data.image_cache import ImageCache
from framework.data.order import batch_rows, shard_size
from framework.data.source import InMemory, InPack, opened
from framework.errors import UserError
from framework.rng.namespace import NUMPY

if TYPE_CHECKING:
    from framework.augment.operations.mixing import Blend
    from framework.augment.render import Draws, Sizes

_PLAN_ROWS = 4096  # order and draws are computed for many steps at once, which spares the GIL
_CHUNK_VALUES = 2**22  # a thread's task renders at most this many: some tens of milliseconds
_RANKS_ON_A_NODE = 8  # at most, which share its memory
_HELD_BYTES = 2**22  # a thread opens so much, draws for all of it, then decodes and renders each


class _Plan(NamedTuple):
    """The rows of consecutive steps, end to end."""

    ids: np.ndarray
    draws: list[Draws]  # of each renderer
    blend: Blend | None
    patch_order: np.ndarray | None


class _Job(NamedTuple):
    batch: Batch
    chunks: list[Future[None]]


def host_batches(
    feed: Feed,
    shard: Shard = Shard(),  # noqa: B008
    *,
    threads: int,
    prefetch: int = 2,
) -> Generator[Batch]:
    """Yield the shard's part of each of the feed's batches, with up to `prefetch` more under way.

    The number of threads changes no bit of a batch. Closing the generator stops them.
    """
    if threads < 1 or prefetch < 0:
        raise UserError(
            f"The loader cannot work with threads={threads} and prefetch={prefetch}.\n"
            "Give it at least 1 thread, and a prefetch of 0 or more."
        )
    workers = _Workers(feed, shard, threads)
    try:
        jobs = workers.jobs()
        ahead: deque[_Job] = deque()
        for _ in range(len(feed)):
            ahead.extend(itertools.islice(jobs, prefetch + 1 - len(ahead)))
            for chunk in ahead[0].chunks:
                chunk.result()
            yield ahead.popleft().batch
    finally:
        workers.stop()


def _empty(column: Column) -> np.ndarray:
    return np.empty([length or 0 for length in column.shape], column.dtype)


class _Workers:
    def __init__(self, feed: Feed, shard: Shard, threads: int) -> None:
        from framework.augment import render  # Numba is slow to import

        self.feed, self.shard = feed, shard
        self.rows = shard_size(feed.batch_size, shard)
        self.columns = feed.columns(shard.parts)
        self.render_each, self.blend_pairs = render.render_each, render.blend_pairs
        self.renderers = [
            render.HostRenderer(entry, views.start)
            for entries in feed.policy.columns.values()
            for views, entry in entries
        ]
        storage = feed.source.storage()
        self.memory = None
        if isinstance(storage, InMemory):
            self.memory = InMemory(np.ascontiguousarray(storage.images), storage.labels)
        self.pack = storage if isinstance(storage, InPack) else None
        self.open: Callable[[int], tuple[LazyImage, int]] = partial(opened, feed.source)
        comes_again = len(feed) * feed.batch_size > feed.examples
        if feed.cached and comes_again and hasattr(feed.source, "open"):
            self.open = ImageCache(feed.source, min(shard.parts, _RANKS_ON_A_NODE)).open
        most = max(1, _CHUNK_VALUES // feed.policy.row_values)
        self.chunk_rows = min(most, math.ceil(self.rows / threads))
        if feed.policy.mix:
            self.chunk_rows += self.chunk_rows % 2  # partners stay together
        self.spare: dict[str, deque[np.ndarray]] = {x: deque(maxlen=2) for x in feed.policy.shapes}
        self.stopping = threading.Event()
        self.pool = ThreadPoolExecutor(threads, thread_name_prefix="loader")

    def jobs(self) -> Iterator[_Job]:
        """Start one more batch each time that one is asked for."""
        steps = range(self.feed.start, self.feed.stop)
        span = max(1, _PLAN_ROWS // self.rows)
        # A plan is queued before the chunks that wait for it, so even one thread cannot deadlock.
        upcoming = self.pool.submit(self._plan, steps[:span])
        for index in range(len(steps)):
            if index % span == 0:
                plan = upcoming
                if later := steps[index + span : index + 2 * span]:
                    upcoming = self.pool.submit(self._plan, later)
            batch = {
                name: self._images(name) if name in self.spare else _empty(column)
                for name, column in self.columns.items()
            }
            chunks = []
            for first in range(0, self.rows, self.chunk_rows):
                part = {name: rows[first : first + self.chunk_rows] for name, rows in batch.items()}
                offset = index % span * self.rows + first
                chunks.append(self.pool.submit(self._fill, part, plan, offset))
            yield _Job(batch, chunks)

    def stop(self) -> None:
        self.stopping.set()
        self.pool.shutdown(cancel_futures=True)
        for buffers in self.spare.values():
            buffers.clear()

    def _images(self, name: str) -> np.ndarray:
        """Return a buffer for a batch's images, reused once unreferenced: fresh pages are slow."""
        spare = self.spare[name]
        memory = spare.pop() if spare else _empty(self.columns[name])
        lent = np.frombuffer(memory.data, memory.dtype)  # every view of it keeps it alive
        weakref.finalize(lent, spare.append, memory)
        return lent.reshape(memory.shape)

    def _plan(self, steps: range) -> _Plan:
        rows = batch_rows(NUMPY, self.feed, np.array(steps), self.shard)
        policy = self.feed.policy
        samples = SampleIndex(self.feed.seed, rows.epoch.ravel(), rows.id.ravel())
        place = samples.seed, samples.epoch, rows.position.ravel()
        size: Sizes | None = self.memory.images.shape[1:3] if self.memory else None
        if self.pack:
            size = self.pack.places[samples.id, 1:3].T
        draws = [x.draw(x.policy.keys(NUMPY, *place), size, samples) for x in self.renderers]
        blend = policy.draw_blend(NUMPY, draws[0].key) if policy.mix else None
        patch_order = policy.draw_patch_order(NUMPY, *place) if policy.patches else None
        return _Plan(samples.id, draws, blend, patch_order)

    def _fill(self, part: Batch, planned: Future[_Plan], offset: int) -> None:
        """Fill some rows of a batch, which begin at `offset` in the plan."""
        plan = planned.result()
        self._render(part, plan, offset)
        rows = slice(offset, offset + len(part["id"]))
        if plan.patch_order is not None:
            part["patch_order"][:] = plan.patch_order[rows]
        if "target" in part:
            part["target"][:] = self.feed.targets_at(part["id"])
        if plan.blend and not self.stopping.is_set():
            self.blend_pairs(part["image"], plan.blend, rows)
            for name in part.keys() & MIXED:
                part[f"mix_{name}"][:] = part[name][np.arange(len(part[name])) ^ 1]
            part["mix_weight"][:] = plan.blend.weight[rows]

    def _render(self, part: Batch, plan: _Plan, offset: int) -> None:
        part["id"][:] = plan.ids[offset : offset + len(part["id"])]
        part["mask"][:] = part["id"] >= 0
        count = int(np.count_nonzero(part["mask"]))  # padding comes last
        part["label"][count:] = -1
        for name in self.spare:
            part[name][count:] = 0
        if not count:
            return
        ids, labels = part["id"][:count], part["label"][:count]
        outs = {x: part[x][:count].reshape(count, -1, *part[x].shape[-3:]) for x in self.spare}
        entries = [
            (renderer, outs[renderer.policy.name], draws.select(slice(offset, offset + count)))
            for renderer, draws in zip(self.renderers, plan.draws, strict=True)
        ]
        if self.memory:
            labels[:] = self.memory.labels[ids]
            for renderer, out, draws in entries:
                renderer.render_stack(out, self.memory.images, ids, draws)
            return
        if self.pack:
            labels[:] = self.pack.labels[ids]
            for renderer, out, draws in entries:
                renderer.render_flat(out, self.pack.pixels, self.pack.places[ids], draws)
            return

        images: list[LazyImage] = []
        held = 0
        for row, index in enumerate(ids.tolist()):
            if self.stopping.is_set():
                return
            image, labels[row] = self.open(index)
            images.append(image)
            held += image.held
            if held >= _HELD_BYTES or row == count - 1:
                rows = slice(row + 1 - len(images), row + 1)
                self.render_each([(x, out[rows], d.select(rows)) for x, out, d in entries], images)
                images, held = [], 0
