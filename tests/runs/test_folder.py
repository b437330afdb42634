"""Which launches are the same run, and who may write its folder."""

import json
import threading
from dataclasses import asdict, dataclass, replace

import pytest

import framework
from framework.config.optimizer import OptimizerSettings
from framework.runs.folder import Result, SweepJob, claim
from framework.runs.identity import folder_name
from framework.training.job import identify, prepare

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def cwd(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def compose(*overrides):
    return framework.compose("simclr", ["precision=float32", *overrides])


def name(settings):
    return folder_name(settings, identify(prepare(settings)))


def take(*overrides, sweep_job=None):
    settings = compose(*overrides)
    return claim(settings, identify(prepare(settings)), sweep_job)


def finish(folder):
    folder.write_result(Result(folder.path, "finished", 3, {"eval/top1": 0.5}), 3)
    folder.release()
    return folder.path


@pytest.mark.parametrize(
    "override",
    [
        *("seed=1", "task.temperature=0.4", "engine=tensorflow", "epochs=31", "steps=5"),
        *("precision=float64", "batch_size=64", "image_size=20", "optimizer.lr=0.1"),
        *("model.se_ratio=0.25", "task.head.mode=linear", "augmentation.strength=0.4"),
        *("dataset.train_split='train[:50%]'", "dataset.eval_split=none"),
    ],
)
def test_what_changes_the_result_changes_the_folder(override):
    assert name(compose(override)) != name(compose())


def test_an_unfinished_run_on_other_data_is_pointed_out(caplog):
    (first := take()).release()
    take("seed=1", "dataset.limit=500").release()
    assert not caplog.text
    take("dataset.limit=500").release()
    assert f"{first.path} is an unfinished run with these settings, but the dataset" in caplog.text


def test_where_and_how_a_run_happens_does_not():
    overrides = ["hardware=cpu", "hardware.devices=2", "loader=host", "loader.threads=3"]
    overrides += ["tracker=wandb", "log_every=3", "checkpoint_every=5", "stop_after=2"]
    assert name(compose(*overrides, "data_dir=elsewhere", "eval_every=9")) == name(compose())


def test_a_setting_added_later_leaves_the_hash_alone():
    @dataclass
    class Later(OptimizerSettings):
        later: float = 0.0

    settings = compose()
    later = replace(settings, optimizer=Later(**asdict(settings.optimizer)))
    assert name(later) == name(settings)
    later.optimizer.later = 1.0
    assert name(later) != name(settings)


def test_the_hash_is_pinned():
    assert name(compose("family=cifar")) == "digits-resnet18-7d25bf12"


def test_siblings_are_numbered_and_the_newest_counts():
    first = finish(take())
    assert take().finished().metrics == {"eval/top1": 0.5}
    second = take("resume=false")
    assert second.path.name == first.name + "-2"
    second.release()
    again = take()
    assert (again.path, again.finished()) == (second.path, None)
    assert take("resume=false").path.name == first.name + "-3"


def test_a_folder_that_is_only_named_like_a_sibling_is_none(tmp_path):
    finish(take("run_dir=try"))
    finish(take("run_dir=try-2"))
    assert take("run_dir=try").path == tmp_path / "try"
    assert take("run_dir=try", "resume=false").path == tmp_path / "try-3"
    (tmp_path / "exp-2024").mkdir()
    assert finish(take("run_dir=exp", "resume=false")) == tmp_path / "exp"
    assert take("run_dir=exp", "resume=false").path == tmp_path / "exp-2"


def test_a_run_dir_with_other_settings_is_refused_with_the_difference():
    take("run_dir=run").release()
    with pytest.raises(framework.UserError) as refusal:
        take("run_dir=run", "seed=4", "augmentation.strength=0.25")
    assert "seed: 0 there, 4 here" in str(refusal.value)
    assert "augmentation.train.1.strength: 0.5 there, 0.25 here" in str(refusal.value)


@pytest.mark.parametrize("file", ["config.yaml", "vocabulary.model"])
def test_a_users_files_are_never_overwritten(tmp_path, file):
    (tmp_path / file).write_text("mine")
    with pytest.raises(framework.UserError, match=file):
        take("run_dir=.")
    with pytest.raises(framework.UserError, match="run_dir"):
        take(f"run_dir={file}")
    assert (tmp_path / file).read_text() == "mine"


def test_a_second_launch_is_refused_but_a_sweeps_job_waits():
    holder, seen = take(), []
    with pytest.raises(framework.UserError, match="resume=false"):
        take()
    settings = compose()
    arguments = (settings, identify(prepare(settings)), SweepJob("sweep", {}, True))
    waiter = threading.Thread(target=lambda: seen.append(claim(*arguments).finished()))
    waiter.start()
    waiter.join(0.3)
    assert waiter.is_alive()
    finish(holder)
    waiter.join(10)
    assert seen[0].status == "finished"


def test_a_sweep_names_only_the_keys_outside_the_hash(tmp_path):
    sweep_job = SweepJob("sweep", {"seed": "0", "hardware.devices": "2"}, shares_run_dir=True)
    path = take("run_dir=all", sweep_job=sweep_job).path
    assert path == tmp_path / "all" / f"{name(compose())}-hardware.devices_2"


def test_a_newer_format_is_refused():
    path = finish(take()) / "result.json"
    path.write_text(json.dumps({"format": 2}))
    with pytest.raises(framework.UserError, match=r"\.json.* format 2"):
        take()


def test_a_requeued_job_takes_its_own_folders_again_in_turn(monkeypatch):
    def script(job, restarts):
        monkeypatch.setenv("SLURM_JOB_ID", job)
        monkeypatch.setenv("SLURM_RESTART_COUNT", restarts)
        first = finish(take("resume=false"))
        (second := take("resume=false")).release()
        return first, second.path

    ours, theirs = script("7", "0"), script("8", "0")
    assert len({*ours, *theirs}) == 4
    assert script("7", "1") == script("7", "2") == ours
    monkeypatch.setenv("SLURM_RESTART_COUNT", "3")
    assert take().path in ours  # though the other job's is newer


@pytest.mark.parametrize("stored", ["NaN", "null"])
def test_a_run_whose_score_is_no_number_is_not_finished(stored):
    path = finish(take()) / "result.json"
    path.write_text(path.read_text().replace("0.5", stored))
    assert take().finished() is None


def test_a_setting_that_is_infinite_is_stored_as_json_and_found_again():
    own = ("task._target_=mine.Task", "+task.options.limit=inf", "run_dir=run")
    path = finish(take(*own))
    json.loads((path / "run.json").read_text(), parse_constant=pytest.fail)
    assert take(*own).finished()
