"""Runs that were made before runs kept records go on, predict and evaluate as they did."""

import csv
import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file

import framework
from framework.cli.resume import resumed_settings
from framework.data import format1
from framework.data.fingerprints import held_out
from framework.data.splits import open_splits
from framework.runs import migration
from framework.runs.continuing import with_records
from framework.runs.folder import RunFolder
from framework.training.job import identify, prepare
from tests.commands.cases import call
from tests.launching import folder_of, result, run, series, weights
from tests.released.make import RELEASED
from tests.released.make_projects import COMMANDS, PAUSED_AT


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    (folder := tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def photos(tmp_path):
    return Path(shutil.copytree(RELEASED / "photos", tmp_path / "project"))


def command(recipe, *arguments, cwd, **options):
    module = (sys.executable, "-m", f"recipes.{recipe}")
    return run(*arguments, command=module, cwd=cwd, warm="lightning", **options)


def resumed(project, *overrides):
    return with_records(resumed_settings([f"run={project / 'run'}", *overrides]))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_ends_as_it_did(project):
    expected = json.loads((project / "expected.json").read_text())
    folder, theirs = project / "run", load_file(project / "finished.safetensors")
    assert weights(folder).keys() == theirs.keys()
    for name, array in weights(folder).items():
        np.testing.assert_allclose(array, theirs[name], rtol=1e-6, atol=1e-8, err_msg=name)
    np.testing.assert_allclose(list(series(folder).values()), expected["losses"], rtol=1e-6)
    scores = {key: result(folder)["metrics"][key] for key in expected["finished"]}
    assert scores == pytest.approx(expected["finished"], rel=1e-6)
    assert [change["step"] for change in result(folder)["code_changes"]] == [PAUSED_AT]


@pytest.mark.slow
@pytest.mark.parametrize("name", COMMANDS)
def test_resume_reaches_that_releases_weights_from_any_directory(name, tmp_path, elsewhere):
    project = Path(shutil.copytree(RELEASED / name, tmp_path / "project"))
    assert folder_of(command("resume", f"run={project}/run", cwd=elsewhere)) == project / "run"
    assert_ends_as_it_did(project)


@pytest.mark.slow
def test_so_does_its_own_command_with_the_run_dir(photos):
    command(*COMMANDS["photos"], cwd=photos)
    assert_ends_as_it_did(photos)


@pytest.mark.slow
def test_evaluate_scores_its_own_hold_out_and_predict_reads_pixels_as_it_did(photos, elsewhere):
    expected = json.loads((photos / "expected.json").read_text())["paused"]
    scores = result(folder_of(command("evaluate", f"run={photos}/run", cwd=elsewhere)))["metrics"]
    assert {key: scores[key] for key in expected} == pytest.approx(expected)
    command("predict", "run=run", "input=images", "output=today.csv", cwd=photos)
    today, then = (
        list(csv.DictReader((photos / name).read_text().splitlines()))
        for name in ("today.csv", "predictions.csv")
    )
    assert [(x["file"], x["label"]) for x in today] == [(x["file"], x["label"]) for x in then]
    probabilities = ([float(row["probability"]) for row in rows] for rows in (today, then))
    np.testing.assert_allclose(*probabilities, atol=2e-6)


@pytest.mark.slow
def test_one_that_was_killed_before_any_pause_is_used_as_the_error_advises(photos):
    expected = json.loads((photos / "expected.json").read_text())["paused"]
    (photos / "run/weights.safetensors").unlink()
    record = result(photos / "run") | {"status": "running"}
    (photos / "run/result.json").write_text(json.dumps(record))
    with pytest.raises(framework.UserError, match=f"recipes.resume .* stop_after={PAUSED_AT}"):
        call("evaluate", f"run={photos}/run")
    framework.run(resumed(photos, f"stop_after={PAUSED_AT}"))
    scores = result(call("evaluate", f"run={photos}/run"))["metrics"]
    assert {key: scores[key] for key in expected} == pytest.approx(expected)


def test_a_run_that_starts_from_one_is_not_scored_on_its_training_files(photos):
    names = sorted(str(x.relative_to(photos / "images")) for x in photos.glob("images/*/*"))
    held = {name for name, out in zip(names, held_out(names, 0.25), strict=True) if out}
    overrides = ["dataset=folder", f"dataset.path={photos}/images", "dataset.holdout=0.5"]
    overrides += ["batch_size=4", "hardware=cpu", f"init_from={photos}/run"]
    job = prepare(with_records(framework.compose("classify", overrides)))
    assert set() < {file.name for file in job.workload.splits.eval.files} <= held


@pytest.mark.slow
@pytest.mark.parametrize("moved", [False, True])
def test_evaluate_reads_a_corpus_as_its_run_did(moved, tmp_path):
    project = Path(shutil.copytree(RELEASED / "titled", tmp_path / "project"))
    place = [f"dataset.path={(project / 'pairs.tsv').rename(tmp_path / 'a.tsv')}"] if moved else []
    expected = json.loads((project / "expected.json").read_text())["paused"]
    scores = result(call("evaluate", f"run={project}/run", *place))["metrics"]
    assert {key: scores[key] for key in expected} == pytest.approx(expected)


def test_the_migration_adds_the_hold_out_by_name_and_changes_no_file(photos):
    before = contents(photos / "run")
    job = prepare(resumed(photos))
    after = contents(photos / "run")
    assert {path.name for path in after.keys() - before.keys()} == {"splits.npz", "derived.json"}
    assert before.items() <= after.items()
    assert identify(job) == RunFolder(photos / "run").identity()
    names = sorted(str(x.relative_to(photos / "images")) for x in photos.glob("images/*/*"))
    held = {name for name, out in zip(names, held_out(names, 0.25), strict=True) if out}
    assert {file.name for file in job.workload.splits.eval.files} == held
    anew = prepare(replace(job.settings, dataset=replace(job.settings.dataset, from_run=None)))
    assert {file.name for file in anew.workload.splits.eval.files} != held


def test_once_migrated_it_notices_an_edit_that_keeps_name_and_size(photos):
    resumed(photos)
    path = photos / "images/dark/1.tif"
    size = path.stat().st_size
    Image.fromarray(np.zeros((8, 8), np.float32)).save(path)
    assert path.stat().st_size == size
    with pytest.raises(framework.UserError, match="run"):
        framework.run(resumed(photos))
    assert result(photos / "run")["step"] == PAUSED_AT


def test_other_data_is_refused_and_nothing_is_written(photos):
    (photos / "images").rename(moved := photos.parent / "moved")
    shutil.copytree(moved, photos / "images")
    (photos / "images/dark/1.tif").unlink()
    (photos / "images/red/5.png").unlink()
    before = contents(photos / "run")
    with pytest.raises(migration.OtherData, match=r"dataset\.path"):
        resumed(photos)
    assert contents(photos / "run") == before
    assert prepare(resumed(photos, f"dataset.path={moved}")).workload.split_sizes[:2] == (25, 11)


def test_a_run_that_cannot_be_written_gets_its_records_elsewhere(photos):
    settings = resumed_settings([f"run={photos}/run"])
    (photos / "run/splits.npz").mkdir()  # permissions would not stop root
    records = migration.migrate(photos / "run", settings.dataset, Path("data"))
    assert records != photos / "run"
    settings.dataset.from_run = str(records)
    assert prepare(settings).workload.split_sizes[:2] == (25, 11)


def test_one_that_was_scored_on_its_training_data_can_go_on(photos):
    config, record = photos / "run/config.yaml", photos / "run/run.json"
    config.write_text(config.read_text().replace("eval_split: null", "eval_split: train"))
    stored = json.loads(record.read_text())
    dataset = replace(resumed_settings([f"run={photos}/run"]).dataset, from_run=None)
    whole = open_splits(replace(dataset, eval_split="none"), Path("data")).train
    for role in ("training", "evaluation"):
        stored["identity"][f"dataset ({role} data)"] = format1.fingerprint(whole)
    record.write_text(json.dumps(stored))
    assert identify(prepare(resumed(photos))) == RunFolder(photos / "run").identity()


def test_a_text_run_keeps_its_vocabulary_whatever_would_be_learnt(tmp_path, monkeypatch):
    project = Path(shutil.copytree(RELEASED / "text", tmp_path / "project"))
    monkeypatch.delattr("framework.workloads.sequences.network.learn_vocabulary")
    files = prepare(resumed(project)).workload.files()
    assert files == {"vocabulary.model": (RELEASED / "text/run/vocabulary.model").read_bytes()}


def test_a_reading_of_pixels_that_is_unknown_is_refused(photos):
    settings, path = resumed(photos), photos / "run/derived.json"
    record = json.loads(path.read_text())
    assert record["pixels"]["alpha"] == "dropped"
    record["pixels"]["alpha"] = "on a chequerboard"
    path.write_text(json.dumps(record))
    with pytest.raises(framework.UserError, match=r"derived\.json"):
        prepare(settings)
