import numpy as np
import pytest
from PIL import Image

import framework
from framework.data.feed import Shard
from framework.training.job import prepare
from tests.unpaired import noise, on_folder, save, write_folders


def joined(settings, split="train"):
    batches = list(framework.batches(settings, split))
    return {key: np.concatenate([batch[key] for batch in batches]) for key in batches[0]}


@pytest.fixture(scope="module")
def uneven(tmp_path_factory):
    counts = {"trainA": 3, "trainB": 12, "testA": 7, "testB": 2}
    return write_folders(tmp_path_factory.mktemp("uneven"), counts)


def test_an_epoch_covers_the_larger_domain_while_one_smaller_than_a_batch_cycles(uneven):
    rows = joined(on_folder(uneven, "batch_size=4", "epochs=5"))
    assert (np.sort(rows["id_b"].reshape(5, 12)) == np.arange(12)).all()
    assert (np.sort(rows["id_a"].reshape(20, 3)) == np.arange(3)).all()
    assert rows["mask"].all()


def test_equal_domains_are_shuffled_and_augmented_apart_and_paired_anew(tmp_path):
    for name in ("trainA", "trainB"):
        write_folders(tmp_path, {name: 12})  # the same images
    rows = joined(on_folder(tmp_path, "epochs=3", "dataset.eval_split=none"))
    epochs = np.stack([rows["id_a"], rows["id_b"]], 1).reshape(3, 12, 2).tolist()
    assert len({frozenset(map(tuple, pairs)) for pairs in epochs}) == 3
    assert (rows["id_a"] == rows["id_b"]).mean() < 0.3

    rows = joined(on_folder(tmp_path, "steps=9", "dataset.limit=1", "dataset.eval_split=none"))
    assert (rows["a"] == rows["b"]).all((1, 2, 3)).mean() < 0.5


def test_evaluation_is_ordered_and_complete_in_each_domain(uneven):
    rows = joined(on_folder(uneven, "batch_size=4"), "eval")
    assert rows["id_a"].tolist() == rows["id"].tolist() == [*range(7), -1]
    assert rows["id_b"].tolist() == [0, 1, *[-1] * 6]
    assert rows["mask"].tolist() == [True] * 7 + [False]


def test_shards_and_later_starts_get_the_same_rows_and_draws(uneven):
    overrides = ("batch_size=4", "steps=5", "task.penalty=dragan", "task.pool_size=3")
    feed = prepare(on_folder(uneven, *overrides)).feed("train")
    whole = list(feed.batches(Shard(), 1, 0))
    halves = [feed.between(2, 5).batches(Shard(part, 2), 3, 1) for part in range(2)]
    for batch, *parts in zip(whole[2:], *halves, strict=True):
        assert {k: (x.shape, x.dtype) for k, x in parts[0].items()} == feed.columns(2)
        for key in batch:
            np.testing.assert_array_equal(np.concatenate([p[key] for p in parts]), batch[key])


def test_a_penaltys_draws_are_uniform_and_independent(uneven):
    rows = joined(on_folder(uneven, "batch_size=50", "steps=8", "task.penalty=dragan"))
    for key in ("share_a", "share_b", "noise_a"):
        quartiles = np.quantile(rows[key], [0, 0.25, 0.5, 0.75, 1])
        assert quartiles == pytest.approx([0, 0.25, 0.5, 0.75, 1], abs=0.07)
    columns = np.column_stack([rows["share_a"], rows["share_b"], rows["noise_a"].reshape(400, -1)])
    assert np.abs(np.corrcoef(columns.T) - np.eye(columns.shape[1])).max() < 0.27


@pytest.mark.slow
def test_each_domain_keeps_its_channels_and_depth_in_rectangles(tmp_path):
    deep, colour = noise(0, 8, 12, 1, np.uint16), noise(1, 8, 12)
    for split in ("train", "test"):
        save(tmp_path / f"{split}A" / "x.png", deep)
        save(tmp_path / f"{split}B" / "x.png", colour)
    shared = ("image_width=12", "batch_size=1", "dataset.allow_overlap=true")
    rows = joined(on_folder(tmp_path, *shared), "eval")
    np.testing.assert_allclose(rows["a"][0], deep / 65535 * 2 - 1, atol=1e-6)
    np.testing.assert_allclose(rows["b"][0], colour / 255 * 2 - 1, atol=1e-6)

    swapped = ("dataset.a_channels=3", "dataset.b_channels=1")
    rows = joined(on_folder(tmp_path, *shared, *swapped), "eval")
    assert rows["a"].shape == (1, 8, 12, 3)
    grey = np.asarray(Image.fromarray(colour).convert("L"))[..., None]
    np.testing.assert_allclose(rows["b"][0], grey / 255 * 2 - 1, atol=1.01 / 255)


def test_training_images_are_flipped_crops_of_the_load_size(tmp_path):
    image = noise(0, 18, 27)  # the load size of 16 x 24, so that nothing is resampled
    for domain in "AB":
        save(tmp_path / f"train{domain}" / "x.png", image)
    settings = on_folder(tmp_path, "image_size=16", "image_width=24", "batch_size=300", "steps=1")
    crops = [image[i : i + 16, j : j + 24] for i, j in np.ndindex(3, 4)]
    expected = {view.tobytes() for crop in crops for view in (crop, crop[:, ::-1])}
    found = np.rint((joined(settings)["a"] + 1) * 127.5).astype(np.uint8)
    assert {view.tobytes() for view in found} == expected
