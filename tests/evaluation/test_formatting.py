import pytest

from framework.evaluation.formatting import (
    format_metric,
    format_spread,
    format_table,
)
from framework.evaluation.summary import summary_text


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


def test_a_table_keeps_its_cells_as_written_and_lines_wide_letters_up():
    rows = [["猫猫猫", "007"], [" 1e3", "1,000.50"], ["\x01", "True"]]
    assert format_table(["a", "b"], rows, "plain", [False, True]).splitlines() == [
        "a              b",
        "猫猫猫       007",
        " 1e3    1,000.50",
        "\\x01        True",
    ]


def test_a_block_of_metrics():
    block = summary_text({"eval/top1": 0.5, "eval/bleu": 1e-5}, {"eval/bleu": "tok:13a"})
    assert block == "  eval/bleu  1e-05   tok:13a\n  eval/top1  50.00%"
    assert summary_text({}) == ""
