"""Prediction, export and plain Keras models on TensorFlow."""

import json

import keras
import numpy as np
import pytest
import tensorflow as tf

import framework
from framework.config.network import Architecture, HeadSettings, ModelSettings
from framework.engines.tensorflow.models.network import build_network
from framework.engines.tensorflow.weights import export_weights, import_weights
from tests.commands.cases import (
    CLASSES,
    PREPROCESSING,
    call,
    classifier,
    generators,
    rows_of,
    write_images,
    write_weights,
)

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return write_weights(tmp_path_factory.mktemp("run"), "tensorflow", classifier())


def test_predictions_are_the_networks(run, tmp_path):
    images = write_images(tmp_path, ["a.png", "b.png"])
    given = f"run={run}", f"input={tmp_path}", f"output={tmp_path}/o.csv", "engine=tensorflow"
    found = [float(row["probability"]) for row in rows_of(call("predict", *given))]
    logits = framework.load(run, "tensorflow").outputs(images)[2]
    np.testing.assert_allclose(found, np.max(tf.nn.softmax(logits), 1), atol=1e-5)


def test_a_saved_model_holds_the_classifier_with_its_preprocessing(run, tmp_path):
    path = call("export", f"run={run}", "format=saved_model", f"output={tmp_path}/saved")
    images = write_images(tmp_path, ["a.png", "b.png"])
    expected = framework.load(run, "tensorflow").outputs(images)[2]
    model = tf.saved_model.load(path)
    np.testing.assert_allclose(model.serve(images)["logits"], expected, atol=1e-5)
    notes = json.loads((path / "assets.extra/tandem.json").read_text())
    assert (notes["preprocessing"]["image_size"], notes["classes"]) == (8, list(CLASSES))


def test_the_fast_network_can_be_saved(tmp_path):
    model = framework.compose("classify", ["model=airbench_quarter", "image_size=32"]).model
    architecture = Architecture(model, 32, 3, HeadSettings(mode="none"))
    write_weights(tmp_path, "tensorflow", architecture, PREPROCESSING | {"image_size": 32})
    path = call("export", f"run={tmp_path}", "format=saved_model", f"output={tmp_path}/saved")
    saved = tf.saved_model.load(path)
    assert saved.serve(tf.zeros((2, 32, 32, 3)))["logits"].shape == (2, 3)


def test_a_saved_generator_replaces_the_last_and_takes_other_sizes(tmp_path):
    gan = write_weights(tmp_path / "gan", "tensorflow", generators())
    given = f"run={gan}", "format=saved_model", f"output={tmp_path}/saved"
    call("export", *given, "direction=b2a")
    model = tf.saved_model.load(call("export", *given))
    images = np.random.default_rng(0).random((1, 20, 44, 1), np.float32)
    expected = framework.load(gan, "tensorflow")(images)
    np.testing.assert_allclose(model.serve(images)["translated"], expected, atol=1e-4)
    assert {path.name for path in tmp_path.iterdir()} == {"gan", "saved", "use_saved.py"}


def attention(width):
    images = keras.Input((None, None, 3))
    x = keras.layers.BatchNormalization()(keras.layers.DepthwiseConv2D(3)(images))
    x = keras.layers.Dropout(0.1)(keras.layers.Conv2D(width, 3, strides=2)(x))
    return keras.Model(images, keras.layers.MultiHeadAttention(1, 2)(x, x))


def test_a_keras_model_of_ones_own_gets_heat_maps(tmp_path):
    model = ModelSettings(f"{__name__}.attention", "own", options={"width": 5})
    write_weights(tmp_path, "tensorflow", Architecture(model, 8, 3, HeadSettings(mode="none")))
    write_images(tmp_path / "in", ["a.png"])
    given = f"run={tmp_path}", f"input={tmp_path}/in", f"output={tmp_path}/o.csv"
    call("predict", *given, f"explain={tmp_path}/maps", "engine=tensorflow", "trust_code=true")
    assert (tmp_path / "maps/a.png.png").is_file()


def test_any_keras_model_is_an_encoder():
    model = ModelSettings(f"{__name__}.attention", "own", options={"width": 5})
    architecture = Architecture(model, 8, 2, HeadSettings(mode="none"))
    first, second = (build_network(architecture, seed, "float64") for seed in (0, 1))
    assert keras.config.dtype_policy().name == "float32"
    assert first.encoder.net.layers[2].synchronized
    arrays = export_weights(first)
    assert {x.dtype.name for x in arrays.values()} == {"float64"}
    import_weights(second, arrays)
    images = np.random.default_rng(0).random((2, 8, 8, 3))
    np.testing.assert_allclose(second(images), np.mean(first.encoder.net(images), (1, 2)))
    np.testing.assert_allclose(tf.function(second.logits)(images), first.logits(images))
