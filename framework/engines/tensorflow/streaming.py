"""Reading TFDS shards in sequence, for data that is too far away to seek in."""

from __future__ import annotations

import functools
import logging
import operator
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
import tensorflow as tf

from framework.data import keys
from framework.data.arrays import NUMPY
from framework.data.feed import Feed, Shard
from framework.data.source import InRecords
from framework.engines.tensorflow.input_errors import Columns, traced
from framework.engines.tensorflow.reading import stored_index
from framework.errors import UserError
from framework.offline import stay_offline

if TYPE_CHECKING:
    from framework.config.schema import LoaderSettings

_FILES_AT_ONCE = 32
_IMBALANCE = 1.1  # a pipeline with fewer examples than another shows each of them more often


def stream_records(
    batches: tf.data.Dataset, feed: Feed, storage: InRecords, loader: LoaderSettings, shard: Shard
) -> tf.data.Dataset:
    """Fill each batch with the next examples: `id`, `name`, `label` and the encoded `data`."""
    rows = batches.element_spec["position"].shape[0]
    if feed.shuffled:
        # The step is in the seed, so that a resumed run does not replay the opening batches.
        key = keys.fold(NUMPY, keys.root(NUMPY, feed.seed, keys.ORDER), feed.start)
        seed = int(keys.fold(NUMPY, key, shard.part))
        examples = _read(storage, shard, seed)
        if loader.cache:
            examples = examples.cache()
        buffer = loader.shuffle_buffer or rows * (50 if max(feed.policy.size) <= 32 else 10)
        examples = examples.shuffle(buffer, seed=seed).repeat()
    else:
        padding = {
            "id": tf.constant(-1, tf.int64),
            "name": "Padding",
            "label": tf.constant(-1, tf.int64),
            "data": tf.io.encode_png(tf.zeros((1, 1, 3), tf.uint8)),
        }
        examples = _read(storage, shard, None)
        examples = examples.concatenate(tf.data.Dataset.from_tensors(padding).repeat())
        examples = examples.skip(feed.start * feed.batch_size // shard.parts)

    def fill(batch: Columns, examples: Columns) -> Columns:
        if not feed.shuffled:  # an example gets the draws that it would get without streaming
            batch["position"] = stored_index(examples)
        return batch | examples

    examples = examples.batch(rows, drop_remainder=True).prefetch(1)
    return tf.data.Dataset.zip(batches, examples).map(traced(fill))


@contextmanager
def _without_deprecations() -> Iterator[None]:
    """TFDS logs a warning for each deprecated call that it makes itself."""

    def is_news(record: logging.LogRecord) -> bool:
        return "is deprecated" not in record.getMessage()

    with ExitStack() as restore:
        for logger in (logging.getLogger("absl"), tf.get_logger()):
            logger.addFilter(is_news)
            restore.callback(logger.removeFilter, is_news)
        yield


@_without_deprecations()
def _read(storage: InRecords, shard: Shard, seed: int | None) -> tf.data.Dataset:
    """The pipeline's own examples: with a seed from shuffled files, and without one in order."""
    tfds = _import_tfds()
    builder = tfds.builder_from_directory(storage.directory)
    files = builder.info.splits[storage.split].file_instructions
    config = tfds.ReadConfig(
        add_tfds_id=True,
        try_autocache=False,
        skip_prefetch=True,
        shuffle_seed=seed,
        interleave_cycle_length=1 if seed is None else _FILES_AT_ONCE,
        interleave_block_length=1,
        enable_ordering_guard=False,
    )
    counts = [sum(file.take for file in files[i :: shard.parts]) for i in range(shard.parts)]
    own = _own_examples(files, shard)
    if seed is not None and max(counts) <= _IMBALANCE * min(counts):
        config.input_context = tf.distribute.InputContext(shard.parts, shard.part)
    elif own:
        config.experimental_interleave_sort_fn = lambda _: own

    wanted = _nested({key: True for key in (storage.image_key, storage.label_key) if key})
    skip = _nested({storage.image_key: tfds.decode.SkipDecoding()})
    examples = builder.as_dataset(
        storage.split,
        shuffle_files=seed is not None,
        decoders=tfds.decode.PartialDecoding(wanted, decoders=skip),
        read_config=config,
    )
    if seed is None and not own:  # in training, such a pipeline reads the others' examples
        examples = examples.take(0)

    def select(example: Columns) -> Columns:
        label = _feature(example, storage.label_key) if storage.label_key else -1
        return {
            "id": _example_id(example["tfds_id"], files),
            "name": tf.strings.join(["Record ", example["tfds_id"], f" in {storage.directory}"]),
            "label": tf.cast(label, tf.int64),
            "data": _feature(example, storage.image_key),
        }

    return examples.map(traced(select))


def _import_tfds() -> Any:
    """TFDS, with its look-ups in Google's buckets and in the community index switched off."""
    stay_offline()
    try:
        import tensorflow_datasets as tfds
    except ImportError as error:
        raise UserError(
            "dataset.streaming=true needs TensorFlow Datasets.\n"
            "Run `pip install tensorflow-datasets`, or set dataset.streaming=false."
        ) from error
    from tensorflow_datasets.core import visibility
    from tensorflow_datasets.core.utils import gcs_utils

    gcs_utils._is_gcs_disabled = True
    visibility.set_availables([visibility.DatasetType.TFDS_PUBLIC])
    return tfds


def _nested(features: dict[str, Any]) -> dict[str, Any]:
    """A record's key `a/b` is `["a"]["b"]` to TFDS."""
    tree: dict[str, Any] = {}
    for key, value in features.items():
        *parents, leaf = key.split("/")
        functools.reduce(lambda node, name: node.setdefault(name, {}), parents, tree)[leaf] = value
    return tree


def _feature(example: Any, key: str) -> tf.Tensor:
    return functools.reduce(operator.getitem, key.split("/"), example)


def _own_examples(files: Sequence[Any], shard: Shard) -> list[Any]:
    """TFDS's file instructions, cut down to the shard's consecutive share of the examples.

    `tfds.even_splits` would give the first share the remainder of every part of `a+b`.
    """
    total = sum(file.take for file in files)
    low, high = (total * part // shard.parts for part in (shard.part, shard.part + 1))
    own = []
    for file in files:
        first, last = max(low, 0), min(high, file.take)
        if first < last:
            own.append(file.replace(skip=file.skip + first, take=last - first))
        low, high = low - file.take, high - file.take
    return own


def _example_id(tfds_id: tf.Tensor, files: Sequence[Any]) -> tf.Tensor:
    """The index in the source of the record that TFDS calls `<file name>__<number>`."""
    name = tf.strings.regex_replace(tfds_id, r"__\d+$", "")
    number = tf.strings.to_number(tf.strings.regex_replace(tfds_id, r"^.*__", ""), tf.int64)
    skips, takes = np.array([(file.skip, file.take) for file in files], np.int64).T
    within = number - skips
    holds = tf.equal(name, [file.basename() for file in files]) & (within >= 0) & (within < takes)
    return tf.reduce_max(tf.where(holds, within + (takes.cumsum() - takes), -1))
