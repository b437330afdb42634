import itertools
import math
import random
from collections import Counter

import numpy as np
import pytest
from scipy import stats

from framework.augment.policy import build_policy
from framework.rng.namespace import NUMPY
from tests.augment.reference import SIMCLR, op

COUNT = 4000


def draw(operations, height=32, width=32, image_size=64, count=COUNT):
    policy = build_policy(operations, image_size=image_size, views=2)
    key = policy.keys(NUMPY, 0, 0, np.arange(count // 2))
    return policy.draw_box(NUMPY, key, height, width), policy.draw_photometric(NUMPY, key)


def table(box):
    return np.stack(box, -1).reshape(-1, 4)


def assert_same_distribution(ours, theirs):
    """Of each of top, left, height and width, and of area and aspect."""
    ours, theirs = ([*x.T, x[:, 2] * x[:, 3], x[:, 2] / x[:, 3]] for x in (ours, np.array(theirs)))
    for a, b in zip(ours, theirs, strict=True):
        assert stats.ks_2samp(a, b, method="asymp").pvalue > 1e-3


def assert_uniform(values, low, high):
    assert low <= values.min() and values.max() <= high
    assert stats.kstest(values.ravel(), "uniform", (low, high - low)).pvalue > 1e-3


def assert_chance(flags, probability):
    assert stats.binomtest(int(flags.sum()), flags.size, probability).pvalue > 1e-3


def slow_simclr_crop(rng, height, width):
    for _ in range(100):
        aspect = rng.uniform(3 / 4, 4 / 3)
        high = min(height, round(math.sqrt(height * width / aspect)))
        while round(high * aspect) > width:
            high -= 1
        h = rng.randint(min(high, round(math.sqrt(0.08 * height * width / aspect))), high)
        w = round(h * aspect)
        if 0.1 * height * width <= h * w <= height * width:
            return rng.randrange(max(1, height - h)), rng.randrange(max(1, width - w)), h, w
    return 0, 0, height, width


def test_the_simclr_crop_has_the_original_areas():
    box, _ = draw([op("SimclrCrop")], count=40_000)
    area = box.height * box.width / 32**2
    assert area.min() == pytest.approx(0.105, abs=0.001)
    assert area.mean() == pytest.approx(0.43, abs=0.01)
    assert np.median(area) == pytest.approx(0.41, abs=0.01)


# At 40 x 470, most attempts fail and some draws end as the whole image.
@pytest.mark.parametrize("size", [(32, 32), (375, 500), (300, 60), (40, 470)])
def test_the_simclr_crop_follows_the_rejection_loop(size):
    rng = random.Random(0)
    slow = [slow_simclr_crop(rng, *size) for _ in range(COUNT)]
    assert_same_distribution(table(draw([op("SimclrCrop")], *size)[0]), slow)


@pytest.mark.parametrize("size", [(32, 32), (375, 500), (30, 200), (200, 10)])
def test_the_area_crop_follows_torchvision(size):
    import torch
    from torchvision.transforms import RandomResizedCrop

    torch.manual_seed(0)
    image = torch.empty(1, *size)
    theirs = [RandomResizedCrop.get_params(image, (0.08, 1), (3 / 4, 4 / 3)) for _ in range(1000)]
    assert_same_distribution(table(draw([op("AreaCrop")], *size)[0]), theirs)


def test_the_pixel_crop_reaches_every_side_and_place():
    box, _ = draw([op("PixelCrop", min_side=5, max_side=8)], 8, 8)
    sides = Counter(zip(box.height.flat, box.width.flat, strict=True))
    assert set(sides) == set(itertools.product(range(5, 9), repeat=2))
    assert stats.chisquare(list(sides.values())).pvalue > 1e-3
    assert set(box.top[box.height == 5]) == set(box.left[box.width == 5]) == {0, 1, 2, 3}


@pytest.mark.parametrize(
    ("image_size", "expected"), [(224, [24, 86, 328, 328]), (32, [0, 0, 375, 500])]
)
def test_the_evaluation_crop(image_size, expected):
    box, _ = draw([op("CenterCrop", whole_up_to=32)], 375, 500, image_size, count=2)
    assert table(box).tolist() == [expected] * 2


@pytest.mark.parametrize(
    "crop",
    [
        op("SimclrCrop"),
        op("SimclrCrop", min_area=1e-9, max_area=0.2, min_aspect=0.01, max_aspect=50),
        op("SimclrCrop", min_area=1),
        op("AreaCrop"),
        op("AreaCrop", min_area=1e-9, min_aspect=3, max_aspect=50),
        op("CenterCrop", fraction=0.01),
        op("PixelCrop", min_side=5, max_side=8),
    ],
)
def test_a_box_lies_inside_any_image(crop):
    sizes = list(itertools.product([1, 2, 3, 7, 33, 5000, 100_000], repeat=2)) * 20
    height, width = np.array(sizes).T
    box, _ = draw([crop], height, width, count=2 * len(sizes))
    assert min(box.top.min(), box.left.min()) >= 0
    assert min(box.height.min(), box.width.min()) >= 1
    assert (box.top + box.height <= height[:, None]).all()
    assert (box.left + box.width <= width[:, None]).all()


def test_chances_and_ranges():
    _, (flip, _, _, color, sigma, _, _) = draw(SIMCLR)
    for flags, probability in [
        (flip, 0.5),
        (color.jitter, 0.8),
        (color.grey, 0.2),
        (sigma > 0, 0.5),
    ]:
        assert_chance(flags, probability)
    for which, (low, high) in enumerate([(0.2, 1.8)] * 3 + [(-0.2, 0.2)]):
        assert_uniform(color.amounts[..., which], low, high)
    assert_uniform(sigma[sigma > 0], 0.1, 2.0)
    orders = Counter(map(tuple, color.order.reshape(-1, 4)))
    assert stats.chisquare([orders[p] for p in itertools.permutations(range(4))]).pvalue > 1e-3


def test_strength_scales_the_ranges_and_zero_turns_colour_off():
    color = draw([op("ColorDistortion", strength=0.5, additive_brightness=True)])[1].color
    for which, (low, high) in enumerate([(-0.4, 0.4), (0.6, 1.4), (0.6, 1.4), (-0.1, 0.1)]):
        assert_uniform(color.amounts[..., which], low, high)
    color = draw([op("ColorDistortion", strength=0)])[1].color
    assert not color.jitter.any() and not color.grey.any()


def test_operations_views_and_positions_are_independent():
    box, (flip, _, _, color, sigma, _, _) = draw(SIMCLR, count=40_000)
    columns = np.dstack([box.height, flip, color.jitter, color.grey, color.amounts, sigma])
    columns = columns.reshape(len(columns) // 2, -1)  # both views of two neighbours
    correlation = np.corrcoef(columns.T) - np.eye(columns.shape[1])
    assert np.abs(correlation).max() < 4.5 / math.sqrt(len(columns))


def test_removing_an_operation_leaves_the_other_draws():
    _, full = draw(SIMCLR)
    _, fewer = draw(SIMCLR[2:])
    np.testing.assert_array_equal(full.color.amounts, fewer.color.amounts)
    np.testing.assert_array_equal(full.sigma, fewer.sigma)
    assert not fewer.flip.any()


def test_the_draws_never_change():
    policy = build_policy(SIMCLR, image_size=224, views=2)
    key = policy.keys(NUMPY, 1, 2, 3)
    photometric = policy.draw_photometric(NUMPY, key)
    assert key.tolist() == [2848186442, 942634233]
    assert table(policy.draw_box(NUMPY, key, 375, 500)).tolist() == [
        [49, 49, 233, 181],
        [16, 98, 335, 344],
    ]
    assert photometric.flip.tolist() == [False, True]
    assert photometric.color.order.tolist() == [[2, 1, 3, 0], [0, 1, 3, 2]]
    assert photometric.color.amounts[0].round(8).tolist() == [
        0.84228688,
        1.70976025,
        1.52270305,
        -0.19306778,
    ]
    assert photometric.sigma.round(8).tolist() == [0.0, 1.40865506]


def test_a_zoom_takes_a_long_image_whole_or_an_even_share_of_it():
    policy = build_policy([op("ZoomCrop", probability=0.7)], image_size=8, views=None)
    key = policy.keys(NUMPY, 0, np.zeros(20_000, int), np.arange(20_000))
    top, left, height, width = (x.ravel() for x in policy.draw_box(NUMPY, key, 300, 4000))
    area = height * width / (300 * 4000)
    assert (area == 1).mean() == pytest.approx(0.3, abs=0.01)
    assert np.quantile(area[area < 1], [0, 0.5, 1]) == pytest.approx([0.4, 0.7, 1], abs=0.01)
    assert (top.min(), left.min(), (top + height).max(), (left + width).max()) == (0, 0, 300, 4000)
