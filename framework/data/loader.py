"""The host loader: threads read and render batches ahead of the consumer."""

from __future__ import annotations

import itertools
import math
import threading
import weakref
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from framework.augment.lazy_image import LazyImage
from framework.augment.operations.photometric import SampleIndex
from framework.data.feed import MIXED, Batch, Column, Feed, Shard
from framework.data.order import batch_rows, shard_size
from framework.data.source import InMemory, InPack, opened
from framework.errors import UserError
from framework.rng.namespace import NUMPY

if TYPE_CHECKING:
    from framework.augment.operations.mixing import Blend
    from framework.augment.render import Draws, Sizes

_PLAN_ROWS = 4096  # order and draws are computed for many steps at once, which spares the GIL
_CHUNK_VALUES = 2**22  # a thread's task renders at most this many: some tens of milliseconds
_HELD_BYTES = 2**22  # a thread opens so much, draws for all of it, then decodes and renders each


class _Plan(NamedTuple):
    """The rows of consecutive steps, end to end."""

    ids: np.ndarray
    draws: Draws
    blend: Blend | None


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
        from framework.augment.render import HostRenderer, blend_pairs  # Numba is slow to import

        self.feed, self.shard = feed, shard
        self.rows = shard_size(feed.batch_size, shard)
        self.columns = feed.columns(shard.parts)
        self.renderer, self.blend_pairs = HostRenderer(feed.policy), blend_pairs
        storage = feed.source.storage()
        self.memory = None
        if isinstance(storage, InMemory):
            self.memory = InMemory(np.ascontiguousarray(storage.images), storage.labels)
        self.pack = storage if isinstance(storage, InPack) else None
        most = max(1, _CHUNK_VALUES // math.prod(feed.policy.shape))
        self.chunk_rows = min(most, math.ceil(self.rows / threads))
        if feed.policy.mix:
            self.chunk_rows += self.chunk_rows % 2  # partners stay together
        self.spare: deque[np.ndarray] = deque(maxlen=2)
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
                name: self._images() if name == "image" else _empty(column)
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
        self.spare.clear()

    def _images(self) -> np.ndarray:
        """Return a buffer for a batch's images, reused once unreferenced: fresh pages are slow."""
        shape, dtype = (self.rows, *self.feed.policy.shape), self.feed.policy.dtype
        memory = self.spare.pop() if self.spare else np.empty(math.prod(shape), dtype)
        lent: np.ndarray = np.frombuffer(memory.data, dtype)  # every view of it keeps it alive
        weakref.finalize(lent, self.spare.append, memory)
        return lent.reshape(shape)

    def _plan(self, steps: range) -> _Plan:
        rows = batch_rows(NUMPY, self.feed, np.array(steps), self.shard)
        policy = self.feed.policy
        samples = SampleIndex(self.feed.seed, rows.epoch.ravel(), rows.id.ravel())
        key = policy.keys(NUMPY, samples.seed, samples.epoch, rows.position.ravel())
        size: Sizes | None = self.memory.images.shape[1:3] if self.memory else None
        if self.pack:
            size = self.pack.places[samples.id, 1:3].T
        blend = policy.draw_blend(NUMPY, key) if policy.mix else None
        return _Plan(samples.id, self.renderer.draw(key, size, samples), blend)

    def _fill(self, part: Batch, planned: Future[_Plan], offset: int) -> None:
        """Fill some rows of a batch, which begin at `offset` in the plan."""
        plan = planned.result()
        self._render(part, plan, offset)
        if "target" in part:
            part["target"][:] = self.feed.targets_at(part["id"])
        if plan.blend and not self.stopping.is_set():
            rows = slice(offset, offset + len(part["id"]))
            self.blend_pairs(part["image"], plan.blend, rows)
            for name in part.keys() & MIXED:
                part[f"mix_{name}"][:] = part[name][np.arange(len(part[name])) ^ 1]
            part["mix_weight"][:] = plan.blend.weight[rows]

    def _render(self, part: Batch, plan: _Plan, offset: int) -> None:
        part["id"][:] = plan.ids[offset : offset + len(part["id"])]
        part["mask"][:] = part["id"] >= 0
        count = int(np.count_nonzero(part["mask"]))  # padding comes last
        part["image"][count:], part["label"][count:] = 0, -1
        if not count:
            return
        ids, labels = part["id"][:count], part["label"][:count]
        out = part["image"][:count].reshape(count, -1, *part["image"].shape[-3:])
        draws = plan.draws.select(slice(offset, offset + count))
        if self.memory:
            labels[:] = self.memory.labels[ids]
            self.renderer.render_stack(out, self.memory.images, ids, draws)
            return
        if self.pack:
            labels[:] = self.pack.labels[ids]
            self.renderer.render_flat(out, self.pack.pixels, self.pack.places[ids], draws)
            return

        images: list[LazyImage] = []
        held = 0
        for row, index in enumerate(ids.tolist()):
            if self.stopping.is_set():
                return
            image, labels[row] = opened(self.feed.source, index)
            images.append(image)
            held += image.held
            if held >= _HELD_BYTES or row == count - 1:
                rows = slice(row + 1 - len(images), row + 1)
                self.renderer.render_each(out[rows], images, draws.select(rows))
                images, held = [], 0
