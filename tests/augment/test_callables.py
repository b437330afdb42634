import random

import numpy as np
import pytest

from framework.augment.policy import build_policy
from framework.data.feed import Feed
from framework.data.loader import host_batches
from framework.errors import UserError
from tests.augment.reference import SIMCLR, TOLERANCE, Pictures, op, picture

IMAGES = [picture(24, 24, seed=seed) for seed in range(6)]


def solarize(image, rng, threshold):
    return np.where(image < threshold, image, 1 - image)


def top_half(image):
    return image[: len(image) // 2]


def as_bytes(image):
    return (image * 255).astype(np.uint8)


class Noise:
    def __call__(self, image, rng):
        return rng.random(image.shape)


def global_noise(image):
    return np.random.random(image.shape) * random.random()


def own(function, **arguments):
    return {"_target_": f"{__name__}.{function.__name__}", **arguments}


def load(operations, images=IMAGES, threads=2, in_memory=True, seed=0):
    policy = build_policy(operations, image_size=24, views=2)
    feed = Feed(Pictures(images, in_memory), policy, 6, stop=2, seed=seed)
    return np.concatenate([batch["image"] for batch in host_batches(feed, threads=threads)])


@pytest.mark.parametrize("in_memory", [True, False])
def test_a_function_runs_after_the_built_in_operations_and_before_normalize(in_memory):
    operations = [*SIMCLR, own(solarize, threshold=0.4), op("Normalize", mean=0.5, std=0.25)]
    expected = (solarize(load(SIMCLR), None, 0.4) - 0.5) / 0.25
    np.testing.assert_array_equal(load(operations, in_memory=in_memory), expected)


@pytest.mark.slow
@pytest.mark.parametrize("channels", [1, 3])
def test_before_the_crop_a_function_may_change_the_size(channels):
    images = [picture(40, 24, channels, seed=seed) for seed in range(6)]
    expected = load(SIMCLR, [top_half(image) for image in images])
    np.testing.assert_allclose(load([own(top_half), *SIMCLR], images), expected, atol=TOLERANCE)


@pytest.mark.parametrize("function", [Noise, global_noise])
@pytest.mark.parametrize("rest", [[], [op("Resize")]], ids=["after", "before"])
def test_randomness_follows_the_seed_and_not_the_threads(function, rest):
    operations = [own(function), *rest]
    views = load(operations, threads=1)
    assert len(np.unique(views.reshape(24, -1), axis=0)) == 24
    np.testing.assert_array_equal(load(operations, threads=4, in_memory=False), views)
    assert not np.array_equal(load(operations, seed=1), views)


def test_global_state_is_restored():
    python_state, numpy_state = random.getstate(), np.random.get_state()
    load([own(global_noise)])
    assert random.getstate() == python_state
    np.testing.assert_equal(np.random.get_state(), numpy_state)


@pytest.mark.slow
def test_a_torchvision_transform_gets_tensors_and_its_own_seed():
    import torch

    invert = [{"_target_": "torchvision.transforms.v2.RandomInvert", "p": 0.5}]
    state, plain = torch.get_rng_state(), load([])
    views = load(invert, threads=1)
    assert torch.equal(torch.get_rng_state(), state)
    inverted = (views == 1 - plain).all(axis=(2, 3, 4))
    assert 0 < inverted.mean() < 1
    np.testing.assert_array_equal(views[~inverted], plain[~inverted])
    np.testing.assert_array_equal(load(invert, threads=3), views)


@pytest.mark.parametrize("name", ["RandAugment", "TrivialAugmentWide"])
def test_automatic_augmentation_is_torchvisions_whatever_training_draws_meanwhile(name):
    import torch
    from torchvision.transforms import v2

    entry = {"_target_": f"torchvision.transforms.v2.{name}", "interpolation": 2}
    (operation,) = build_policy([entry], image_size=24, views=None).after
    image, transform = IMAGES[0] / np.float32(255), getattr(v2, name)(interpolation=2)
    # What a training step does to the global generator, at the worst moment.
    operation.function.register_forward_pre_hook(lambda *_: torch.manual_seed(0) and None)
    results = [operation(image.copy(), key, keep_size=True) for key in range(40)]
    assert len(np.unique(results, axis=0)) > 20
    for key, result in enumerate(results):
        torch.manual_seed(key)
        expected = transform(torch.from_numpy(image).permute(2, 0, 1)).permute(1, 2, 0)
        np.testing.assert_array_equal(result, expected)


@pytest.mark.parametrize("channels", [1, 3])
def test_grey_erasing_and_mixing_follow_a_function(channels):
    def mixed(*first):
        rest = [op("Normalize", mean=0.5, std=0.25), op("Cutout", size=9), op("Mix")]
        policy = build_policy([*first, *rest], image_size=24, views=None, channels=channels)
        (batch,) = host_batches(Feed(Pictures(IMAGES), policy, 6, stop=1), threads=2)
        return batch["image"]

    np.testing.assert_allclose(mixed(own(solarize, threshold=2)), mixed(), atol=1e-5)


@pytest.mark.parametrize("function", [top_half, as_bytes])
def test_a_wrong_result_is_named(function):
    with pytest.raises(UserError, match=rf"train\.1 \({function.__name__}\) returned"):
        load([op("Resize"), own(function)])
