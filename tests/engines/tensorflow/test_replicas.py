"""Logical devices with different data, against one device with all of it."""

import numpy as np
import pytest
import tensorflow as tf

from framework.config.network import Architecture, ModelSettings
from framework.engines.tensorflow.distributed import (
    gather,
    replica_count,
    replica_index,
    replica_sum,
)
from framework.engines.tensorflow.losses import nt_xent
from framework.engines.tensorflow.models.network import build_network
from framework.engines.tensorflow.models.norm import BatchNorm
from framework.engines.tensorflow.weights import export_weights, import_weights, named_variables
from tests.engines import formulas

IMAGES = np.random.default_rng(0).random((6, 2, 9, 9, 3))  # [B,views,H,W,C]
# Far from 0, where E[x^2] - E[x]^2 fails in float32; and each row has another mean.
MAPS = np.random.default_rng(1).normal(size=(6, 5, 5, 3)) + 1000 + np.arange(6)[:, None, None, None]
MAPS = MAPS.astype(np.float32)


def mirrored(devices):
    # With the default reduction, the strategies of one process clash over their collective keys.
    names = [f"CPU:{index}" for index in range(devices)]
    return tf.distribute.MirroredStrategy(names, tf.distribute.ReductionToOneDevice())


def on_each(strategy, function, data, xla=False):
    """Run `function` on each replica's share of the rows, and list the results."""
    shares = np.split(data, strategy.num_replicas_in_sync)
    shared = strategy.experimental_distribute_values_from_function(
        lambda context: tf.constant(shares[context.replica_id_in_sync_group])
    )
    run = tf.function(lambda x: strategy.run(function, (x,)), jit_compile=xla, autograph=False)
    return tf.nest.map_structure(np.asarray, strategy.experimental_local_results(run(shared)))


def simclr_step(devices, xla=False):
    strategy = mirrored(devices)
    with strategy.scope():
        architecture = Architecture(ModelSettings(depth=10, width=0.125), 9, 0)
        network = build_network(architecture, 0, "float64")
    import_weights(network, formulas.disturbed(export_weights(network)))

    def step(images):
        with tf.GradientTape() as tape:
            views = tf.concat(tf.unstack(images, axis=1), axis=0)
            metrics = nt_xent(*tf.split(network.outputs(views, training=True)[1], 2), 0.5)
        gradients = tape.gradient(metrics[0], named_variables(network, trainable_only=True))
        return {"metrics": tf.stack(metrics), **gradients}

    results = on_each(strategy, step, IMAGES, xla)
    mean = {name: np.mean([result[name] for result in results], axis=0) for name in results[0]}
    return mean | {name: x for name, x in export_weights(network).items() if "running" in name}


@pytest.fixture(scope="module")
def one_device():
    return simclr_step(1)


@pytest.mark.parametrize(("devices", "xla"), [(2, False), (1, True)])
def test_the_mean_of_the_replicas_is_one_devices_step(one_device, devices, xla):
    actual = simclr_step(devices, xla)
    for name, expected in one_device.items():
        np.testing.assert_allclose(actual[name], expected, rtol=1e-9, atol=1e-11, err_msg=name)


def test_outside_a_replica_there_is_only_one():
    x = tf.ones(2)
    with mirrored(2).scope():
        assert (replica_count(), int(replica_index())) == (1, 0)
        assert gather(x) is x
        assert replica_sum(x) is x


def test_gradients_return_to_the_replica_that_owns_the_rows():
    def collectives(x):
        with tf.GradientTape(persistent=True) as tape:
            tape.watch(x)
            joined, total = gather(x), replica_sum(x)
            weighted = joined * tf.range(4.0) * tf.cast(replica_index() + 1, tf.float32)
        assert (joined.shape, total.shape) == ([4], [2])
        return joined, total, tape.gradient(weighted, x), tape.gradient(total, x)

    first, second = on_each(mirrored(2), collectives, np.float32([1, 2, 11, 12]))
    np.testing.assert_equal(first, ([1, 2, 11, 12], [12, 14], [0, 3], [2, 2]))
    np.testing.assert_equal(second, ([1, 2, 11, 12], [12, 14], [6, 9], [2, 2]))


@pytest.mark.parametrize("global_bn", [True, False])
def test_statistics_survive_a_large_mean_and_keep_one_running_copy(global_bn):
    strategy = mirrored(3)
    with strategy.scope():
        norm = BatchNorm(3, global_bn)
    outputs = on_each(strategy, lambda x: norm(x, training=True), MAPS)
    spans = np.split(MAPS, 1 if global_bn else 3)
    y, *statistics = zip(*map(formulas.batch_norm, spans), strict=True)
    np.testing.assert_allclose(np.concatenate(outputs), np.concatenate(y), atol=5e-4)
    for running, expected in zip((norm.running_mean, norm.running_var), statistics, strict=True):
        copies = [copy.numpy() for copy in strategy.experimental_local_results(running.value)]
        np.testing.assert_allclose(copies[0], np.mean(expected, axis=0), rtol=2e-5)
        np.testing.assert_array_equal(copies, [copies[0]] * 3)
