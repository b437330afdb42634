import pytest

from framework.evaluation.formatting import default_direction, format_metric, format_spread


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


@pytest.mark.parametrize(
    ("key", "mean", "deviation", "text"),
    [
        ("eval/top1", 0.5, 0.0123, "50.00% ± 1.23"),
        ("eval/bleu", 31.2, 0.456, "31.20 ± 0.46"),
        ("eval/perplexity", 12345.6, 78.9, "12,346 ± 79"),
        ("eval/kid", -2.5e-5, 1.23e-6, "-2.5e-05 ± 1.2e-06"),
        ("train/loss", 0.0, 0.0, "0.000 ± 0.000"),
        ("train/loss", 1.5, None, "1.5"),
    ],
)
def test_spread(key, mean, deviation, text):
    assert format_spread(key, mean, deviation) == text


def test_which_way_is_better():
    lower = ["train/loss", "eval/perplexity", "eval/cycle_error_a", "eval/fid_a2b"]
    higher = ["eval/top1", "eval/bleu", "eval/confidence"]
    assert [key for key in lower + higher if default_direction(key) == "minimize"] == lower
