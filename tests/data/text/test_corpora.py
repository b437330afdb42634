import gzip
import hashlib
import json

import pytest

import framework
from framework.data.text import multi30k
from framework.data.text.splits import open_corpora, open_problem, open_split
from tests.data.sources.server import serving

pytestmark = pytest.mark.slow

EN = ['"Hello," he said.', "a\u2028b\x0cc", "Third"]
DE = ["„Hallo“, sagte er.", "x\x85y", "Dritte"]
LANGUAGES = ("dataset.source=en", "dataset.target=de")


def problem(*overrides, data_dir="data"):
    return open_problem(framework.compose("seq2seq", overrides).dataset, data_dir)


def train_of(path, *overrides):
    chosen = problem("dataset=parallel", f"dataset.path={path}", "dataset.holdout=0", *overrides)
    corpus, held = open_corpora(chosen)
    assert held is None
    return corpus.inputs, corpus.targets


def write(folder, files):
    for name, content in files.items():
        data = content if isinstance(content, bytes) else content.encode()
        (folder / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)


def json_lines(make):
    return "".join(json.dumps(make(a, b)) + "\n" for a, b in zip(EN, DE, strict=True))


@pytest.mark.parametrize(
    "files",
    [
        {"train.en": "\ufeff" + "\r\n".join(EN), "train.de.gz": "\n".join(DE) + "\n"},
        {"train.en": "\r".join(EN), "train.de.gz": "\r\n".join(DE).encode("utf-16")},
        {"train.tsv": "".join(f"{a}\t{b}\tcredit\n" for a, b in zip(EN, DE, strict=True)) + "\n"},
        {"train.tsv.gz": "DE\ten\n" + "".join(f"{b}\t{a}\n" for a, b in zip(EN, DE, strict=True))},
        {"train.jsonl": json_lines(lambda a, b: {"de": b, "en": a})},
        {"train.jsonl": json_lines(lambda a, b: {"translation": {"de": b, "en": a}})},
    ],
)
def test_every_layout_gives_the_same_pairs(files, tmp_path):
    write(tmp_path, files)
    assert train_of(tmp_path, *LANGUAGES) == (EN, DE)
    if len(files) == 1:
        assert train_of(tmp_path / next(iter(files)), *LANGUAGES) == (EN, DE)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (
            {"train.en": "a\nb\nc\n", "train.de": "x\ny\n"},
            r"train.en .*3 .*train.de .*2.*line 3",
        ),
        ({"train.en": "", "train.de": ""}, r"train.en"),
        ({"train.en": "a\nb\n", "train.de": b"x\ngr\xfcn\n"}, r"train.de, line 2: .*0xfc"),
        ({"train.en": "a\n".encode("utf-16-le"), "train.de": "x\n"}, r"train.en, line 1: .*UTF-16"),
        ({"train.en": "a\n".encode("utf-16")[:-1], "train.de": "x\n"}, r"train.en .*UTF-16"),
        ({"train.en": gzip.compress(b"a\n"), "train.de": "x"}, r"train.en, line 1.*\n.*\.gz"),
        ({"train.en": "a\n"}, r"train.en .*train.de"),
        ({"train.tsv": "a\tx\nb\ty\tz\n"}, r"train.tsv, line 2: .* 3"),
        ({"train.jsonl": '{"en": "a", "de": "x"}\n{"en": "b"}\n'}, r"train.jsonl, line 2: .*'de'"),
        ({"train.jsonl": "[\n"}, r"train.jsonl, line 1: .*JSON"),
        ({"notes.md": "a"}, r"train\.tsv"),
    ],
)
def test_a_bad_corpus_is_named_with_its_line(files, message, tmp_path):
    write(tmp_path, files)
    with pytest.raises(framework.UserError, match=message):
        train_of(tmp_path, *LANGUAGES)


@pytest.mark.parametrize(
    ("name", "right", "wrong"),
    [
        ("train.tsv", b"a\tx", b"a"),
        ("train.jsonl", b'{"en": "a", "de": "x"}', b"a"),
        ("train.de", b"x", b"gr\xfcn"),
    ],
)
def test_a_wrong_line_is_refused_before_the_rest_is_read(name, right, wrong, tmp_path):
    """Reading to the end would find another fault there."""
    write(tmp_path, {name: b"\n".join([*[right] * 61, wrong, *[right] * 20_000, b"\xff"])})
    if name == "train.de":
        write(tmp_path, {"train.en": b"a\n" * 20_062 + b"\xff"})
    with pytest.raises(framework.UserError, match=f"{name}, line 62:"):
        train_of(tmp_path, *LANGUAGES)


@pytest.mark.parametrize("data", [gzip.compress(b"a\tb\n" * 99, mtime=0)[:-9], b"a\tb\n"])
def test_a_file_that_is_not_whole_gzip_is_named(data, tmp_path):
    (tmp_path / "train.tsv.gz").write_bytes(data)
    with pytest.raises(framework.UserError, match=r"train\.tsv\.gz.*\n.*\.gz"):
        train_of(tmp_path)


def test_columns_without_a_header_are_chosen_by_number(tmp_path):
    write(tmp_path, {"train.tsv": "7\tgreen\tgrün\n"})
    assert train_of(tmp_path, "dataset.source=3", "dataset.target=2") == (["grün"], ["green"])


def test_a_title_above_the_header_is_no_example(tmp_path):
    write(tmp_path, {"a.tsv": "Colours\t\nde\ten\ngrün\tgreen\n", "b.tsv": "red\t\ngreen\tgrün\n"})
    assert train_of(tmp_path / "a.tsv", *LANGUAGES) == (["green"], ["grün"])
    assert train_of(tmp_path / "b.tsv") == (["red", "green"], ["", "grün"])


def test_only_a_spreadsheets_quotes_are_removed(tmp_path):
    write(
        tmp_path, {"a.TSV": '"He said ""no""."\t"Nein."\n', "b.tsv": '"source"\t"target"\n"a"\t"b"'}
    )
    assert train_of(tmp_path / "a.TSV") == (['He said "no".'], ['"Nein."'])
    assert train_of(tmp_path / "b.tsv") == (["a"], ["b"])


def test_a_hold_out_keeps_repeated_sentences_together(tmp_path):
    write(tmp_path, {"all.tsv": "".join(f"s{i % 200}\tt{i}\n" for i in range(400))})
    train, held = open_corpora(problem("dataset=parallel", f"dataset.path={tmp_path}/all.tsv"))
    assert "hold-out of 10%" in held.name
    assert len(train) + len(held.corpus) == 400 and len(held.corpus) == 40
    assert not set(train.inputs) & set(held.corpus.inputs)


@pytest.mark.parametrize(
    ("name", "answer"),
    [
        ("copy", lambda text: text),
        ("reverse", lambda text: text[::-1]),
        ("sort", lambda text: " ".join(sorted(text.split()))),
        ("addition", lambda text: str(sum(map(int, text.split("+"))))),
    ],
)
def test_generated_problems_are_right_and_their_splits_disjoint(name, answer):
    chosen = problem(f"dataset={name}", "dataset.examples=600")
    train, validation, test = (open_split(chosen, x, "split").corpus for x in chosen.names)
    assert (len(train), len(validation), len(test)) == (600, 500, 500)
    assert train.targets == [answer(text) for text in train.inputs]
    inputs = [set(corpus.inputs) for corpus in (train, validation, test)]
    assert len(set.union(*inputs)) == sum(map(len, inputs))


def test_generated_problems_never_change():
    assert open_split(problem(), "validation[:1]", "split").corpus.inputs == ["y w f v j"]


def test_a_strip_has_eight_columns_for_each_digit():
    chosen = problem("dataset=digit_strips", "dataset.examples=50")
    corpus = open_split(chosen, "train", "split").corpus
    assert [x.shape for x in corpus.inputs] == [(8, 8 * len(y.split())) for y in corpus.targets]


class Doubling:
    def __init__(self, split, times):
        self.split, self.times = split, times

    def __len__(self):
        return 100

    def __getitem__(self, index):
        return f"{self.split} {index}", str(self.times * index)


def test_a_users_class_is_a_problem():
    own = ("dataset=parallel", f"dataset._target_={__name__}.Doubling", "+dataset.options.times=2")
    train, held = open_corpora(problem(*own, "dataset.eval_split=dev"))
    assert (train.inputs[3], train.targets[3], held.corpus.inputs[0]) == ("train 3", "6", "dev 0")
    train, held = open_corpora(problem(*own))
    assert len(train) + len(held.corpus) == 100


def test_images_with_classes_are_refused():
    with pytest.raises(framework.UserError, match="dataset=folder"):
        problem("dataset=folder")


def test_multi30k_is_fetched_once_and_its_text_checked(tmp_path, monkeypatch):
    texts = {name: f"{name}\n".encode() for name in multi30k.CHECKSUMS}
    sums = {name: hashlib.sha256(text).hexdigest() for name, text in texts.items()}
    files = {f"{name}.gz": gzip.compress(text) for name, text in texts.items()}
    good, files["val.de.gz"] = files["val.de.gz"], gzip.compress(b"another\n")
    with serving(files) as (address, requested):
        monkeypatch.setattr(multi30k, "URL", address)
        monkeypatch.setattr(multi30k, "CHECKSUMS", sums)
        with pytest.raises(framework.UserError, match=r"val\.de\.gz"):
            problem("dataset=multi30k", data_dir=tmp_path)
        files["val.de.gz"] = good
        for _ in range(2):
            chosen = problem("dataset=multi30k", data_dir=tmp_path)
    assert sorted(requested) == sorted([*files, "val.de.gz"])
    assert open_split(chosen, "test", "split").corpus.targets == ["test_2016_flickr.de"]
