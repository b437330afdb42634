"""`dataset=paired`: whatever the layout, each row holds the two halves of one pair, cut alike."""

import numpy as np
import pytest

import framework
from framework.data.feed import Shard
from framework.data.sources.lost_files import file_keys
from framework.training.job import prepare
from tests.unpaired import noise, save

pytestmark = pytest.mark.slow

COUNT = 20


def write(root, a="trainA", b="trainB", size=(20, 28)):
    """B is the negative of A, as an RGB file of another format. Without `b`, they are joined."""
    for index in range(COUNT):
        image = noise(index, *size)
        if b is None:
            save(root / a / f"{index}.png", np.hstack([image, 255 - image]))
        else:
            save(root / a / f"{index}.png", image)
            save(root / b / f"{index}.bmp", 255 - image)
    return root


def settings(*overrides):
    chosen = ["dataset=paired", "batch_size=4", "steps=12", "task.train_size=12", *overrides]
    return framework.compose("pix2pix", chosen)


def assert_paired(chosen, split="train"):
    batches = list(framework.batches(chosen, split))
    for batch in batches:
        np.testing.assert_allclose(batch["a"][batch["mask"]], -batch["b"][batch["mask"]], atol=1e-5)
    return np.concatenate([batch["a"][batch["mask"]] for batch in batches])


@pytest.mark.parametrize("folders", [("trainA", "trainB"), ("A", "B"), ("train/A", "train/B")])
def test_folders_are_paired_by_name_in_training_and_in_the_hold_out(tmp_path, folders):
    chosen = settings(f"dataset.path={write(tmp_path, *folders)}")
    crops, held = assert_paired(chosen), assert_paired(chosen, "eval")
    assert crops.shape[1:] == (12, 12, 3) and len(np.unique(crops, axis=0)) > 40
    assert held.shape == (2, 20, 28, 3)
    levels = (crops + 1) * 127.5
    np.testing.assert_allclose(levels, levels.round(), atol=1e-3)  # nothing was resampled


@pytest.mark.parametrize(
    "more", ["augmentation=cyclegan", "keep_best=psnr", "dataset.folds=3", "dataset.limit=7"]
)
def test_any_two_folders_stay_paired(tmp_path, more):
    write(tmp_path, "noisy", "clean")
    assert_paired(
        settings(f"dataset.a_path={tmp_path}/noisy", f"dataset.b_path={tmp_path}/clean", more)
    )


@pytest.mark.parametrize("reverse", [False, True])
def test_files_side_by_side_equal_two_folders(tmp_path, reverse):
    found = []
    for name, folders in {"joined": ("train", None), "apart": ("trainA", "trainB")}.items():
        path = write(tmp_path / name, *folders, size=(16, 16))
        more = f"dataset.reverse={reverse}", "dataset.eval_split=train"
        found.append(assert_paired(settings(f"dataset.path={path}", *more), "eval"))
    np.testing.assert_array_equal(*found)
    first = noise(0, 16, 16) / 127.5 - 1
    assert np.abs(found[0] - (-first if reverse else first)).max((1, 2, 3)).min() < 1e-5


def test_plain_images_are_not_cut_in_two_unasked(tmp_path):
    path = f"dataset.path={write(tmp_path, 'train', None)}"
    with pytest.raises(framework.UserError, match=r"56 x 20.*\n.*side_by_side=true"):
        prepare(settings(path))
    assert_paired(settings(path, "dataset.side_by_side=true"))


@pytest.mark.parametrize(
    ("name", "size", "message"),
    [
        ("trainB/alone.png", (20, 28), "only one domain has alone"),
        ("trainB/3.png", (20, 28), "several files are called 3"),
        ("trainB/3.bmp", (40, 56), r"3\.bmp has 56 x 40"),
    ],
)
def test_what_is_no_pair_is_named(tmp_path, name, size, message):
    save(write(tmp_path) / name, noise(99, *size))
    with pytest.raises(framework.UserError, match=message):
        prepare(settings(f"dataset.path={tmp_path}", "dataset.eval_split=none"))


@pytest.mark.parametrize("split", ["none", "validation"])
def test_a_broken_half_takes_its_partner_with_it(tmp_path, split):
    (write(tmp_path) / "trainA/3.png").write_text("no image")
    (tmp_path / "trainB/7.bmp").write_bytes(b"")
    more = "dataset.skip_broken=true", f"dataset.eval_split={split}"
    assert_paired(settings(f"dataset.path={tmp_path}", *more))


def test_a_file_that_is_lost_later_does_too(tmp_path):
    job = prepare(settings(f"dataset.path={write(tmp_path)}", "dataset.skip_broken=true"))
    job.workload.do_without(file_keys(job.workload.sources()["b.train"].files)[:2].tolist())
    for batch in job.feed("train").batches(Shard(), threads=1, prefetch=0):
        np.testing.assert_allclose(batch["a"], -batch["b"], atol=1e-5)


@pytest.mark.parametrize(
    ("size", "more", "trained", "scored"),
    [
        ((30, 45), (), (28, 44), (28, 44)),
        ((300, 70), (), (64, 64), (256, 68)),
        ((300, 70), ("image_size=80",), (80, 80), (80, 80)),
    ],
)
def test_the_size_follows_the_images_unless_it_is_typed(tmp_path, size, more, trained, scored):
    chosen = ["dataset=paired", f"dataset.path={write(tmp_path, size=size)}", *more]
    job = prepare(framework.compose("pix2pix", chosen))
    shapes = [job.feed(split).columns(1)["a"].shape[1:3] for split in ("train", "eval")]
    assert shapes == [trained, scored]
    assert type(job.feed("train").feeds["a"].policy.crop).__name__ == (
        "Resize" if more else "NativeCrop"
    )
    assert job.schedule.steps == job.settings.min_steps
