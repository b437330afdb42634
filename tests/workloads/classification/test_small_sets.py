"""What makes a small, unbalanced set learn: the probe, balancing, the learning rate, the steps."""

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression, Ridge

import framework
from framework.config.network import Architecture, HeadSettings, ModelSettings
from framework.data.order import batch_rows
from framework.rng.namespace import NUMPY
from framework.runs.identity import scoring_keys
from framework.runs.weights import PortableWeights, save_weights
from framework.training.job import identify, prepare
from framework.workloads.classification import probe, workload
from framework.workloads.classification.probe import fit_classifier
from tests.cli.test_choices import write
from tests.graded import CLASSES, LABELS, NUMBERS, graded

pytestmark = pytest.mark.slow


def job(*overrides, **more):
    chosen = [*graded(), "dataset.eval_split=none", *overrides]
    return prepare(framework.compose("classify", chosen, **more))


@pytest.fixture
def pretrained(tmp_path):
    arrays = {f"encoder.{size}.weight": np.full((3, 3), -size) for size in (0.01, 0.2, 5.0)}
    arrays |= {"encoder.bias": np.full(3, 9.0), "classifier.weight": np.full((3, 3), 9.0)}
    architecture = Architecture(ModelSettings(name="any", depth=18), 20, 0, HeadSettings())
    crop = {"_target_": "framework.augment.operations.CenterCrop"}
    preprocessing = {"image_size": 20, "operations": [crop]}
    save_weights(tmp_path / "run", PortableWeights(arrays, architecture, preprocessing, ()))
    return "task=finetune", f"init_from={tmp_path / 'run'}", *CLASSES


@pytest.mark.parametrize("kind", ["class", "multilabel", "number"])
def test_the_probe_is_scikit_learns_at_the_same_penalty(kind, monkeypatch):
    monkeypatch.setattr(probe, "_PENALTIES", [0.05])
    rng = np.random.default_rng(0)
    features, counts = rng.normal(3, (1, 2, 5, 1), (120, 4)), rng.uniform(1, 3, 120)
    noisy = features[:, :3] + rng.normal(size=(120, 3))
    truth = {"class": noisy.argmax(1), "multilabel": (noisy > 3) * 1.0, "number": noisy}[kind]
    weight, bias = fit_classifier(kind, features, truth, 3, counts)
    ours, strength = features @ weight.T + bias, 0.05 * counts.sum() * features.var(0).mean()

    def logistic(labels):
        return (
            LogisticRegression(C=1 / strength, tol=1e-8)
            .fit(features, labels, counts)
            .predict_proba(features)
        )

    if kind == "class":
        ours, theirs = softmax(ours, 1), logistic(truth)
    elif kind == "multilabel":
        ours, theirs = expit(ours), np.transpose([logistic(column)[:, 1] for column in truth.T])
    else:
        theirs = Ridge(strength).fit(features, truth, counts).predict(features)
    np.testing.assert_allclose(ours, theirs, atol=3e-3)


def test_the_probes_penalty_is_strong_for_noise_and_weak_for_signal():
    rng = np.random.default_rng(0)
    features, labels = rng.normal(size=(60, 40)), np.arange(60) % 3
    for signal, low, high in ((0, 1 / 3, 0.4), (8, 0.95, 1)):
        shown = features + signal * np.eye(40)[labels]
        weight, bias = fit_classifier("class", shown, labels, 3, np.ones(60))
        assert low < softmax(shown @ weight.T + bias, 1).max(1).mean() < high


def test_a_probe_takes_single_examples_an_empty_class_and_no_bias():
    weight, bias = fit_classifier("class", np.eye(3), np.array([2, 0, -1]), 3, np.ones(3))
    assert (np.eye(3)[:2] @ weight.T + bias).argmax(1).tolist() == [2, 0] and bias[1] < -10
    weight, bias = fit_classifier("class", np.eye(2), np.arange(2), 2, np.ones(2), has_bias=False)
    assert weight.argmax(0).tolist() == [0, 1] and not bias.any()


@pytest.mark.parametrize(
    ("method", "sizes"),
    [("auto", [60, 35, 24]), ("equal", [60, 60, 60]), ("none", [60, 20, 10])],
)
def test_a_balanced_epoch_has_every_example_and_repeats_the_small_classes(method, sizes):
    made = job(*CLASSES, f"task.balance={method}", "batch_size=1", "epochs=2")
    feed = made.feed("train")
    assert made.schedule.steps == 2 * sum(sizes)
    first, second = batch_rows(NUMPY, feed, np.arange(feed.stop)).id.reshape(2, -1)
    assert np.bincount(feed.source.labels[first]).tolist() == sizes
    assert set(first) == set(second) == set(range(90)) and (first != second).any()


def test_of_several_labels_the_rare_one_is_repeated():
    feed = job(*LABELS, "task.balance=equal").feed("train")
    before, after = feed.targets.mean(0), feed.targets[feed.pool].mean(0)
    assert after.min() / after.max() > 1.5 * before.min() / before.max()


def test_auto_leaves_even_classes_and_other_targets_alone():
    plain = [framework.compose("classify", [x]) for x in ("task.balance=auto", "task.target=class")]
    assert identify(prepare(plain[0])) == identify(prepare(plain[1]))
    assert [job(*x).settings.task.balance for x in (LABELS, NUMBERS)] == ["none", "none"]
    with pytest.raises(framework.UserError, match=r"task\.balance=sqrt"):
        job(*NUMBERS, "task.balance=sqrt")


def test_the_floor_on_the_steps_yields_to_a_length_that_was_typed():
    few = (*CLASSES, "task=finetune", "task.balance=none", "batch_size=90")
    floor = job(*few).settings.min_steps
    lengths = [
        job(*few, *x).schedule.steps for x in ((), ("epochs=20",), ("epochs=1", "min_steps=7"))
    ]
    assert lengths == [floor, 20, 7] and floor > 20


def test_the_learning_rate_follows_the_weights_unless_it_is_typed(pretrained):
    derived = job(*pretrained, "task.relative_lr=0.01").settings
    assert (derived.optimizer.lr, derived.task.relative_lr) == (0.002, None)
    assert identify(prepare(derived)) == identify(job(*pretrained, "optimizer.lr=0.002"))
    with pytest.raises(framework.UserError, match=r"task\.relative_lr"):
        job(*pretrained, "optimizer.lr=0.002", "task.relative_lr=0.01")


def test_only_a_pretrained_encoder_is_frozen_and_it_sees_whole_images(pretrained):
    settings, untrained = job(*pretrained).settings, job("task=finetune", *CLASSES).settings
    assert settings.task.freeze_batch_norm and not untrained.task.freeze_batch_norm
    assert [x["_target_"].rpartition(".")[2] for x in settings.augmentation.eval] == ["Resize"]


def test_an_experiments_length_and_learning_rate_win_over_the_presets_floor(pretrained, tmp_path):
    own = "# @package _global_\nepochs: 1\noptimizer:\n  lr: 0.25\n"
    write(tmp_path / "conf/experiment/short.yaml", own)
    chosen = ("experiment=short", "task.balance=none", "batch_size=30")
    made = job(*pretrained, *chosen, config_dir=tmp_path / "conf")
    assert (made.schedule.steps, made.settings.optimizer.lr) == (3, 0.25)


def test_a_probe_belongs_to_the_policy_that_prepared_its_images():
    fitted, trained = (job(*CLASSES, f"task.fit_classifier={x}") for x in ("true", "false"))
    assert "augmentation.eval" in scoring_keys(trained.settings) - scoring_keys(fitted.settings)


def test_a_run_of_no_steps_refuses_to_learn_nothing_and_names_what_it_ignores(caplog):
    with pytest.raises(framework.UserError, match="nothing learns"):
        job(*CLASSES, "task=linear_eval", "task.fit_classifier=false")
    job(*CLASSES, "task=linear_eval", "optimizer.lr=0.1")
    assert "ignores optimizer.lr" in caplog.text


def test_a_slow_probe_is_skipped_only_where_steps_follow(monkeypatch):
    monkeypatch.setattr(workload, "_QUICK_PROBE", 90 * 3 - 1)
    alone, trained = (job(*CLASSES, "task=linear_eval", *x) for x in ((), ("epochs=1",)))
    assert alone.workload.fitting_feeds() and not trained.workload.fitting_feeds()


def test_numbers_are_learnt_from_whole_images_at_half_the_rate(pretrained):
    classes, numbers = job(*pretrained), job(*pretrained, *NUMBERS)
    assert numbers.settings.optimizer.lr == classes.settings.optimizer.lr / 2
    typed = job(*pretrained, *NUMBERS, "augmentation.min_area=0.5")
    assert [x.feed("train").policy.crop.probability for x in (classes, numbers, typed)] == [
        0.5,
        0,
        0.5,
    ]


def test_very_few_labels_are_not_smoothed_unless_that_is_typed(pretrained):
    few = "task.label_fraction=0.2"
    jobs = [job(*pretrained, *x) for x in ((), (few,), (few, "task.label_smoothing=0.1"))]
    assert [each.settings.task.label_smoothing for each in jobs] == [0.1, 0, 0.1]
