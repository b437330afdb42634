import fcntl
import json
import sys

import datasets
import pyarrow
import pyarrow.parquet
import pytest

from framework.data.fingerprints import content_digest
from framework.errors import UserError
from tests.data.sources.hub import COMMIT, hub
from tests.data.sources.layouts import open_set
from tests.data.sources.sharded_sets import (
    CLASSES,
    as_folder,
    as_parquet,
    as_saved,
    examples,
    photo,
    table_of,
    write_parquet,
)
from tests.launching import ROOT, run

ROWS = examples(6)
CARD = """---
configs:
- config_name: small
  data_files: [{split: train, path: small/train-*}]
- config_name: large
  data_files: [{split: train, path: large/train-*}]
---
"""


@pytest.fixture
def opened(tmp_path):
    def opening(path="set", **keys):
        keys = {"eval_split": "none"} | keys
        return open_set("huggingface", tmp_path / "data", path and tmp_path / path, **keys)

    return opening


def found(splits):
    source, names = splits.train, (*splits.train.classes, None)
    return {source.read(n): names[source.labels[n]] for n in range(len(source))}


def expected(rows):
    return {data: CLASSES[label] for _, data, label in rows}


def write_plain(root, **columns):
    """Parquet as pandas or Spark writes it, without the library's features."""
    root.mkdir(exist_ok=True)
    pyarrow.parquet.write_table(pyarrow.table(columns), root / "part.parquet", row_group_size=2)


def with_configs(root, first=0):
    write_parquet(root, "train", table_of(examples(3, first)), under="small")
    write_parquet(root, "train", table_of(examples(9, first)), under="large")
    (root / "README.md").write_text(CARD)
    return root


def test_configs_and_two_folders_of_one_name_and_card(opened, tmp_path):
    for first, parent in ((0, "a"), (50, "b")):
        with_configs(tmp_path / parent / "set", first)
        assert found(opened(f"{parent}/set", config="small")) == expected(examples(3, first))
    assert len(opened("a/set", config="large").train) == 9
    for keys in ({}, {"config": "huge"}):
        with pytest.raises(UserError, match=r"small.*large.*\n.*dataset\.config"):
            opened("a/set", **keys)


def test_a_partial_download_is_refused_until_its_data_folder_is_named(opened, tmp_path):
    as_parquet(tmp_path / "set", {"train": ROWS})
    files = "[{split: train, path: data/train-*}, {split: test, path: data/test-*}]"
    card = f"---\nconfigs:\n- config_name: default\n  data_files: {files}\n---\n"
    (tmp_path / "set/README.md").write_text(card)
    with pytest.raises(UserError, match=r"\n.*such as data/"):
        opened()
    assert found(opened("set/data")) == expected(ROWS)


@pytest.mark.parametrize(
    "column",
    [
        pyarrow.array([data for _, data, _ in ROWS]),
        pyarrow.array([data for _, data, _ in ROWS], pyarrow.large_binary()),
        pyarrow.array([{"bytes": data, "path": None} for _, data, _ in ROWS]),
    ],
)
@pytest.mark.parametrize("path", ["set", "set/part.parquet"])
def test_plain_parquet(opened, tmp_path, column, path):
    write_plain(tmp_path / "set", jpeg=column, label=[CLASSES[x] for _, _, x in ROWS])
    assert found(opened(path)) == expected(ROWS)


def test_rows_that_hold_a_path_or_nothing(opened, tmp_path):
    (tmp_path / "a.jpg").write_bytes(photo(0))
    cells = [{"path": str(tmp_path / "a.jpg")}, None, {"bytes": photo(1)}, {"path": "../a.jpg"}]
    rows = [{"bytes": None, "path": None} | cell if cell else None for cell in cells]
    write_plain(tmp_path / "set", image=rows, label=[0, 1, 1, 0])
    splits = opened()
    assert found(splits) == {photo(0): "0", photo(1): "1"} and len(splits.train) == 3
    assert "1 without an image" in str(splits.understood)


def test_one_saved_table_after_a_shuffle_and_a_filter(opened, tmp_path):
    table_of(ROWS).shuffle(seed=1).select(range(4)).save_to_disk(tmp_path / "set")
    theirs = datasets.load_from_disk(tmp_path / "set").cast_column(
        "image", datasets.Image(None, False)
    )
    assert found(opened()) == {x["image"]["bytes"]: CLASSES[x["label"]] for x in theirs}


def test_the_library_makes_no_class_of_a_split(opened, tmp_path):
    as_folder(tmp_path / "set", {"": ROWS}, ("train", "train", "test"))
    splits = opened()
    assert (len(splits.train), splits.train.classes) == (4, ())


def test_an_image_folders_metadata_gives_labels_and_groups(opened, tmp_path):
    rows = examples(24)
    as_folder(tmp_path / "set", {"train": rows}, ("",) * 3)
    lines = [f"{name},{CLASSES[x]},p{n // 2}" for n, (name, _, x) in enumerate(rows)]
    (tmp_path / "set/train/metadata.csv").write_text("\n".join(["file_name,label,patient", *lines]))
    assert found(opened()) == expected(rows)
    held = opened(eval_split=None, holdout=0.25).eval
    numbers = sorted(int(file.name.partition(".")[0]) for file in held.files)
    assert len(numbers) == 6 and all(number ^ 1 in numbers for number in numbers)


def test_several_labels_or_images_must_be_named(opened, tmp_path):
    table = table_of(ROWS, coarse_label=[0, 0, 0, 1, 1, 1], mask=[photo(50 + n) for n in range(6)])
    table = table.rename_columns({"label": "fine_label", "image": "photo"})
    table = table.cast_column("coarse_label", datasets.ClassLabel(names=["near", "far"]))
    table.cast_column("mask", datasets.Image()).save_to_disk(tmp_path / "set")
    with pytest.raises(UserError, match=r"dataset\.image_key to one of: photo, mask"):
        opened()
    with pytest.raises(UserError, match=r"dataset\.label_key to one of: fine_label, coarse_label"):
        opened(image_key="photo")
    assert found(opened(image_key="mask", label_key="coarse_label"))[photo(55)] == "far"


@pytest.mark.parametrize("write", [as_parquet, as_saved])
def test_a_truncated_file_is_refused(opened, tmp_path, write):
    path = max(write(tmp_path / "set", {"train": ROWS}).rglob("*-of-*"))
    path.write_bytes(path.read_bytes()[:-900])
    with pytest.raises(UserError, match=r"set cannot be loaded.*\n.*whole"):
        opened()


def test_mistakes(opened, tmp_path, monkeypatch):
    write_plain(tmp_path / "text", en=["a"], de=["b"])
    write_plain(tmp_path / "links", image=[{"bytes": b"", "path": "zip://a.jpg::b.zip"}])
    causes = {"text": "no column of images", "links": "addresses", "absent": r"dataset\.name="}
    for path, cause in (causes | {None: r"dataset\.path="}).items():
        with pytest.raises(UserError, match=cause):
            opened(path)
    monkeypatch.setitem(sys.modules, "datasets", None)
    with pytest.raises(UserError, match=r"pip install 'tandem-recipes\[huggingface\]'"):
        opened("text")


_OPENING = """
import json, sys
from framework.data.sources.arrow_sets import datasets_library
from framework.errors import UserError
from tests.data.sources.layouts import open_set

datasets_library().config.USE_PARQUET_EXPORT = False  # which would ask a host beside the endpoint
for keys in json.loads(sys.argv[1]):
    try:
        splits = open_set("huggingface", "data", eval_split="none", **keys)
        print(sorted(splits.train.digests().tolist()))
    except UserError as error:
        print(repr(error))
print(sorted({"torch", "tensorflow"} & set(sys.modules)))
"""


@pytest.mark.exhaustive
@pytest.mark.slow
def test_only_a_name_on_the_hub_uses_the_network(tmp_path):
    folder, refused = with_configs(tmp_path / "set"), tmp_path / "refused"
    digests = str(sorted(content_digest(data) for _, data, _ in examples(3)))
    with hub("owner/pets", folder) as (address, requested):
        env = {"HF_ENDPOINT": address, "HF_HOME": str(tmp_path / "hf"), "HF_HUB_OFFLINE": None}
        env |= {"HF_HUB_DISABLE_TELEMETRY": "1", "HF_TOKEN": None, "REFUSED_HOSTS": str(refused)}
        env |= {"PYTHONPATH": f"{ROOT / 'tests' / 'loopback_only'}:{ROOT}"}

        def opening(*every, **more):
            command = (sys.executable, "-c", _OPENING)
            done = run(json.dumps(every), command=command, cwd=tmp_path, env=env | more)
            return done.stdout.splitlines()

        assert opening({"path": "set", "config": "small"}) == [digests, "[]"] and not requested
        names = ("owner/pets", f"owner/pets@{COMMIT}", "owner/other")
        *both, absent, _ = opening(*({"name": name, "config": "small"} for name in names))
        assert both == [digests] * 2 and "owner/other cannot be loaded" in absent
    assert opening({"name": names[0], "config": "small"}, HF_HUB_OFFLINE="1")[0] == digests
    assert not refused.exists()


def test_an_edited_sets_arrow_copy_goes_once_nothing_needs_it(opened, tmp_path):
    def copies(name, first):
        as_parquet(tmp_path / name, {"train": examples(3, first)})
        assert found(opened(name)) == expected(examples(3, first))
        return [path.parent for path in tmp_path.glob("data/.file-index/arrow/*/splits.json")]

    (first,) = copies("set", 0)
    with next(first.glob("*.source")).open() as mark:
        fcntl.flock(mark, fcntl.LOCK_SH)  # as another run does
        assert first in copies("set", 10)
    (second,) = copies("set", 10)
    assert second != first and copies("twin", 10) == [second]
    assert second in copies("set", 20)
    assert second not in copies("twin", 20)
