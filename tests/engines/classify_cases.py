"""Classifiers' runs in the test's own process. Each engine's `test_classify.py` imports these."""

import csv
import json
import re

import numpy as np
import pytest
from PIL import Image
from scipy.special import log_expit, log_softmax, softmax
from sklearn.metrics import r2_score

import framework
from framework.commands.evaluate import evaluate
from framework.runs.gallery import Gallery
from framework.runs.weights import read_weights
from tests.graded import CLASSES, LABELS, NUMBERS, graded
from tests.launching import series, weights

OPERATIONS = "framework.augment.operations"
SMALL = ("hardware=cpu", "batch_size=16", "log_every=1", "dataset.train_split='train[:100]'")
UNSCORED = "dataset.eval_split=none"


@pytest.fixture(scope="module")
def settings(engine, tmp_path_factory):
    def composed(*overrides, recipe="classify"):
        place = f"run_dir={tmp_path_factory.mktemp('run')}"
        return framework.compose(recipe, [*SMALL, f"engine={engine}", place, *overrides])

    return composed


@pytest.fixture(scope="module")
def trained(settings):
    """Its size and normalisation are not the digits' usual ones."""
    chosen = settings(
        *("model=airbench_quarter", "image_size=14", "augmentation=small_grey", "steps=25"),
        *("task.tta=flip_shift", "dataset.eval_split='validation[:50]'"),
    )
    return chosen, framework.run(chosen)


@pytest.fixture(scope="module")
def pretrained(settings):
    small = ("model.width=0.0625", "task.head.layers=3", "steps=0", UNSCORED)
    return framework.run(settings(*small, recipe="simclr")).folder


def test_loaded_weights_and_six_views_reproduce_the_metrics(trained, engine, logits_of):
    chosen, done = trained
    batches = list(framework.batches(chosen, split="eval"))
    images, labels = (
        np.concatenate([batch[key][batch["mask"]] for batch in batches])
        for key in ("image", "label")
    )
    network = framework.load(done.folder, engine=engine)
    padded = np.pad(images, ((0, 0), (1, 1), (1, 1), (0, 0)), "reflect")
    logits = sum(
        weight * logits_of(network, padded[:, at : at + 14, at : at + 14][:, :, ::direction].copy())
        for at, weight in ((1, 0.25), (0, 0.125), (2, 0.125))
        for direction in (1, -1)
    )
    right = logits.argmax(1) == labels
    assert done.metrics["eval/top1"] == right.mean() > 0.3
    assert done.metrics["eval/top5"] == (np.argsort(-logits)[:, :5] == labels[:, None]).sum() / 50
    by_class = np.mean([right[labels == label].mean() for label in range(10)])
    assert done.metrics["eval/mean_class_top1"] == pytest.approx(by_class)
    assert read_weights(done.folder).preprocessing["tta"] == "flip_shift"
    shown = {entry.name for entry in Gallery(done.folder).entries()}
    assert shown == {"inputs", "confusion", "mistakes", "mistaken_files", "classes", "findings"}


def test_the_loss_smooths_and_mixes_the_labels(settings, trained, engine, logits_of):
    """The encoder is frozen, so the network in evaluation mode gives the training logits."""
    run = trained[1].folder
    chosen = settings(
        *(f"init_from={run}", "task.freeze=4", "task.label_smoothing=0.2", "steps=1", UNSCORED),
        f"augmentation.train=[{{_target_:{OPERATIONS}.Mix,mixup:5,cutmix:0}}]",
    )
    (batch,) = framework.batches(chosen)
    scores = log_softmax(logits_of(framework.load(run, engine=engine), batch["image"]), axis=1)
    own, other = (scores[np.arange(16), batch[key]] for key in ("label", "mix_label"))
    share = batch["mix_weight"]
    assert 0.05 < share.min() <= share.max() < 0.95
    expected = -np.mean(0.8 * ((1 - share) * own + share * other) + 0.2 * scores.mean(1))
    assert series(framework.run(chosen).folder)[1] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("overrides", "moving"),
    [
        (("task=linear_eval", "task.projection_layer=1"), ()),
        (
            ("task=finetune", "task.freeze=2", "task.projection_layer=1"),
            ("encoder.groups.2.", "encoder.groups.3.", "head.blocks.0."),
        ),
    ],
    ids=["linear_eval", "finetune"],
)
def test_frozen_parts_keep_their_weights_and_statistics(settings, pretrained, overrides, moving):
    chosen = settings(*overrides, f"init_from={pretrained}", "steps=5", UNSCORED)
    folder = framework.run(chosen).folder
    before, after = weights(pretrained), weights(folder)
    changed = {name for name in after if not np.array_equal(before[name], after[name])}
    assert changed == {name for name in before if name.startswith(("classifier.", *moving))}
    assert series(folder)[1] == pytest.approx(np.log(10))  # the classifier starts at zero


def test_the_student_learns_the_teachers_softened_logits(settings, trained, engine, logits_of):
    """The student starts with logits of zero, and its images are not normalised."""
    run = trained[1].folder
    chosen = settings(
        *("task=distill", f"task.teacher={run}", f"init_from={run}", "task.temperature=3"),
        *("task.freeze=4", "augmentation.train=[]", "steps=1", UNSCORED, "optimizer=sgd"),
        *("optimizer.lr=1", "optimizer.lr_scaling=none", "optimizer.warmup_epochs=0"),
        "optimizer.nesterov=false",
    )
    folder = framework.run(chosen).folder
    (batch,) = framework.batches(chosen)
    teacher = framework.load(run, engine=engine)
    taught = softmax(logits_of(teacher, 2 * batch["image"] - 1) / 3, axis=1)
    assert series(folder)[1] == pytest.approx(9 * np.log(10))

    student = logits_of(framework.load(folder, engine=engine), batch["image"])
    features = logits_of(teacher, batch["image"], features=True)
    step = 3 * (taught - 0.1).T @ features / 16  # minus the gradient of T^2 * cross-entropy
    np.testing.assert_allclose(student, features @ step.T, atol=1e-4)


def test_distillation_needs_no_labels(settings, trained, tmp_path):
    rng = np.random.default_rng(0)
    for number in range(20):
        Image.fromarray(rng.integers(0, 256, (9, 9), np.uint8)).save(tmp_path / f"{number}.png")
    done = framework.run(
        settings(
            *("task=distill", f"task.teacher={trained[1].folder}", "steps=1"),
            *("dataset=folder", f"dataset.path={tmp_path}", "dataset.train_split=train"),
            *(f"dataset.eval_split={tmp_path}", "dataset.allow_overlap=true"),
            "model=airbench_quarter",
        )
    )
    scores = {key for key in done.metrics if key.startswith("eval/")}
    assert scores == {"eval/teacher_agreement", "eval/count"}
    assert read_weights(done.folder).classes == tuple("0123456789")


def on_graded(settings, *overrides):
    model = ("model=resnet10_quarter", "model.width=0.125", "image_size=8")
    return settings(*graded(), *model, "dataset.train_split=train", *overrides)


@pytest.mark.parametrize("columns", [LABELS, NUMBERS], ids=["labels", "numbers"])
def test_the_losses_of_labels_and_of_numbers(settings, engine, logits_of, columns):
    mixed = f"augmentation.train=[{{_target_:{OPERATIONS}.Mix,mixup:5,cutmix:0}}]"
    shared = (*columns, "task.freeze=4", "augmentation=none", mixed, "task.label_smoothing=0.2")
    shared += ("task.fit_classifier=true", UNSCORED)
    start = framework.run(on_graded(settings, *shared, "steps=0")).folder
    chosen = on_graded(settings, *shared, "steps=1")
    (batch,) = framework.batches(chosen)
    logits = logits_of(framework.load(start, engine=engine), batch["image"])
    share = batch["mix_weight"][:, None]
    truth = (1 - share) * batch["target"] + share * batch["mix_target"]
    if columns is LABELS:
        truth = 0.8 * truth + 0.1
        losses = -truth * log_expit(logits) - (1 - truth) * log_expit(-logits)
    else:
        losses = np.square(logits - truth)
        assert np.isnan(truth).any()
    expected = np.nansum(losses) / losses.size
    assert series(framework.run(chosen).folder)[1] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("columns", "headline", "shown"),
    [
        (CLASSES, "eval/macro_f1", {"classes", "confusion"}),
        (LABELS, "eval/map", {"labels"}),
        (NUMBERS, "eval/r2", {"numbers", "predicted", "mistakes", "mistaken_files"}),
    ],
    ids=["classes", "labels", "numbers"],
)
def test_a_probe_is_a_run_that_evaluate_agrees_with(
    settings, engine, tmp_path, columns, headline, shown
):
    done = framework.run(on_graded(settings, *columns, "task=linear_eval", "model.width=0.5"))
    assert (done.status, done.step) == ("finished", 0)
    assert done.metrics[f"{headline}_low"] > done.metrics[f"{headline}_constant"] + 0.2
    assert shown <= {entry.name for entry in Gallery(done.folder).entries()}
    page = (done.folder / "report.html").read_text("utf-8")
    assert re.search(r'class="card" title="(.*?)"', page)[1] == headline and "top5" not in page
    own = [f"run={done.folder}", f"engine={engine}", f"run_dir={tmp_path}", "cache_dir=null"]
    again = json.loads((evaluate(framework.compose("evaluate", own)) / "result.json").read_text())
    assert again["metrics"] == pytest.approx(done.metrics, abs=1e-4)
    if columns is NUMBERS:
        with (tmp_path / "predictions.csv").open() as file:
            rows = [(float(x["heat"]), float(x["truth_heat"])) for x in csv.DictReader(file)]
        assert np.min(rows) > 250 and r2_score(*np.transpose(rows)[::-1]) > 0.7


def test_frozen_batch_norm_stays_while_the_rest_is_tuned(settings, pretrained):
    tuned = (f"init_from={pretrained}", "task=finetune", "task.freeze_batch_norm=true", "steps=5")
    before, after = weights(pretrained), weights(framework.run(settings(*tuned, UNSCORED)).folder)
    changed = {name for name in after if not np.array_equal(before[name], after[name])}
    assert any(name.startswith("encoder.stem") for name in changed)
    assert all(after[name].ndim > 1 for name in changed - {"classifier.bias"})


def test_a_vits_quarters_freeze_and_its_learning_rates_fall_block_by_block(settings):
    def stepped(*overrides):
        vit = ("model=vit_micro", "model.width=8", "precision=float64", "steps=1", UNSCORED)
        plain_sgd = ("optimizer=sgd", "optimizer.warmup_epochs=0")
        return weights(framework.run(settings(*vit, *plain_sgd, *overrides)).folder)

    start, plain = stepped("optimizer.lr=0"), stepped()
    decayed = stepped("task.layer_decay=0.5", "task.freeze=2")
    scales = {"stem": 0, "blocks.0": 0, "blocks.1": 0, "blocks.2": 0.25, "blocks.3": 0.5}
    for name, array in start.items():
        scale = next((x for part, x in scales.items() if name.startswith(f"encoder.{part}.")), 1)
        step = plain[name] - array
        assert np.abs(step).max() > 1e-9, name
        np.testing.assert_allclose(decayed[name] - array, scale * step, atol=1e-13, err_msg=name)
