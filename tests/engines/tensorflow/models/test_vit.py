import numpy as np
import pytest
import tensorflow as tf

from framework.engines.tensorflow.models.network import build_network
from framework.engines.tensorflow.models.vit import patchify
from framework.engines.tensorflow.weights import export_weights, import_weights
from tests.engines.vit_cases import DETAILED, KEEP, images, shaken, small


def encoder(precision="float32", **model):
    network = build_network(small(**model), 0, precision)
    import_weights(network, shaken(export_weights(network)))
    return network.encoder


def batch(height=12, width=12):
    return tf.constant(images(height, width), tf.float32)


def test_a_patch_is_ordered_by_row_column_and_channel():
    x = batch(9, 14)
    np.testing.assert_array_equal(patchify(x, 4)[:, 5], x[:, 4:8, 8:12].numpy().reshape(2, -1))


@pytest.mark.parametrize(("precision", "limit"), [("bfloat16", 0.1), ("float16", 0.01)])
def test_mixed_precision_keeps_the_tokens_in_float32(precision, limit):
    mixed, plain = (
        encoder(x, options=DETAILED).tokens(batch(8, 20)) for x in (precision, "float32")
    )
    assert mixed.dtype == tf.float32
    assert 0 < np.abs(mixed - plain).max() < limit


def test_kept_patches_at_another_size_compile_under_xla():
    vit = encoder(options=DETAILED)

    def gradient(x, keep):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(vit.tokens(x, keep, training=True)[..., 0])
        return tape.gradient(loss, vit.stem.pos_embed.value)

    arguments = batch(16, 20), tf.constant(KEEP)
    expected = gradient(*arguments)
    assert np.abs(expected).max() > 0.01
    compiled = tf.function(gradient, jit_compile=True)
    np.testing.assert_allclose(compiled(*arguments), expected, atol=1e-5)


def test_stochastic_depth_drops_a_branch_for_whole_images_unless_it_is_frozen():
    first, last = encoder(drop_path=0.25).blocks
    zeros, ones = tf.zeros([4000, 3, 16]), tf.ones([4000, 3, 16])
    added = last.ls1(zeros, ones, training=True).numpy()
    assert np.unique(added) == pytest.approx([0, 4 / 3]) and (added == added[:, :1, :1]).all()
    assert added.mean() == pytest.approx(1, abs=0.03)
    np.testing.assert_array_equal(first.ls1(zeros, ones, training=True), 1)
    np.testing.assert_array_equal(last.ls1(zeros, ones), 1)
    last.trainable = False
    np.testing.assert_array_equal(last.ls1(zeros, ones, training=True), 1)
