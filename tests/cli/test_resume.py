"""The settings with which `recipes.resume` goes on. None of this needs an engine."""

import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

import framework
from framework.cli.resume import resumed_settings
from framework.files import read_json, write_json
from framework.runs.continuing import with_records
from framework.runs.folder import claim
from framework.training.hardware import place
from framework.training.job import identify, prepare
from framework.training.recorder import Recorder
from tests.released.test_pins import write_files

pytestmark = pytest.mark.slow

FOLDER = ("dataset=folder", "dataset.path=classes", "batch_size=4")


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(root := write_files(tmp_path / "project"))
    monkeypatch.setattr(sys, "path", list(sys.path))
    return root


def take(settings):
    job = prepare(with_records(place(settings, None)))
    folder = claim(job.settings, identify(job))
    Recorder(job, folder).begin([], None)
    folder.release()
    return job.settings, folder.path


def begin(recipe, *overrides):
    return take(framework.compose(recipe, ["hardware=cpu", *overrides]))


def resume(folder, *overrides):
    return resumed_settings([f"run={folder}", *overrides])


def rewrite(folder, change):
    config = yaml.safe_load((folder / "config.yaml").read_text())
    change(config)
    (folder / "config.yaml").write_text(yaml.safe_dump(config))


@pytest.mark.typical("simclr", "seq2seq")
@pytest.mark.parametrize("recorded", [True, False], ids=["schemas", "no schemas"])
@pytest.mark.parametrize(
    "command",
    [
        *("simclr", "cyclegan", "seq2seq", "classify task=finetune", "classify task=linear_eval"),
        "classify model=airbench_quarter optimizer=muon",
        "classify debug=true stop_after=1 tracker.group='a\\${b}'",
    ],
)
def test_it_gives_back_the_settings_and_their_classes(command, recorded):
    settings, folder = begin(*command.split())
    if not recorded:
        write_json(folder / "run.json", read_json(folder / "run.json") | {"schemas": {}})
    resumed = resume(folder)
    assert (resumed.resume, resumed.stop_after) == (True, None)
    kept = {key: getattr(settings, key) for key in ("resume", "stop_after", "run_dir", "loader")}
    assert replace(resumed, dataset=replace(resumed.dataset, from_run=None), **kept) == settings
    assert take(resumed)[1] == folder
    assert yaml.safe_load((folder / "config.yaml").read_text())["dataset"]["from_run"] is None


def test_it_asks_no_preset_and_a_field_added_since_has_its_default(tmp_path):
    (preset := tmp_path / "conf/optimizer").mkdir(parents=True)
    (preset / "gone.yaml").write_text("name: adam\nlr: 0.123\n")
    settings = framework.compose("classify", ["optimizer=gone"], config_dir=preset.parent)
    _, folder = take(settings)
    shutil.rmtree(preset)
    rewrite(folder, lambda config: config["optimizer"].pop("average_every"))
    assert resume(folder).optimizer == settings.optimizer


def test_it_takes_that_very_folder_and_not_a_newer_sibling():
    _, first = begin("classify")
    _, second = begin("classify", "resume=false")
    assert [take(resume(folder))[1] for folder in (first, second)] == [first, second]


def test_relative_paths_are_found_from_anywhere_also_in_a_moved_project(project, monkeypatch):
    _, folder = begin("classify", *FOLDER)
    _, outside = begin("classify", *FOLDER, f"run_dir={project.parent}/scratch")
    (other := project.with_name("other") / "classes").mkdir(parents=True)
    for run in (folder, outside):
        monkeypatch.chdir(other.parent)
        assert take(resume(run))[1] == run
    monkeypatch.chdir(other.parent)
    moved = project.rename(project.with_name("moved")) / folder.relative_to(project)
    assert take(resume(moved))[1] == moved


def test_moved_data_is_given_from_the_users_own_directory(project, monkeypatch):
    _, folder = begin("classify", *FOLDER)
    (project / "classes").rename(project.parent / "2024")
    monkeypatch.chdir(project.parent)
    assert take(resume(folder, "dataset.path=2024"))[1] == folder
    assert take(resume(folder))[1] == folder
    next(Path(project.parent, "2024/a").iterdir()).unlink()
    with pytest.raises(framework.UserError, match=folder.name):
        take(resume(folder))


def test_what_was_filled_in_for_one_kind_of_hardware_stays_only_for_that():
    _, folder = begin("classify", "hardware.devices=2", "hardware.threads=1", "tracker=wandb")
    same = resume(folder, "hardware=cpu", "stop_after=3", "tracker=none", "seed=0")
    assert (same.hardware.devices, same.hardware.threads) == (2, 1)
    assert (same.stop_after, same.tracker.name) == (3, "none")
    other = resume(folder, "hardware=gpu", "hardware.compile=true")
    assert (other.hardware.name, other.hardware.devices, other.hardware.compile) == (
        "gpu",
        None,
        True,
    )
    assert (other.loader.name, other.precision) == ("auto", "float32")


@pytest.mark.parametrize(
    "override",
    [
        *("seed=1", "steps=3", "optimizer.lr=1", "model=resnet18", "engine=tensorflow"),
        *("dataset.holdout=0.5", "run_dir=other", "experiment=x", "sed=1", "stop_after=soon"),
        *("hardware.device=2", "trust_code=maybe", "dataset.path=a,b"),
    ],
)
def test_a_change_to_the_result_or_a_mistake_is_refused_by_name(override):
    _, folder = begin("classify")
    with pytest.raises(framework.UserError, match=override.partition("=")[0]):
        resume(folder, override)


@pytest.mark.parametrize("arguments", [[], ["run=nowhere"], ["run=classes"], ["run=pairs.tsv"]])
def test_what_is_no_run_is_refused(arguments):
    with pytest.raises(framework.UserError, match="run="):
        resumed_settings(arguments)


@pytest.mark.parametrize(
    "change",
    [
        lambda config: config["dataset"].update(_target_="planted.Data"),
        lambda config: config["task"].update(workload="planted.Data"),
        lambda config: config["tracker"].update(_target_="planted.Data"),
        lambda config: config["augmentation"]["train"].append({"_target_": "planted.Data"}),
    ],
)
def test_code_that_it_names_is_not_imported_without_trust(change, project, monkeypatch):
    _, folder = begin("classify")
    (project / "planted.py").write_text("raise SystemExit('imported')")
    monkeypatch.syspath_prepend(project)
    rewrite(folder, lambda config: (change(config), config.update(trust_code=True)))
    with pytest.raises(framework.UserError, match="trust_code"):
        resume(folder)


def test_nor_is_a_schema():
    _, folder = begin("classify")
    record = read_json(folder / "run.json")
    record["schemas"]["task"] = "planted:Schema"
    write_json(folder / "run.json", record)
    with pytest.raises(framework.UserError, match="trust_code"):
        resume(folder)


def test_a_setting_of_a_later_version_is_refused_by_name():
    _, folder = begin("classify")
    rewrite(folder, lambda config: config["optimizer"].update(later=1))
    with pytest.raises(framework.UserError, match=r"optimizer\.later"):
        resume(folder)


def test_a_named_run_keeps_its_vocabulary_but_not_against_other_settings(monkeypatch):
    command = ("seq2seq", "dataset=parallel", "dataset.path=pairs.tsv", "run_dir=run")
    _, folder = begin(*command, "dataset.vocab_size=300")
    for other in ("dataset.vocab_size=290", "dataset.holdout=0.3"):
        with pytest.raises(framework.UserError, match="run_dir"):
            begin(*command, "dataset.vocab_size=300", other)
    monkeypatch.delattr("framework.workloads.sequences.network.learn_vocabulary")
    assert begin(*command, "dataset.vocab_size=300")[1] == take(resume(folder))[1] == folder
