import pytest

import framework
from framework.training.accumulation import accumulate_to_try, resolve_accumulate


def imagenet(*overrides):
    return framework.compose("simclr", ["dataset=imagenet", *overrides])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("overrides", "replicas", "expected"),
    [
        ([], 1, 32),
        ([], 8, 4),
        ([], 32, 1),
        ([], 256, 1),
        (["batch_size=1200"], 2, 5),
        (["batch_size=1288"], 2, 7),  # 644 images on each, of which 5 and 6 are no divisors
        (["accumulate=2"], 1, 2),
    ],
)
def test_the_imagenet_preset_follows_the_devices(overrides, replicas, expected):
    assert resolve_accumulate(imagenet(*overrides), replicas).accumulate == expected


def test_a_batch_that_leaves_only_tiny_micro_batches_is_refused():
    with pytest.raises(framework.UserError, match="batch_size=262"):
        resolve_accumulate(imagenet("batch_size=262"), 2)


@pytest.mark.parametrize("recipe", ["cyclegan", "seq2seq"])
def test_other_recipes_need_a_number(recipe):
    with pytest.raises(framework.UserError, match="accumulate"):
        framework.compose(recipe, ["accumulate=null"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("recipe", "overrides", "expected"),
    [
        ("simclr", ["dataset=imagenet", "accumulate=1"], 16),
        ("simclr", ["dataset=imagenet", "accumulate=16"], 32),
        ("classify", ["batch_size=18"], 3),
        ("classify", ["batch_size=2"], None),
        ("cyclegan", ["batch_size=8"], None),
        ("seq2seq", [], 2),
    ],
)
def test_the_advice_on_two_devices_is_a_value_that_is_accepted(recipe, overrides, expected):
    assert accumulate_to_try(framework.compose(recipe, overrides), 2) == expected


def test_evaluation_takes_a_micro_batch_at_a_time():
    settings = framework.compose("simclr", ["batch_size=512", "accumulate=null"])
    assert len(next(framework.batches(settings))["id"]) == 512
    assert len(next(framework.batches(settings, "eval"))["id"]) == 128
