"""Vertical flips, quarter turns and solarisation, against Pillow's."""

from collections import Counter

import numpy as np
import pytest
from PIL import Image, ImageOps

from framework.augment.policy import build_policy
from framework.data.feed import Feed
from framework.data.loader import host_batches
from framework.errors import UserError
from framework.rng.namespace import NUMPY
from tests.augment.reference import SIMCLR, Pictures, op, picture

IMAGE = Image.fromarray(picture(11, 11))
MOVES = {"SAME": IMAGE} | {move.name: IMAGE.transpose(move) for move in Image.Transpose}
ROWS = 4000


def rendered(operations):
    policy = build_policy(operations, image_size=11, views=None)
    feed = Feed(Pictures([np.asarray(IMAGE)], in_memory=True), policy, ROWS, stop=1)
    (batch,) = host_batches(feed, threads=1)
    return policy.to_display(batch["image"])


def moves(operations):
    names = {image.tobytes(): name for name, image in MOVES.items()}
    return [names[view.tobytes()] for view in rendered(operations)]


@pytest.mark.parametrize(
    ("operations", "shares"),
    [
        ([op("VerticalFlip", probability=0.3)], {"SAME": 0.7, "FLIP_TOP_BOTTOM": 0.3}),
        (
            [op("QuarterTurn", probability=0.8)],
            {"SAME": 0.4, "ROTATE_90": 0.2, "ROTATE_180": 0.2, "ROTATE_270": 0.2},
        ),
        (
            [op("Flip"), op("VerticalFlip")],
            dict.fromkeys(["SAME", "FLIP_LEFT_RIGHT", "FLIP_TOP_BOTTOM", "ROTATE_180"], 0.25),
        ),
        ([op("Flip"), op("QuarterTurn")], dict.fromkeys(MOVES, 0.125)),
    ],
)
def test_each_of_pillows_transpositions_comes_as_often_as_it_should(operations, shares):
    counted = {name: count / ROWS for name, count in Counter(moves(operations)).items()}
    assert counted == pytest.approx(shares, abs=0.03)


def test_flips_and_turns_together_are_each_one_in_turn():
    operations = [op("Flip"), op("VerticalFlip"), op("QuarterTurn")]
    alone = [moves([each]) for each in operations]
    for *steps, together in set(zip(*alone, moves(operations), strict=True)):
        image = IMAGE
        for step in steps:
            image = image if step == "SAME" else image.transpose(Image.Transpose[step])
        assert image.tobytes() == MOVES[together].tobytes()


@pytest.mark.parametrize(("threshold", "level"), [(0.5, 128), (0.75, 192)])
def test_solarize_is_pillows(threshold, level):
    views = rendered([op("Solarize", threshold=threshold)])
    changed = (views != np.asarray(IMAGE)).any(axis=(1, 2, 3))
    assert changed.mean() == pytest.approx(0.2, abs=0.03)
    assert (views[changed] == np.asarray(ImageOps.solarize(IMAGE, level))).all()


def test_they_change_no_other_draw():
    more = [*SIMCLR[:2], op("VerticalFlip"), *SIMCLR[2:], op("Solarize")]
    policies = [build_policy(each, image_size=32, views=2) for each in (SIMCLR, more)]
    key = policies[0].keys(NUMPY, 0, 0, np.arange(50))
    old, new = (policy.draw_photometric(NUMPY, key) for policy in policies)
    np.testing.assert_equal((old.flip, old.color, old.sigma), (new.flip, new.color, new.sigma))


def test_only_a_square_is_turned():
    with pytest.raises(UserError, match=r"(?s)QuarterTurn.*12 x 8"):
        build_policy([op("QuarterTurn")], image_size=(8, 12), views=None)
    unused = build_policy([op("QuarterTurn", probability=0)], image_size=(8, 12), views=None)
    assert not unused.transposes
