"""Logical devices with different data, against one device with all of it."""

from functools import cache

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.eager import context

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
from tests.engines.tensorflow.strategies import mirrored

IMAGES = np.random.default_rng(0).random((6, 2, 9, 9, 3))  # [B,views,H,W,C]
# Far from 0, where E[x^2] - E[x]^2 fails in float32; and each row has another mean.
MAPS = np.random.default_rng(1).normal(size=(6, 5, 5, 3)) + 1000 + np.arange(6)[:, None, None, None]
MAPS = MAPS.astype(np.float32)


def on_each(strategy, function, data, xla=False):
    """Run `function` on each replica's share of the rows, and list the results."""
    shares = np.split(data, strategy.num_replicas_in_sync)
    shared = strategy.experimental_distribute_values_from_function(
        lambda replica: tf.constant(shares[replica.replica_id_in_sync_group])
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


@pytest.mark.typical("2-False")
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


def penalised(normalise, scale, x):
    """The gradients of a loss and of its gradient penalty."""
    with tf.GradientTape() as outer:
        outer.watch(x)
        with tf.GradientTape() as inner:
            inner.watch(x)
            loss = tf.reduce_sum(tf.sin(normalise(x) + x))
        slope = inner.gradient(loss, x)
        penalty = tf.reduce_sum(slope**2)
    return slope, *outer.gradient(penalty, [x, scale])


@pytest.mark.parametrize(("devices", "xla"), [(3, False), (1, True)])
def test_first_and_second_derivatives_are_those_of_the_formula(devices, xla):
    maps, scale = IMAGES[:, 0], tf.Variable(tf.fill([3], np.float64(0.5)))

    def formula(x):
        centred = x - tf.reduce_mean(x, [0, 1, 2])
        return scale * centred / tf.sqrt(tf.reduce_mean(centred**2, [0, 1, 2]) + 1e-5)

    expected = penalised(formula, scale, tf.constant(maps))
    with (strategy := mirrored(devices)).scope():
        norm = BatchNorm(3, scale=0.5, dtype="float64")

    def ours(x):
        return penalised(lambda x: norm(x, training=True), norm.weight.value, x)

    slopes, dxs, dscales = zip(*on_each(strategy, ours, maps, xla), strict=True)
    found = np.concatenate(slopes), np.concatenate(dxs), np.sum(dscales, axis=0)
    for actual, wanted in zip(found, expected, strict=True):
        np.testing.assert_allclose(actual, wanted, rtol=1e-9, atol=1e-11)


def test_the_backward_pass_keeps_no_float32_copy_of_an_activation():
    with (strategy := mirrored(2)).scope():
        norm = BatchNorm(3, dtype="mixed_float16")

    def gradient(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = tf.sin(norm(x, training=True))
        return tape.gradient(y, x)

    with context.collect_graphs(optimized=True) as graphs:
        on_each(strategy, gradient, IMAGES[:, 0].astype(np.float16))
    nodes = {node.name: node for graph in graphs for node in graph.node}

    @cache
    def is_backward(name):
        node = nodes[name.lstrip("^").partition(":")[0]]
        return node.op == "Cos" or any(map(is_backward, node.input))

    # Each replica widens its input once in each pass. Merged, the first copy would have to last.
    widening = [n for n in nodes.values() if n.op == "Cast" and n.attr["SrcT"].type == tf.half]
    of_input = [n for n in widening if not is_backward(n.input[0])]
    assert sorted(is_backward(node.name) for node in of_input) == [False, False, True, True]


@pytest.mark.parametrize(("devices", "xla"), [(2, False), (1, True)])
def test_gradients_inside_a_loop_of_the_graph_are_the_fused_kernels(devices, xla):
    parts = tf.constant(IMAGES.swapaxes(0, 1), tf.float32)
    with (strategy := mirrored(devices)).scope():
        norm = BatchNorm(3)

    def gradient(normalise, x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = tf.sin(normalise(x) + x)
        return tape.gradient(y, x)

    def ours(x):
        own = tf.gather(tf.reshape(x, [devices, -1, *x.shape[1:]]), replica_index())
        return gather(gradient(lambda x: norm(x, training=True), own))

    def add(part, total):
        found = strategy.run(ours, (parts[part],))
        return part + 1, total + strategy.experimental_local_results(found)[0]

    @tf.function(jit_compile=xla, autograph=False)
    def looped():
        return tf.while_loop(lambda part, _: part < 2, add, (0, tf.zeros_like(parts[0])))[1]

    expected = sum(gradient(lambda x: norm._fused(x)[0], x) for x in parts)
    np.testing.assert_allclose(looped(), expected, atol=1e-4)
