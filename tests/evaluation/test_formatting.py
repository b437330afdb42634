import pytest

from framework.evaluation.formatting import format_metric


@pytest.mark.parametrize(
    ("key", "value", "text"),
    [
        ("eval/top1", 0.97222, "97.22%"),
        ("eval/knn_top1_untrained", 0.5, "50.00%"),
        ("train/probe_accuracy", 1, "100.00%"),
        ("eval/count", 50000.0, "50,000"),
        ("train/loss", 0.512345, "0.5123"),
        ("train/stop1", 0.5, "0.5"),
        ("train/learning_rate", 3e-6, "3e-06"),
        ("speed/images_per_second", 12345.6, "12,346"),
        ("eval/top1", float("nan"), "nan"),
        ("eval/count", None, "n/a"),
    ],
)
def test_format(key, value, text):
    assert format_metric(key, value) == text
