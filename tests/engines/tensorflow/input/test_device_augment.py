import pytest
import tensorflow as tf

import framework
from framework.data.device_augment import DeviceAugmentFeed
from framework.engines.tensorflow.input.photometric import finished
from framework.training.job import prepare
from tests.augment.reference import CASES, assert_conforms
from tests.engines.tensorflow.inputs import load, write_pngs

BY_NAME = {case.name: case for case in CASES}


@pytest.mark.typical("additive", "simclr-odd")
@pytest.mark.parametrize(
    ("name", "loader", "compiled"),
    [
        ("simclr-32", "host", True),
        ("simclr-odd-size", "graph", False),
        ("additive", "host", False),
        ("tall", "host", False),
        ("to-grey", "host", False),
        ("stack-mixed", "graph", True),
        ("stack-turned", "graph", True),
        ("stack-multi-crop", "graph", True),
    ],
)
def test_views_that_the_device_finishes_conform(name, loader, compiled, tmp_path):
    case = BY_NAME[name]
    feed = case.feed()
    if feed.source.storage() is None:
        feed = case.feed(write_pngs(case.images(), tmp_path))
    (sent,) = load(DeviceAugmentFeed(feed), loader)
    assert sent["image"].dtype == "uint8"
    finish = tf.function(
        lambda x: finished(DeviceAugmentFeed(feed), x), jit_compile=compiled, autograph=False
    )
    batch = {key: x.numpy() for key, x in finish(sent).items()}
    assert_conforms([batch], feed, sent=[sent])


@pytest.mark.typical("host")
@pytest.mark.parametrize("loader", ["host", "graph"])
def test_two_domains_keep_their_channels_and_their_other_draws(loader):
    overrides = ["task.penalty=dragan", "dataset.a_channels=1", "engine=tensorflow"]
    feed = prepare(framework.compose("cyclegan", overrides)).feed("train").between(3, 4)
    (whole,), (sent,) = load(feed, "host"), load(DeviceAugmentFeed(feed), loader)
    batch = finished(DeviceAugmentFeed(feed), {key: tf.constant(x) for key, x in sent.items()})
    assert batch.keys() == whole.keys() and whole["noise_a"].shape[-1] == 1
    for key, expected in whole.items():
        rounding = 2 * 0.75 / 255 if key in "ab" else 0  # images span -1 to 1
        assert batch[key].numpy() == pytest.approx(expected, abs=rounding), key
