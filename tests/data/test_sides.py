"""What lies on which side, in every kind of dataset: copies, groups, folds and recorded runs."""

import json
import logging
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import framework
from framework.config.dataset import DatasetSettings
from framework.data.domains import open_domains
from framework.data.former_holdout import former_rule
from framework.data.sources.arrays import ArrayCatalog, ArraySource
from framework.data.split_record import trained_digests, write_record
from framework.data.splits import open_splits
from framework.data.text.splits import open_corpora, open_problem
from framework.errors import UserError
from tests.audit.checks import Checked
from tests.data.sources.layouts import class_files, noise, open_set, write_images
from tests.unpaired import on_folder, write_folders

pytestmark = pytest.mark.slow

CROPS = [f"{'ab'[n % 2]}/P{n}_{crop}.jpg" for n in range(20) for crop in range(4)]


@pytest.fixture(autouse=True)
def own_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def folder(path="set", **overrides):
    return open_set("folder", "data", path, **overrides)


def names(source):
    return {file.name for file in source.files}


def patients(source):
    return {Path(name).name.partition("_")[0] for name in names(source)}


def table(heading, files=CROPS, cell=lambda name: Path(name).name.partition("_")[0], **overrides):
    write_images(Path("set"), files)
    rows = [f"{cell(name)},{name},{Path(name).parent.name}" for name in files]
    Path("meta.csv").write_text("\n".join([f"{heading},image,label", *rows]))
    return folder(labels="meta.csv", **overrides)


def test_a_folders_hold_out_is_stratified_whatever_its_place_and_names():
    root = write_images(Path("set"), class_files("a", 100) + class_files("b", 10) + ["c/0.jpg"])
    splits = folder()
    assert splits.eval_name == "a hold-out of 10% of the files"
    assert Counter(splits.eval.labels.tolist()) == {0: 10, 1: 1} and len(splits.train) == 100
    for path in list(shutil.copytree(root, Path("deep/copy")).glob("*/*")):
        path.rename(path.with_stem(f"new{path.stem}"))
    assert {x.replace("new", "") for x in names(folder("deep/copy").eval)} == names(splits.eval)


def test_a_share_that_small_classes_force_is_named():
    write_images(Path("set"), class_files("abcd", 2))
    assert folder().eval_name == "a hold-out of 50% of the files"


def test_copies_lie_on_one_side():
    for prefix in ("P", "copy of P", "other P"):
        write_images(Path("set"), [f"{'ab'[n % 2]}/{prefix}{n}.jpg" for n in range(40)])
    splits = folder()
    train, held = (
        {Path(x.path).read_bytes() for x in s.files} for s in (splits.train, splits.eval)
    )
    assert (len(splits.eval), len(held), len(train), len(train | held)) == (12, 4, 36, 40)


@pytest.mark.parametrize(
    "heading", ["patient_id", "Subject", "lesion ID", "videoId", "case-no.", "subj", "pat_id"]
)
def test_a_column_of_groups_is_used_unasked(heading, caplog):
    caplog.set_level(logging.INFO)
    splits = table(heading)
    assert (len(patients(splits.eval)), len(patients(splits.train)), len(splits.eval)) == (2, 18, 8)
    assert splits.eval_name.endswith(f"grouped by {heading}") and "dataset.group_key" in caplog.text


@pytest.mark.parametrize(
    ("heading", "settings"),
    [
        ("patient_age", {}),
        ("patient", {"group_key": "none"}),
        ("lesion", {"cell": lambda name: ("yes", "no")[name.endswith("0.jpg")]}),
        ("patient", {"cell": lambda name: ("", "NA")[name.endswith("0.jpg")]}),
    ],
)
def test_other_columns_make_no_groups(heading, settings):
    splits = table(heading, **settings)
    assert names(splits.eval) == names(folder().eval) and "grouped" not in splits.eval_name


@pytest.mark.parametrize(
    "settings",
    [
        {"group_key": "Part"},
        {"group_key": "1"},
        {"group_key": "part", "labelled": False, "eval_split": "validation"},
        {"group_pattern": r"^(P\d+)_"},
        {"group_pattern": r"P\d+"},
        {"group_pattern": r"^./([^_]+)"},
    ],
)
def test_a_group_can_be_named(settings):
    splits = table("part", **settings)
    assert (len(patients(splits.eval)), len(patients(splits.train)), len(splits.eval)) == (2, 18, 8)


def test_an_image_in_two_groups_joins_them():
    table("lesion")
    with Path("meta.csv").open("a") as file:
        file.writelines(f"\nP{n + 2},{CROPS[4 * n]},{'ab'[n % 2]}" for n in range(20) if n % 4 < 2)
    held = sorted(int(name[1:]) for name in patients(folder(labels="meta.csv").eval))
    assert len(held) == 4 and all(n ^ 2 in held for n in held)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"group_key": "donor"}, "meta.csv .* donor.*\n.*dataset.group_key .* part, image, label"),
        ({"group_pattern": r"P1(\d)"}, r"dataset.group_pattern=.* a/P0_0.jpg"),
        ({"group_pattern": "(P"}, r"dataset.group_pattern=\(P"),
        ({"group_pattern": "^(.)/"}, "dataset.group_pattern"),
        ({"group_key": "part", "folds": 30, "fold": 29}, "dataset.folds=30"),
        ({"folds": 5, "fold": 5}, "dataset.fold=5"),
        ({"fold": 1}, "dataset.fold=1 .* dataset.folds"),
        ({"holdout": 0, "eval_split": "validation"}, "dataset.holdout=0"),
        ({"from_run": "nowhere"}, "dataset.from_run=nowhere"),
    ],
)
def test_mistakes_are_explained(settings, message):
    with pytest.raises(UserError, match=message):
        table("part", **settings)


@pytest.mark.parametrize("key", ["group_key", "group_pattern"])
def test_groups_are_refused_where_there_can_be_none(key):
    with pytest.raises(UserError, match=f"dataset.{key}"):
        open_set("digits", "data", **{key: "x"})


def test_folds_score_every_file_once_and_cut_no_group():
    folds = [table("patient", folds=5, fold=fold) for fold in range(5)]
    assert sorted(name for splits in folds for name in names(splits.eval)) == sorted(CROPS)
    for splits in folds:
        assert names(splits.train) == set(CROPS) - names(splits.eval)
        assert not patients(splits.train) & patients(splits.eval)
        assert np.bincount(splits.eval.labels).tolist() == [8, 8]
    assert len({str(splits.record["folding"]) for splits in folds}) == 1
    assert table("part", folds=5).record["folding"] != folds[0].record["folding"]
    assert folds[2].eval_name == "a hold-out of 20% of the files, fold 2 of 5, grouped by patient"


def test_folds_divide_the_training_split_and_leave_the_others():
    folds = [open_set("digits", "data", folds=3, fold=fold) for fold in range(3)]
    whole = open_set("digits", "data")
    scored = np.concatenate([splits.eval.digests() for splits in folds])
    np.testing.assert_array_equal(np.sort(scored), np.sort(whole.train.digests()))
    splits = open_set("digits", "data", folds=3, eval_split="validation")
    assert (len(splits.train), len(splits.eval)) == (len(folds[0].train), 359)
    with pytest.raises(UserError, match=r"dataset\.folds=3"):
        open_set("digits", "data", folds=3, train_split="validation")


def test_a_users_own_split_loses_what_training_has(caplog):
    write_images(Path("set"), ["val/a/P9_0.jpg"], first_seed=1)  # a copy of the second file below
    files = ["train/a/P1_0.jpg", "train/a/P2_0.jpg", "train/b/P3_0.jpg"]
    files += ["val/a/P1_1.jpg", "val/b/P4_0.jpg"]
    write_images(Path("set"), files)
    assert names(folder().eval) == {"a/P1_1.jpg", "b/P4_0.jpg"}
    assert "1 of the 3 evaluation examples" in caplog.text and "P2_0.jpg" in caplog.text
    splits = folder(group_pattern=r"P\d")
    assert (len(splits.train), names(splits.eval)) == (3, {"b/P4_0.jpg"})
    assert len(folder(group_pattern=r"P\d", allow_overlap=True).eval) == 3
    with pytest.raises(UserError, match=r"dataset\.allow_overlap"):
        folder(group_pattern="P")

    data = "dataset=folder", "dataset.path=set", "dataset.group_pattern='P[0-9]'", "image_size=8"
    for more, problems in (((), 0), (("dataset.allow_overlap=true",), 1)):
        checked = Checked(Path("out"), *data, *more, "data_dir=data")
        causes = checked.cases("leak")
        assert causes.keys() == {"P9_0.jpg", "P1_1.jpg"} and "P1_0.jpg" in causes["P1_1.jpg"]
        assert checked.record["problems"] == problems


@pytest.mark.parametrize("split", ["val", "test"])
def test_a_split_that_was_copied_from_training_gives_way_to_a_hold_out(split, caplog):
    files = [f"{label}/{number}.jpg" for number in range(10) for label in "ab"]
    write_images(Path("set/train"), files)
    write_images(Path("set", split), files[:6])
    splits = folder()
    assert (len(splits.train), len(splits.eval)) == (18, 2) and "hold-out" in caplog.text
    assert names(splits.train) | names(splits.eval) == set(files)
    Path("run").mkdir()
    write_record(Path("run"), splits.record)
    assert names(folder(from_run="run").eval) == names(splits.eval)
    with pytest.raises(UserError, match=r"dataset\.allow_overlap"):
        folder(eval_split=split)


class TrainAndTest(ArrayCatalog):
    def read(self, split):
        count = {"train": 100, "test": 20}[split]
        return ArraySource(noise(count, 4, 4, 1, seed=count), np.arange(count) % 2, "ab")


class TestForAnyOther:
    __test__ = False

    def __init__(self, split):
        self.images = TrainAndTest.read(None, "train" if split == "train" else "test")

    def __len__(self):
        return len(self.images)

    def __getitem__(self, index):
        return self.images[index]


def own(target, **overrides):
    return open_splits(DatasetSettings(f"{__name__}.{target}", "own", **overrides), Path("data"))


@pytest.mark.parametrize("target", ["TrainAndTest", "TestForAnyOther"])
def test_validation_is_held_out_of_training_where_there_is_only_a_test_split(target):
    usual, search = own(target), own(target, eval_split="validation")
    assert (usual.eval_name, len(usual.train)) == ("test", 100)
    assert (len(search.train), np.bincount(search.eval.labels).tolist()) == (90, [5, 5])
    assert {*search.train.digests(), *search.eval.digests()} == set(usual.train.digests())
    write_record(Path("run"), search.record)
    winner = own(target, eval_split="test", from_run="run")
    assert winner.train.fingerprint == search.train.fingerprint
    assert winner.eval.fingerprint == usual.eval.fingerprint


class Visits(list):
    """Image i has the value i, and is of the patient i // 4."""

    def __init__(self, where):
        items = ({"image": np.full((4, 4), i, np.uint8), "label": i // 4 % 2} for i in range(80))
        super().__init__(items)
        if where == "patient_id":
            for index, item in enumerate(self):
                item[where] = index // 4
        else:
            setattr(self, where, np.arange(80) // 4)


@pytest.mark.parametrize(("where", "key"), [("groups", None), ("patient_id", None), ("of", "of")])
def test_a_users_class_has_groups(where, key):
    held = own("Visits", options={"where": where}, group_key=key).eval
    assert list(Counter(example.image[0, 0, 0] // 4 for example in held).values()) == [4, 4]
    with pytest.raises(UserError, match=r"dataset\.group_key=absent"):
        own("Visits", options={"where": where}, group_key="absent")


def domains(*overrides):
    return open_domains(on_folder("set", *overrides).dataset, Path("data"))


def test_a_group_is_on_one_side_in_both_domains():
    write_images(Path("set"), [f"trainA/P{n}_ct{k}.jpg" for n in range(20) for k in range(3)])
    write_images(Path("set"), [f"trainB/P{n}_mr.jpg" for n in range(10, 40)], first_seed=100)
    opened = domains("dataset.group_pattern='P[0-9]+'", "dataset.holdout=0.3")
    train, held = (
        patients(side["a"]) | patients(side["b"]) for side in (opened.train, opened.eval)
    )
    assert not train & held and [len(each) for each in opened.eval.values()] == [18, 9]
    write_record(Path("run"), opened.record)
    assert len(trained_digests("run")) == 42 + 21
    again = domains("dataset.from_run=run")
    assert [names(x) for x in again.eval.values()] == [names(x) for x in opened.eval.values()]


def test_an_aligned_pair_leaves_whole_if_either_domain_trains_on_a_half():
    root = write_folders(Path("set"), {"trainA": 3, "trainB": 3, "testA": 3, "testB": 3})
    shutil.copy(root / "testA/1.png", root / "trainB/again.png")
    assert [names(x) for x in domains("dataset.aligned=true").eval.values()] == [{"0", "2"}] * 2
    assert [len(x) for x in domains().eval.values()] == [2, 3]


def corpora(path, *overrides):
    settings = framework.compose(
        "seq2seq", ["dataset=parallel", f"dataset.path={path}", *overrides]
    )
    train, held = open_corpora(open_problem(settings.dataset, "data"))
    return train, held.corpus


@pytest.mark.parametrize(("heading", "key"), [("video_id", "null"), ("book", "book")])
@pytest.mark.parametrize("name", ["all.tsv", "all.jsonl"])
def test_a_corpus_has_groups(name, heading, key):
    rows = [{"source": f"{n // 5} {n}", "target": f"t{n}", heading: n // 5} for n in range(100)]
    lines = [json.dumps(row) for row in rows]
    if name.endswith("tsv"):
        lines = ["\t".join(map(str, row)) for row in (rows[0], *map(dict.values, rows))]
    Path(name).write_text("\n".join(lines))
    _, held = corpora(name, f"dataset.group_key={key}")
    assert list(Counter(text.split()[0] for text in held.inputs).values()) == [5, 5]
    with pytest.raises(UserError, match=r"dataset\.group_key"):
        corpora(name, "dataset.group_key=absent")


def test_sentences_are_copies_whatever_their_case_and_spacing():
    Path("all.tsv").write_text("".join(f"a {n}\tx\nA  {n}\ty\n" for n in range(50)))
    folds = [corpora("all.tsv", "dataset.folds=5", f"dataset.fold={n}")[1] for n in range(5)]
    assert [len({text.split()[1] for text in held.inputs}) for held in folds] == [10] * 5
    assert len({text for held in folds for text in held.inputs}) == 100
    Path("train.tsv").write_text("é b\tx\nc\ty\n", "utf-8")
    Path("val.tsv").write_text("E\u0301  b\tX\nc\tz\nd\ty\n", "utf-8")
    assert corpora(".")[1].inputs == ["c", "d"]


def test_a_recorded_hold_out_is_found_among_renamed_and_added_files():
    root = write_images(Path("set"), class_files("ab", 30))
    splits = folder(holdout=0.2)
    write_record(Path("run"), splits.record)
    np.testing.assert_array_equal(trained_digests("run"), np.sort(splits.train.digests()))
    assert folder(from_run="run").train.fingerprint == splits.train.fingerprint
    for path in list(root.glob("*/*")):
        path.rename(path.with_stem(f"new{path.stem}"))
    write_images(root, class_files("ab", 9), first_seed=100)
    later = folder(from_run="run")
    assert {name.replace("new", "") for name in names(later.eval)} == names(splits.eval)
    assert len(later.train) == 48 + 18
    with pytest.raises(UserError, match=r"dataset\.from_run"):
        folder(write_images(Path("other"), class_files("ab", 9), 200), from_run="run")
    Path("run/splits.npz").write_bytes(b"PK")
    with pytest.raises(UserError, match=r"splits\.npz"):
        trained_digests("run")


def test_a_run_of_format_1_keeps_its_split_by_name():
    with former_rule():
        then = table("patient")
    assert sorted(name[:-4] for name in names(then.eval)) == [
        "a/P10_3",
        "a/P2_2",
        "a/P6_0",
        "a/P8_2",
        "b/P9_0",
    ]
    write_record(Path("run"), then.record)
    now = folder(labels="meta.csv", from_run="run")
    assert [file.name for file in now.train.files] == [file.name for file in then.train.files]
    assert now.eval.fingerprint == then.eval.fingerprint
