"""How a metric's name and value are written for people. Internal."""

import math
import re

_FRACTION = re.compile(r"(^|[/_])(accuracy|exact_match|top\d+|data_wait)($|_)")
_TITLES = {
    "eval/bleu": "BLEU",
    "eval/chrf": "chrF",
    "eval/count": "Examples evaluated",
    "eval/knn_top1": "kNN accuracy",
    "eval/knn_top1_untrained": "kNN accuracy, untrained",
    "eval/top1": "Top-1 accuracy",
    "eval/top5": "Top-5 accuracy",
    "speed/data_wait": "Time waiting for data",
    "speed/images_per_second": "Images a second",
    "speed/tokens_per_second": "Tokens a second",
    "train/loss": "Training loss",
    "train/weight_decay": "Weight decay penalty",
}


def is_fraction(key: str) -> bool:
    """Whether the metric is stored between 0 and 1 and shown as a percentage."""
    return bool(_FRACTION.search(key))


def metric_title(key: str) -> str:
    """A heading for the metric, such as "Probe loss" for train/probe_loss."""
    return _TITLES.get(key) or key.rpartition("/")[2].replace("_", " ").capitalize()


def format_metric(key: str, value: float | None) -> str:
    """Accuracies as percentages, counts in full, and the rest to four significant digits."""
    if value is None:
        return "n/a"
    if not math.isfinite(value):
        return str(float(value))
    if is_fraction(key):
        return f"{value:.2%}"
    if (key.endswith("count") and value == round(value)) or 999.95 <= abs(value) < 1e9:
        return f"{value:,.0f}"
    return f"{value:.4g}"
