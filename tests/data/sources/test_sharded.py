"""What tar shards and Hugging Face sets have in common, held against the same files in a folder."""

import os
import shutil
from collections import Counter

import numpy as np
import pytest

from framework import compose
from framework.commands.pack import pack
from framework.data.source import InPack
from framework.data.sources.imagenet import synsets
from framework.data.subsets import balanced_subset
from framework.errors import UserError
from framework.training.job import prepare
from framework.workloads.inference.inputs import open_images
from tests.data.sources.layouts import encoded, noise, open_set
from tests.data.sources.sharded_sets import (
    CLASSES,
    as_folder,
    as_parquet,
    as_saved,
    as_tars,
    content,
    examples,
    photo,
    read_folder,
)

pytestmark = pytest.mark.slow

SPLITS = {"train": examples(30), "validation": examples(6, 100)}
FORMS = {
    "tars": ("webdataset", as_tars),
    "parquet": ("huggingface", as_parquet),
    "saved": ("huggingface", as_saved),
    "imagefolder": ("huggingface", as_folder),
}


@pytest.fixture(params=["tars", "parquet"])
def opener(request, tmp_path):
    """Writes the splits, unless they are None, and opens them."""
    choice, write = FORMS[request.param]

    def opened(splits, classes=CLASSES, dataset=choice, **keys):
        if splits is not None:
            write(tmp_path / "set", splits, classes)
        return open_set(dataset, tmp_path / "data", tmp_path / "set", **keys)

    return opened


@pytest.mark.parametrize("form", FORMS)
def test_classes_pixels_and_digests_are_the_folders_and_moving_changes_nothing(form, tmp_path):
    choice, write = FORMS[form]
    folder = open_set("folder", tmp_path, as_folder(tmp_path / "folder", SPLITS))
    ours = open_set(choice, tmp_path, write(tmp_path / "set", SPLITS))
    for mine, theirs in ((ours.train, folder.train), (ours.eval, folder.eval)):
        assert mine.classes == theirs.classes == CLASSES
        assert content(mine) == content(theirs)
        assert sorted(mine.digests()) == sorted(theirs.digests())
    moved = open_set(choice, tmp_path, shutil.move(tmp_path / "set", tmp_path / "elsewhere"))
    assert content(moved.eval) == content(folder.eval)
    resharded = open_set("webdataset", tmp_path, as_tars(tmp_path / "one", SPLITS, shards=1))
    assert ours.train.fingerprint == moved.train.fingerprint == resharded.train.fingerprint


def test_real_photos_are_the_same_in_each_form(opener, real_photos, tmp_path):
    for split, others in (("train", "*_0.jpg"), ("val", "*_[1-4].jpg")):
        shutil.copytree(
            real_photos, tmp_path / "set" / split, ignore=shutil.ignore_patterns(others)
        )
    ours = opener(*read_folder(tmp_path / "set"))
    folder = open_set("folder", tmp_path, tmp_path / "set")
    assert ours.train.classes == folder.train.classes
    assert content(ours.train) == content(folder.train)
    assert content(ours.eval) == content(folder.eval)


@pytest.mark.parametrize("keys", [{"holdout": 0.2}, {"folds": 3, "fold": 1}])
def test_the_hold_out_and_the_folds_are_the_folders(opener, keys, tmp_path):
    splits = {"train": [*examples(30), ("copy.jpg", photo(3), 0)]}
    folder = open_set("folder", tmp_path, as_folder(tmp_path / "folder", splits), **keys)
    ours = opener(splits, **keys)
    assert "hold-out" in ours.eval_name
    assert content(ours.eval) == content(folder.eval)
    assert len(ours.train) + len(ours.eval) == 31


def test_slices_sums_and_shares_hold_every_class_of_a_sorted_set(opener):
    splits = opener(SPLITS, train_split="train[:20%]+validation", eval_split="train[50%:]")
    assert Counter(splits.train.labels.tolist()) == {0: 4, 1: 4, 2: 4}
    assert Counter(splits.eval.labels.tolist()) == {0: 5, 1: 5, 2: 5}
    whole = opener(None)
    assert set(content(whole.eval)) < set(content(splits.train))
    assert Counter(balanced_subset(whole.train, 0.1).labels.tolist()) == {0: 1, 1: 1, 2: 1}


def test_a_copy_or_a_group_of_training_is_not_scored(opener):
    held = [("200.jpg", photo(0), 0), ("1_b.jpg", photo(201), 1), ("202.jpg", photo(202), 2)]
    splits = {"train": examples(9), "validation": held}
    assert opener(splits).eval.labels.tolist().count(0) == 0
    assert opener(None, group_pattern=r"^\d+").eval.labels.tolist() == [2]


def test_a_test_split_without_labels_is_not_scored(opener):
    hidden = [(name, data, -1) for name, data, _ in examples(6, 100)]
    splits = opener({"train": [*examples(30), ("x.jpg", photo(77), -1)], "test": hidden})
    assert "hold-out" in splits.eval_name and len(splits.train) + len(splits.eval) == 30
    assert "test has no labels" in str(splits.understood)
    assert "1 without a label" in str(splits.understood)
    with pytest.raises(UserError, match=r"(?s)split test .* has no labels.*dataset\.labelled"):
        opener(None, eval_split="test")
    every = opener(None, labelled=False, train_split="train+test", eval_split="none").train
    assert (len(every), every.classes) == (37, ())


def test_a_labelled_test_split_is_scored(opener):
    assert opener({"train": examples(9), "test": examples(3, 50)}).eval_name == "test"


def test_other_data_in_the_same_place_is_read_anew(opener):
    before = opener({"train": examples(9)}, eval_split="none")
    after = opener({"train": examples(9, 50)}, eval_split="none")
    assert not np.isin(after.train.digests(), before.train.digests()).any()


@pytest.mark.parametrize(
    ("classes", "stored", "usual"),
    [
        (["tench, Tinca tinca", *(f"word {n}" for n in range(999))], [1, 278, 999], None),
        (["n15075141", "n01443537", "n02119789"], [0, 1, 2], [999, 1, 278]),
    ],
)
def test_imagenet_has_its_usual_labels(opener, classes, stored, usual):
    rows = [(f"{n}.jpg", photo(n), label) for n, label in enumerate(stored)]
    held = [(f"v{n}.jpg", photo(9 + n), stored[0]) for n in range(2)]
    splits = opener({"train": rows, "validation": held}, classes, dataset="imagenet")
    assert splits.train.classes == splits.eval.classes == synsets()
    found = dict(zip((x.name for x in splits.train.files), splits.train.labels, strict=True))
    assert [found[name] for name, _, _ in rows] == (usual or stored)


@pytest.mark.parametrize("form", ["tars", "saved"])
def test_a_shard_that_changes_during_a_run_is_named(form, tmp_path):
    choice, write = FORMS[form]
    held = open_set(choice, tmp_path, write(tmp_path / "set", SPLITS)).eval
    before = content(held)
    shards = [x for x in (tmp_path / "set").rglob("*") if x.suffix in (".tar", ".arrow")]
    for shard in shards:
        os.utime(shard, (1, 1))
    assert content(held) == before
    for shard in shards:
        shard.write_bytes(shard.read_bytes().replace(b"JFIF", b"jfif"))
    with pytest.raises(UserError, match=r"\.(tar|arrow) has changed"):
        held[0]


def test_a_broken_image_is_named_or_skipped(opener):
    splits = {"train": [*examples(9), ("bad.jpg", photo(50)[:200], 0)]}
    with pytest.raises(UserError, match=r"bad\.jpg cannot be decoded"):
        content(opener(splits, eval_split="none").train)
    sound = opener(None, eval_split="none", skip_broken=True)
    assert [name.rpartition("/")[2] for name in sound.skipped] == ["bad.jpg"]
    assert (len(sound.train), len(set(content(sound.train)))) == (10, 9)


def test_deep_images_are_read_in_the_range_that_a_folder_finds(opener, tmp_path):
    scans = [noise(8, 8, seed=n).astype(np.uint16) * 16 for n in range(6)]
    splits = {"train": [(f"{n}.png", encoded(x, "PNG"), n % 3) for n, x in enumerate(scans)]}
    folder = open_set("folder", tmp_path, as_folder(tmp_path / "folder", splits), eval_split="none")
    ours = opener(splits, eval_split="none")
    assert content(ours.train) == content(folder.train) and ours.train[0].image.max() > 60_000


def test_the_folders_pack_serves_the_shards(opener, tmp_path):
    given = ["dataset=folder", f"dataset.path='{as_folder(tmp_path / 'folder', SPLITS)}'"]
    output = tmp_path / "folder.pack"
    pack(compose("pack", [*given, f"output='{output}'", f"data_dir='{tmp_path}'"]))
    packed = opener(SPLITS, packed=str(output)).train
    assert isinstance(packed.storage(), InPack) and content(packed) == content(opener(None).train)


@pytest.mark.parametrize("form", ["tars", "parquet"])
def test_a_set_without_a_training_split_can_be_scored(form, tmp_path):
    choice, write = FORMS[form]
    path = write(tmp_path / "set", {"validation": SPLITS["validation"]})
    dataset = compose("classify", [f"dataset={choice}", f"dataset.path='{path}'"]).dataset
    data = open_images(dataset, str(tmp_path))
    assert (data.eval_name, len(data.eval[""])) == ("validation", 6)
    with pytest.raises(UserError, match="has no split 'train'"):
        open_set(choice, tmp_path, path)


def test_a_tpu_gets_the_host_loader_and_the_graph_loader_is_refused(tmp_path):
    given = ["dataset=webdataset", f"dataset.path='{as_tars(tmp_path / 'set', SPLITS)}'"]
    given += [f"data_dir='{tmp_path}'", "batch_size=8", "hardware=tpu"]
    assert prepare(compose("classify", given), 8).settings.loader.name == "host"
    with pytest.raises(UserError, match="Use loader=host"):
        prepare(compose("classify", [*given, "loader=graph"]), 8)
