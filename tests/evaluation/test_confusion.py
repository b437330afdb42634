import tracemalloc

import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics

from framework.evaluation.confusion import ScoredClasses, most_confused
from framework.evaluation.predictions import Predictions
from framework.evaluation.scored import Examples
from framework.evaluation.tta import weighted_views


@pytest.fixture
def scored():
    """Unequal classes, one of them absent, and some rows without a label."""
    rng = np.random.default_rng(0)
    labels = rng.choice([-1, 0, 0, 0, 1, 2, 3, 4, 5], 300)
    return rng.normal(size=(300, 7)) + np.eye(7)[labels], labels


BLACK = Examples(
    lambda rows: np.zeros((len(rows), 8, 8, 3), np.uint8),
    lambda rows: [f"part/{row}.png" for row in rows],
)


@pytest.mark.filterwarnings("ignore:y_pred contains classes")
def test_the_scores_are_scikit_learns(scored):
    logits, labels = scored
    true, known = labels[labels >= 0], logits[labels >= 0]
    predictions = Predictions.of(logits, labels)
    assert dict([*predictions.metrics().items()][:3]) == pytest.approx(
        {
            "eval/top1": metrics.accuracy_score(true, known.argmax(1)),
            "eval/top5": metrics.top_k_accuracy_score(true, known, k=5, labels=range(7)),
            "eval/mean_class_top1": metrics.balanced_accuracy_score(true, known.argmax(1)),
        }
    )
    expected = metrics.confusion_matrix(true, known.argmax(1), labels=range(7))
    errors = expected - np.diag(expected.diagonal())
    kept, sizes, matrix = most_confused(predictions, 7, 4)
    involved = errors.sum(0) + errors.sum(1)
    assert involved[kept].min() >= np.delete(involved, kept).max()
    np.testing.assert_array_equal(matrix, expected[np.ix_(kept, kept)])
    np.testing.assert_array_equal(sizes, expected.sum(1)[kept])
    assert sorted(x[:5] for x in predictions.class_scores()) == [
        (label, row.sum(), row[label] / row.sum(), errors[label].argmax(), errors[label].max())
        for label, row in enumerate(expected[:6])
    ]


def test_mistakes_come_surest_first(scored):
    logits, labels = scored
    sureness = softmax(logits, axis=1).max(1) * ((logits.argmax(1) != labels) & (labels >= 0))
    predictions = Predictions.of(logits, labels)
    rows = predictions.mistakes()[:5]
    np.testing.assert_array_equal(rows, np.argsort(-sureness)[:5])
    np.testing.assert_allclose(predictions.probability[rows], sureness[rows])


def test_of_many_classes_the_most_confused_are_drawn_and_all_are_listed():
    classes = [f"$\\bad{{{number}$ \N{CJK UNIFIED IDEOGRAPH-732B}\n" for number in range(30)]
    labels = np.arange(60) % 30
    predicted = np.where(np.arange(60) == 29, 3, labels)
    scored = ScoredClasses(Predictions.of(np.eye(30)[predicted], labels), classes)
    matrix, table, _, files = scored.figures(BLACK)
    assert files.rows == [["1", "part/29.png", classes[29], f"9% {classes[3]}"]]
    assert "20 of 30 classes" in matrix.caption
    assert table.rows[0] == [classes[29], "2", "100.0%", "50.0%", "0.667", f"{classes[3]} (1)"]
    assert [row[3] for row in table.rows[1:]] == ["100.0%"] * 29


def test_without_labels_there_is_nothing_to_score():
    predictions = Predictions.of(np.eye(2), np.array([-1, -1]))
    assert ScoredClasses(predictions, "ab").metrics() == {}


@pytest.mark.slow
def test_20000_classes_need_no_square_matrix_and_no_copy_of_the_logits():
    labels = np.arange(2000) * 10
    logits = np.zeros((2000, 20_000), np.float32)
    logits[np.arange(2000), labels + (labels % 40 == 0)] = 1
    tracemalloc.start()
    predictions = Predictions.of(logits, labels)
    _, table, *_ = ScoredClasses(predictions, [f"c{x}" for x in range(20_000)]).figures(BLACK)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < logits.nbytes
    assert predictions.metrics()["eval/top1"] == 0.75
    assert (len(table.rows), table.rows[1][::5]) == (2000, ["c40", "c41 (1)"])


@pytest.mark.parametrize(
    ("level", "crops"),
    [
        ("none", [(1, 1, 1)]),
        ("flip", [(1, 1, 0.5), (1, -1, 0.5)]),
        ("flip_shift", [(at, way, (1 + at % 2) / 8) for at in (1, 0, 2) for way in (1, -1)]),
    ],
)
def test_test_time_views_are_crops_of_the_reflected_image(level, crops):
    images = np.random.default_rng(0).random((2, 5, 5, 3))
    padded = np.pad(images, ((0, 0), (1, 1), (1, 1), (0, 0)), "reflect")
    for (weight, view), (at, way, share) in zip(weighted_views(images, level), crops, strict=True):
        assert weight == share
        np.testing.assert_array_equal(view, padded[:, at : at + 5, at : at + 5][:, :, ::way])
