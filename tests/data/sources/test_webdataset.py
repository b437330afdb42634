import gzip
import json
import os
import tarfile
import time

import pytest
import webdataset

import framework
from framework.cli.check_recipe import recipe_for
from framework.data.sources.imagenet import synsets
from framework.errors import UserError
from tests.data.sources.layouts import open_set, tar_of
from tests.data.sources.sharded_sets import as_tars, examples, labelled, photo, write_tar


@pytest.fixture
def opened(tmp_path):
    def opening(path="set", choice="webdataset", **keys):
        return open_set(choice, tmp_path / "data", path and tmp_path / path, **keys)

    return opening


def classes_by_key(source):
    pairs = zip(source.files, source.labels.tolist(), strict=True)
    return {file.name.partition(".")[0]: source.classes[label] for file, label in pairs}


def write_shards(root, names):
    for number, name in enumerate(names):
        write_tar(root / name, labelled(examples(3, 10 * number)))


def test_samples_are_those_that_the_library_reads(opened, tmp_path):
    samples = [
        {"__key__": "a.b/" + "long" * 20, "JPEG": photo(0), "cls": 10, "txt": "a caption"},
        {"__key__": "é", "png": photo(1, "PNG"), "cls": 2},
        {"__key__": "é2", "webp": photo(2, "WEBP"), "cls": "2\n"},
    ]
    path = write_tar(tmp_path / "set" / "0.tar", samples)
    source = opened(eval_split="none").train
    assert source.classes == ("2", "10")
    ours = {source.read(n): int(source.classes[source.labels[n]]) for n in range(len(source))}
    with path.open("rb") as file:
        members = webdataset.tariterators.tar_file_expander([{"url": "", "stream": file}])
        theirs = list(webdataset.tariterators.group_by_keys(members))
    assert ours == {x.get("jpeg") or x.get("png") or x["webp"]: int(x["cls"]) for x in theirs}


def test_a_shard_that_tar_made_from_unsorted_files(opened, tmp_path):
    members = {"./b.cls": b"1", "./a.jpg": photo(0), "./._a.jpg": b"macOS", "./README": b"no key"}
    members |= {"./c.cls": b"1", "./b.jpg": photo(1), "./a.cls": b"0"}
    (tmp_path / "all.tar").write_bytes(tar_of(members))
    splits = opened("all.tar", eval_split="none")
    assert classes_by_key(splits.train) == {"a": "0", "b": "1"}
    assert "1 without an image" in str(splits.understood)


@pytest.mark.parametrize(
    ("train", "held", "name"),
    [
        (["imagenet1k-train-0000.tar", "imagenet1k-train-0001.tar"], "x-validation-00.tar", "v"),
        (["train/0.tar", "train/1.tar"], "test/0.tar", "test"),
        (["train/test-set-0.tar", "train/shards/1.tar"], "valid/0.tar", "v"),
        (["my_test_set_train_0.tar", "training1.tar"], "my_test_set_val_0.tar", "v"),
        (["00000.tar", "00001.tar"], "val_data/00000.tar", "v"),
    ],
)
def test_splits_come_from_the_names_of_folders_and_shards(opened, tmp_path, train, held, name):
    write_shards(tmp_path / "set", [*train, held])
    splits = opened()
    assert (len(splits.train), len(splits.eval)) == (6, 3) and splits.eval_name.startswith(name)


def test_a_split_of_another_name_is_not_trained_on_unasked(opened, tmp_path):
    write_shards(tmp_path / "set", ["train-0.tar", "extra-0.tar", "val-0.tar"])
    assert len(opened().train) == 3 and "Not read: extra" in str(opened().understood)
    assert len(opened(train_split="train+extra").train) == 6


@pytest.mark.parametrize(
    ("path", "keys", "sizes"),
    [
        ("s[1]/a-{00..01}.tar", {"eval_split": "none"}, (6, 0)),
        ("s[1]/a-*.tar", {"eval_split": "none"}, (9, 0)),
        ("s[1]/{a-02,val-00}.tar", {}, (3, 3)),
        ("s[1]", {"train_split": "a-0[01].tar", "eval_split": "a-02.tar"}, (6, 3)),
        (None, {"train_split": "s[1]/a-{00..02}.tar[:6]", "eval_split": "s[1]/v*"}, (6, 3)),
    ],
)
def test_patterns(opened, tmp_path, monkeypatch, path, keys, sizes):
    write_shards(tmp_path / "s[1]", ["a-00.tar", "a-01.tar", "a-02.tar", "val-00.tar"])
    monkeypatch.chdir(tmp_path)
    splits = opened(path, **keys)
    assert (len(splits.train), len(splits.eval or ())) == sizes


def test_timms_layout(opened, tmp_path):
    names = {"train": ["a-0000.tar", "a-0001.tar"], "validation": ["b-00.tar"]}
    for number, name in enumerate([*names["train"], *names["validation"]]):
        sample = {"jpg": photo(number), "cls": 999 * (number % 2), "json": {"label": 5}}
        write_tar(tmp_path / "data" / "imagenet" / name, [sample])
    info = {"splits": {split: {"filenames": files} for split, files in names.items()}}
    (tmp_path / "data/imagenet/_info.json").write_text(json.dumps(info))
    splits = opened(None, "imagenet")
    assert splits.train.classes == synsets()
    assert (sorted(splits.train.labels), splits.eval.labels.tolist()) == ([0, 999], [0])
    (tmp_path / "data/imagenet/a-0001.tar").unlink()
    with pytest.raises(UserError, match=r"_info\.json.*a-0001\.tar"):
        opened("data/imagenet")


def test_clip_benchmarks_layout(opened, tmp_path):
    for number, split in enumerate(("train", "test")):
        samples = [{"webp": photo(3 * number + n, "WEBP"), "cls": n} for n in range(3)]
        write_tar(tmp_path / "set" / split / "0.tar", samples)
        (tmp_path / "set" / split / "nshards.txt").write_text("1\n")
    (tmp_path / "set/classnames.txt").write_text("yak\r\ncrane\r\ncrane\r\n")
    names = {"00000": "yak", "00001": "crane (1)", "00002": "crane (2)"}
    assert classes_by_key(opened().eval) == names
    assert classes_by_key(opened("set/test", eval_split="none").train) == names
    (tmp_path / "set/test/nshards.txt").write_text("2\n")
    with pytest.raises(UserError, match=r"nshards\.txt.*1\.tar"):
        opened()


def test_img2datasets_layout_has_no_labels_until_one_is_named(opened, tmp_path):
    notes = [{"url": "u", "width": 16, "meta": {"kind": kind}} for kind in ("b", "a", None)]
    samples = [{"jpg": photo(n), "txt": "words", "json": note} for n, note in enumerate(notes)]
    write_tar(tmp_path / "set" / "00000.tar", samples)
    (tmp_path / "set/00000_stats.json").write_text("{}")
    splits = opened()
    assert (len(splits.train), splits.train.classes, splits.eval) == (3, (), None)
    given = ["dataset=webdataset", f"dataset.path='{tmp_path}/set'", f"data_dir='{tmp_path}'"]
    assert recipe_for(given) == "simclr"
    assert recipe_for([*given, "dataset.label_key=kind"]) == "classify"
    for key in ("kind", "json.meta.kind", "meta/kind"):
        found = classes_by_key(opened(label_key=key, eval_split="none").train)
        assert found == {"00000": "b", "00001": "a"}


def test_labels_in_words_follow_the_rules_of_a_table(opened, tmp_path):
    words = ["cat", "Cat ", "dog", "#N/A", "cat"]
    write_tar(tmp_path / "set/0.tar", [{"jpg": photo(n), "cls": x} for n, x in enumerate(words)])
    assert sorted(classes_by_key(opened(eval_split="none").train).values()) == [*["cat"] * 3, "dog"]


def test_labels_and_patients_in_json_are_found_unasked(opened, tmp_path):
    notes = [{"label": n % 2, "patient_id": n // 4} for n in range(40)]
    write_tar(tmp_path / "set/0.tar", [{"jpg": photo(n), "json": x} for n, x in enumerate(notes)])
    splits = opened(holdout=0.3)
    train, held = (
        {int(key) // 4 for key in classes_by_key(x)} for x in (splits.train, splits.eval)
    )
    assert len(held) == 3 and not train & held and "patient_id" in splits.eval_name


@pytest.mark.parametrize(
    ("sample", "keys", "named"),
    [
        ({"png": photo(1, "PNG")}, {}, r"several images.*\n.*dataset\.image_key"),
        ({}, {"image_key": "tif"}, r"holds no tif.*jpg"),
        ({}, {"label_key": "kind"}, r"label_key=kind.*\n.*cls"),
        ({"class": 1}, {}, r"dataset\.label_key to one of: class, cls"),
        ({"json": {"tags": [[1]]}}, {"label_key": "tags"}, r"json\.tags .* holds \[\[1\]\]"),
        ({"json": b"{"}, {}, r"0\.tar/00000\.json is not valid"),
        ({"cls": 3}, {}, r"labels 3, but its 3 classes"),
        ({}, {"config": "small"}, r"dataset\.config"),
        ({}, {"group_key": "site"}, "group_key=site"),
        ({}, {"eval_split": "val-{0..1.tar"}, "has no split"),
    ],
)
def test_unclear_samples_are_refused(opened, tmp_path, sample, keys, named):
    write_tar(tmp_path / "set/0.tar", [{"jpg": photo(0), "cls": 0} | sample])
    (tmp_path / "set/_info.json").write_text('{"classes": ["a", "b", "c"]}')
    with pytest.raises(UserError, match=named):
        opened(**keys)


def test_image_key_picks_among_several(opened, tmp_path):
    write_tar(tmp_path / "set/0.tar", [{"jpg": photo(0), "depth.png": photo(1, "PNG")}])
    assert opened(image_key="depth.png").train.read(0) == photo(1, "PNG")
    assert opened(image_key="jpeg;jpg").train.read(0) == photo(0)


@pytest.mark.parametrize(
    ("name", "spoil", "cause"),
    [
        ("1.tar", lambda data, at: data[: at + 600], "truncated"),
        ("1.tar", lambda data, at: data[: at + 100], "truncated"),
        ("1.tar", lambda data, at: data[:at], "truncated"),
        ("1.tar", lambda data, at: data[:at] + b"junk" + data[at + 4 :], "damaged"),
        ("1.tar", lambda data, at: b"", "truncated"),
        ("1.tar", lambda data, at: gzip.compress(data), "compressed"),
        ("1.tar.gz", lambda data, at: gzip.compress(data), "compressed"),
    ],
)
def test_a_broken_or_compressed_shard_is_named(opened, tmp_path, name, spoil, cause):
    whole = write_tar(tmp_path / "set/0.tar", labelled(examples(3)))
    with tarfile.open(whole) as archive:
        header = archive.getmember("1.jpg").offset
    (tmp_path / "set" / name).write_bytes(spoil(whole.read_bytes(), header))
    with pytest.raises(UserError, match=f"set/{name} is .*{cause}"):
        opened()


@pytest.mark.parametrize(
    ("path", "named"),
    [
        ("set/{0..2}.tar", r"No file matches .*2\.tar"),
        ("set/{0..2.tar", "braces"),
        ("data", r"no \.tar shards"),
        ("absent", "does not exist"),
        (None, r"dataset\.path="),
    ],
)
def test_a_wrong_path_is_explained(opened, tmp_path, path, named):
    write_shards(tmp_path / "set", ["0.tar", "1.tar"])
    (tmp_path / "data").mkdir()
    with pytest.raises(UserError, match=named):
        opened(path)


def test_a_second_start_reads_no_shard_and_none_stays_open(opened, tmp_path, monkeypatch):
    as_tars(tmp_path / "set", {"train": examples(30)}, shards=30)
    time.sleep(0.06 if (tmp_path / "set").stat().st_ctime_ns % 10**9 else 2.1)  # the clock's tick
    before = len(os.listdir("/dev/fd"))  # noqa: PTH208
    first = opened().train
    monkeypatch.delattr(tarfile, "open")
    second = opened().train
    assert [*map(first.read, range(27))] == [*map(second.read, range(27))]
    assert len(os.listdir("/dev/fd")) <= before  # noqa: PTH208


def images_in(source):
    return {source.read(n): source.classes[source.labels[n]] for n in range(len(source))}


def write_members(path, members):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(tar_of(members))


@pytest.mark.parametrize(
    "keys",
    [
        ["cat.1", "cat.2", "dog.1", "dog.2"],
        ["a_jpg.rf.f1", "a_jpg.rf.c2", "b_jpg.rf.d3", "c"],
        ["shot", "shot.final", "St. Bernard", "x/2020.01.03"],
    ],
)
@pytest.mark.parametrize("field", ["cls", "json"])
def test_keys_with_dots(opened, tmp_path, keys, field):
    keys = [key for key in keys if field == "cls" or key != "shot"]
    labels = {"cls": lambda n: n % 2, "json": lambda n: {"label": n % 2}}[field]
    samples = [{"__key__": x, "jpg": photo(n), field: labels(n)} for n, x in enumerate(keys)]
    write_tar(tmp_path / "set/0.tar", samples)
    expected = {photo(n): str(n % 2) for n in range(len(keys))}
    assert images_in(opened(eval_split="none").train) == expected


def test_numbered_views_of_a_sample_are_no_samples(opened, tmp_path):
    write_tar(tmp_path / "set/0.tar", [{"0.jpg": photo(0), "1.jpg": photo(1), "cls": 4}])
    with pytest.raises(UserError, match=r"dataset\.image_key"):
        opened()
    assert images_in(opened(image_key="1.jpg", eval_split="none").train) == {photo(1): "4"}
    write_tar(tmp_path / "set/0.tar", [{"0.jpg": photo(0), "1.jpg": photo(1)}])
    assert (len(opened().train), len(opened(image_key="1.jpg").train)) == (2, 1)


def test_class_folders_in_a_shard(opened, tmp_path):
    names = ["cat", "cat", "dog", "dog"]
    members = {f"pets/{x}/{x}.{n}.jpg": photo(n) for n, x in enumerate(names)}
    write_members(tmp_path / "set/0.tar", members | {"pets/README.txt": b"About"})
    expected = {photo(n): name for n, name in enumerate(names)}
    assert images_in(opened(eval_split="none").train) == expected

    for name in {*names}:  # here a folder may as well be the shard's own
        own = {key: data for key, data in members.items() if name in key}
        write_members(tmp_path / f"apart/{name}.tar", own)
    assert images_in(opened("apart", label_key="folder", eval_split="none").train) == expected
    chosen = ["dataset=webdataset", f"dataset.path={tmp_path}/apart"]
    with pytest.raises(UserError, match=r"dataset\.label_key.*: folder"):
        framework.classes(framework.compose("classify", chosen))


def test_a_shard_of_several_splits_is_refused(opened, tmp_path):
    members = {f"pets/{x}/cat/0.jpg": photo(n) for n, x in enumerate(("train", "val"))}
    write_members(tmp_path / "set/0.tar", members)
    with pytest.raises(UserError, match=r"0\.tar .*train.*validation"):
        opened()
    assert len(opened(labelled=False).train) == 2
