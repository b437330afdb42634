"""Whole runs in the test's own process. Each engine's `test_runner.py` imports all of these."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file

import framework
from framework.arrays import under
from framework.cli.registry import CONF_DIR
from framework.evaluation.knn import knn_accuracy
from framework.runs.checkpoints import load_checkpoint
from framework.runs.weights import read_weights
from framework.targets import locate
from framework.training.job import prepare
from framework.training.recorder import Recorder
from tests.engines.formulas import weight_average
from tests.launching import ONE_LAYER, TINY, assert_same_bits, result, series, weights
from tests.released.make import PAUSED_AT, RECIPE, RELEASED, command_for, probe_images

PLAIN_SGD = (
    *("optimizer=sgd", "optimizer.lr=0.5", "optimizer.lr_scaling=none", "optimizer.momentum=0"),
    *("optimizer.nesterov=false", "optimizer.warmup_epochs=0", "steps=2"),
)


def assert_shared_task_descended(folder, settings, scales=2):
    """The loss of `own_task.Sharing` is linear, so its gradients are known."""
    rates = [prepare(settings).schedule.learning_rate(step) for step in range(2)]
    labels = [batch["label"].mean() for batch in framework.batches(settings)]
    np.testing.assert_allclose(weights(folder)["classifier.bias"], -scales * sum(rates), rtol=1e-6)
    shift = load_checkpoint(folder).training_state["runner/task/shift"]
    assert shift == pytest.approx(-np.dot(rates, labels), rel=1e-6)


@pytest.fixture
def settings(engine, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *overrides: framework.compose("simclr", [*TINY, f"engine={engine}", *overrides])


@pytest.fixture
def train(settings):
    return lambda *overrides: framework.run(settings("dataset.eval_split=none", *overrides))


@pytest.fixture
def photos(tmp_path):
    rng = np.random.default_rng(0)
    (tmp_path / "photos").mkdir()
    for number in range(12):
        pixels = rng.integers(0, 256, (20 + number, 30, 3), np.uint8)
        Image.fromarray(pixels).save(tmp_path / "photos" / f"{number}.jpg")
    data = ("dataset=folder", "dataset.path=photos", "dataset.train_split=train")
    return (*data, ONE_LAYER, "steps=2")


def test_loaded_weights_reproduce_the_logged_metric(settings, features_of):
    chosen = settings("steps=5", "dataset.eval_split=validation", "eval_every=3")
    done = framework.run(chosen)
    assert list(series(done.folder, "eval/knn_top1")) == [3, 5]
    network = framework.load(done.folder, engine=chosen.engine)
    arrays = []
    for split in ("'train[:100]'", "validation"):
        scored = settings(f"dataset.eval_split={split}", "dataset.allow_overlap=true")
        batches = list(framework.batches(scored, split="eval"))
        images, labels = (
            np.concatenate([batch[key][batch["mask"]] for batch in batches])
            for key in ("image", "label")
        )
        arrays += [features_of(network, images), labels]
    assert knn_accuracy(*arrays, k=chosen.task.knn_k) == done.metrics["eval/knn_top1"]
    stored = read_weights(done.folder)
    assert stored.classes == tuple("0123456789")
    assert stored.preprocessing["image_size"] == 12


def test_the_logged_rate_and_total_follow_the_formulas(train, settings):
    overrides = ("optimizer=sgd", "optimizer.weight_decay=0.01", "optimizer.warmup_epochs=0.25")
    first, folder = (
        weights(train(*overrides, "steps=0").folder),
        train(*overrides, "steps=4").folder,
    )
    schedule = prepare(settings(*overrides, "steps=4")).schedule
    assert series(folder, "train/learning_rate") == {
        t + 1: schedule.learning_rate(t) for t in range(4)
    }
    squares = sum(np.sum(array**2) for name, array in first.items() if ".norm" not in name)
    assert series(folder, "train/weight_decay")[1] == pytest.approx(0.01 * squares / 2, rel=1e-5)
    terms = (
        series(folder, f"train/{k}")[4] for k in ("contrast_loss", "probe_loss", "weight_decay")
    )
    assert series(folder)[4] == pytest.approx(sum(terms), rel=1e-6)


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_mixed_precision_trains_and_resumes_exactly(train, precision):
    shared = (f"precision={precision}", "steps=12")
    unbroken = train(*shared, "run_dir=unbroken").folder
    assert train(*shared, "stop_after=5", "run_dir=paused").status == "paused"
    assert_same_bits(train(*shared, "run_dir=paused").folder, unbroken)
    assert {array.dtype for array in weights(unbroken).values()} == {np.dtype(np.float32)}
    assert weights(unbroken)["classifier.bias"].any()  # it starts at 0
    if precision == "float16":  # the first scale overflows, so some steps were skipped
        assert load_checkpoint(unbroken).training_state["runner/loss_scale/scale"] < 2**16


def test_a_loss_that_is_not_finite_stops_the_run_and_keeps_the_last_good_checkpoint(train):
    # The first update has a rate of 0, and those after it overflow.
    done = train(ONE_LAYER, "optimizer=sgd", "optimizer.lr=1e30", "steps=20", "checkpoint_every=1")
    assert done.status == result(done.folder)["status"] == "failed"
    checkpoint = load_checkpoint(done.folder)
    assert 1 <= checkpoint.step < 5
    assert f"checkpoint, of step {checkpoint.step}, is kept" in done.error
    assert all(np.isfinite(array).all() for array in checkpoint.weights.values())
    assert np.isfinite(list(series(done.folder).values())).all()
    assert not (done.folder / "weights.safetensors").exists()


@pytest.mark.parametrize("recipe", ["simclr", "classify"])
def test_a_run_whose_finite_weights_give_no_finite_outputs_fails(settings, engine, recipe):
    diverging = (*PLAIN_SGD, "optimizer.lr=1e25", "steps=1", f"engine={engine}", "run_dir=run")
    chosen = framework.compose(recipe, [x for x in TINY if ".head" not in x] + list(diverging))
    for _ in range(2):
        done = framework.run(chosen)
        assert done.status == result("run")["status"] == "failed"
        assert "logits" in done.error and "optimizer.lr" in done.error
        assert not {"eval/top1", "eval/knn_top1"} & set(done.metrics)


def test_a_score_that_is_not_finite_fails_the_run_only_at_its_end(settings, monkeypatch):
    scores = iter([0.1, np.nan, 0.5, 0.1, 0.5, np.nan])
    accuracy = "framework.workloads.contrastive.workload.knn_accuracy"
    monkeypatch.setattr(accuracy, lambda *_, **__: next(scores))
    command = (ONE_LAYER, "steps=2", "eval_every=1")
    assert framework.run(settings(*command)).status == "finished"
    done = framework.run(settings(*command, "run_dir=run"))
    assert done.status == "failed" and "eval/knn_top1" in done.error
    stored = json.loads(Path("run/result.json").read_text(), parse_constant=pytest.fail)
    assert stored["metrics"]["eval/knn_top1"] is None


def test_the_saved_average_has_the_last_steps_however_the_run_was_paused_or_scored(settings):
    plain = (ONE_LAYER, "steps=11", "optimizer.warmup_steps=2")
    framework.run(settings(*plain, "checkpoint_every=1", "keep_checkpoints=11", "run_dir=plain"))
    history = [None, *map(load_file, sorted(Path("plain/checkpoints").iterdir()))]

    def assert_averaged(folder, step):
        for name, array in weights(folder).items():
            each = [x and x[f"weights/{name}"] for x in history]
            np.testing.assert_allclose(array, weight_average(each, step, 0.99, 4, 2), 1e-5, 1e-7)

    command = (*plain, "optimizer.average_decay=0.99", "optimizer.average_every=4")
    assert_averaged(framework.run(settings(*command, "run_dir=unbroken")).folder, 11)
    for step in (1, 6, 8):
        assert_averaged(framework.run(settings(*command, f"stop_after={step}")).folder, step)
    assert_same_bits(framework.run(settings(*command, "eval_every=3")).folder, "unbroken")


def test_the_baseline_is_the_score_of_the_starting_weights(settings):
    larger = (ONE_LAYER, "dataset.eval_split=validation")
    source = framework.run(settings(*larger, "steps=8", "seed=1"))
    random = framework.run(settings(*larger, "steps=0")).metrics["eval/knn_top1"]
    further = framework.run(settings(*larger, "steps=2", f"init_from={source.folder}"))
    assert further.metrics["eval/knn_top1_untrained"] == source.metrics["eval/knn_top1"] != random


def test_init_from_is_strict(train):
    source = train("steps=0", "seed=1").folder
    copied = weights(train("steps=0", f"init_from={source}").folder)
    assert all(np.array_equal(array, copied[name]) for name, array in weights(source).items())
    with pytest.raises(framework.UserError, match=r"(?s)init_from=.*classifier\.bias"):
        train("steps=0", f"init_from={source}", "task.probe=false")


def test_unlabelled_photos_train_without_a_head(settings, photos):
    done = framework.run(
        settings(
            *photos,
            "task.head.mode=none",
            "dataset.eval_split=photos",
            "dataset.allow_overlap=true",
        )
    )
    assert done.status == "finished"
    scores = {key for key in done.metrics if key.startswith("eval/")}
    assert scores == {"eval/count", "eval/effective_rank", "eval/spread"}
    assert all(name.startswith("encoder.") for name in weights(done.folder))


def test_a_broken_file_saves_the_run_which_goes_on_by_skipping_it(train, settings, photos):
    command = (*photos, "batch_size=2", "steps=8", "hardware.steps_per_call=8")
    batches = list(framework.batches(settings(*command, "dataset.eval_split=none")))
    paths = prepare(settings(*command, "dataset.eval_split=none")).feed("train").source.files
    broken = Path(paths[int(batches[5]["id"][1])].path)  # inside a call
    broken.write_bytes(broken.read_bytes()[:-200])
    named = rf"(?s){broken.name} cannot be decoded.*saved at step 5.*dataset.skip_broken=true"
    with pytest.raises(framework.UserError, match=named):
        train(*command, "run_dir=stopped")
    assert (result("stopped")["status"], result("stopped")["step"]) == ("failed", 5)
    assert list(series("stopped")) == [1, 2, 3, 4, 5]
    for name in ("stopped", "unbroken"):
        train(*command, f"run_dir={name}", "dataset.skip_broken=true")
    assert_same_bits("stopped", "unbroken")
    skipped = json.loads(Path("stopped/skipped.json").read_text())
    assert (skipped["count"], list(skipped["files"])) == (1, [str(broken)])


def test_a_run_goes_on_past_files_that_it_loses(settings, photos, monkeypatch):
    """It ends as one that was paused at that step, lost them, and was started again."""
    command = (*photos, "batch_size=2", "steps=8", "dataset.skip_broken=true")
    command += ("dataset.eval_split=validation", "dataset.holdout=0.25", "log_every=1")
    splits = prepare(settings(*command)).workload.splits
    row = int(list(framework.batches(settings(*command)))[3]["id"][1])
    gone, cut = (Path(x.name_of(i)) for x, i in ((splits.train, row), (splits.eval, 0)))
    assert framework.run(settings(*command, "stop_after=3")).status == "paused"
    begin = Recorder.begin

    def begin_and_lose(*given):
        begin(*given)
        gone.unlink()
        cut.write_bytes(cut.read_bytes()[:-200])

    with monkeypatch.context() as patch:
        patch.setattr(Recorder, "begin", begin_and_lose)
        through = framework.run(settings(*command, "run_dir=through", "hardware.steps_per_call=2"))
    resumed = framework.run(settings(*command))
    assert_same_bits(through.folder, resumed.folder)
    for done in (through, resumed):
        lost = result(done.folder)["lost_files"]
        assert {path: each["step"] for path, each in lost.items()} == {str(gone): 3, str(cut): 3}
        assert done.metrics["eval/count"] == len(splits.eval) - 1
    assert framework.run(settings(*command)) == resumed


def test_a_run_of_format_1_opens_and_resumes(engine, features_of, tmp_path):
    stored = Path(shutil.copytree(RELEASED / engine, tmp_path / "run"))
    expected = json.loads((RELEASED / f"{engine}.json").read_text())
    features = features_of(framework.load(stored, engine=engine), probe_images())
    np.testing.assert_allclose(features, expected["features"], atol=1e-9)
    done = framework.run(framework.compose(RECIPE, [*command_for(engine), f"run_dir={stored}"]))
    assert done.status == "finished"
    assert json.loads((stored / "environment.json").read_text())["resumes"][0]["step"] == PAUSED_AT
    np.testing.assert_allclose(list(series(stored).values()), expected["losses"], rtol=1e-6)


def test_dropout_in_a_users_encoder_resumes_exactly(train):
    shared = (ONE_LAYER, "steps=6")
    unbroken = train(*shared, "run_dir=unbroken").folder
    train(*shared, "stop_after=3", "run_dir=paused")
    assert_same_bits(train(*shared, "run_dir=paused").folder, unbroken)


def test_a_users_groups_share_a_parameter_and_train_one_outside_the_network(train, settings):
    chosen = (ONE_LAYER, "task._target_='tests.engines.{engine}.own_task.Sharing'", *PLAIN_SGD)
    train(*chosen, "stop_after=1", "run_dir=run")
    assert_shared_task_descended(train(*chosen, "run_dir=run").folder, settings(*chosen))


def test_what_a_task_changes_outside_its_network_and_state_is_saved_too(train):
    chosen = (ONE_LAYER, "task._target_='tests.engines.{engine}.own_task.Centring'", "steps=5")
    unbroken = train(*chosen, "run_dir=unbroken").folder
    for step in (1, 3):
        train(*chosen, f"stop_after={step}", "run_dir=paused")
    assert_same_bits(train(*chosen, "run_dir=paused").folder, unbroken)
    saved = under("runner/task_attributes", load_checkpoint(unbroken).training_state)
    assert {path.partition(".")[0] for path in saved} == {"centre", "norms", "memory"}


def test_every_shipped_target_keeps_its_name(engine):
    """Runs and weights store these strings. A new part adds its line, and none is ever removed."""
    names = (RELEASED.parent / "targets.txt").read_text().split()
    for name in names:
        if engine == "lightning" or "{engine}" in name:
            assert locate(name, "_target_", engine)
    texts = (path.read_text() for path in CONF_DIR.rglob("*.yaml"))
    assert {x for text in texts for x in re.findall(r"framework\.[\w.{}]*\w", text)} <= set(names)


@pytest.mark.parametrize("task", ["BYOL", "Cached"])
def test_byols_teacher_starts_from_init_from_follows_each_step_and_resumes(train, task):
    source = train(ONE_LAYER, "steps=0", "seed=1").folder
    byol = (
        *(ONE_LAYER, f"task._target_='tests.engines.{{engine}}.byol.{task}'", *PLAIN_SGD[:-1]),
        *("+task.options.momentum=0.6", f"init_from={source}", "accumulate=2"),
        *("steps=4", "checkpoint_every=1"),
    )
    unbroken = train(*byol, "run_dir=unbroken").folder
    assert series(unbroken, "train/progress") == {1: 0, 2: 0.25, 3: 0.5, 4: 0.75}

    name = "head.blocks.0.norm.weight"
    expected = weights(source)[name]
    for step, path in enumerate(sorted((unbroken / "checkpoints").iterdir())):
        arrays = load_file(path)
        student = next(x for key, x in arrays.items() if key.endswith(f"/{name}"))
        expected = expected + 0.2 * (1 + np.cos(np.pi * step / 4)) * (student - expected)
    state = load_checkpoint(unbroken).training_state
    np.testing.assert_allclose(state[f"runner/task/teacher.{name}"], expected, rtol=1e-6)
    assert not np.allclose(expected, student, rtol=1e-5)

    start = load_checkpoint(train(*byol, "stop_after=0", "run_dir=paused").folder).training_state
    for key, array in weights(source).items():  # the engines lay out matrices differently
        assert sorted(start[f"runner/task/teacher.{key}"].flat) == sorted(array.flat)
    assert (start["runner/task/predictor.1.bias"] != state["runner/task/predictor.1.bias"]).any()
    train(*byol, "stop_after=2", "run_dir=paused")
    assert_same_bits(train(*byol, "run_dir=paused").folder, unbroken)
    np.testing.assert_equal(load_checkpoint(Path("paused")).training_state, state)


@pytest.mark.parametrize("own", [False, True])
def test_a_group_scales_its_learning_rate_or_that_of_a_module(train, settings, engine, own):
    chosen = (ONE_LAYER, "task._target_='tests.engines.{engine}.own_task.Scaled'", *PLAIN_SGD)
    if own:
        sgd = "torch.optim.SGD" if engine == "lightning" else "keras.optimizers.SGD"
        chosen = (*chosen, f"optimizer._target_={sgd}")
    assert_shared_task_descended(train(*chosen).folder, settings(*chosen), scales=3.5)


def test_an_optimiser_of_the_engine_resumes_exactly(train, engine):
    library = "torch.optim" if engine == "lightning" else "keras.optimizers"
    own = (f"optimizer._target_={library}.RMSprop", "+optimizer.options.momentum=0.5")
    shared = (ONE_LAYER, *own, "steps=4", "optimizer.warmup_steps=0")
    unbroken = train(*shared, "run_dir=unbroken").folder
    train(*shared, "stop_after=2", "run_dir=paused")
    assert_same_bits(train(*shared, "run_dir=paused").folder, unbroken)
    assert weights(unbroken)["classifier.bias"].any()  # it starts at 0
