"""Each file is digested once, and again whenever it may have changed."""

import hashlib
import os
import subprocess
import sys
import threading
import time
import tracemalloc
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from framework.data.sources import digesting, stamps
from framework.data.sources.file_index import indexed
from framework.data.sources.filelist import FileList
from framework.data.sources.scanning import noting_skipped
from framework.errors import UserError
from tests.data.edits import overwrite, settle
from tests.data.sources.layouts import class_files, open_set, write_images
from tests.launching import ROOT

ODD = ["é, [x]=1/deep/er/ü.JPG", os.fsdecode(b"a/\xff.jpg")]

# Prints how many images it has opened. Each is slow, so that the processes meet.
RANK = """
import sys, time
from pathlib import Path
from framework.data.sources.file_index import indexed
opened = []
def note(event, arguments):
    if event == "open" and str(arguments[0]).lower().endswith(".jpg"):
        opened.append(time.sleep(0.05))
sys.addaudithook(note)
files = indexed(Path(sys.argv[1]), Path(sys.argv[2]))
print("ready", flush=True)
input()
print(sorted(files.digests().tolist()), len(opened), sep="\\n")
"""


@pytest.fixture
def photos(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    write_images(tmp_path / "photos", [*class_files("ab", 5), *ODD])
    settle()
    return tmp_path / "photos"


@pytest.fixture
def reads(monkeypatch):
    """Lists the files that are digested."""
    paths, digest = [], digesting._digest_file
    monkeypatch.setattr(digesting, "_digest_file", lambda path: paths.append(path) or digest(path))
    return paths


def sha256(files):
    digests = (hashlib.sha256(Path(file.path).read_bytes()).digest() for file in files)
    return [int.from_bytes(digest[:8], "little") for digest in digests]


def start(photos, rows=slice(None)):
    """List and digest the folder as a new process would, and check what comes out."""
    files = indexed(photos, photos.parent / "data")[rows]
    assert files.digests().tolist() == sha256(files)
    return files


def flip_a_byte(path):
    content = path.read_bytes()
    overwrite(path, content[:-3] + bytes([content[-3] ^ 1]) + content[-2:])


def test_a_second_start_reads_only_what_is_new_or_edited(photos, reads):
    start(photos), start(photos)
    assert len(reads) == len(set(reads)) == 12
    flip_a_byte(photos / "b/3.jpg")
    write_images(photos, ["c/new.jpg"])
    (photos / "a/0.jpg").unlink()
    settle()
    start(photos), start(photos)
    assert sorted(reads[12:]) == [f"{photos}/b/3.jpg", f"{photos}/c/new.jpg"]
    (index,) = (photos.parent / "data").rglob("*.npz")
    assert np.load(index)["array"].shape == (2, 12)  # it does not grow with the edits


def test_only_the_files_in_use_are_read(photos, reads):
    start(photos, slice(3))
    assert len(reads) == 3
    start(photos, slice(5, None)), start(photos)
    assert len(reads) == 12


def test_joined_and_renamed_lists_share_what_is_remembered(photos, reads):
    def both():
        a, b = (indexed(photos / name, photos.parent / "data") for name in "ab")
        files = FileList.joined([a[1:], b]).without_extensions()
        assert files.digests().tolist() == sha256(files)

    both(), both()
    assert len(reads) == 10


def test_a_file_larger_than_a_block_is_read_whole(photos):
    (photos / "a/large.jpg").write_bytes(np.random.default_rng(0).bytes(2 * 2**20 + 5))
    assert len(start(photos)) == 13


def frozen_clock(monkeypatch, ticks):
    """Give every file the times `ticks`, as a file system whose clock has not moved on does."""

    def frozen(status):
        times = {"st_mtime_ns": ticks, "st_ctime_ns": ticks}
        return SimpleNamespace(st_ino=status.st_ino, st_size=status.st_size, **times)

    for module in ("scanning", "digesting"):
        monkeypatch.setattr(
            f"framework.data.sources.{module}.stamp_of",
            lambda path, status: stamps.stamp_of(path, frozen(status)),
        )
    monkeypatch.setattr(digesting, "is_settled", lambda x, now: stamps.is_settled(frozen(x), now))


@pytest.mark.parametrize(
    ("ticks", "later"), [(10**18, 1.9), (10**18 + 4_000_000, 0.009)], ids=["FAT", "ext4"]
)
def test_an_edit_within_one_tick_of_the_clock_is_noticed(photos, reads, monkeypatch, ticks, later):
    frozen_clock(monkeypatch, ticks)
    monkeypatch.setattr(time, "time_ns", lambda: ticks + int(later * 1e9))
    start(photos)
    flip_a_byte(photos / "b/3.jpg")
    monkeypatch.setattr(time, "time_ns", lambda: ticks + 3 * 10**9)
    start(photos), start(photos)
    assert len(reads) == 24


def test_two_folders_with_equal_times_may_be_swapped(photos, monkeypatch):
    frozen_clock(monkeypatch, 10**18)
    for name in "ab":
        for file in (photos / name).iterdir():
            file.write_bytes(name.encode() * 100)
    start(photos)
    for old, new in ("ac", "ba", "cb"):
        (photos / old).rename(photos / new)
    start(photos)


def test_a_file_that_is_edited_after_the_listing_is_not_remembered_wrongly(photos):
    files, path = indexed(photos, photos.parent / "data"), photos / "b/3.jpg"
    flip_a_byte(path)
    settle()
    assert files.digests().tolist() == sha256(files)
    flip_a_byte(path)
    start(photos)


def test_a_damaged_index_costs_only_time(photos, reads):
    start(photos)
    (index,) = (photos.parent / "data").rglob("*.npz")
    whole = index.read_bytes()
    digest = whole.index(start(photos).digests()[:1].tobytes())
    for damaged in (b"", whole[:200], whole[:digest] + bytes(8) + whole[digest + 8 :]):
        index.write_bytes(damaged)
        start(photos), start(photos)
    assert len(reads) == 4 * 12


def test_the_users_cache_folder_stands_in_for_an_unwritable_data_dir(photos, reads, caplog):
    before = sorted(photos.rglob("*"))
    (photos.parent / "data").touch()
    start(photos), start(photos)
    assert len(reads) == 12 and not caplog.text and sorted(photos.rglob("*")) == before


def test_without_any_cache_each_start_reads_again_and_says_so(photos, reads, caplog):
    for name in ("data", "home"):
        (photos.parent / name).touch()
    start(photos), start(photos)
    assert len(reads) == 24 and "data_dir" in caplog.text


def test_an_interrupted_start_keeps_its_work(photos, reads, monkeypatch):
    digest = digesting._digest_file

    def interrupted(path):
        if len(reads) == 7:
            raise KeyboardInterrupt
        return digest(path)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(digesting, "_digest_file", interrupted)
        start(photos)
    start(photos)
    assert len(reads) == 12


def test_a_bar_counts_the_files(photos, monkeypatch, capsys):
    at_once = partial(digesting.tqdm, delay=0, mininterval=0)
    monkeypatch.setattr(digesting, "tqdm", lambda desc, total, **_: at_once(desc=desc, total=total))
    start(photos)
    assert "Digesting photos: 100%" in (shown := capsys.readouterr().err) and "12/12" in shown


def test_files_are_read_in_parallel(photos, monkeypatch):
    pair, digest = threading.Barrier(2, timeout=60), digesting._digest_file
    monkeypatch.setattr(digesting, "_TASK_FILES", 1)
    monkeypatch.setattr(digesting, "_digest_file", lambda path: (pair.wait(), digest(path))[1])
    assert len(start(photos)) == 12


@pytest.mark.exhaustive
@pytest.mark.slow
def test_ranks_that_start_together_read_each_file_once(photos):
    command = [sys.executable, "-c", RANK, photos, photos.parent / "data"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    ranks = [subprocess.Popen(command, cwd=ROOT, **pipes) for _ in range(3)]
    assert [rank.stdout.readline() for rank in ranks] == ["ready\n"] * 3
    for rank in ranks:
        print(file=rank.stdin, flush=True)
    digests, counts = zip(*(x.communicate(timeout=300)[0].splitlines() for x in ranks), strict=True)
    assert set(digests) == {str(sorted(sha256(start(photos))))}
    assert sorted(map(int, counts)) == [0, 0, 12]


def test_a_file_that_cannot_be_read_is_named_unless_such_files_are_skipped(photos):
    strict = indexed(photos, photos.parent / "data")
    with noting_skipped():
        skipping = indexed(photos, photos.parent / "data")
    content = (photos / "b/3.jpg").read_bytes()
    (photos / "b/3.jpg").unlink()
    with pytest.raises(UserError, match=r"b/3\.jpg"):
        strict.digests()
    assert len(set(skipping.digests())) == 12
    (photos / "b/3.jpg").write_bytes(content)
    start(photos)


@pytest.mark.slow
def test_a_file_takes_less_memory_than_imagenet_could_afford(tmp_path):
    original = write_images(tmp_path, ["one.jpg"]) / "one.jpg"
    for number in range(10_000):
        folder = tmp_path / "photos" / f"n{number % 10:08d}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{folder.name}_{number}.JPEG").hardlink_to(original)
    tracemalloc.start()
    source = open_set("folder", tmp_path, tmp_path / "photos", eval_split="none").train
    assert source.fingerprint
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held / len(source) < 200e6 / 1_300_000
