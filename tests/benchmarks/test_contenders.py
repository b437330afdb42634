"""Every contender does the work that it is timed on."""

import itertools
import pkgutil
from dataclasses import replace

import numpy as np
import pytest
import torch

import framework
from benchmarks import decoding, gpu, races, work
from benchmarks.loaders import ours, torch_peers
from benchmarks.steps import bare_torch

pytestmark = [pytest.mark.slow, pytest.mark.exhaustive]

NEED_TENSORFLOW = ("graph", races.ORIGINAL)


@pytest.fixture(scope="module")
def setting(tmp_path_factory):
    setting = races.Setting(1, None, None, tmp_path_factory.mktemp("benchmarks"))
    setting.photos = work.photos(None, setting.scratch, fewest=1)
    return setting


def first_batch(contender):
    arguments = contender.arguments | {"work": replace(contender.arguments["work"], batch_size=8)}
    return np.asarray(next(iter(pkgutil.resolve_name(contender.target)(**arguments))))


def assert_does_the_work(contender):
    images, own = first_batch(contender), contender.arguments["work"]
    assert images.dtype == np.float32 and len(images) == 8
    assert sorted(images.shape[-3:]) == [3, own.size, own.size]
    low, high = (-0.2, 1.2) if own.policy == "simclr" else (-2.2, 2.7)  # kornia does not clip
    assert low <= images.min() < images.max() <= high
    assert own.policy == "simclr" or images.min() < -1


@pytest.mark.parametrize("part", ["small", "photos"])
def test_the_loaders_deliver_the_same_kind_of_batch(setting, part):
    contenders = [each for race in races.RACES[part](setting) for each in race.contenders]
    assert len(contenders) > 10
    for contender in contenders:
        if contender.name not in (*NEED_TENSORFLOW, races.BYTES, races.FLOOR):
            assert_does_the_work(contender)


def test_both_loaders_render_all_of_dinos_views(setting):
    (race,) = races.RACES["dino"](setting)
    for contender in race.contenders[:2]:
        assert_does_the_work(contender)
    views = torch_peers.lightly_views(races.DINO_224, setting.photos, 1).dataset[0]
    theirs = [x.shape[-1] for x in views]
    shapes = ours.feed_of(races.DINO_224, setting.photos).policy.shapes.values()
    assert theirs == [side for views, side, *_ in shapes for _ in range(views)]
    assert theirs == [224] * 2 + [96] * 8


def test_the_shards_hold_the_folders_photos(setting):
    (race,) = races.RACES["shards"](setting)
    digests = [sorted(each.arguments["images"].source().digests()) for each in race.contenders]
    assert digests == [digests[-1]] * 3
    for contender in race.contenders:
        assert_does_the_work(contender)


def test_both_searches_give_outputs_of_one_length():
    shape = (1, 8, 16, 2, 50)
    expected = (decoding.SENTENCES, decoding.LENGTH)
    assert np.shape(next(decoding.ours(shape))) == next(decoding.marian(shape)).shape == expected


def assert_learns(train, recipe):
    few = "batch_size=128" if recipe == "seq2seq" else "batch_size=8"
    losses = list(itertools.islice(train(recipe, (few, "optimizer.lr=0.03")), 40))
    assert np.mean(losses[-10:]) < np.mean(losses[:10])


@pytest.mark.parametrize("recipe", races.RECIPES)
def test_the_bare_loops_learn(recipe):
    assert_learns(bare_torch.train, recipe)


def test_the_gpu_benchmark_runs_through_on_a_cpu(setting, monkeypatch):
    tiny = (
        "model=resnet10_quarter",
        "model.width=0.0625",
        "image_size=20",
        "batch_size=4",
        "steps=2",
    )
    monkeypatch.setattr(gpu, "SIMCLR", tiny)
    monkeypatch.setattr(gpu, "CIFAR", tiny)
    monkeypatch.setattr(
        gpu, "CONFORMANCE", [f"{gpu.CONFORMANCE[1]}::test_finished_views_arrive_unchanged"]
    )
    monkeypatch.setattr(gpu, "SIMCLR_32", replace(races.SIMCLR_32, batch_size=4))
    assert setting.small.dataset is None  # so that data_dir serves the classifier alone
    monkeypatch.setattr(setting, "data_dir", setting.scratch)
    for recipe, *own in gpu.METHODS.values():
        framework.compose(recipe, [*own, *gpu.BRIEFLY])
    monkeypatch.setattr(gpu, "METHODS", {"pix2pix": gpu.METHODS["pix2pix"]})
    lines = list(gpu.measure(setting, torch.device("cpu"), seconds=0.01))
    assert lines[0][1].startswith("1 passed") and lines[0][2] == "passes"
    assert "times kornia's" in lines[1][1] and "s of training" in lines[5][1]
    assert [" waiting " in line[1] for line in lines[:6]] == [False, False, True, True, True, False]
    assert lines[-1][0] == "A step of pix2pix" and float(lines[-1][1].split()[0]) > 0
