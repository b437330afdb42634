from dataclasses import replace

import numpy as np
import pytest
import torch

import framework
from framework.config.schema import LoaderSettings
from framework.data.feed import Feed, Shard
from framework.engines.lightning.input import resident
from framework.engines.lightning.input.datamodule import Loader
from framework.engines.lightning.input.resident import ResidentSet
from tests.augment.reference import CASES, Pictures, assert_conforms, picture
from tests.engines.lightning.devices import DEVICE, as_arrays
from tests.launching import TINY, folder_of, result, run, series

CPU = torch.device("cpu")
BY_NAME = {case.name: case for case in CASES}
EVERY_PRIMITIVE = [
    BY_NAME[name] for name in ("simclr-32", "pad-zeros", "stack-mixed", "tall", "stack-multi-crop")
]


def load(feed, shard=Shard(), device=DEVICE):  # noqa: B008
    return list(ResidentSet(feed, device).batches(range(feed.start, feed.stop), shard))


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES, ids=str)
def test_the_resident_loader_conforms(case):
    """It takes 8-bit images of one size, so each of a case's sizes is a set of its own."""
    shapes = dict.fromkeys(case.shapes)
    for shape in shapes:
        source = Pictures([picture(*shape, seed=seed) for seed in range(3)], in_memory=True)
        rows = case.batch_size if len(shapes) == 1 else 4
        feed = replace(case.feed(source), batch_size=rows)
        assert_conforms(as_arrays(load(feed)), feed)


def test_shards_of_many_plans_and_a_padded_pass(monkeypatch):
    monkeypatch.setattr(resident, "_PLAN_ROWS", 8)
    mixed = replace(BY_NAME["stack-mixed"].feed(), batch_size=12, stop=8)
    plain = BY_NAME["pad-zeros"].feed()
    ordered = replace(Feed.one_pass(plain.source, plain.policy, 3), targets=mixed.targets)
    for feed in (mixed, ordered, mixed.between(8, 8)):
        for shard in (Shard(0, 3), Shard(2, 3)):
            assert_conforms(as_arrays(load(feed, shard)), feed, shard)
    assert not load(ordered)[-1]["image"][-1].any()


@pytest.mark.parametrize("case", [*EVERY_PRIMITIVE, BY_NAME["untouched"]], ids=str)
def test_the_stored_images_survive_whatever_is_done_to_a_batch(case):
    feed = case.feed()
    stored = ResidentSet(feed, CPU)
    for batch in stored.batches(range(3), Shard()):
        batch["image"].zero_()
    np.testing.assert_array_equal(stored.images, np.stack(case.images()), strict=True)


@pytest.mark.parametrize("case", EVERY_PRIMITIVE, ids=str)
def test_nothing_is_read_back_from_the_device(case):
    """Meta tensors have no values, so anything that would wait for a GPU's fails on them."""
    feed = case.feed()
    (batch,) = load(feed, device=torch.device("meta"))
    assert batch.keys() == feed.columns(1).keys()
    assert all(column.is_meta for column in batch.values())


def test_the_precision_of_training_changes_no_pixel():
    feed = BY_NAME["simclr-32"].feed()
    loader = Loader(feed, LoaderSettings("resident"))
    (plain,) = loader
    assert plain["image"].flatten(0, 1).is_contiguous(memory_format=torch.channels_last)
    torch.set_default_dtype(torch.float64)
    try:
        with torch.autocast("cpu"):
            (mixed,) = loader
    finally:
        torch.set_default_dtype(torch.float32)
    torch.testing.assert_close(mixed, plain, rtol=0, atol=0)


@pytest.mark.exhaustive
@pytest.mark.slow
def test_simclr_on_two_processes_trains_as_with_the_host_loader(tmp_path):
    common = [*TINY, "steps=2"]
    host = framework.run(framework.compose("simclr", [*common, f"run_dir={tmp_path / 'host'}"]))
    done = run(*common, "loader=resident", "hardware.devices=2", cwd=tmp_path)
    folder = tmp_path / folder_of(done)
    assert "name: resident" in (folder / "config.yaml").read_text()
    assert series(folder)[1] == pytest.approx(series(host.folder)[1], rel=1e-4)
    for key in ("eval/count", "eval/knn_top1_untrained"):
        assert result(folder)["metrics"][key] == host.metrics[key]
