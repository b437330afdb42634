"""A feed as the input function that `tf.distribute` calls once for each input pipeline."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import tensorflow as tf

from framework.data.feed import Feed, Shard
from framework.data.graph_support import check_graph_feed
from framework.data.order import shard_size
from framework.engines.tensorflow.graph_loader import graph_dataset
from framework.engines.tensorflow.host_dataset import batch_spec, host_dataset
from framework.engines.tensorflow.input_errors import explain
from framework.errors import UserError

if TYPE_CHECKING:
    from framework.config.schema import LoaderSettings

__all__ = ["explain", "make_input_fn"]


def make_input_fn(
    feed: Feed, loader: LoaderSettings
) -> Callable[[tf.distribute.InputContext], tf.data.Dataset]:
    """The function for `strategy.distribute_datasets_from_function`.

    A pipeline serves consecutive replicas, and at each step yields one batch for each in turn. So
    replica r of R gets rows r*B/R to (r+1)*B/R of the global batch. Every shape is static.
    """
    if loader.name == "graph":
        check_graph_feed(feed)
    elif feed.streaming:
        raise UserError(
            f"dataset.streaming=true does not work with loader={loader.name}.\n"
            "Use loader=graph, or set dataset.streaming=false."
        )

    def input_fn(context: tf.distribute.InputContext | None = None) -> tf.data.Dataset:
        context = context or tf.distribute.InputContext()
        shard = Shard(context.input_pipeline_id, context.num_input_pipelines)
        replicas, uneven = divmod(context.num_replicas_in_sync, shard.parts)
        if uneven:
            raise UserError(
                f"{shard.parts} input pipelines cannot serve {context.num_replicas_in_sync} "
                "replicas equally.\nUse the same number of devices on every host."
            )
        rows = shard_size(feed.batch_size, Shard(0, context.num_replicas_in_sync))
        if not len(feed):
            spec = batch_spec(feed, rows)
            blank = tf.nest.map_structure(lambda x: tf.zeros(x.shape, x.dtype), spec)
            return tf.data.Dataset.from_tensors(blank).take(0)
        build = graph_dataset if loader.name == "graph" else host_dataset
        batches = build(feed, loader, shard, rows)
        return batches.apply(tf.data.experimental.assert_cardinality(len(feed) * replicas))

    return input_fn
