"""Which changes to its files a run with `dataset.skip_broken` goes on past."""

import os
import shutil
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest

import framework
from framework.errors import BrokenBatch, UserError
from framework.machine.cluster import Rank
from framework.runs.folder import claim
from framework.runs.skipped import lost_files
from framework.training.job import identify, prepare
from framework.training.lost_files import Skipper, past_losses
from framework.training.recorder import Recorder
from tests.data.sources.layouts import class_files, write_images
from tests.data.sources.sharded_sets import examples, labelled, write_tar
from tests.unpaired import on_folder, write_folders

pytestmark = pytest.mark.slow

ALONE = SimpleNamespace(rank=Rank())
SKIP = "dataset.skip_broken=true"


@pytest.fixture(autouse=True)
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_images(tmp_path / "set", class_files("ab", 15))


def classify(*overrides):
    data = ["dataset=folder", "dataset.path=set", "dataset.holdout=0.2"]
    return framework.compose("classify", [*data, "image_size=8", "batch_size=2", *overrides])


def launched(settings):
    """Do what a launch does before it needs an engine."""
    job = past_losses(settings, None, prepare)
    folder = claim(job.settings, identify(job))
    log = Recorder(job, folder).lost_files
    folder.release()
    return job, folder.path, Skipper(job, ALONE, log)


def read_all(job):
    try:
        return {name: len([*source]) for name, source in job.workload.sources().items()}
    except UserError as error:
        raise BrokenBatch(error) from error


def paths(job, name="train"):
    return [Path(file.path) for file in job.workload.sources()[name].files]


@pytest.mark.parametrize("more", [(), ("task.label_fraction=0.5",)])
def test_lost_files_are_replaced_alike_in_a_launch_and_at_the_next(more):
    job, run, skipper = launched(classify(SKIP, *more))
    before, held = paths(job), paths(job, "eval")
    before[0].unlink()
    before[1].write_bytes(b"")
    shutil.copy(held[1], before[2])  # sound, but not what it was
    held[0].write_bytes(held[0].read_bytes()[:-40])
    assert skipper.attempt(partial(read_all, job), lambda: 7) == {"train": len(before), "eval": 5}
    assert {Path(x) for x in lost_files(run)} == {*before[:3], held[0]}
    assert {each["step"] for each in lost_files(run).values()} == {7}
    after = paths(job)
    assert after[3:] == before[3:] and not {*after} & {*before[:3]}
    assert [x.parent for x in after] == [x.parent for x in before]

    again, same, _ = launched(classify(SKIP, *more))
    assert same == run and paths(again, "eval") == held[1:]
    assert paths(again)[3:] == before[3:] and not {*paths(again)} & {*before[:3]}


@pytest.mark.parametrize("change", ["edit", "add", "relabel", "lose many"])
def test_other_changes_make_another_run(change, photos):
    _, run, _ = launched(classify(SKIP))
    (photos / "a/0.jpg").unlink()
    if change == "relabel":
        (photos / "a/1.jpg").rename(photos / "b/moved.jpg")
    elif change == "lose many":
        for number in range(1, 12):
            (photos / f"b/{number}.jpg").unlink()
    else:
        write_images(photos, ["a/1.jpg" if change == "edit" else "a/new.jpg"], first_seed=99)
    assert launched(classify(SKIP))[1] != run


def test_a_run_that_a_lost_file_stopped_goes_on_with_the_setting():
    job, run, skipper = launched(classify())
    (gone := paths(job)[0]).unlink()
    with pytest.raises(BrokenBatch, match=gone.name):
        skipper.attempt(partial(read_all, job), lambda: 0)
    assert launched(classify(SKIP))[1] == run and [*lost_files(run)] == [str(gone)]


def test_a_disk_that_has_gone_stops_the_run():
    job, run, skipper = launched(classify(SKIP))
    for path in paths(job)[:11]:
        path.unlink()
    with pytest.raises(BrokenBatch, match="11 files"):
        skipper.attempt(partial(read_all, job), lambda: 0)
    assert not lost_files(run)


def test_a_failure_that_no_file_explains_is_tried_once_more():
    _, _, skipper = launched(classify(SKIP))
    calls = []

    def fail():
        calls.append(1)
        raise BrokenBatch("No reason.")

    with pytest.raises(BrokenBatch):
        skipper.attempt(fail, lambda: 0)
    assert len(calls) == 2


def test_a_launch_after_a_loss_warns_once(photos, caplog):
    (photos / "b/empty.jpg").touch()
    job, _, skipper = launched(classify(SKIP))
    paths(job)[0].unlink()
    skipper.attempt(partial(read_all, job), lambda: 3)
    caplog.clear()
    launched(classify(SKIP))
    assert [x.partition(":")[0] for x in caplog.messages if "broken" in x] == [
        "Skipping 2 broken file(s)"
    ]


@pytest.mark.parametrize(
    ("spoil", "lost"),
    [
        (Path.unlink, 3),
        (lambda path: os.truncate(path, path.read_bytes().index(b"\xff\xd9") + 2), 2),
        (lambda path: path.write_bytes(path.read_bytes().replace(b"JFIF", b"rot!", 1)), 1),
    ],
)
def test_the_images_that_a_shard_loses_are_replaced(spoil, lost, tmp_path):
    for number in range(4):
        write_tar(tmp_path / f"tars/{number}.tar", labelled(examples(3, 10 * number)))
    chosen = ("dataset=webdataset", "dataset.path=tars", "dataset.eval_split=none")
    job, run, skipper = launched(framework.compose("classify", [*chosen, SKIP, "batch_size=2"]))
    spoil(tmp_path / "tars/1.tar")
    assert skipper.attempt(partial(read_all, job), lambda: 1) == {"train": 12}
    assert len(lost_files(run)) == lost


def test_an_aligned_image_is_lost_with_its_partner_alone(tmp_path):
    root = write_folders(tmp_path / "two", dict.fromkeys(("trainA", "trainB", "testA", "testB"), 4))
    settings = on_folder(root, SKIP, "dataset.aligned=true")
    job, run, skipper = launched(settings)
    (root / "testA/2.png").unlink()
    (root / "trainB/1.png").unlink()
    skipper.attempt(partial(read_all, job), lambda: 3)
    again, same, _ = launched(settings)
    assert same == run
    for each in (job, again):
        a, b = ([path.stem for path in paths(each, f"{x}.eval")] for x in "ab")
        assert a == b and sorted(a) == ["0", "1", "3"]
    assert paths(again, "b.train") == paths(job, "b.train")
