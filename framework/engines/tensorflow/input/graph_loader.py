"""The graph loader: order, draws, reading, decoding and rendering as `tf.data` operations only.

Between the stages a batch is a dict of columns. It starts with `epoch`, `position` and `id`.
"""

import math
from collections.abc import Callable

import tensorflow as tf

from framework.augment.operations.photometric import SampleIndex
from framework.augment.policy import Policy
from framework.config.schema import LoaderSettings
from framework.data.feed import Feed, Shard
from framework.data.order import batch_rows
from framework.data.source import InFiles, InMemory, InPack, reading_of
from framework.engines.tensorflow.input.decoding import UNDECODABLE, decode, measure
from framework.engines.tensorflow.input.errors import Columns, each_row, traced
from framework.engines.tensorflow.input.namespace import TENSORFLOW
from framework.engines.tensorflow.input.photometric import blend_pairs, mixed_columns, stacked
from framework.engines.tensorflow.input.reading import name_files, read_records, stored_index
from framework.engines.tensorflow.input.render import Draws, render_batch, render_image
from framework.engines.tensorflow.input.streaming import stream_records

_CHUNK_VALUES = 2**19  # small images are rendered this many values at a time, to stay in cache


def graph_dataset(feed: Feed, loader: LoaderSettings, shard: Shard, rows: int) -> tf.data.Dataset:
    """Return the shard's part of each of the feed's batches, cut into batches of `rows`."""
    storage = feed.source.storage()
    assert not isinstance(storage, InPack | None), "check_graph_feed refuses such a source"
    threads = loader.threads or tf.data.AUTOTUNE
    batches = _order(feed, shard, rows)
    if isinstance(storage, InMemory):
        batches = _render_stored(batches, feed, storage, threads)
    else:
        if isinstance(storage, InFiles):
            batches = name_files(batches, storage)
        elif feed.streaming:
            batches = stream_records(batches, feed, storage, loader, shard)
        else:
            batches = read_records(batches, storage).prefetch(1)
        batches = _render_encoded(batches, feed, threads)

    def deliver(batch: Columns) -> Columns:
        policy, mask = feed.policy, batch["id"] >= 0
        columns = {x: batch[x] if feed.shuffled else _padded(batch[x], mask) for x in policy.shapes}
        columns |= {"label": tf.where(mask, batch["label"], -1), "id": batch["id"], "mask": mask}
        if policy.patches:
            columns["patch_order"] = policy.draw_patch_order(TENSORFLOW, *_place(feed, batch))
        if feed.targets is not None:
            targets = tf.gather(feed.targets, stored_index(batch))
            columns["target"] = tf.where(mask[:, None], targets, math.nan)
        if policy.mix:
            blend = policy.draw_blend(TENSORFLOW, policy.keys(TENSORFLOW, *_place(feed, batch)))
            columns |= {"image": blend_pairs(batch["image"], blend)} | mixed_columns(columns, blend)
        return columns

    batches = batches.map(traced(deliver))
    if loader.prefetch:
        batches = batches.prefetch(loader.prefetch * feed.batch_size // shard.parts // rows)
    options = tf.data.Options()
    options.deterministic = True
    if loader.threads:
        options.threading.private_threadpool_size = loader.threads
    options.threading.max_intra_op_parallelism = 1  # or sums would depend on the machine's cores
    return batches.with_options(options)


def _order(feed: Feed, shard: Shard, rows: int) -> tf.data.Dataset:
    def at(step: tf.Tensor) -> Columns:
        order = batch_rows(TENSORFLOW, feed, step, shard)
        columns = {"epoch": order.epoch, "position": order.position}
        if not feed.streaming:
            columns["id"] = order.id
        return {key: tf.reshape(column, (-1, rows)) for key, column in columns.items()}

    return tf.data.Dataset.range(feed.start, feed.stop).map(traced(at)).unbatch()


def _padded(images: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    real = tf.reshape(mask, (-1, *[1] * (images.shape.rank - 1)))
    return tf.cond(tf.reduce_all(mask), lambda: images, lambda: tf.where(real, images, 0.0))


def _place(feed: Feed, batch: Columns) -> tuple[int, tf.Tensor, tf.Tensor]:
    return feed.seed, batch["epoch"], batch["position"]


def _draw(feed: Feed, batch: Columns, height: tf.Tensor, width: tf.Tensor) -> tuple[Draws, ...]:
    """Draw for each of the policy's entries."""

    def draw(policy: Policy) -> Draws:
        key = policy.keys(TENSORFLOW, *_place(feed, batch))
        return Draws(
            policy.draw_box(TENSORFLOW, key, height, width),
            policy.draw_window(TENSORFLOW, key, height, width) if policy.windowed else (),
            policy.draw_photometric(
                TENSORFLOW, key, SampleIndex(feed.seed, batch["epoch"], batch["id"])
            ),
        )

    return tuple(map(draw, feed.policy.entries))


def _images(
    feed: Feed, draws: tuple[Draws, ...], render: Callable[[Policy, Draws], tf.Tensor]
) -> Columns:
    """Render each entry, and stack those of one name."""
    entries = list(zip(feed.policy.entries, draws, strict=True))
    return {
        name: stacked([render(entry, own) for entry, own in entries if entry.name == name])
        for name in feed.policy.shapes
    }


def _kept(feed: Feed, columns: Columns, *more: str) -> Columns:
    """Select the columns that are still needed once the images are rendered."""
    for_draws = ("epoch", "position") if feed.policy.mix or feed.policy.patches else ()
    return {key: columns[key] for key in ("id", *for_draws, *more)}


def _render_stored(
    batches: tf.data.Dataset, feed: Feed, storage: InMemory, threads: int
) -> tf.data.Dataset:
    images, labels = tf.constant(storage.images), tf.constant(storage.labels, tf.int64)
    rows = batches.element_spec["id"].shape[0]
    # A chunk never spans two batches, so that a resumed run rounds exactly as an unbroken one.
    most = max(1, _CHUNK_VALUES // feed.policy.row_values)
    chunk = max(size for size in range(1, most + 1) if rows % size == 0)

    def plan(batch: Columns) -> tuple[Columns, tuple[Draws, ...]]:
        planned = (batch, _draw(feed, batch, *images.shape[1:3]))
        return tf.nest.map_structure(lambda x: tf.reshape(x, (-1, chunk, *x.shape[1:])), planned)

    def render(part: Columns, draws: tuple[Draws, ...]) -> Columns:
        index = stored_index(part)
        pixels = tf.gather(images, index)
        views = _images(feed, draws, lambda entry, own: render_batch(entry, pixels, own))
        return views | {"label": tf.gather(labels, index)} | _kept(feed, part)

    def join(parts: Columns) -> Columns:
        return {key: tf.reshape(x, (rows, *x.shape[2:])) for key, x in parts.items()}

    chunks = batches.map(traced(plan)).unbatch().map(traced(render), num_parallel_calls=threads)
    return chunks.batch(rows // chunk, drop_remainder=True).map(traced(join))


def _render_encoded(batches: tf.data.Dataset, feed: Feed, threads: int) -> tf.data.Dataset:
    """Decode and render row by row. Sizes come from the headers, so a batch is drawn at once."""
    reading = reading_of(feed.source)

    def inspect(row: Columns) -> Columns:
        data = row["data"] if "data" in row else tf.io.read_file(row["name"])
        size, orientation = measure(data, reading)
        return row | {"data": data, "size": size, "orientation": orientation}

    def plan(batch: Columns) -> Columns:
        return batch | {"draws": _draw(feed, batch, *tf.unstack(batch["size"], axis=1))}

    def render(row: Columns) -> Columns:
        pixels, white = decode(row["data"], row["orientation"], reading)
        views = _images(feed, row["draws"], lambda x, own: render_image(x, pixels, white, own))
        return views | _kept(feed, row, "label", "row")

    batches = each_row(batches, lambda rows: rows.map(traced(inspect)), UNDECODABLE, threads)
    batches = batches.map(traced(plan)).prefetch(1)
    return each_row(batches, lambda rows: rows.map(traced(render)), UNDECODABLE, threads)
