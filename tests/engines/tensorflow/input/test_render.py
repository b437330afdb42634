import numpy as np
import pytest
import tensorflow as tf

from framework.augment.operations.photometric import SampleIndex
from framework.augment.policy import build_policy
from framework.data.feed import Feed
from framework.data.order import batch_rows
from framework.engines.tensorflow.input.namespace import TENSORFLOW
from framework.rng.namespace import NUMPY
from tests.augment import reference
from tests.augment.reference import CASES, SIMCLR, Case, assert_conforms, op, picture
from tests.engines.tensorflow.inputs import load, write_pngs

STACKED = [
    Case("stack-shrunk", SIMCLR, 20, [(90, 61, 3)] * 3),
    Case("stack-bilinear", [op("AreaCrop"), op("Flip")], 7, [(1, 300, 3)] * 2, views=3),
    Case("stack-one-view", SIMCLR, 20, [(9, 9, 1)] * 2, views=None, batch_size=1),
]


@pytest.mark.typical("simclr-32", "pad-zeros", "resize-centre", "stack-mixed", "stack-turned")
@pytest.mark.parametrize("case", CASES + STACKED, ids=str)
def test_the_graph_loader_conforms(case, tmp_path):
    feed = case.feed()
    if feed.source.storage() is None:
        feed = case.feed(write_pngs(case.images(), tmp_path))
    assert_conforms(load(feed), feed)


@pytest.mark.parametrize(
    ("name", "amounts"),
    [
        ("adjust_contrast", (0.2, 1.8)),
        ("adjust_saturation", (0.0, 0.2, 1.8)),
        ("adjust_hue", (-0.5, -0.2, 0.07)),
    ],
)
def test_the_reference_has_the_colour_formulas_of_tf_image(name, amounts):
    image = (picture(24, 24) / 255).astype(np.float32)
    for amount in amounts:
        ours = getattr(reference, name)(image.astype(np.float64), amount)
        np.testing.assert_allclose(ours, getattr(tf.image, name)(image, amount), atol=2e-6)


def test_the_reference_has_the_grey_and_brightness_of_tf_image():
    image = (picture(24, 24) / 255).astype(np.float32)
    grey = tf.image.grayscale_to_rgb(tf.image.rgb_to_grayscale(image))
    np.testing.assert_allclose(reference.to_grey(image), grey, atol=1e-6)
    added = reference.adjust_brightness(image, 0.3, additive=True)
    np.testing.assert_allclose(added, tf.image.adjust_brightness(image, 0.3), atol=1e-6)


@pytest.mark.typical("simclr")
@pytest.mark.parametrize(
    "operations",
    [
        SIMCLR,
        [op("AreaCrop"), op("AlternatingFlip"), op("RandomErasing"), op("Mix"), op("Repeat")],
        [op("ResizeCrop", keep_aspect=True), op("Cutout", size=31)],
    ],
    ids=["simclr", "imagenet", "windowed"],
)
def test_a_graph_orders_and_draws_exactly_as_numpy(operations):
    policy = build_policy(operations, image_size=224, views=2 if operations is SIMCLR else None)
    feed = Feed(range(1_281_167), policy, batch_size=20_000, stop=10**7, seed=2**40 + 3)
    heights, widths = np.random.default_rng(0).integers(1, 900, (2, feed.batch_size))

    def draw(xp, step):
        rows = batch_rows(xp, feed, step)
        key = policy.keys(xp, feed.seed, rows.epoch, rows.position)
        return (
            rows,
            policy.draw_box(xp, key, heights, widths),
            policy.draw_window(xp, key, heights, widths),
            policy.draw_photometric(xp, key, SampleIndex(feed.seed, rows.epoch, rows.id)),
            policy.draw_blend(xp, key) if policy.mix else (),
        )

    step = 9_999_999
    graph = tf.function(lambda step: draw(TENSORFLOW, step), autograph=False)(np.int64(step))
    for ours, theirs in zip(*map(tf.nest.flatten, (graph, draw(NUMPY, step))), strict=True):
        np.testing.assert_array_equal(ours.numpy(), theirs, strict=True)
