"""Which examples choose a run's weights, and how often they are evaluated. It needs no engine."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

import framework
from framework.commands.pack import pack
from framework.data.split_record import example_digests, write_record
from framework.runs.identity import differing_keys, scoring_keys
from framework.training.intervals import eval_interval
from framework.training.job import identify, prepare
from tests.released.test_pins import write_files
from tests.shades import SHADES, TEST, TRAIN, make_shades

pytestmark = pytest.mark.slow

BEST = "keep_best=top1"


@pytest.fixture
def shades(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return make_shades(tmp_path)


def job_of(*overrides):
    return prepare(framework.compose("classify", [*SHADES, *overrides]))


def files(source):
    return {file.path for file in source.files}


def test_with_only_a_test_split_a_hold_out_chooses(shades):
    job = job_of(BEST)
    train, held, test = job.workload.splits.train, job.workload.splits.eval, job.test.splits.eval
    assert (len(train), len(held), len(test), job.selection) == (TRAIN - 8, 8, TEST, None)
    assert files(train) | files(held) == set(map(str, shades.glob("train/*/*")))
    assert files(test) == set(map(str, shades.glob("test/*/*")))
    assert files(job.test.splits.train) == files(train)
    assert identify(job) == identify(job_of(BEST, "dataset.eval_split=validation"))


@pytest.mark.parametrize("setup", ["validation", "hold-out", "named test", "fold", "unlabelled"])
def test_a_headline_split_is_untouched_and_a_part_of_training_chooses(shades, setup):
    more = {"named test": ["dataset.eval_split=test"], "fold": ["dataset.folds=4"]}.get(setup, [])
    if setup == "validation":
        (shades / "test").rename(shades / "val")
    elif setup == "hold-out":
        shutil.rmtree(shades / "test")
    elif setup == "unlabelled":
        for path in list(shades.glob("test/*/*")):
            path.rename(shades / "test" / path.name)
        for name in ("dark", "light"):
            (shades / "test" / name).rmdir()
    plain, job = job_of(*more).workload.splits, job_of(BEST, *more)
    train, cut = job.workload.splits.train, job.selection.splits.eval
    assert job.test is None and files(job.workload.splits.eval) == files(plain.eval)
    assert files(train) == files(plain.train) - files(cut) == files(job.selection.splits.train)
    assert len(cut) == pytest.approx(len(plain.train) / 10, abs=1) and {*cut.labels} == {0, 1}


def test_a_class_called_test_is_no_test_split(shades):
    (shades / "train" / "light").rename(shades / "train" / "test")
    assert job_of(BEST, "dataset.path=shades/train").test is None


def test_the_part_keeps_groups_and_copies_together(shades):
    (shades / "test").rename(shades / "val")
    for path in list(shades.glob("*/*/*.png")):
        patient = f"{path.parts[-3]}{int(path.stem) // 4}"
        named = path.rename(path.with_name(f"{patient}_{path.name}"))
        shutil.copy(named, path.with_name(f"copy{patient}_{path.name}"))
    job = job_of(BEST, "dataset.group_pattern='^([a-z]+[0-9]+)_'")
    sides = job.workload.splits.train, job.selection.splits.eval
    patients = [{x.name.split("/")[-1].split("_")[0] for x in side.files} for side in sides]
    assert patients[0].isdisjoint(patients[1])
    assert not np.isin(*map(example_digests, sides)).any()


def test_a_run_takes_its_recorded_part_whatever_the_rule_would_give(shades, tmp_path):
    (shades / "test").rename(shades / "val")
    record = dict(job_of(BEST).workload.split_record)
    write_record(tmp_path, record | {"select": record["train"][:5]})
    job = job_of(BEST, f"dataset.from_run={tmp_path}")
    assert example_digests(job.selection.splits.eval).tolist() == record["train"][:5].tolist()
    assert job_of(f"dataset.from_run={tmp_path}").workload.split_sizes.train == TRAIN


def test_a_pack_serves_the_part(shades):
    (shades / "test").rename(shades / "val")
    pack(framework.compose("pack", ["dataset=folder", "dataset.path=shades", "output=shades.pack"]))
    assert identify(job_of(BEST, "dataset.packed=shades.pack")) == identify(job_of(BEST))


@pytest.mark.parametrize(
    "command",
    [
        "cyclegan dataset=unpaired dataset.path={}/domains",
        "seq2seq dataset=parallel dataset.path={}/pairs.tsv dataset.vocabulary=bytes",
        "simclr dataset=folder dataset.path={}/classes batch_size=4",
    ],
)
def test_every_family_cuts_its_part_from_training(command, tmp_path):
    recipe, *overrides = command.format(write_files(tmp_path)).split()
    settings = framework.compose(recipe, [*overrides, f"data_dir={tmp_path}/data"])
    plain, job = prepare(settings).workload.split_sizes, prepare(replace(settings, patience=2))
    cut = job.selection.split_sizes.eval
    assert cut and job.workload.split_sizes == plain._replace(train=plain.train - cut)


def test_the_choice_and_its_interval_are_hashed_and_nothing_else_is(shades):
    def differences(*commands):
        return differing_keys(*(identify(job_of(*each)) for each in commands))

    assert not differences([], ["eval_every=3"])
    assert not differences([BEST], ["keep_best=eval/top1"])
    assert not differences(["steps=0"], ["steps=0", BEST, "patience=2"])
    assert differences([BEST], [BEST, "eval_every=3"]) == {"eval_every"}
    assert differences([BEST], [BEST, "patience=3"]) == {"patience"}
    assert not scoring_keys(job_of(BEST).settings)
    before = identify(job_of(BEST))
    next(shades.glob("test/*/*")).unlink()
    assert differing_keys(before, identify(job_of(BEST))) == {"test split"}


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        (["keep_best=top_1"], "keep_best=top_1.*\n.*top1"),
        (["keep_best=count"], "keep_best=count"),
        (["keep_best=test/top1"], "keep_best=test/top1"),
        (["keep_best=train/loss"], "keep_best=train/loss"),
        ([BEST, "eval_every=0"], "eval_every=0"),
        (["patience=0"], "patience=0"),
        (["patience=2", "dataset.eval_split=none"], "dataset.eval_split"),
        (["checkpoint=best"], "init_from"),
        (["checkpoint=-1"], "checkpoint=-1"),
    ],
)
def test_what_cannot_choose_is_refused(shades, overrides, words):
    with pytest.raises(framework.UserError, match=words):
        job_of(*overrides)


@pytest.mark.parametrize("steps", [0, 1, 30, 199, 200, 1000, 9999, 10**6])
def test_evaluations_on_the_way_cost_at_most_a_tenth(steps):
    every = eval_interval(steps, 20, chooses=False)
    on_the_way = len(range(every, steps, every)) if every else 0
    assert on_the_way == min(steps // 200, 49)
    if steps >= 30:
        assert len(range(0, steps, eval_interval(steps, 20, chooses=True))) >= 5


def test_the_interval_follows_what_a_pass_costs():
    def every(recipe, *overrides):
        return prepare(framework.compose(recipe, ["steps=900", *overrides])).eval_every

    assert 0 < every("classify", "dataset.eval_split='validation[:20]'") <= every("classify")
    assert 0 < every("simclr", "task.knn_bank=50") < every("simclr")
    assert 0 < every("seq2seq", "task.beam_size=1") < every("seq2seq", "task.beam_size=2")
    assert every("classify", "eval_every=0") == every("classify", "dataset.eval_split=none") == 0
