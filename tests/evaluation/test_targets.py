"""The scores of every kind of target, against scikit-learn's and SciPy's."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, softmax
from sklearn import metrics
from sklearn.calibration import calibration_curve

from framework.evaluation.confusion import ScoredClasses
from framework.evaluation.multilabel import ScoredLabels
from framework.evaluation.predictions import Predictions
from framework.evaluation.regression import ScoredNumbers
from framework.evaluation.summary import summarise, summary_text


def classes(shares, signal=1.0, count=300):
    rng = np.random.default_rng(0)
    labels = rng.choice(len(shares), count, p=shares)
    logits = rng.normal(size=(count, len(shares))) + signal * np.eye(len(shares))[labels]
    return (
        logits,
        labels,
        ScoredClasses(Predictions.of(logits, labels), "abcdefghijkl"[: len(shares)]),
    )


def resampled(score, *arrays):
    def statistic(rows):
        return score(*(x[rows] for x in arrays))

    options = {"n_resamples": 400, "method": "percentile", "rng": 0}
    return stats.bootstrap([np.arange(len(arrays[0]))], statistic, **options).confidence_interval


@pytest.mark.parametrize("shares", [[0.8, 0.2], [0.6, 0.2, 0.15, 0.05]])
def test_classes(shares):
    logits, labels, scored = classes(shares)
    found, chances, predicted = scored.metrics(), softmax(logits, 1), logits.argmax(1)
    ranked = chances[:, 1] if len(shares) == 2 else chances
    accuracy, confidence = calibration_curve(predicted == labels, chances.max(1), n_bins=15)
    sizes = np.histogram(chances.max(1), np.linspace(0, 1, 16))[0]
    expected = {
        "eval/macro_f1": metrics.f1_score(labels, predicted, average="macro"),
        "eval/auroc": metrics.roc_auc_score(labels, ranked, multi_class="ovr"),
        "eval/loss": metrics.log_loss(labels, chances),
        "eval/calibration_error": np.average(abs(accuracy - confidence), weights=sizes[sizes > 0]),
    }
    assert {key: found[key] for key in expected} == pytest.approx(expected, abs=1e-12)
    ours = [
        (x.precision, x.recall, x.f1, x.examples) for x in sorted(scored.predictions.class_scores())
    ]
    theirs = metrics.precision_recall_fscore_support(labels, predicted)
    np.testing.assert_allclose(ours, np.transpose(theirs), atol=1e-12)


def test_skewed_classes_lead_with_macro_f1_and_its_bootstrap_interval():
    logits, labels, scored = classes([0.6, 0.2, 0.15, 0.05])
    added, findings = scored.verdict()

    def f1(truth, predicted):
        return metrics.f1_score(truth, predicted, average="macro")

    interval = added.pop("eval/macro_f1_low"), added.pop("eval/macro_f1_high")
    assert interval == pytest.approx(resampled(f1, labels, logits.argmax(1)), abs=0.015)
    constant = {
        "eval/top1_constant": (labels == 0).mean(),
        "eval/macro_f1_constant": f1(labels, 0 * labels),
    }
    assert (added, findings) == (pytest.approx(constant), [])


def test_even_classes_lead_with_accuracy_and_wilsons_interval():
    logits, labels, scored = classes([0.5, 0.5])
    added, _ = scored.verdict()
    expected = stats.binomtest((logits.argmax(1) == labels).sum(), 300).proportion_ci(
        method="wilson"
    )
    assert (added["eval/top1_low"], added["eval/top1_high"]) == pytest.approx(expected)


def test_one_answer_for_every_image_is_called_that():
    labels = np.repeat(range(6), [70, 10, 5, 5, 5, 5])
    scored = ScoredClasses(Predictions.of(np.tile(-np.arange(6.0), (100, 1)), labels), "abcdef")
    added, (nothing, never) = scored.verdict()
    assert "learnt nothing" in nothing and "5 of the 6" in never and "b, c" in never
    first, *rest = summary_text(scored.metrics() | added).splitlines()
    assert "eval/macro_f1" in first and first.count("0.1373") == 2
    assert "eval/top5" in scored.metrics() and "top5" not in "".join(rest)


@pytest.mark.parametrize(
    ("signal", "count", "doubted"), [(0, 3000, True), (0.5, 20, True), (0.5, 3000, False)]
)
def test_guessing_is_told_from_learning(signal, count, doubted):
    _, findings = classes([0.7, 0.2, 0.1], signal, count)[2].verdict()
    assert any("learnt nothing" in each for each in findings) == doubted


def test_a_test_score_leads_and_ten_classes_keep_top5():
    scored = classes([0.1] * 10, count=2000)[2]
    found = scored.metrics() | scored.verdict()[0]
    keys = [
        x.key for x in summarise(found | {k.replace("eval", "test"): x for k, x in found.items()})
    ]
    assert keys[:2] == ["test/top1", "eval/top1"] and "eval/top5" in keys


@pytest.mark.slow
def test_several_labels():
    rng = np.random.default_rng(0)
    truth = (rng.random((200, 3)) < (0.5, 0.2, 0.1)).astype(np.float32)
    logits = (rng.normal(size=truth.shape) + 2 * truth - 1).round(1) + 0.01  # with ties
    scored, chances = ScoredLabels(logits, truth, "abc"), expit(logits)
    assert scored.metrics() == pytest.approx(
        {
            "eval/map": metrics.average_precision_score(truth, chances),
            "eval/auroc": metrics.roc_auc_score(truth, chances),
            "eval/macro_f1": metrics.f1_score(truth, chances >= 0.5, average="macro"),
            "eval/loss": metrics.log_loss(truth.ravel(), chances.ravel()),
        },
        abs=1e-12,
    )
    rows = np.array([row[3:] for row in scored.class_rows()[1:]])
    np.testing.assert_allclose(
        rows[:, 0], metrics.average_precision_score(truth, chances, average=None)
    )
    np.testing.assert_allclose(
        rows[:, 2:].T, metrics.precision_recall_fscore_support(truth, logits > 0)[:3]
    )
    added, _ = scored.verdict()
    assert added["eval/map_constant"] == pytest.approx(
        metrics.average_precision_score(truth, 0 * truth)
    )
    expected = resampled(metrics.average_precision_score, truth, chances)
    assert (added["eval/map_low"], added["eval/map_high"]) == pytest.approx(expected, abs=0.02)


def test_an_unknown_label_is_left_out_and_an_absent_one_is_not_scored():
    truth = np.array([[1, 0], [0, 0], [np.nan, 0], [1, 0]])
    logits = np.array([[3.0, -1], [2, -1], [9, -1], [1, -1]])
    found = ScoredLabels(logits, truth, "ab").metrics()
    assert found["eval/map"] == pytest.approx(metrics.average_precision_score([1, 0, 1], [3, 2, 1]))


def test_numbers():
    rng = np.random.default_rng(0)
    truth = rng.normal((300, -2), (50, 0.1), (200, 2))
    predicted = truth + rng.normal(0, (30, 0.05), truth.shape)
    scored = ScoredNumbers(predicted, truth, "ab", (50, 0.1))
    assert scored.metrics() == pytest.approx(
        {
            "eval/r2": metrics.r2_score(truth, predicted),
            "eval/mae": metrics.mean_absolute_error(truth, predicted),
            "eval/rmse": metrics.root_mean_squared_error(truth, predicted),
            "eval/loss": metrics.mean_squared_error(truth / (50, 0.1), predicted / (50, 0.1)),
        },
        abs=1e-12,
    )
    added, findings = scored.verdict()
    medians = np.tile(np.median(truth, 0), (200, 1))
    assert added["eval/mae_constant"] == pytest.approx(metrics.mean_absolute_error(truth, medians))
    expected = resampled(metrics.r2_score, truth, predicted)
    assert (added["eval/r2_low"], added["eval/r2_high"]) == pytest.approx(expected, abs=0.015)
    assert (
        findings == []
        and "learnt nothing" in ScoredNumbers(medians, truth, "ab", (1, 1)).verdict()[1][0]
    )

    truth[::3, 0] = np.nan
    known = ~np.isnan(truth[:, 0])
    _, first, _ = ScoredNumbers(predicted, truth, "ab", (1, 1)).class_rows()
    assert first[1:3] == [
        known.sum(),
        pytest.approx(metrics.r2_score(truth[known, 0], predicted[known, 0])),
    ]
