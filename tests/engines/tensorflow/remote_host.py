"""A stand-in for a pod: `serve ADDRESS` is a host, and `ADDRESS TFDS FOLDER` its coordinator.

The host imports nothing of ours, so a dataset that calls Python cannot run on it.
"""

import pickle
import sys
from pathlib import Path

import tensorflow as tf


def feeds(records, folder):
    from framework.augment.policy import build_policy
    from framework.data.feed import Feed
    from tests.augment.reference import SIMCLR, op
    from tests.engines.tensorflow.inputs import open_records, small_pictures, write_pngs

    simclr = build_policy(SIMCLR, image_size=20, views=None)
    crop = build_policy([op("SimclrCrop")], image_size=5, views=2)
    memory, shards = small_pictures(7), open_records(records, "train[120:130]")
    return {
        "memory": Feed(memory, simclr, batch_size=4, start=1, stop=4),
        "files": Feed(write_pngs(memory.images, folder), simclr, batch_size=4, stop=2),
        "records": Feed(shards, crop, batch_size=4, stop=3),
        "streamed": Feed.one_pass(shards, crop, batch_size=4, streaming=True),
    }


def coordinate(cluster, records, folder):
    from framework.config.schema import LoaderSettings
    from framework.engines.tensorflow.input_factory import make_input_fn

    tf.config.experimental_connect_to_cluster(cluster)
    strategy = tf.distribute.OneDeviceStrategy("/job:worker/replica:0/task:0/device:CPU:0")
    results = {}
    for name, feed in feeds(records, folder).items():
        input_fn = make_input_fn(feed, LoaderSettings(name="graph", threads=2))
        iterator = iter(strategy.distribute_datasets_from_function(input_fn))
        steps = [next(iterator) for _ in range(len(feed))]
        batches = [{key: x.numpy() for key, x in step.items()} for step in steps]
        results[name] = steps[0]["image"].device, batches
    (folder / "results.pickle").write_bytes(pickle.dumps(results))


if __name__ == "__main__":
    if sys.argv[1] == "serve":
        tf.distribute.Server({"worker": sys.argv[2:]}, "worker", 0, protocol="grpc").join()
    else:
        coordinate(tf.train.ClusterSpec({"worker": sys.argv[1:2]}), *map(Path, sys.argv[2:]))
