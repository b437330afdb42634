import random

import keras
import numpy as np
import pytest
import tensorflow as tf

from framework.config.network import Architecture, HeadSettings, ModelSettings
from framework.engines.tensorflow.models.network import build_network
from framework.engines.tensorflow.weights import export_weights, import_weights, named_variables
from framework.errors import UserError

IMAGES = tf.constant(np.random.default_rng(0).random((4, 8, 8, 3), np.float32))


def small(classes=5, **head):
    return Architecture(ModelSettings(depth=10, width=0.25), 8, classes, HeadSettings(**head))


class OwnEncoder(keras.Layer):
    out_features = 6

    def __init__(self, model, image_size, dtype):
        super().__init__(dtype=dtype)
        self.body = keras.Sequential([keras.layers.Conv2D(6, 3, dtype=dtype)])
        self.norm = keras.layers.BatchNormalization(dtype=dtype)

    def call(self, images, training=False):
        return tf.reduce_mean(self.norm(self.body(images), training=training), [1, 2])


@pytest.mark.parametrize(
    ("mode", "selector", "widths"),
    [("none", 0, [128]), ("linear", -1, [128, 7]), ("nonlinear", 1, [128, 128, 128, 7])],
)
def test_head_modes(mode, selector, widths):
    network = build_network(small(mode=mode, out_dim=7, selector=selector), 0)
    with tf.GradientTape() as tape:
        features, projection, logits = network.outputs(IMAGES, training=True)
    activations = network.head(features, training=True)
    assert [x.shape[1] for x in activations] == widths
    assert all(np.min(x) == 0 for x in activations[1:-1])
    assert (np.min(projection) < 0) == (mode != "none")
    np.testing.assert_array_equal(features, network(IMAGES, training=True))
    np.testing.assert_array_equal(projection, activations[-1])
    np.testing.assert_array_equal(logits, network.classifier(activations[selector]))
    gradients = tape.gradient(logits, named_variables(network, trainable_only=True))
    reached = {name for name, gradient in gradients.items() if gradient is not None}
    assert reached == {"classifier.weight", "classifier.bias"}


def test_without_classes_there_is_no_classifier():
    network = build_network(small(classes=0), 0)
    assert network.classifier is None
    assert network.outputs(IMAGES)[2] is None


def test_the_seed_alone_decides_the_weights():
    before = random.getstate()
    first = export_weights(build_network(small(), 1))
    assert random.getstate() == before
    random.random()
    np.testing.assert_equal(export_weights(build_network(small(), 1, "float64")), first)
    other = export_weights(build_network(small(), 2))
    assert (other["classifier.weight"] != first["classifier.weight"]).all()
    assert (first["head.blocks.0.linear.weight"] != first["head.blocks.1.linear.weight"]).all()


@pytest.mark.parametrize(
    ("precision", "stored"),
    [("float64", "float64"), ("bfloat16", "float32"), ("float16", "float32")],
)
def test_precision_reaches_every_layer_and_not_the_global_policy(precision, stored):
    model = ModelSettings(depth=10, width=0.125, stem="imagenet", sk_ratio=0.1, se_ratio=0.1)
    network = build_network(Architecture(model, 8, 2), 0, precision)
    with tf.GradientTape() as tape:
        outputs = network.outputs(IMAGES, training=True)
    gradients = tape.gradient(outputs, named_variables(network, trainable_only=True))
    assert {x.dtype.name for x in outputs} == {precision}
    assert {x.dtype.name for x in gradients.values()} == {stored}
    assert {x.dtype.name for x in export_weights(network).values()} == {stored}
    assert keras.config.dtype_policy().name == "float32"


def test_weights_that_do_not_fit_change_nothing():
    network = build_network(small(), 0)
    before = export_weights(network)
    with pytest.raises(UserError, match=r"classifier\.weight is \[6, 128\], not \[5, 128\]"):
        import_weights(network, export_weights(build_network(small(classes=6), 1)))
    np.testing.assert_equal(export_weights(network), before)


@pytest.mark.filterwarnings("ignore:`build.*` was called on layer")
def test_a_users_encoder_of_keras_layers_gets_torchs_names():
    architecture = Architecture(ModelSettings(_target_=f"{__name__}.OwnEncoder"), 8, 2)
    first, second = build_network(architecture, 0), build_network(architecture, 1)
    np.testing.assert_equal(export_weights(build_network(architecture, 0)), export_weights(first))
    first.outputs(IMAGES, training=True)
    arrays = export_weights(first)
    assert arrays["encoder.body.0.weight"].shape == (6, 3, 3, 3)
    assert arrays["encoder.norm.running_mean"].any()
    import_weights(second, arrays)
    np.testing.assert_array_equal(first(IMAGES), second(IMAGES))


def test_a_weight_without_a_name_is_not_dropped_silently():
    network = build_network(small(), 0)
    network._hidden = keras.Variable(np.ones(2), name="stray")
    with pytest.raises(UserError, match="stray"):
        export_weights(network)
