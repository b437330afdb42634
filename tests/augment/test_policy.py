import subprocess
import sys

import numpy as np
import pytest
from omegaconf import OmegaConf

from framework.augment.entries import check_shortcuts
from framework.augment.policy import build_policy
from framework.augment.views import training_policy
from framework.cli.choices import Choices
from framework.config.schema import AugmentationSettings
from framework.data.feed import Feed
from framework.data.loader import host_batches
from framework.errors import UserError
from tests.augment.reference import NORMALIZE, Pictures, op, picture
from tests.launching import ROOT

FOLDER = ROOT / "conf" / "augmentation"
OWN = {"_target_": "numpy.flipud"}


def shipped(name, **overrides):
    files = [OmegaConf.load(path) for path in Choices(None).lineage("augmentation", name)]
    own = (OmegaConf.masked_copy(file, list(file.keys() - {"defaults"})) for file in files)
    parts = AugmentationSettings, *own, overrides
    root = OmegaConf.create({"augmentation": OmegaConf.merge(*parts)})
    settings = OmegaConf.to_object(root.augmentation)
    check_shortcuts(settings)
    return settings


@pytest.mark.parametrize(
    ("operations", "message"),
    [
        (["Flip"], r"train\.0 is 'Flip', which names no operation"),
        ([{"probability": 1}], "names no operation"),
        ([op("Flop")], r"train\.0\._target_=.*Flop cannot be imported"),
        ([op("base.Operation")], "not an operation"),
        ([op("Flip", probabilty=1)], "probabilty.*probability"),
        ([op("Flip", p=1)], "argument p .*probability"),
        ([op("Flip", probability=1.5)], r"probability=1.5.*\n.*at least 0 and at most 1"),
        ([op("Flip", probability="half")], "probability='half'"),
        ([op("Flip", probability=None)], "probability=None"),
        ([op("Blur", max_sigma=float("inf"))], "max_sigma=inf"),
        ([op("Blur", min_sigma=0)], "min_sigma=0"),
        ([op("Blur", min_sigma=3)], r"max_sigma=2.*\n.*min_sigma=3"),
        ([op("ColorDistortion", strength=1.3)], r"strength=1.3.*\n.*1.25"),
        ([op("ColorDistortion", strength=-1)], "strength=-1"),
        ([op("ColorDistortion", additive_brightness="no")], "additive_brightness='no'"),
        ([op("SimclrCrop", min_area=0)], "min_area=0"),
        ([op("AreaCrop", min_area=0.5, max_area=0.2)], r"max_area=0.2.*\n.*min_area=0.5"),
        ([op("PixelCrop", min_side=5)], "argument max_side"),
        ([op("PixelCrop", min_side=2.5, max_side=8)], "min_side=2.5"),
        (
            [op("Resize", interpolation="nearest")],
            r"interpolation='nearest'.*\n.*bilinear, bicubic",
        ),
        ([op("Normalize", mean=[0, 0], std=1)], r"mean=\[0, 0\]"),
        ([op("Normalize", mean=0, std=[1, 0, 1])], r"std=\[1, 0, 1\]"),
        ([op("Normalize", mean=float("nan"), std=1)], "mean=nan"),
        ([op("Cutout", size=True)], "size=True"),
        ([op("Blur"), op("Flip")], r"train\.1: Flip cannot come after Blur"),
        ([op("Resize"), op("CenterCrop")], "CenterCrop cannot come after Resize"),
        ([op("Resize"), OWN, op("Flip")], "Flip cannot come after flipud"),
        ([op("PadCrop", mode="edge")], "mode='edge'"),
        ([op("ResizeCrop", scale=0.9)], "scale=0.9"),
        ([op("ResizeCenterCrop", resize=31)], r"resize=31.*\n.*image_size=32"),
        ([op("Cutout", size=33, inside=True)], r"size=33.*\n.*image_size=32"),
        ([op("Cutout", size=4), NORMALIZE], "Normalize cannot come after Cutout"),
        ([op("Flip"), op("AlternatingFlip")], "AlternatingFlip cannot come after Flip"),
        ([op("Mix")], "this task compares views"),
        ([NORMALIZE, OWN], "flipud cannot come after Normalize"),
        ([{"_target_": "math.pi"}], "cannot be called"),
        ([{"_target_": "textwrap.dedent", "by": 2}], "unexpected keyword argument 'by'"),
    ],
)
def test_a_mistake_is_named(operations, message):
    with pytest.raises(UserError, match=message):
        build_policy(operations, image_size=32, views=2)


def test_messages_name_the_given_setting():
    with pytest.raises(UserError, match=r"augmentation\.eval\.0 \(CenterCrop\)"):
        build_policy(
            [op("CenterCrop", fraction=2)], image_size=8, views=None, setting="augmentation.eval"
        )
    with pytest.raises(UserError, match="image_size=0"):
        build_policy([], image_size=0, views=None)


def test_grey_views_take_one_mean():
    with pytest.raises(UserError, match=r"augmentation\.train: Normalize"):
        build_policy([NORMALIZE], image_size=8, views=None, channels=1)


def test_a_blur_without_effect_is_pointed_out(caplog):
    build_policy([op("Blur")], image_size=20, views=2)
    assert not caplog.text
    build_policy([op("Blur")], image_size=19, views=2)
    assert "Blur does nothing" in caplog.text


@pytest.mark.parametrize("operations", [[], [NORMALIZE], [op("Normalize", mean=0.5, std=0.5)]])
def test_to_display_gives_back_the_exact_pixels(operations):
    image, policy = picture(16, 16), build_policy(operations, image_size=16, views=None)
    (batch,) = host_batches(Feed.one_pass(Pictures([image]), policy, 1), threads=1)
    np.testing.assert_array_equal(policy.to_display(batch["image"])[0], image, strict=True)


def test_every_shipped_policy_builds():
    names = [path.stem for path in FOLDER.glob("*.yaml")]
    assert {"none", "simclr", "simclr_cifar", "simclr_digits"} <= set(names)
    for settings in map(shipped, names):
        assert training_policy(settings, 32, views=None).shape[-3:] == (32, 32, 3)
        assert build_policy(settings.eval, image_size=32, views=None).shape == (32, 32, 3)


def test_shortcuts_reach_the_operations():
    settings = shipped("simclr", min_area=0.2, flip=0, strength=0.25, blur=1)
    policy = build_policy(settings.train, image_size=224, views=2)
    assert (policy.crop.min_area, policy.color.strength) == (0.2, 0.25)
    assert (policy.flip.probability, policy.blur.probability) == (0, 1)


@pytest.mark.parametrize(
    ("name", "shortcut"),
    [("none", "strength"), ("simclr_digits", "min_area"), ("simclr_grey", "blur")],
)
def test_a_shortcut_without_effect_is_refused(name, shortcut):
    with pytest.raises(UserError, match=f"augmentation.{shortcut}=0.5 would have no effect"):
        shipped(name, **{shortcut: 0.5})


def test_a_shortcut_may_feed_a_users_operation():
    train = [{"_target_": "mine.Warp", "amount": "${augmentation.strength}"}]
    assert shipped("none", train=train, strength=0.3).train[0]["amount"] == 0.3


@pytest.mark.slow
def test_checking_a_policy_loads_no_compiler():
    code = (
        "import sys, framework.data.loader, framework.augment.policy as p;"
        f"p.build_policy({shipped('simclr').train}, image_size=32, views=2);"
        "sys.exit(' '.join({'numba', 'torch', 'tensorflow'} & set(sys.modules)) or 0)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)
