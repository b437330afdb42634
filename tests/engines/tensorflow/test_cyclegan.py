import numpy as np
import pytest
import tensorflow as tf

from framework.architectures.translator import Statistics
from framework.engines.tensorflow.losses import adversarial
from framework.engines.tensorflow.models.cyclegan import build_network
from framework.engines.tensorflow.weights import export_weights, import_weights
from framework.training.job import prepare
from framework.workloads.translation.settings import ADVERSARIAL_LOSSES
from tests.engines import gan_formulas as formulas
from tests.engines.tensorflow.inputs import load
from tests.unpaired import on_folder, write_folders


def test_the_default_networks_are_the_official_ones():
    network = build_network(formulas.OFFICIAL, 0)
    counts = {name: getattr(network, name).count_params() for name in formulas.OFFICIAL_COUNTS}
    assert counts == formulas.OFFICIAL_COUNTS
    assert network.a2b.blocks[0][0].conv.weight.numpy().std() == pytest.approx(0.02, rel=0.01)
    assert network.discriminator_a(tf.zeros((1, 256, 256, 3))).shape == (1, 30, 30, 1)


@pytest.mark.parametrize(("norm", "skip"), formulas.NETWORKS)
def test_the_networks_match_their_formulas(norm, skip):
    architecture = formulas.small(norm, skip)
    network, model = build_network(architecture, 0, "float64"), architecture.model
    import_weights(network, weights := formulas.scattered(export_weights(network)))
    for found, expected in (
        (network.translate(formulas.REAL, "b2a"), formulas.generate),
        (network.discriminator_b(formulas.REAL), formulas.judge),
    ):
        part = "b2a" if expected is formulas.generate else "b"
        np.testing.assert_allclose(found, expected(weights, part, model, formulas.REAL), atol=1e-10)


def test_shared_statistics_are_those_of_the_pixels_that_count():
    network = build_network(formulas.small("instance", False), 0, "float64")
    weights = np.zeros(formulas.REAL.shape[:3])
    weights[1] = 3
    shared = network.translate(formulas.REAL, "b2a", Statistics(weights=weights))
    alone = network.translate(formulas.REAL, "b2a")
    np.testing.assert_allclose(shared[1], alone[1], atol=1e-10)
    assert not np.allclose(shared[0], alone[0], atol=1e-4)


@pytest.mark.parametrize("mode", ADVERSARIAL_LOSSES)
def test_adversarial_losses(mode):
    logits = formulas.REAL_LOGITS, formulas.FAKE_LOGITS
    real, fake = map(tf.constant, logits)
    found = adversarial.discriminator_loss(mode, real, fake), adversarial.generator_loss(mode, fake)
    np.testing.assert_allclose(found, formulas.adversarial(mode, *logits), rtol=1e-12)


def penalty_and_slope(scale, other):
    scale = tf.Variable(scale, dtype=tf.float64)
    real, share = tf.constant(formulas.REAL), tf.constant(formulas.SHARE)
    with tf.GradientTape() as tape:
        penalty = adversarial.gradient_penalty(
            lambda x: scale * formulas.CURVATURE * x**2, real, other, share
        )
    return [penalty.numpy(), tape.gradient(penalty, scale).numpy()]


@pytest.mark.parametrize("mode", ["wgan-gp", "dragan"])
def test_a_penalty_and_its_gradient(mode):
    near = adversarial.perturbed(tf.constant(formulas.REAL), tf.constant(formulas.NOISE))
    found = penalty_and_slope(1, near if mode == "dragan" else tf.constant(formulas.FAKE))
    np.testing.assert_allclose(found, formulas.penalty(mode), rtol=1e-12)


def test_a_flat_discriminator_has_a_finite_gradient():
    assert penalty_and_slope(0, tf.constant(formulas.FAKE)) == [1, 0]


@pytest.mark.typical("train")
@pytest.mark.slow
@pytest.mark.parametrize("split", ["train", "eval"])
def test_the_graph_loader_gives_the_host_loaders_batches(tmp_path, split):
    write_folders(tmp_path, {"trainA": 3, "testA": 2}, channels=1, dtype=np.uint16)
    write_folders(tmp_path, {"trainB": 11, "testB": 9}, ".jpg", height=20)
    overrides = ("image_width=12", "batch_size=8", "steps=4", "task.pool_size=3")
    feed = prepare(on_folder(tmp_path, *overrides, "task.penalty=dragan")).feed(split)
    second_host = tf.distribute.InputContext(2, 1, num_replicas_in_sync=4)
    graph, host = (load(feed, name, second_host) for name in ("graph", "host"))
    assert len(graph) == 2 * len(feed)
    for ours, theirs in zip(graph, host, strict=True):
        assert ours.keys() == theirs.keys()
        for key in ours:
            assert (ours[key].dtype, ours[key].shape) == (theirs[key].dtype, theirs[key].shape)
            tolerance = 2 * 0.25 / 255 if key in ("a", "b") else 0
            np.testing.assert_allclose(ours[key], theirs[key], rtol=0, atol=tolerance, err_msg=key)
