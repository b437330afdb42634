from dataclasses import replace

import numpy as np
import pytest

import framework
from framework.config.schema import LoaderSettings
from framework.data.device_augment import DeviceAugmentFeed
from framework.data.feed import Shard
from framework.engines.lightning.input.datamodule import Loader
from framework.training.job import identify, prepare
from tests.augment.reference import CASES, assert_conforms
from tests.engines.lightning.devices import DEVICE, as_arrays
from tests.launching import TINY, series

pytestmark = pytest.mark.slow

HOST = LoaderSettings("host", threads=2)


@pytest.mark.typical("simclr", "stack-mixed", "multi-crop", "turned")
@pytest.mark.parametrize("case", CASES, ids=str)
def test_views_that_the_device_finishes_conform(case):
    feed = replace(case.feed(), stop=5)
    sent = list(DeviceAugmentFeed(feed).batches(Shard(), 1, 0))
    assert sent[0]["image"].dtype == np.uint8
    assert_conforms(as_arrays(Loader(DeviceAugmentFeed(feed), HOST, DEVICE)), feed, sent=sent)


def test_finished_views_arrive_unchanged():
    feed = replace(CASES[0].feed(), stop=9)
    assert_conforms(as_arrays(Loader(feed, HOST, DEVICE)), feed)


def test_finishing_on_the_device_is_another_run_with_nearly_the_same_loss(tmp_path):
    losses, identities = [], []
    for place in ("host", "device"):
        own = [f"loader.finish={place}", f"run_dir={tmp_path / place}", "dataset.eval_split=none"]
        settings = framework.compose("simclr", [*TINY, "steps=1", *own])
        identities.append(identify(prepare(settings)))
        losses.append(series(framework.run(settings).folder)[1])
    assert identities[1] == identities[0] | {"loader.finish": "device"} != identities[0]
    assert losses[1] == pytest.approx(losses[0], rel=1e-2) and losses[1] != losses[0]


@pytest.mark.parametrize(
    ("recipe", "override", "message"),
    [
        ("seq2seq", "seed=0", "loader.finish=device"),
        ("simclr", "loader=resident", "loader.finish=device .* loader=resident"),
        (
            "simclr",
            "augmentation=none augmentation.train=[{_target_:numpy.sqrt}]",
            "sqrt",
        ),
    ],
)
def test_what_a_device_cannot_finish_is_refused(recipe, override, message):
    with pytest.raises(framework.UserError, match=message):
        prepare(framework.compose(recipe, ["loader.finish=device", *override.split()]))
