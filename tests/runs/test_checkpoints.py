import numpy as np
import pytest

from framework.errors import RunError, UserError
from framework.runs.checkpoints import Checkpoint, load_checkpoint, save_checkpoint
from framework.runs.metrics import MetricsLog, read_rows


def save(folder, step, keep=2):
    weights = {"w": np.arange(6.0).reshape(2, 3).T + step}
    save_checkpoint(folder, Checkpoint(step, weights, {"main/step": np.array(step)}), keep)
    return folder / "checkpoints" / f"step-{step:09d}.safetensors"


def test_the_newest_comes_back_whole_and_old_ones_go(tmp_path):
    assert load_checkpoint(tmp_path) is None
    paths = [save(tmp_path, step) for step in (9, 10, 11)]
    assert sorted((tmp_path / "checkpoints").iterdir()) == paths[1:]
    step, weights, state, _ = load_checkpoint(tmp_path)
    assert (step, state["main/step"].shape, int(state["main/step"])) == (11, (), 11)
    np.testing.assert_array_equal(weights["w"], [[11, 14], [12, 15], [13, 16]])


@pytest.mark.parametrize("damage", [lambda b: b[:-9], lambda b: b[:-1] + b"\1", lambda b: b""])
def test_a_damaged_one_is_set_aside_for_the_one_before(tmp_path, damage):
    older, newer = save(tmp_path, 1), save(tmp_path, 2)
    newer.write_bytes(damage(newer.read_bytes()))
    assert load_checkpoint(tmp_path).step == 1
    assert newer.with_suffix(".damaged").exists()
    older.write_bytes(damage(older.read_bytes()))
    with pytest.raises(RunError, match=r"checkpoints.* damaged"):
        load_checkpoint(tmp_path)


def test_a_newer_format_is_refused_and_left_alone(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("framework.runs.checkpoints.FORMAT", 2)
        path = save(tmp_path, 1)
    with pytest.raises(UserError, match=f"{path.name} has checkpoint format 2"):
        load_checkpoint(tmp_path)
    assert path.exists()


def test_a_save_that_fails_keeps_what_was_there(tmp_path, monkeypatch):
    kept = save(tmp_path, 1, keep=1)

    def full_disk(descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        save(tmp_path, 2, keep=1)
    assert list(kept.parent.iterdir()) == [kept]


def test_metrics_rewind_to_the_checkpoint_and_repeat_no_key(tmp_path):
    log = MetricsLog(tmp_path, None)
    for step in (1, 2, 3):
        log.add(step, {"train/loss": step / 10})
    with (tmp_path / "metrics.jsonl").open("a") as file:
        file.write('{"step": 4, "train/lo')
    log = MetricsLog(tmp_path, 2)
    log.add(2, {"train/loss": 9.0, "eval/top1": 0.5})
    assert log.latest == {"train/loss": 0.2, "eval/top1": 0.5}
    assert list(read_rows(tmp_path)) == [
        {"step": 1, "train/loss": 0.1},
        {"step": 2, "train/loss": 0.2},
        {"step": 2, "eval/top1": 0.5},
    ]
