import shutil
import struct
import sys
from collections import namedtuple
from dataclasses import replace

import imagecodecs
import numpy as np
import pytest
from PIL import Image

import framework
from framework.commands.pack import pack
from framework.data.loader import host_batches
from framework.data.packs import writing
from framework.data.splits import open_splits
from framework.errors import UserError
from framework.training.job import identify, prepare
from tests.augment.reference import CASES, assert_conforms, picture
from tests.data.edits import edit_last_pixel
from tests.data.sources.layouts import open_set
from tests.launching import ENGINES, assert_same_bits, folder_of, run
from tests.tfds_fixtures import build_tfds

pytestmark = pytest.mark.slow

SHAPES = [(40, 60, 3), (90, 30, 3), (12, 17, 3), (50, 50, 1)]


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels if pixels.shape[2] == 3 else pixels[..., 0]).save(path)


@pytest.fixture
def photos(tmp_path):
    """As bitmaps, so that both splits have files of one name and size with other pixels."""
    for offset, split in enumerate(("train", "val")):
        for seed in range(8):
            path = tmp_path / "photos" / split / "ab"[seed // 4] / f"{seed}.bmp"
            save(path, picture(*SHAPES[seed % 4], seed=seed + 8 * offset))
    return tmp_path / "photos"


def folder(photos):
    return ["dataset=folder", f"dataset.path={photos}"]


def packed(photos, *overrides):
    output = photos.parent / "photos.pack"
    return pack(framework.compose("pack", [*folder(photos), f"output={output}", *overrides]))


def opened(photos, path, **settings):
    return open_set("folder", photos.parent, photos, packed=str(path), **settings)


def assert_same_examples(ours, theirs):
    assert (len(ours), ours.classes) == (len(theirs), theirs.classes)
    for index in range(len(ours)):
        np.testing.assert_array_equal(ours[index].image, theirs[index].image, strict=True)
        assert ours[index].label == theirs[index].label


@pytest.mark.parametrize(
    ("recipe", "overrides"),
    [
        ("simclr", []),
        ("classify", ["task.label_fraction=0.5"]),
        ("classify", ["dataset.train_split='train[:6]'", "dataset.eval_split='train[6:]+val[:2]'"]),
        ("classify", ["dataset.limit=3"]),
    ],
)
def test_a_pack_that_shrank_nothing_gives_the_same_run(photos, recipe, overrides):
    common = [*folder(photos), "image_size=24", "batch_size=4", "steps=3", *overrides]
    plain = framework.compose(recipe, common)
    cached = framework.compose(recipe, [*common, f"dataset.packed={packed(photos)}"])
    assert identify(prepare(cached)) == identify(prepare(plain))
    for split in ("train", "eval"):
        for ours, theirs in zip(
            *(framework.batches(x, split) for x in (cached, plain)), strict=True
        ):
            np.testing.assert_equal(ours, theirs)


def test_large_images_are_shrunk_as_pillow_does_and_make_another_run(photos):
    originals = open_set("folder", photos.parent, photos).train
    train = opened(photos, packed(photos, "short_side=20")).train
    sizes = {(60, 40): (30, 20), (30, 90): (20, 60), (17, 12): (17, 12), (50, 50): (20, 20)}
    for example, file in zip(train, originals.files, strict=True):
        with Image.open(file.path) as image:
            expected = np.atleast_3d(image.resize(sizes[image.size], Image.Resampling.BICUBIC))
        np.testing.assert_array_equal(example.image, expected)
    other = opened(photos, packed(photos, "short_side=21")).train
    assert len({originals.fingerprint, train.fingerprint, other.fingerprint}) == 3
    feed = CASES[2].feed(train)
    assert_conforms(host_batches(feed, threads=2), feed)


def test_sixteen_bits_are_kept(photos):
    ramp = np.tile(np.linspace(0, 65535, 80).astype(np.uint16).repeat(3), (40, 1))
    (photos / "train/a/deep.png").write_bytes(imagecodecs.png_encode(ramp.reshape(40, 80, 3)))
    train = opened(photos, packed(photos, "short_side=20")).train
    (deep,) = (each.image for each in train if each.image.dtype == np.uint16)
    halved = ramp[0, ::3].reshape(-1, 2).mean(1)
    np.testing.assert_allclose(deep[7, 2:-2, 1], halved[2:-2], atol=1)
    feed = CASES[2].feed(train)
    assert_conforms(host_batches(feed, threads=1), feed)


class Own:
    def __len__(self):
        return 30

    def __getitem__(self, index):
        return picture(5 + index, 9, seed=index), index % 3


@pytest.mark.typical("digits", "own")
@pytest.mark.parametrize("kind", ["digits", "own", pytest.param("tfds", marks=pytest.mark.slow)])
def test_any_source_packs_and_its_slices_find_their_images(kind, tmp_path, request):
    overrides = ["dataset=digits"] + [f"dataset._target_={__name__}.Own"] * (kind == "own")
    if kind == "tfds":
        shards = build_tfds(request.getfixturevalue("real_photos"), tmp_path)
        overrides = ["dataset=tfds", "dataset.name=photos", f"dataset.path={shards}"]
    settings = framework.compose("pack", [*overrides, "short_side=null", f"data_dir={tmp_path}"])
    path = pack(replace(settings, run_dir=str(tmp_path / "out")))
    dataset = replace(settings.dataset, train_split="train[10%:40%]")
    ours, theirs = (
        open_splits(replace(dataset, packed=x), tmp_path) for x in (str(path.parent), None)
    )
    assert_same_examples(ours.train, theirs.train)
    assert_same_examples(ours.train.sample(4), theirs.train.sample(4))
    assert_same_examples(ours.eval, theirs.eval)


def test_two_domains_with_the_same_names_stay_apart(photos, tmp_path):
    shutil.move(photos / "train", tmp_path / "x" / "images")
    shutil.move(photos / "val", tmp_path / "y" / "images")
    data = [
        "dataset=unpaired",
        *(f"dataset.{d}_path={tmp_path / p}/images" for d, p in ("ax", "by")),
    ]
    path = pack(framework.compose("pack", [*data, f"output={tmp_path / 'p'}"]))
    plain, cached = (
        framework.compose("cyclegan", [*data, "image_size=32", "batch_size=8", "steps=1", *more])
        for more in ([], [f"dataset.packed={path}"])
    )
    np.testing.assert_equal(list(framework.batches(cached)), list(framework.batches(plain)))


def test_the_number_of_threads_changes_no_byte(photos):
    assert packed(photos, "threads=1").read_bytes() == packed(photos, "threads=5").read_bytes()


def test_the_data_and_the_pack_may_move(photos, tmp_path):
    path = shutil.move(packed(photos), tmp_path / "elsewhere")
    moved = photos.rename(tmp_path / "renamed")
    assert_same_examples(opened(moved, path).eval, open_set("folder", tmp_path, moved).eval)
    path = packed(moved / "train")  # which has no split folders
    moved = (moved / "train").rename(moved / "again")
    assert_same_examples(opened(moved, path).train, open_set("folder", tmp_path, moved).train)


def test_folders_of_equal_names_and_sizes_are_told_apart(photos):
    for split in ("train", "val"):
        shutil.copytree(photos / split, photos / f"of {split}" / "images")
    both = "of train/images+of val/images"
    path = packed(photos, f"dataset.train_split='{both}'")
    settings = {"train_split": both, "eval_split": "none"}
    plain = open_set("folder", photos.parent, photos, **settings)
    assert_same_examples(opened(photos, path, **settings).train, plain.train)


def test_copies_of_one_image_keep_their_own_labels(photos):
    shutil.copyfile(photos / "train/a/1.bmp", photos / "train/b/copy.bmp")
    plain = open_set("folder", photos.parent, photos)
    assert_same_examples(opened(photos, packed(photos)).train, plain.train)


@pytest.mark.parametrize("number", range(8))
def test_one_edited_pixel_in_any_file_is_noticed(photos, number):
    path, file = packed(photos), photos / "train" / "ab"[number // 4] / f"{number}.bmp"
    edit_last_pixel(file)
    with pytest.raises(UserError, match=f"{path.name}.*{file}"):
        opened(photos, path)


def invert_all(photos):
    for path in photos.rglob("*.bmp"):
        save(path, 255 - np.atleast_3d(Image.open(path)))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda x: save(x / "train/a/new.bmp", picture(9, 9)), "1 of 9 .*new.bmp"),
        (lambda x: save(x / "val/b/5.bmp", picture(9, 9)), "1 of 8 .*val/b/5.bmp"),
        (lambda x: (x / "train/a/1.bmp").unlink(), "train split"),
        (lambda x: (x / "train/a/1.bmp").rename(x / "train/b/1.bmp"), "b/1.bmp"),
        (invert_all, r"train/./.\.bmp"),
    ],
    ids=["added", "resized", "removed", "relabelled", "same-size"],
)
def test_a_stale_pack_is_refused(photos, change, cause):
    path = packed(photos)
    change(photos)
    with pytest.raises(UserError, match=f"{path.name}.*{cause}"):
        opened(photos, path)
    assert len(opened(photos, packed(photos)).eval) == 8


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda x: x[: len(x) // 2], "photos.pack"),
        (lambda x: x[:8], "photos.pack"),
        (lambda x: x[:-40] + b"?" + x[-39:], "photos.pack"),
        (lambda x: b"", "dataset.packed.*photos.pack"),
        (lambda x: x[:8] + struct.pack("<Q", 3) + x[16:], "photos.pack .*format 3"),
    ],
)
def test_a_damaged_or_newer_pack_is_refused(photos, damage, message):
    path = packed(photos)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(UserError, match=message):
        opened(photos, path)


def test_a_failure_keeps_the_earlier_pack_and_leaves_nothing_half_written(photos, monkeypatch):
    path = packed(photos)
    before = path.read_bytes()
    path.with_name(".photos.pack.1234abcd.partial").write_bytes(b"from a process that was killed")
    monkeypatch.setattr(writing, "_ESTIMATED_FROM", 1)
    last = open_set("folder", photos.parent, photos).eval.files[-1].path
    shutil.copyfile(__file__, last)
    with pytest.raises(UserError, match=last):
        packed(photos)
    assert path.read_bytes() == before and not list(path.parent.glob("*.partial"))


def test_a_lack_of_room_is_told_beforehand(photos, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(1000))
    with pytest.raises(UserError, match=r"GB.*\n.*short_side"):
        packed(photos)


def test_another_file_is_not_overwritten(photos):
    (photos.parent / "photos.pack").write_text("my notes")
    with pytest.raises(UserError, match=r"photos\.pack"):
        packed(photos)
    assert (photos.parent / "photos.pack").read_text() == "my notes"


@pytest.mark.parametrize(
    ("recipe", "overrides", "message"),
    [
        ("pack", [], "dataset="),
        ("pack", ["dataset=multi30k"], "dataset=multi30k"),
        ("pack", ["dataset=digits", "short_side=0"], "short_side=0"),
        ("pack", ["dataset=digits", "output=a", "run_dir=b"], "output, run_dir"),
        ("seq2seq", ["dataset.packed=p"], "dataset.packed=p"),
        ("simclr", ["dataset.packed=p", "engine=tensorflow", "loader=graph"], "loader=host"),
        ("simclr", ["dataset.packed=/nowhere"], "dataset.packed.*/nowhere"),
    ],
)
def test_mistakes_are_named(recipe, overrides, message):
    with pytest.raises(UserError, match=message):
        prepare(framework.compose(recipe, overrides))


@pytest.mark.typical("lightning")
@pytest.mark.parametrize("engine", ENGINES)
def test_the_commands_train_from_a_pack_as_from_the_files(engine, photos, tmp_path):
    done = run(*folder(photos), cwd=tmp_path, command=(sys.executable, "-m", "recipes.pack"))
    assert "train: 8 images, all whole" in done.stdout + done.stderr
    common = [*folder(photos), f"engine={engine}", "model=resnet10_quarter", "model.width=0.0625"]
    common += ["image_size=16", "batch_size=4", "steps=4", "log_every=1", "hardware=cpu"]
    command = (sys.executable, "-m", "recipes.classify")
    options = {"cwd": tmp_path, "command": command, "warm": engine}
    run(*common, "run_dir=plain", **options)
    run(*common, "run_dir=cached", f"dataset.packed={folder_of(done)}", **options)
    assert_same_bits(tmp_path / "plain", tmp_path / "cached")
