"""Data is known by its content: an edit makes other data, and a copy is the same."""

import os
import random
import shutil
import sys
from pathlib import Path

import fsspec
import numpy as np
import pytest

import framework
from framework.data.sources import survey
from framework.data.sources.arrays import ArraySource
from framework.data.sources.prepared import Place
from framework.data.subsets import Subset
from framework.data.text.splits import open_corpora, open_problem
from framework.errors import UserError
from framework.training.job import identify, prepare
from tests.data.edits import edit_last_pixel, overwrite, settle
from tests.data.sources.layouts import encoded, open_set
from tests.data.sources.shards import RECORDED, Bucket, write_shards
from tests.data.stored import COUNT, Own, bitmap, pixels, write_sets
from tests.launching import folder_of, result, run


@pytest.fixture
def sets(tmp_path):
    overrides = write_sets(tmp_path / "here")
    settle()
    return overrides


def identity(overrides, data_dir):
    recipe = "cyclegan" if "dataset=unpaired" in overrides else "classify"
    common = ["batch_size=2", "image_size=32", f"data_dir={data_dir}"]
    return identify(prepare(framework.compose(recipe, [*overrides, *common])))


def whole(choice, path, data_dir, **settings):
    return open_set(choice, data_dir, path, eval_split="none", **settings).train


def edit_shard(folder):
    shard = next(folder.glob("*00005-of*"))
    overwrite(shard, shard.read_bytes().replace(bitmap(16), bitmap(99)))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "edit"),
    [
        ("folder", lambda root: edit_last_pixel(root / "photos/b/7.bmp")),
        ("broken", lambda root: edit_last_pixel(root / "broken/b/7.bmp")),
        ("unpaired", lambda root: edit_last_pixel(root / "two/trainB/5.bmp")),
        ("unpaired", lambda root: edit_last_pixel(root / "two/testA/7.bmp")),
        ("tfds", lambda root: edit_shard(root / "shards")),
    ],
)
def test_a_copy_is_the_same_run_and_any_edit_makes_another(name, edit, sets, tmp_path):
    original = identity(sets[name], tmp_path)
    copy = shutil.copytree(tmp_path / "here", tmp_path / "there", copy_function=shutil.copyfile)
    moved = [each.replace(str(tmp_path / "here"), str(copy)) for each in sets[name]]
    settle()
    assert identity(moved, tmp_path) == original
    edit(copy)
    assert identity(moved, tmp_path) != original


def test_labels_and_class_names_count(sets, tmp_path):
    photos = tmp_path / "here/photos"
    seen = {whole("folder", photos, tmp_path).fingerprint}
    for old, new in (("a/0.bmp", "b/0.bmp"), ("b", "c")):
        (photos / old).rename(photos / new)
        seen.add(whole("folder", photos, tmp_path).fingerprint)
    assert len(seen) == 3


@pytest.mark.exhaustive
@pytest.mark.slow
def test_noise_of_the_same_names_and_sizes_is_not_answered_with_another_sets_score(tmp_path):
    rng, scores = np.random.default_rng(0), {}
    for name in ("clean", "noise"):
        for label in (0, 1):
            (folder := tmp_path / name / f"class{label}").mkdir(parents=True)
            low, high = (150 * label, 150 * label + 100) if name == "clean" else (0, 256)
            for number in range(100):
                image = rng.integers(low, high, (8, 8, 3), np.uint8)
                (folder / f"{number}.tif").write_bytes(encoded(image, "TIFF"))
    shutil.copytree(tmp_path / "clean", tmp_path / "copy")
    common = ["dataset=folder", "family=digits", "steps=40", "batch_size=16", "hardware=cpu"]
    common += ["image_size=8", "model.width=0.0625", "dataset.holdout=0.3"]
    command = (sys.executable, "-m", "recipes.classify")
    for name in ("clean", "noise", "copy"):
        done = run(*common, f"dataset.path={name}", cwd=tmp_path, command=command, warm="lightning")
        scores[name] = folder_of(done), result(tmp_path / folder_of(done))["metrics"]["eval/top1"]
    assert scores["copy"] == scores["clean"]
    assert scores["clean"][1] > 0.95 and scores["noise"][1] < 0.75


def test_a_digest_is_of_the_image_alone(sets, tmp_path):
    photos = tmp_path / "here/photos"
    shutil.copyfile(photos / "a/0.bmp", photos / "b/copy.bmp")
    files = whole("folder", photos, tmp_path)
    by_name = dict(zip((Path(x.name).stem for x in files.files), files.digests(), strict=True))
    assert by_name["copy"] == by_name["0"] and len(set(by_name.values())) == COUNT
    records = whole("tfds", tmp_path / "here/shards", tmp_path, name="photos")
    assert records.digests().tolist() == [by_name[str(number)] for number in range(COUNT)]
    arrays = ArraySource(np.stack([pixels(number) for number in range(3)]), [1, 1, 1], "ab")
    assert arrays.digests().tolist() == own(Own, tmp_path).digests()[:3].tolist()
    for source in (files, records, arrays):
        rows = np.array([0, 2])
        for some in (source.take(rows), Subset(source, rows)):
            assert some.digests().tolist() == source.digests()[rows].tolist()


def test_any_rows_of_records_can_be_taken(sets, tmp_path):
    slices = {"name": "photos", "train_split": "train[20:]+train[2:9]"}
    source, rows = whole("tfds", tmp_path / "here/shards", tmp_path, **slices), [0, 2, 3, 4, 5, 9]
    some = source.take(np.array(rows))
    np.testing.assert_equal([x.image for x in some], [pixels(x) for x in (20, 22, 23, 2, 3, 7)])
    assert some.keys().tolist() == source.keys()[rows].tolist() and len(some.spans) == 4


def test_a_file_or_shard_that_is_edited_during_a_run_stops_it(sets, tmp_path):
    root = tmp_path / "here"
    files = whole("folder", root / "photos", tmp_path)
    records = whole("tfds", root / "shards", tmp_path, name="photos")
    assert files.fingerprint and records.fingerprint
    for path in root.rglob("*"):
        os.utime(path, (0, 0))
    assert len([*files, *records]) == 2 * COUNT
    settle()
    edit_last_pixel(root / "photos/b/7.bmp")
    edit_shard(root / "shards")
    for source, name in ((files, r"b/7\.bmp"), (records, "00005-of")):
        with pytest.raises(UserError, match=name):
            list(source)


def test_a_file_that_breaks_after_a_survey_is_found(sets, tmp_path, monkeypatch):
    monkeypatch.setattr(survey, "FEWEST_REMEMBERED", 1)
    photos = tmp_path / "here/photos"
    assert not open_set("folder", tmp_path, photos, skip_broken=True).skipped
    overwrite(photos / "b/7.bmp", bytes(len(bitmap(7))))
    skipped = open_set("folder", tmp_path, photos, skip_broken=True).skipped
    assert list(skipped) == [str(photos / "b/7.bmp")]


def test_local_shards_are_read_once(sets, tmp_path, monkeypatch):
    shards = tmp_path / "here/shards"
    first = whole("tfds", shards, tmp_path, name="photos")
    expected = first.fingerprint, first.digests().tolist()
    monkeypatch.delattr(Place, "md5")
    monkeypatch.delattr("framework.data.sources.records.first_values")
    second = whole("tfds", shards, tmp_path, name="photos")
    assert (second.fingerprint, second.digests().tolist()) == expected


def test_shards_of_the_same_size_get_their_own_offsets(tmp_path):
    small, large = (encoded(pixels(1)[:rows], "BMP") for rows in (3, 4))
    for examples in ([(small, 0), (large, 1)], [(large, 1), (small, 0)]):
        os.utime(next(write_shards(tmp_path / "shards", examples).glob("*-of-*")), (0, 0))
        settle()
        source = whole("tfds", tmp_path / "shards", tmp_path, name="photos")
        assert [label for _, label in source] == [label for _, label in examples]


@pytest.fixture
def bucket():
    fsspec.register_implementation("bucket", Bucket, clobber=True)
    yield Bucket()
    Bucket.store.clear(), Bucket.fetched.clear()


@pytest.mark.parametrize("kind", RECORDED)
def test_shards_in_a_bucket_go_by_their_checksums(kind, bucket, sets, tmp_path, monkeypatch):
    def fingerprint(path):
        return whole("tfds", path, tmp_path, name="photos").fingerprint

    monkeypatch.setattr(Bucket, "kind", kind)
    shards = tmp_path / "here/shards"
    local, first = fingerprint(shards), fingerprint(bucket.upload(shards, "one"))
    assert fingerprint(bucket.upload(shards, "two")) == first
    assert (first == local) == (kind not in ("gcs-composite", "s3-multipart"))
    edit_shard(shards)
    assert fingerprint(bucket.upload(shards, "one")) != first
    assert any("tfrecord" in path for path in bucket.fetched) == (kind in ("web", "nothing"))


def own(target, data_dir, **options):
    name = f"{target.__module__}.{target.__name__}"
    return whole("digits", None, data_dir, _target_=name, options=options)


class Counting(Own):
    def __init__(self, **attributes):
        self.edited, self.reads = None, []
        vars(self).update(attributes)

    def __getitem__(self, index):
        self.reads.append(index)
        return super().__getitem__(index)


class Versioned(Own):
    def fingerprint(self):
        return "v1"


class Flipping(Own):
    def __getitem__(self, index):
        image, label = super().__getitem__(index)
        return np.roll(image, random.randrange(6) + np.random.randint(6), 1), label


class Noisy(Own):
    def __getitem__(self, index):
        return np.random.default_rng().integers(0, 256, (4, 4, 3), np.uint8)


@pytest.mark.slow
@pytest.mark.parametrize("attributes", [{}, {"thread_safe": True}, {"fingerprint": None}])
def test_every_example_of_a_class_counts(attributes, tmp_path):
    each = [own(Counting, tmp_path, edited=x, **attributes) for x in (None, *range(3 * COUNT))]
    assert len({source.fingerprint for source in each}) == len(each)
    assert each[0].fingerprint == own(Own, tmp_path).fingerprint
    assert each[0].rows[0][0].dataset.reads.count(1) == 1


def test_a_class_with_a_fingerprint_goes_by_it_and_is_not_read(tmp_path):
    def source(**attributes):
        return own(Counting, tmp_path, labels=[0, 1] * (3 * COUNT // 2), **attributes)

    first = source(fingerprint="v1")
    assert first.fingerprint == source(fingerprint="v1", edited=3).fingerprint
    assert first.fingerprint == own(Versioned, tmp_path).fingerprint
    assert first.fingerprint != source(fingerprint="v2").fingerprint
    assert first.digests() is None and len(set(first.keys())) == len(first)
    assert first.rows[0][0].dataset.reads == [0]


def test_a_class_with_random_changes_is_still_told_from_other_data(tmp_path, caplog):
    fingerprints = [own(Flipping, tmp_path, edited=x).fingerprint for x in (None, None, 5)]
    assert fingerprints[0] == fingerprints[1] != fingerprints[2] and "Flipping" in caplog.text
    draws = {(own(Flipping, tmp_path).fingerprint, random.random()) for _ in range(2)}
    assert len(draws) == 2  # the seed does not stay


def test_a_class_whose_content_cannot_be_known_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"Noisy.*\n.*fingerprint"):
        _ = own(Noisy, tmp_path).fingerprint


class Sentences:
    def __init__(self, last):
        self.pairs = [(f"a {number}", f"b {number}") for number in range(199)] + [("a", last)]

    def __len__(self):
        return len(self.pairs)

    def __getitem__(self, index):
        return self.pairs[index]


class Talks(Sentences):
    groups = tuple(f"talk {number // 10}" for number in range(200))


def test_a_text_class_keeps_its_groups_together(tmp_path):
    overrides = [
        "dataset=parallel",
        f"dataset._target_={__name__}.Talks",
        "+dataset.options.last=b 199",
    ]
    train, held = open_corpora(
        open_problem(framework.compose("seq2seq", overrides).dataset, tmp_path)
    )
    talks = [{int(text[2:]) // 10 for text in each.targets} for each in (train, held.corpus)]
    assert [len(each) for each in talks] == [18, 2]


@pytest.mark.slow
def test_text_goes_by_its_content(tmp_path):
    def text(*overrides):
        common = ["dataset.vocabulary=bytes", "dataset.eval_split=none", f"data_dir={tmp_path}"]
        return identify(prepare(framework.compose("seq2seq", [*overrides, *common])))

    def file(name, last):
        (tmp_path / name).write_text("a line\n" * 200 + last)
        return text("dataset=text", f"dataset.path={tmp_path / name}")

    assert file("a.txt", "x") == file("b.txt", "x") != file("a.txt", "y")
    target = ["dataset=parallel", f"dataset._target_={__name__}.Sentences"]
    assert text(*target, "+dataset.options.last=x") != text(*target, "+dataset.options.last=y")
