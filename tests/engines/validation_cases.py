"""Validation while training, in the test's own process. Each engine's tests import all of these."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import framework
from framework.commands.evaluate import evaluate
from framework.runs.checkpoints import load_checkpoint, newest_first, step_of
from framework.runs.weights import read_weights
from framework.training.recorder import Recorder
from framework.workloads.classification.workload import Classification
from tests.launching import assert_same_bits, result, series, weights
from tests.shades import SHADES, TEST, make_shades

# Dropout and an average of the weights, which an evaluation must leave as they were.
STATEFUL = (
    "model._target_='tests.engines.{engine}.dropping.Dropping'",
    *("optimizer.average_decay=0.5", "optimizer.average_every=3", "optimizer.lr=0.05"),
)
# The made-up score `eval/bias` follows the weights. It peaks at this step.
PEAK = 6
CHOOSING = ("keep_best=bias", "+task.metrics={eval/bias:minimize}", "eval_every=2")


@pytest.fixture
def classify(engine, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_shades(tmp_path)

    def classify(name, *overrides):
        command = [*SHADES, *STATEFUL, f"engine={engine}", f"run_dir={name}", *overrides]
        return framework.run(framework.compose("classify", command))

    return classify


@pytest.fixture
def peaked(classify, monkeypatch):
    """Add a score that is the distance from the weights of `PEAK`, and return that run."""
    paused = classify("paused", "dataset.eval_split=validation", f"stop_after={PEAK}").folder
    score, target = Classification.evaluate, weights(paused)["classifier.bias"]

    def with_distance(self, outputs, runner, final):
        metrics, figures = evaluation = score(self, outputs, runner, final)
        distance = np.abs(runner.weights()["classifier.bias"] - target).sum()
        return evaluation._make((metrics | {"eval/bias": float(distance)}, figures))

    monkeypatch.setattr(Classification, "evaluate", with_distance)
    return paused


def test_evaluations_come_by_default_change_no_bit_and_spare_the_test_split(classify):
    held_out = ("steps=60", "dataset.eval_split=validation")
    default, off = classify("default", *held_out), classify("off", *held_out, "eval_every=0")
    assert len(series(default.folder, "eval/top1")) > 1 == len(series(off.folder, "eval/top1"))
    assert_same_bits(default.folder, off.folder)
    assert list(series(classify("on_test", "steps=60").folder, "eval/top1")) == [60]


def test_the_best_step_is_the_runs_and_patience_ends_it(classify, peaked):
    done = classify("run", *CHOOSING, "patience=3", "keep_checkpoints=1")
    record = result("run")
    assert (record["status"], record["step"], record["steps"]) == ("finished", PEAK + 6, 20)
    assert (record["best_step"], record["best_metric"]) == (PEAK, "eval/bias")
    np.testing.assert_equal(weights("run"), weights(peaked))
    assert done.metrics["eval/bias"] == done.metrics["test/bias"] == 0
    assert done.metrics["train/loss"] == series("run")[PEAK]
    assert list(series("run", "eval/bias")) == [2, 4, 6, 8, 10, 12]
    assert series("run", "test/count") == {PEAK: TEST}
    assert f"those of step {PEAK}," in Path("run/report.html").read_text()
    assert [*map(step_of, newest_first(done.folder))] == [PEAK + 6, PEAK]
    assert classify("run", *CHOOSING, "patience=3") == done

    classify("paused", "dataset.eval_split=validation", f"stop_after={PEAK + 6}")
    states = [load_checkpoint(folder)[:3] for folder in (done.folder, peaked)]
    np.testing.assert_equal(*states)
    started = classify("next", "init_from=run", "checkpoint=last", "steps=0", "trust_code=true")
    np.testing.assert_equal(weights(started.folder), weights(peaked))


@pytest.mark.typical("save-3")
@pytest.mark.parametrize(
    ("method", "calls"), [("save", 3), ("save", 4), ("save_weights", 1), ("log_final", 2)]
)
def test_a_run_that_dies_or_pauses_anywhere_ends_alike(
    classify, peaked, monkeypatch, method, calls
):
    command = (*CHOOSING, "patience=2", "keep_checkpoints=1")
    original, left = getattr(Recorder, method), iter(range(calls - 1, -1, -1))

    def die_after(*arguments):
        original(*arguments)
        if not next(left):
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Recorder, method, die_after)
        classify("broken", *command)
    if calls == 3:
        assert classify("broken", *command, f"stop_after={PEAK + 3}").best_step == PEAK
        assert [read_weights("broken", x).step for x in ("best", None)] == [PEAK, PEAK + 3]
    folders = [classify(name, *command).folder for name in ("broken", "unbroken")]
    assert_same_bits(*folders)
    assert len({(folder / "metrics.jsonl").read_text() for folder in folders}) == 1


def test_without_a_test_split_evaluate_agrees_with_a_headline_that_chose_nothing(classify, engine):
    Path("shades/test").rename("shades/val")
    done = classify("run", "patience=2", "eval_every=2")
    assert done.best_metric.startswith("select/") and not any("test/" in x for x in done.metrics)
    assert series("run", "eval/top1") == {done.best_step: 0.25}
    assert max(series("run", "select/top1").values()) == done.metrics["select/top1"] == 1
    command = ["run=run", "trust_code=true", f"engine={engine}"]
    for checkpoint, step in (("null", done.best_step), ("last", done.step)):
        folder = evaluate(framework.compose("evaluate", [*command, f"checkpoint={checkpoint}"]))
        record = json.loads((folder / "result.json").read_text())
        scores = record["metrics"]["eval/top1"], record["metrics"]["eval/count"]
        assert (record["step"], scores) == (step, (0.25, TEST))


def test_a_score_that_the_task_lacks_is_refused_before_any_step(classify):
    with pytest.raises(framework.UserError, match=r"keep_best=bleu.*\n.*top1"):
        classify("run", "keep_best=bleu")
    assert not series("run")


def test_a_lost_best_checkpoint_is_named(classify, peaked):
    folder = classify("run", *CHOOSING, f"stop_after={PEAK + 1}").folder
    shutil.move(best := newest_first(folder)[1], "copy.safetensors")
    np.testing.assert_equal(read_weights("copy.safetensors").arrays, weights(peaked))
    with pytest.raises(framework.RunError, match=best.name):
        classify("run", *CHOOSING)
