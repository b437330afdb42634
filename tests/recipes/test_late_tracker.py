"""A tracker that is added to a paused or finished run gets all of that run, once."""

import json
import sys

import pytest

import framework
from framework.runs.folder import RunFolder
from framework.runs.metrics import read_rows
from framework.training.trackers.delivery import TrackedRun
from framework.training.trackers.tensorboard import TensorBoardWriter as Writer
from tests.launching import TINY, run, series
from tests.recipes import many_runs
from tests.wandb_files import read_run

pytestmark = pytest.mark.slow

SHORT = (*TINY, "steps=6")


@pytest.fixture(scope="module")
def cwd(tmp_path_factory):
    cwd = tmp_path_factory.mktemp("late")
    launches = [
        ("run_dir=finished",),
        ("run_dir=halves", "stop_after=2", "tracker=wandb"),
        ("run_dir=halves", "stop_after=4"),
        ("run_dir=halves", "tracker=wandb"),
    ]
    command = many_runs.command([["simclr", *SHORT, *each] for each in launches])
    run(command=command, cwd=cwd, warm="lightning")
    return cwd


def logged(tracked, key):
    return [(row["step"], row[key]) for row in tracked.history if key in row]


@pytest.mark.exhaustive
def test_steps_that_were_taken_without_the_tracker_are_sent_first(cwd):
    tracked = read_run(cwd / "halves")
    assert logged(tracked, "train/loss") == list(series(cwd / "halves").items())
    assert [step for step, _ in logged(tracked, "pictures/views")] == [0]
    assert tracked.artifacts == []


@pytest.mark.exhaustive
def test_wandb_gets_a_finished_runs_metrics_pictures_and_weights(cwd):
    command = (*SHORT, "run_dir=finished", "tracker=wandb", "tracker.log_weights=true")
    assert "was sent" not in run(*command, cwd=cwd, env={"WANDB_MODE": "disabled"}).stdout
    assert "was sent to tracker=wandb" in run(*command, cwd=cwd).stdout
    assert "was sent" not in run(*command, cwd=cwd).stdout
    folder = cwd / "finished"
    tracked = read_run(folder)
    for key in {key for row in read_rows(folder) for key in row} - {"step"}:
        assert logged(tracked, key) == list(series(folder, key).items())
    assert {path.name.split("_")[0] for path in tracked.images} >= {"views", "neighbours"}
    assert tracked.artifacts == [("model", ["weights.safetensors"])]
    assert tracked.exit_codes == [0]


def test_tensorboard_gets_them_too(cwd):
    run(*SHORT, "run_dir=finished", "tracker=tensorboard", cwd=cwd)
    reader = (
        "import sys, json, types;"
        "sys.modules['tensorboard.compat.notf'] = types.ModuleType('notf');"  # without TensorFlow
        "from tensorboard.backend.event_processing.event_accumulator import EventAccumulator;"
        "events = EventAccumulator('finished/tensorboard').Reload();"
        "losses = [event.value for event in events.Scalars('train/loss')];"
        "print(json.dumps([losses, events.Tags()['images']]))"
    )
    losses, images = json.loads(run(command=(sys.executable, "-c", reader), cwd=cwd).stdout)
    assert losses == pytest.approx(list(series(cwd / "finished").values()))
    assert {"pictures/views", "pictures/neighbours"} <= set(images)


def test_a_record_whose_upload_failed_is_sent_again(tmp_path, monkeypatch):
    chosen = [*SHORT, "steps=1", "dataset.eval_split=none", "tracker=tensorboard"]
    settings, close = framework.compose("simclr", [*chosen, f"run_dir={tmp_path}"]), Writer.close
    with monkeypatch.context() as patch:
        patch.setattr(Writer, "close", lambda *arguments: close(*arguments) or 1 / 0)
        assert framework.run(settings).status == "finished"
    assert json.loads((tmp_path / "tracked.json").read_text()) == {"tensorboard": {}}
    replays = [TrackedRun(settings, RunFolder(tmp_path)).replay(1, None) for _ in range(2)]
    assert replays == [True, False]
