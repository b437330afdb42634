import logging
import shutil

import numpy as np
import pytest

import framework
from framework import UserError
from framework.config.network import Architecture, ModelSettings
from framework.files import write_json
from framework.runs.checkpoints import Checkpoint, newest_first, save_checkpoint
from framework.runs.weights import PortableWeights, describe_network, read_weights, save_weights
from tests.commands.cases import call
from tests.launching import result, weights

NETWORK = Architecture(ModelSettings(name="tiny"), 8, 2), {"image_size": 8}, ("a", "b")


def pause(folder, step, recorded=True):
    saved = PortableWeights({"w": np.full(2, step)}, *NETWORK, step if recorded else None)
    save_weights(folder / "weights.safetensors", saved)


def checkpoint(folder, step, described=True):
    description = describe_network(*NETWORK) if described else None
    save_checkpoint(folder, Checkpoint(step, {"w": np.full(2, step)}, {}), 5, description)
    return newest_first(folder)[0]


def state(path):
    found = read_weights(path)
    assert found.classes == ("a", "b")
    return found.step, found.arrays["w"][0]


@pytest.mark.parametrize("new", [True, False], ids=["today's", "format 1"])
def test_a_checkpoint_after_a_pause_wins_unless_a_file_is_named(tmp_path, new):
    pause(tmp_path, 1, new)
    earlier, _ = checkpoint(tmp_path, 30, new), checkpoint(tmp_path, 60, new)
    write_json(tmp_path / "result.json", {"status": "running", "step": 60, "steps": 200})
    assert state(tmp_path) == (60, 60) and "step 60 of 200" in read_weights(tmp_path).origin
    assert state(earlier) == (30, 30)
    assert state(tmp_path / "weights.safetensors") == (1 if new else None, 1)


def test_a_run_that_never_paused_needs_no_weights_file(tmp_path):
    checkpoint(tmp_path, 30)
    assert state(tmp_path) == (30, 30)
    checkpoint(tmp_path, 60, described=False)
    with pytest.raises(UserError, match=r"recipes\.resume .*stop_after=60"):
        read_weights(tmp_path)


@pytest.mark.parametrize(("paused", "expected"), [(10, 30), (45, 45)])
def test_a_damaged_checkpoint_gives_way_to_the_next_newest_state(tmp_path, paused, expected):
    pause(tmp_path, paused)
    checkpoint(tmp_path, 30)
    (newest := checkpoint(tmp_path, 60)).write_bytes(newest.read_bytes()[:-1] + b"\1")
    assert state(tmp_path) == (expected, expected) and newest.exists()


@pytest.mark.slow
def test_a_killed_run_is_used_as_if_it_had_paused_at_its_last_checkpoint(
    tmp_path, monkeypatch, caplog
):
    monkeypatch.chdir(tmp_path)
    caplog.set_level(logging.INFO, "framework")
    common = ["hardware=cpu", "model.width=0.0625", "steps=20", "batch_size=16", "dataset.limit=64"]
    common += ["checkpoint_every=7", "optimizer.average_decay=0.9", "optimizer.average_every=2"]
    common += ["optimizer.warmup_epochs=0", "optimizer.warmup_steps=0"]

    def train(*more):
        return framework.run(framework.compose("classify", [*common, *more]))

    train("run_dir=paused", "stop_after=1")
    shutil.copytree("paused", "killed")
    train("run_dir=paused", "stop_after=7")
    # A kill after the checkpoint of step 7 leaves that, and the weights of the earlier pause.
    shutil.copytree("paused/checkpoints", "killed/checkpoints", dirs_exist_ok=True)
    write_json(tmp_path / "killed/result.json", result("paused") | {"status": "running"})
    expected = weights("paused")
    np.testing.assert_equal(read_weights("killed").arrays, expected)
    loaded = framework.load("killed").state_dict()["classifier.weight"]
    np.testing.assert_array_equal(loaded, expected["classifier.weight"])
    scored = result(call("evaluate", "run=killed"))
    assert scored["step"] == 7 and "step 7 of 20" in caplog.text
    assert scored["metrics"] == result(call("evaluate", "run=paused"))["metrics"]

    shutil.copytree("killed", "never_paused", ignore=shutil.ignore_patterns("weights.*"))
    started = train("init_from=never_paused", "run_dir=next", "stop_after=0")
    np.testing.assert_equal(weights(started.folder), expected)


def test_checkpoint_chooses_a_step_and_a_refusal_lists_those_that_are_saved(tmp_path):
    for step in (2, 4):
        checkpoint(tmp_path, step)
    pause(tmp_path, 3)
    chosen = [read_weights(tmp_path, each).arrays["w"][0] for each in (2, "3", "last")]
    assert chosen == [2, 3, 4]
    for missing in ("best", 5):
        with pytest.raises(UserError, match=f"checkpoint={missing}.*\n.*2, 3, 4"):
            read_weights(tmp_path, missing)
    with pytest.raises(UserError, match="checkpoint=2"):
        read_weights(tmp_path / "weights.safetensors", 2)
