"""What a public model's own configuration asks for, against its library."""

import numpy as np
import pytest
from PIL import Image

from framework.architectures.encoders import PUBLIC_MODELS
from framework.augment.policy import build_policy
from framework.config.network import ModelSettings
from framework.data.feed import Feed, Shard
from framework.data.sources.arrays import ArraySource
from framework.engines.lightning.models import public
from framework.runs.trust import check_config

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("share", [1.0, 0.875])
@pytest.mark.parametrize("shape", [(61, 40), (20, 75)])
def test_an_image_is_padded_as_timm_pads_it(monkeypatch, shape, share):
    timm = pytest.importorskip("timm")
    config = {"input_size": (3, 32, 32), "crop_mode": "border", "crop_pct": share}
    config |= {"mean": (0.2, 0.4, 0.6), "std": (1, 1, 1), "interpolation": "bicubic"}
    monkeypatch.setattr(public, "_timm_config", lambda *_: config)
    published = public.describe(ModelSettings(PUBLIC_MODELS["timm"], "any"))
    operations = published.preprocessing()["operations"]
    check_config({"augmentation": {"eval": operations}}, "run", trust_code=False)
    pixels = np.random.default_rng(0).integers(60, 200, (*shape, 3), np.uint8)
    source = ArraySource(pixels[None], np.zeros(1, int), ("a",))
    feed = Feed.one_pass(source, build_policy(operations, image_size=32, views=None), 1)
    (batch,) = feed.batches(Shard(), threads=1, prefetch=0)
    expected = timm.data.create_transform(**config)(Image.fromarray(pixels)).movedim(0, -1)
    np.testing.assert_allclose(batch["image"][0], expected, atol=1.5 / 255)  # theirs are rounded
