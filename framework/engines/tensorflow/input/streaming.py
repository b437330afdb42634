"""Reading TFDS shards in sequence, for data that is too far away to seek in."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from framework.config.schema import LoaderSettings
from framework.data.feed import Feed, Shard
from framework.data.source import InRecords
from framework.engines.tensorflow.input.errors import Columns, checked, traced
from framework.engines.tensorflow.input.namespace import TENSORFLOW
from framework.engines.tensorflow.input.reading import UNREADABLE, parse_record, stored_index
from framework.rng import keys
from framework.rng.namespace import NUMPY, Array, ArrayNamespace

_FILES_AT_ONCE = 32
_READ_BYTES = 8 * 2**20  # of one request to a bucket


class _Files(NamedTuple):
    """Holds, for each of a pipeline's files, which records are its own and the first one's id."""

    path: Array
    start: Array
    stop: Array
    first_id: Array


def stream_records(
    batches: tf.data.Dataset, feed: Feed, storage: InRecords, loader: LoaderSettings, shard: Shard
) -> tf.data.Dataset:
    """Fill each batch with the next examples: `id`, `name`, `label` and the encoded `data`."""
    rows = batches.element_spec["position"].shape[0]
    files = _own_files(storage, shard)
    if feed.shuffled:
        buffer = loader.shuffle_buffer or rows * (50 if max(feed.policy.size) <= 32 else 10)
        if not len(files.path):  # with fewer examples than pipelines, read the others'
            files = _own_files(storage, Shard())
        examples = _shuffled(files, storage, feed, shard, buffer, bool(loader.cache))
        ahead = -(-buffer // rows)  # lasts while the next group of files fills the buffer
    else:
        padding = {
            "id": tf.constant(-1, tf.int64),
            "name": "Padding",
            "label": tf.constant(-1, tf.int64),
            "data": tf.io.encode_png(tf.zeros((1, 1, 3), tf.uint8)),
        }
        examples = _read(files, storage, 1)
        examples = examples.concatenate(tf.data.Dataset.from_tensors(padding).repeat())
        examples, ahead = examples.skip(feed.start * feed.batch_size // shard.parts), 1

    def fill(batch: Columns, examples: Columns) -> Columns:
        if not feed.shuffled:  # an example gets the draws that it would get without streaming
            batch["position"] = stored_index(examples)
        return batch | examples

    examples = examples.batch(rows, drop_remainder=True).prefetch(ahead)
    return tf.data.Dataset.zip(batches, examples).map(traced(fill))


def _own_files(storage: InRecords, shard: Shard) -> _Files:
    """Cut the files down to the pipeline's consecutive share of the examples."""
    path, start, stop = map(np.array, zip(*storage.ranges(), strict=True))
    ends = np.cumsum(stop - start)
    low, high = (ends[-1] * part // shard.parts for part in (shard.part, shard.part + 1))
    shift = ends - stop  # from a record's number in its file to its id
    start, stop = np.maximum(start, low - shift), np.minimum(stop, high - shift)
    return _Files(*(column[start < stop] for column in (path, start, stop, start + shift)))


def _shuffled(
    files: _Files, storage: InRecords, feed: Feed, shard: Shard, buffer: int, cache: bool
) -> tf.data.Dataset:
    """Stream the examples from the feed's first step on, as an unbroken stream would.

    Each epoch deals the files into groups, and each group is shuffled alone, by its number. So a
    resumed stream reads only the beginning of one group again. A cached epoch is a single group.
    """
    sizes = files.stop - files.start
    groups = 1 if cache else -(-len(sizes) // _FILES_AT_ONCE)
    root = keys.fold(NUMPY, keys.root(NUMPY, feed.seed, keys.ORDER), shard.part)
    cached = _read(files, storage, _FILES_AT_ONCE).cache() if cache else None

    def file_keys(xp: ArrayNamespace, epoch: Array) -> Array:
        return keys.words(xp, keys.fold(xp, xp.integers(int(root)), epoch), len(sizes))

    def read_group(number: tf.Tensor) -> tf.data.Dataset:
        order = tf.argsort(file_keys(TENSORFLOW, number // groups), stable=True)
        chosen = order[tf.cast(number % groups, tf.int32) :: groups]
        group = _Files(*(tf.gather(column, chosen) for column in files))
        examples = _read(group, storage, _FILES_AT_ONCE) if cached is None else cached
        return _shuffle(examples, buffer, int(root), number + 1)

    epoch, skipped = divmod(feed.start * feed.batch_size // shard.parts, int(sizes.sum()))
    order, first = np.argsort(file_keys(NUMPY, epoch), kind="stable"), 0
    while skipped >= (size := sizes[order[first::groups]].sum()):
        first, skipped = first + 1, skipped - size
    return (
        tf.data.Dataset.counter(epoch * groups + first).flat_map(traced(read_group)).skip(skipped)
    )


def _shuffle(examples: tf.data.Dataset, buffer: int, seed: int, seed2: Array) -> tf.data.Dataset:
    """Shuffle by these seeds alone. The public `shuffle` mixes the process's global seed in."""
    specs = tf.nest.flatten(examples.element_spec)
    shuffled = tf.raw_ops.ShuffleDataset(
        input_dataset=tf.data.experimental.to_variant(examples),
        buffer_size=buffer,
        seed=seed,
        seed2=seed2,
        output_types=[spec.dtype for spec in specs],
        output_shapes=[spec.shape for spec in specs],
        reshuffle_each_iteration=False,
    )
    return tf.data.experimental.from_variant(shuffled, examples.element_spec)


def _read(files: _Files, storage: InRecords, at_once: int) -> tf.data.Dataset:
    """Take a record from each of `at_once` files in turn."""

    def read_file(file: _Files) -> tf.data.Dataset:
        def parse(number: tf.Tensor, record: tf.Tensor) -> Columns:
            name = tf.strings.join(["Record ", tf.as_string(number), " of ", file.path])
            record = checked({"record": record}, record != b"", name, UNREADABLE)["record"]
            example = {"id": file.first_id + number - file.start, "name": name}
            return example | parse_record(record, storage)

        records = tf.data.TFRecordDataset(file.path, buffer_size=_READ_BYTES).skip(file.start)
        # A file that ends early goes on with empty records, which are refused.
        records = records.concatenate(tf.data.Dataset.from_tensors(b"").repeat())
        numbers = tf.data.Dataset.range(file.start, file.stop)
        return tf.data.Dataset.zip(numbers, records).map(traced(parse))

    listed = tf.data.Dataset.from_tensor_slices(
        files._replace(path=tf.convert_to_tensor(files.path, tf.string))
    )
    return listed.interleave(
        traced(read_file), at_once, num_parallel_calls=at_once, deterministic=True
    )
