"""The host loader's batches as a `tf.data` dataset."""

from __future__ import annotations

import atexit
import threading
import time
import weakref
from collections.abc import Generator
from contextlib import closing
from typing import TYPE_CHECKING, Any

import tensorflow as tf

from framework.data.feed import Batch, Feed, Shard
from framework.data.loader import host_batches
from framework.engines.tensorflow.input_errors import carried
from framework.errors import UserError

if TYPE_CHECKING:
    from framework.config.schema import LoaderSettings

_IDLE_SECONDS = 1.0  # a generator that nobody has resumed for this long sits behind a full buffer

_exiting = threading.Event()
_generators: weakref.WeakSet[Any] = weakref.WeakSet()  # those that TensorFlow still holds


def host_dataset(feed: Feed, loader: LoaderSettings, shard: Shard, rows: int) -> tf.data.Dataset:
    """The shard's part of each of the feed's batches, cut into batches of `rows`."""

    def generate() -> Generator[Batch]:
        batches = host_batches(feed, shard, threads=loader.threads or 1, prefetch=loader.prefetch)
        try:
            with closing(batches):
                for batch in batches:
                    for first in range(0, len(batch["id"]), rows):
                        yield {key: values[first : first + rows] for key, values in batch.items()}
                        if _exiting.is_set():
                            return
        except UserError as error:
            raise carried(error) from None

    def start() -> Generator[Batch]:
        _generators.add(generator := generate())
        return generator

    return tf.data.Dataset.from_generator(start, output_signature=batch_spec(feed, rows))


def batch_spec(feed: Feed, rows: int) -> dict[str, tf.TensorSpec]:
    return {
        "image": tf.TensorSpec((rows, *feed.policy.shape), tf.float32),
        "label": tf.TensorSpec((rows,), tf.int64),
        "id": tf.TensorSpec((rows,), tf.int64),
        "mask": tf.TensorSpec((rows,), tf.bool),
    }


@atexit.register
def _let_prefetching_end() -> None:
    """Wait until TensorFlow's threads have left Python for good.

    A thread that asks for the GIL while the interpreter shuts down never returns, and the
    iterator that owns the thread would wait for it for ever.
    """
    _exiting.set()
    if not _generators:
        return
    deadline = time.monotonic() + _IDLE_SECONDS
    while _generators and time.monotonic() < deadline:
        if any(generator.gi_running for generator in list(_generators)):
            deadline = time.monotonic() + _IDLE_SECONDS
        time.sleep(0.01)
    time.sleep(0.2)  # the call that dropped the last generator has yet to return
