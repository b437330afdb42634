"""Several labels and numbers, from each form of table and through each way of dividing data."""

import json
from pathlib import Path

import numpy as np
import pytest

import framework
from framework.commands.pack import pack
from framework.data.former_holdout import former_rule
from framework.data.packs.source import original_of
from framework.data.sources.file_record import write_files
from framework.data.sources.lost_files import file_keys, without_losses
from framework.data.split_record import write_record
from framework.data.subsets import Subset, balanced_subset
from framework.data.targets import targets_of
from framework.errors import UserError
from framework.workloads.inference.inputs import rows_of
from tests.data.sources.layouts import open_set, write_images

NAN = float("nan")


def write(root, heading, cells, table="labels.csv", folder="", first=0):
    """Write an image for each row, named by its number."""
    names = [f"{folder}{first + n}.jpg" for n in range(len(cells))]
    write_images(root / "set", names, first)
    rows = [f"{name}\t{cell}" for name, cell in zip(names, cells, strict=True)]
    (root / "set" / table).write_text("\n".join([f"file\t{heading}", *rows]))


def opened(root, **more):
    return open_set("folder", root / "data", root / "set", **more)


def whole(root, heading, cells, **more):
    write(root, heading, cells)
    return opened(root, eval_split="none", labels="labels.csv", **more)


def numbers_of(source):
    return [int(Path(file.name).stem) for file in original_of(source).files]


def in_order(source):
    return targets_of(source)[np.argsort(numbers_of(source))]


LEAVES = [[0, 1], [1, 0], [1, 1]]  # rust, scab
CHOICES = json.dumps({"choices": ["scab", "rust"]})


@pytest.mark.parametrize(
    ("heading", "cells", "target"),
    [
        ("rust\tscab", ["0\t1", "1\t0", "1\t1"], "auto"),
        ("rust\tscab", ["\tTRUE", "yes\t", "1.0\t1"], "auto"),
        ("rust\tscab\tUnlabeled", ["0\t1\t0", "1\t0\t0", "1\t1\t0", "0\t0\t1"], "auto"),
        ("label", ["scab", "rust", "scab|rust"], "auto"),
        ("label", ["scab", "rust", "scab; Rust", "NA", ""], "auto"),
        ("label", ["['scab']", "['rust']", "['scab', 'rust']"], "auto"),
        ("label", ["['scab']", "['rust']", "['scab' 'rust']"], "auto"),
        ("label", ["scab", "[rust]", "[scab, rust]"], "auto"),
        ("choice", ["scab", "rust", CHOICES], "auto"),
        ("label", ["scab", "rust", "scab rust"], "multilabel"),
        ("label", ["scab", "rust", "scab, rust"], "multilabel"),
        ("label", ["scab", "rust", "scab + rust"], "multilabel"),
        ("label", ["scab", "rust", "scab\n2.jpg\trust\n2.jpg\tscab"], "multilabel"),
    ],
)
def test_each_form_gives_the_same_labels(heading, cells, target, tmp_path):
    splits = whole(tmp_path, heading, cells, target=target)
    assert (splits.target, splits.train.classes) == ("multilabel", ("rust", "scab"))
    assert in_order(splits.train).tolist() == LEAVES
    assert targets_of(splits.train).dtype == np.float32 and splits.train[0].label == -1
    assert "rust (2), scab (2)" in "".join(splits.understood)


@pytest.mark.parametrize(
    ("heading", "cells", "names", "expected"),
    [
        ("tags", ["['a']", "[]", ""], ["a"], [[1], [0]]),
        ("cracked", ["1", "0", "", "NA"], ["cracked"], [[1], [0]]),
        ("cracked", ["1", "", "NA"], ["cracked"], [[1], [0]]),
        ("a\tb", ["1\t", "0\t0", "\t", "NA\t1"], ["a", "b"], [[1, NAN], [0, 0], [NAN, 1]]),
        (
            "tags",
            ["[0, 1, 1]", "[1 0 0]"],
            ["tags[0]", "tags[1]", "tags[2]"],
            [[0, 1, 1], [1, 0, 0]],
        ),
        ("tags", ["10 2", "0 1"], ["0", "1", "2", "10"], [[0, 0, 1, 1], [1, 1, 0, 0]]),
        ("tags", ["sea lion", "cat"], ["cat", "sea lion"], [[0, 1], [1, 0]]),
        ("tags", ["sea lion|sea", "sea"], ["sea", "sea lion"], [[1, 1], [1, 0]]),
        ("tags", ["['a b', 'b']", "a b"], ["a b", "b"], [[1, 1], [1, 0]]),
    ],
)
def test_what_is_absent_unknown_or_one_label(heading, cells, names, expected, tmp_path):
    train = whole(tmp_path, heading, cells, target="multilabel").train
    assert list(train.classes) == names
    np.testing.assert_array_equal(in_order(train), expected)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["0.000", "0.333", "1.000", "", "#DIV/0!"], [0, 0.333, 1]),
        (["0,000", "0,333", "1,000"], [0, 0.333, 1]),
        (["-1.5e-3", "+2E2", "\N{MINUS SIGN}.5", "-1"], [-0.0015, 200, -0.5, -1]),
        (["1,234.5", "1,250", "1.250"], [1234.5, 1250, 1.25]),
        (["1.234,5", "1.250", "1'000,5"], [1234.5, 1250, 1000.5]),
    ],
)
def test_numbers_as_they_are_written(cells, expected, tmp_path):
    splits = whole(tmp_path, "weight", cells)
    assert (splits.target, splits.train.classes) == ("number", ("weight",))
    np.testing.assert_array_equal(in_order(splits.train)[:, 0], np.float32(expected))
    assert ("2 images without a number" in "".join(splits.understood)) == ("" in cells)


def test_several_columns_of_numbers(tmp_path):
    cells = ["1\tx\t20", "0\ty\t", "\tz\t"]
    splits = whole(tmp_path, "a\tnote\tb", cells, label_key=["B", 2])
    assert (splits.target, splits.train.classes) == ("number", ("b", "a"))
    np.testing.assert_array_equal(in_order(splits.train), [[20, 1], [NAN, 0]])
    assert in_order(whole(tmp_path, "xy", ["[0.5, 2]", "[1. -3.]"]).train).tolist() == [
        [0.5, 2],
        [1, -3],
    ]


def test_folders_may_be_named_by_numbers(tmp_path):
    write_images(tmp_path / "set", ["0.5/0.jpg", "12/1.jpg", "-3/2.jpg"])
    assert opened(tmp_path, eval_split="none").target == "class"
    train = opened(tmp_path, eval_split="none", target="number").train
    assert in_order(train).tolist() == [[0.5], [12], [-3]]


AGES = [str(age) for age in range(18, 50)] * 2


@pytest.mark.parametrize(
    ("heading", "cells"),
    [
        ("grade", ["0", "1", "2.0", "3"]),
        ("a\tb", ["0\t1", "1\t0"]),
        ("label", ["golden retriever", "labrador retriever", "cat"]),
        ("label", [str(n) for n in range(30)]),
        ("class_id", AGES),
    ],
)
def test_plain_classes_stay_classes(heading, cells, tmp_path):
    splits = whole(tmp_path, heading, cells)
    assert splits.target == "class" and targets_of(splits.train) is None


@pytest.mark.parametrize(
    ("heading", "cells", "other", "classes"),
    [
        ("label", ["scab", "rust", "scab rust"], "multilabel", 3),
        ("age", AGES, "number", 32),
        ("label", AGES, "number", 32),
        ("label", ["1", "5", "1,5"], "number", 3),
        ("a\tb", ["0\t1", "1\t0", "0\t0"], "multilabel", 2),
    ],
)
def test_a_doubt_is_left_to_the_user(heading, cells, other, classes, tmp_path):
    with pytest.raises(UserError, match=rf"task\.target={other}"):
        whole(tmp_path, heading, cells)
    assert whole(tmp_path, heading, cells, target=other).target == other
    assert len(whole(tmp_path, heading, cells, target="class").train.classes) == classes
    assert targets_of(whole(tmp_path, heading, cells, target=None).train) is None


@pytest.mark.parametrize(
    ("heading", "cells", "more", "message"),
    [
        ("x", ["0.5"] * 5 + ["0.5 kg"], {}, r"line 7, x: '0\.5 kg'"),
        ("x", ["1", "inf"], {"target": "number", "label_key": "x"}, "line 3, x: 'inf'"),
        ("x", ["1", "1e39"], {"target": "number"}, "line 3, x: '1e39'"),
        ("x", ["900", "1,250"], {}, r"line 3, x: '1,250' could be 1\.25 or 1250"),
        ("x", ["0,5", "1.250"], {}, r"line 3, x: '1\.250' could be"),
        ("x", ["0.5\n0.jpg\t0.7"], {"target": "number"}, "lines 2 and 3"),
        ("a\tb", ["1\t1", "0\t2"], {"target": "multilabel", "label_key": ["a", "b"]}, "line 3, b"),
        ("a\tb", ["1\t-1", "-1\t1"], {"label_key": ["a", "b"]}, r"task\.target=number"),
        ("a\tb", ["1\t1"], {"target": "class"}, r"(?s)line 2.*task\.target=multilabel"),
        ("a\tb", ["1\t1"], {"target": "multilabel", "label_key": ["a", "c"]}, "only a of"),
        ("a\tb", ["1\t1"], {"label_key": ["a", "a"]}, r"dataset\.label_key"),
        ("a\tb", ["1\t2"], {"target": "number"}, r"dataset\.label_key"),
    ],
)
def test_a_wrong_cell_or_column_is_named(heading, cells, more, message, tmp_path):
    with pytest.raises(UserError, match=message):
        whole(tmp_path, heading, cells, **more)


def test_a_run_of_the_last_release_keeps_its_classes(tmp_path):
    with former_rule():
        splits = whole(tmp_path, "x", ["0.0", "0.5"])
    write_record(tmp_path, splits.record)
    for target in ("class", None):
        again = whole(tmp_path, "x", ["0.0", "0.5"], target=target, from_run=str(tmp_path))
        assert again.train.classes == ("0.0", "0.5")
        assert again.train.fingerprint == splits.train.fingerprint


@pytest.mark.parametrize(
    ("heading", "cells", "expected"),
    [
        ("scab\trust", ["1\t0", "0\t0"], [[0, 1], [0, 0]]),
        ("labels", ["scab|rust", "scab"], [[1, 1], [0, 1]]),
        ("mould\tScab", ["1\t0", "0\t1"], [[NAN, 0], [NAN, 1]]),
        ("labels", ["['scab', 'mould']", "rust"], [[0, 1], [1, 0]]),
    ],
)
def test_evaluation_has_the_names_of_training(heading, cells, expected, tmp_path):
    write(tmp_path, "rust\tscab", ["0\t1", "1\t1"], "train.csv", "train/")
    write(tmp_path, heading, cells, "val.csv", "val/", first=2)
    splits = opened(tmp_path)
    assert splits.eval.classes == ("rust", "scab")
    np.testing.assert_array_equal(in_order(splits.eval), expected)
    assert ("mould" in "".join(splits.understood)) == ("mould" in heading + cells[0])


@pytest.fixture
def counted(tmp_path):
    """Each image's number is its name and a half."""
    write(tmp_path, "x", [n + 0.5 for n in range(60)])
    return tmp_path


def check_own(*sources):
    for source in sources:
        assert len(source) and (targets_of(source)[:, 0] - 0.5).tolist() == numbers_of(source)


@pytest.mark.parametrize(
    "more",
    [
        {},
        {"limit": 5},
        {"folds": 3, "fold": 1},
        {"train_split": "train[:30%]+train[50%:]", "eval_split": "train[20%:60%]"},
    ],
    ids=str,
)
def test_every_part_keeps_its_images_numbers(more, counted):
    splits = opened(counted, **more)
    train, rows = splits.train, np.array([1, 3])
    check_own(train, splits.eval, train.sample(3), rows_of(train, rows))
    check_own(balanced_subset(train, 0.5))
    assert targets_of(Subset(train, rows)).tolist() == targets_of(train)[rows].tolist()


def test_a_pack_serves_any_kind_of_target(counted):
    data = ["dataset=folder", f"dataset.path={counted / 'set'}", f"data_dir={counted / 'data'}"]
    path = pack(framework.compose("pack", [*data, f"output={counted / 'pack'}"]))
    splits = opened(counted, packed=str(path))
    check_own(splits.train, splits.eval, balanced_subset(splits.train, 0.2))
    assert splits.train.fingerprint == opened(counted).train.fingerprint
    classes = opened(counted, packed=str(path), target="class", label_key="x", eval_split="none")
    assert len(classes.train.classes) == 60


def test_the_fingerprint_covers_the_values(counted):
    before = opened(counted, eval_split="none").train
    write(counted, "x", [0.25] + [n + 0.5 for n in range(1, 60)])
    after = opened(counted, eval_split="none").train
    assert numbers_of(after) == numbers_of(before) and after.fingerprint != before.fingerprint


@pytest.mark.parametrize("target", ["auto", None])
def test_a_lost_file_is_replaced_with_its_number(target, counted):
    first = opened(counted, target=target)
    write_record(counted, first.record)
    write_files(counted, first.listed, [])
    lost = without_losses(first.train, file_keys(first.train.files)[[7]].tolist(), training=True)
    for source in (first.train, first.eval):
        Path(source.name_of(7 % len(source))).unlink()
    again = opened(counted, target=target, skip_broken=True, from_run=str(counted))
    assert numbers_of(again.train) == numbers_of(lost) != numbers_of(first.train)
    assert again.train.fingerprint == first.train.fingerprint
    assert again.eval.fingerprint == first.eval.fingerprint
    if target:
        check_own(lost, again.train, again.eval)
        shares = (balanced_subset(each.train, 0.9).fingerprint for each in (first, again))
        assert len(set(shares)) == 1


def test_the_hold_out_spans_the_numbers(counted):
    assert sorted(n // 10 for n in numbers_of(opened(counted).eval)) == [*range(6)]


def test_a_limit_keeps_the_proportions(tmp_path):
    write(tmp_path, "x", [0.5, 1.5] * 20)
    assert targets_of(opened(tmp_path, limit=20, eval_split="none").train).mean() == 1


def test_every_fold_has_a_rare_label(tmp_path):
    write(tmp_path, "a\tb\trare", [f"{n % 2}\t{n % 3 // 2}\t{n < 4:d}" for n in range(60)])
    for fold in range(4):
        assert targets_of(opened(tmp_path, folds=4, fold=fold).eval)[:, 2].sum() == 1


def test_without_a_task_the_images_are_unlabelled_and_divided_alike(counted):
    splits = opened(counted, target=None)
    assert (splits.train.classes, targets_of(splits.train)) == ((), None)
    assert numbers_of(splits.eval) == numbers_of(opened(counted).eval)


@pytest.mark.parametrize("more", [{"target": "number"}, {"label_key": ["a", "b"]}], ids=str)
def test_a_set_of_classes_refuses_other_targets(more, tmp_path):
    with pytest.raises(UserError, match="dataset=digits"):
        open_set("digits", tmp_path, **more)
