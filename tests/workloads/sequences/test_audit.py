import re

import numpy as np
import pytest

from tests.audit.checks import Checked


def sentences(count, seed):
    rng = np.random.default_rng(seed)
    return [
        " ".join(f"w{n}" for n in rng.integers(0, 50, rng.integers(4, 20))) for _ in range(count)
    ]


def check_corpus(folder, splits, *overrides):
    for split, pairs in splits.items():
        for side, lines in zip(("en", "de"), zip(*pairs, strict=True), strict=True):
            (folder / f"{split}.{side}").write_text("".join(f"{line}\n" for line in lines))
    data = "dataset=parallel", f"dataset.path={folder}", "dataset.source=en", "dataset.target=de"
    return Checked(folder / "out", *data, "dataset.vocabulary=symbols", *overrides)


def translated(lines):
    return [(line, line.replace("w", "v")) for line in lines]


def test_each_flaw_is_found_at_its_line(tmp_path):
    train, held = translated(sentences(300, 0)), translated(sentences(20, 1))
    train[4] = ("=w1 <b>", "")
    train[9] = ("w1 " * 31, "v1 " * 31)
    train[19] = train[0]
    train[29] = ("w1 w2 w3", "w1 w2 w3")
    train[39] = ("w1 " * 20, "v1")
    held[1] = (train[7][0].upper().replace(" ", "  "), train[7][1])
    held[2] = (train[8][0], "v1 v2 v3 v4 v5 v6")
    held[3] = ("w1 w2", "v1 unseen")
    splits = {"train": train, "val": held, "test": [train[99]]}
    checked = check_corpus(tmp_path, splits, "task.max_length=30")
    assert {kind: list(checked.cases(kind)) for kind in checked.kinds} == {
        "blank": ["training example 5"],
        "long": ["training example 10"],
        "duplicate": ["training example 20"],
        "copied": ["training example 30"],
        "lopsided": ["training example 40"],
        "leak": ["test example 1", "evaluation example 2"],  # a problem, since no other is left
        "near_leak": ["evaluation example 3"],
        "unknown_symbol": ["evaluation example 4"],
    }
    assert checked.cases("blank")["training example 5"] == "'=w1 <b>"
    assert "=w1 &lt;b&gt;" in checked.page
    tokens = sum(len(source.split()) + 1 for source, _ in train)
    assert f">{tokens:,}</td>" in checked.page


def test_a_missing_line_is_placed(tmp_path):
    sources, targets = map(list, zip(*translated(sentences(900, 0)), strict=True))
    del targets[530], sources[-1]
    pairs = list(zip(sources, targets, strict=True))
    checked = check_corpus(tmp_path, {"train": pairs, "val": translated(sentences(20, 1))})
    (where,) = checked.cases("out_of_line")
    assert abs(int(re.search(r"\d+", where)[0]) - 531) <= 3


def test_plain_text_shows_its_tokens(tmp_path):
    (tmp_path / "train.txt").write_text("né b\nc\n", encoding="utf-8")
    (tmp_path / "val.txt").write_text("C\nd\n")
    data = "dataset=text", f"dataset.path={tmp_path}", "dataset.vocabulary=bytes"
    checked = Checked(tmp_path / "out", *data)
    assert checked.kinds == {"leak"} and ">n·é ·b<" in checked.page


@pytest.mark.slow
def test_a_test_split_that_cannot_be_read_is_a_problem(tmp_path):
    (corpus := tmp_path / "corpus").mkdir()
    for name, text in {"train": b"a\tb\n", "dev": b"c\td\n", "test": b"e\tgr\xfcn\n"}.items():
        (corpus / f"{name}.tsv").write_bytes(text)
    checked = Checked(tmp_path / "out", "dataset=parallel", f"dataset.path={corpus}")
    assert checked.record["problems"] == 1 and "test.tsv, line 1" in checked.cases("reading")[""]
    assert checked.record["understood"][0].startswith("train.tsv: column 1 to column 2")


def test_a_test_split_without_targets_is_no_problem(tmp_path):
    (corpus := tmp_path / "corpus").mkdir()
    for name, text in {"train": "a\tb\n", "dev": "c\td\n", "test": "e\n"}.items():
        (corpus / f"{name}.tsv").write_text(text)
    checked = Checked(tmp_path / "out", "dataset=parallel", f"dataset.path={corpus}")
    assert checked.record["problems"] == 0 and "test.tsv" in checked.cases("reading")[""]
