import numpy as np
import pytest
import tensorflow as tf

from framework.engines.tensorflow.optimizers import build_optimizer
from tests.engines import formulas

WEIGHTS, GRADIENTS = formulas.optimizer_problem()


def build(name):
    parameters = {key: tf.Variable(weight) for key, weight in WEIGHTS.items()}
    return build_optimizer(formulas.OPTIMIZERS[name], parameters, formulas.DECAYED), parameters


@pytest.mark.parametrize("name", formulas.OPTIMIZERS)
def test_updates_follow_the_formula(name):
    optimizer, parameters = build(name)
    for gradients, lr in zip(GRADIENTS, formulas.RATES, strict=True):
        optimizer.apply(gradients, lr)
    for key, expected in formulas.optimized(formulas.OPTIMIZERS[name]).items():
        np.testing.assert_allclose(parameters[key], expected, rtol=1e-12)


@pytest.mark.parametrize("name", ["lars", "sgd", "adamw"])
@pytest.mark.parametrize(("devices", "xla"), [(2, False), (1, True)])
def test_each_replica_updates_its_copy_and_a_disabled_step_leaves_no_trace(name, devices, xla):
    strategy = tf.distribute.MirroredStrategy([f"CPU:{index}" for index in range(devices)])
    with strategy.scope():
        optimizer, parameters = build(name)

    @tf.function(jit_compile=xla, autograph=False)
    def step(gradients, lr, enabled):
        strategy.run(optimizer.apply, (gradients, lr, enabled))

    overflowed = {key: weight * np.nan for key, weight in WEIGHTS.items()}
    for gradients, lr in zip(GRADIENTS, formulas.RATES, strict=True):
        step(overflowed, tf.constant(lr, tf.float64), tf.constant(False))
        step(gradients, tf.constant(lr, tf.float64), tf.constant(True))
    assert optimizer.variables["step"].numpy() == len(GRADIENTS)
    for key, expected in formulas.optimized(formulas.OPTIMIZERS[name]).items():
        copies = strategy.experimental_local_results(parameters[key])
        np.testing.assert_allclose([c.numpy() for c in copies], [expected] * devices, rtol=1e-12)


def test_a_parameter_without_a_gradient_is_not_decayed():
    optimizer, parameters = build("sgd")
    optimizer.apply({"kernel": None, "bias": np.ones(3)}, 0.1)
    np.testing.assert_array_equal(parameters["kernel"], WEIGHTS["kernel"])
    np.testing.assert_allclose(parameters["bias"], WEIGHTS["bias"] - 0.1)
