"""Each metric's title, direction and format. A new metric adds a line to `_METRICS`."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Literal, NamedTuple

from framework.errors import UserError


class Metric(NamedTuple):
    title: str
    direction: Literal["maximize", "minimize"] | None  # None: no value is better, or it is unknown
    format: Literal["number", "percent", "count"] = "number"  # a percent is stored from 0 to 1
    constant: bool = False  # a count of examples or a baseline, which training cannot change
    ranks: bool = True  # false if a useless model has the best value, so it ranks only on request


SCORED = ("eval/", "test/")  # how the keys of scores begin. A `test/` key mirrors an `eval/` key
_WAYS = {"_a2b": ", A to B", "_b2a": ", B to A", "": ""}  # of a translation

# Runs are ranked by the first of these that they have an interval for, or else by the first of all.
_METRICS = {
    "eval/knn_top1": Metric("kNN accuracy", "maximize", "percent"),
    "eval/top1": Metric("Top-1 accuracy", "maximize", "percent"),
    "eval/map": Metric("Mean average precision", "maximize"),
    "eval/r2": Metric("R²", "maximize"),
    "eval/mae": Metric("Mean absolute error", "minimize"),
    "eval/rmse": Metric("Root mean squared error", "minimize"),
    "eval/macro_f1": Metric("Macro-F1", "maximize"),
    "eval/top5": Metric("Top-5 accuracy", "maximize", "percent"),
    "eval/auroc": Metric("AUROC", "maximize"),
    "eval/bleu": Metric("BLEU", "maximize"),
    "eval/exact_match": Metric("Exact match", "maximize", "percent"),
    "eval/chrf": Metric("chrF", "maximize"),
    **{f"eval/psnr{end}": Metric(f"PSNR{way}", "maximize") for end, way in _WAYS.items()},
    **{f"eval/ssim{end}": Metric(f"SSIM{way}", "maximize") for end, way in _WAYS.items()},
    **{f"eval/error{end}": Metric(f"Error{way}", "minimize") for end, way in _WAYS.items()},
    "eval/cycle_error_a": Metric("Reconstruction error, A", "minimize", ranks=False),
    "eval/cycle_error_b": Metric("Reconstruction error, B", "minimize", ranks=False),
    **{f"eval/fid{end}": Metric(f"FID{way}", "minimize") for end, way in _WAYS.items()},
    **{f"eval/kid{end}": Metric(f"KID{way}", "minimize") for end, way in _WAYS.items()},
    "eval/linear_top1": Metric("Linear probe, top-1", "maximize", "percent"),
    "eval/linear_top5": Metric("Linear probe, top-5", "maximize", "percent"),
    "eval/mean_class_top1": Metric("Mean class accuracy", "maximize", "percent"),
    "eval/perplexity": Metric("Perplexity", "minimize"),
    "eval/teacher_agreement": Metric("Teacher agreement", "maximize", "percent"),
    "eval/token_accuracy": Metric("Token accuracy", "maximize", "percent"),
    "eval/loss": Metric("Evaluation loss", "minimize"),
    "eval/calibration_error": Metric("Calibration error", "minimize", "percent", ranks=False),
    "eval/classes": Metric("Classes", None, "count", constant=True),
    "eval/effective_rank": Metric("Effective rank", "maximize"),
    "eval/spread": Metric("Spread of the features", None),
    "eval/projection_spread": Metric("Spread of the projections", None),
    "eval/count": Metric("Examples evaluated", None, "count", constant=True),
    "eval/count_a": Metric("Examples evaluated, A", None, "count", constant=True),
    "eval/count_b": Metric("Examples evaluated, B", None, "count", constant=True),
    **{
        f"eval/kid{end}{change}{bound}": Metric(f"KID{way}{what}{which}", "minimize")
        for end, way in _WAYS.items()
        for change, what in (("", ""), ("_change", ", change"))
        for bound, which in (("", ""), ("_low", ", lower bound"), ("_high", ", upper bound"))
    },
    "train/loss": Metric("Training loss", "minimize"),
    "train/learning_rate": Metric("Learning rate", None),
    "train/weight_decay": Metric("Weight decay penalty", "minimize"),
    "train/accuracy": Metric("Accuracy", "maximize", "percent"),
    "train/label_accuracy": Metric("Accuracy of single labels", "maximize", "percent"),
    "train/teacher_agreement": Metric("Teacher agreement", "maximize", "percent"),
    "train/contrast_loss": Metric("Contrast loss", "minimize"),
    "train/contrast_accuracy": Metric("Contrast accuracy", "maximize", "percent"),
    "train/contrast_entropy": Metric("Contrast entropy", "minimize"),
    "train/pretext_loss": Metric("Pretext loss", "minimize"),
    "train/invariance": Metric("Invariance term", "minimize"),
    "train/redundancy": Metric("Redundancy term", "minimize"),
    "train/variance": Metric("Variance term", "minimize"),
    "train/covariance": Metric("Covariance term", "minimize"),
    "train/teacher_entropy": Metric("Teacher entropy", None),
    "train/probe_loss": Metric("Probe loss", "minimize"),
    "train/probe_accuracy": Metric("Probe accuracy", "maximize", "percent"),
    "train/discriminator_loss": Metric("Discriminator loss", "minimize"),
    "train/adversarial_a2b": Metric("Adversarial loss, A to B", "minimize"),
    "train/adversarial_b2a": Metric("Adversarial loss, B to A", "minimize"),
    "train/reconstruction": Metric("L1 loss", "minimize"),
    "train/patch_nce_a": Metric("PatchNCE loss, A", "minimize"),
    "train/patch_nce_b": Metric("PatchNCE loss, B", "minimize"),
    "train/cycle_a": Metric("Cycle loss, A", "minimize"),
    "train/cycle_b": Metric("Cycle loss, B", "minimize"),
    "train/identity_a": Metric("Identity loss, A", "minimize"),
    "train/identity_b": Metric("Identity loss, B", "minimize"),
    "train/penalty_a": Metric("Gradient penalty, A", "minimize"),
    "train/penalty_b": Metric("Gradient penalty, B", "minimize"),
    "speed/data_wait": Metric("Time waiting for data", "minimize", "percent"),
    "speed/images_per_second": Metric("Images per second", "maximize"),
    "speed/tokens_per_second": Metric("Tokens per second", "maximize"),
}
# The suffix that makes a metric's key its baseline's, and the words that follow that value.
BASELINES = {"_untrained": "with the starting weights", "_untranslated": "without translating"}
# Likewise for what else stands beside a score of ours, and is no score itself.
_BESIDE = {"_low": "lower bound", "_high": "upper bound", "_constant": "for a constant answer"}
_PERCENT = re.compile(r"(^|[/_])(accuracy|exact_match|top\d+)($|_)")


def describe(key: str) -> Metric:
    """Look the metric up. Another key suggests a title and a format, but never a direction."""
    if key in _METRICS:
        return _METRICS[key]
    if key.startswith("test/"):
        metric = describe(_as_eval_key(key))
        return metric._replace(title=f"{metric.title}, on the test split")
    if key.startswith("select/"):
        metric = describe(key.replace("select/", "eval/", 1))
        return metric._replace(title=f"{metric.title}, on the selection split")
    for suffix, words in _BESIDE.items():
        if key.endswith(suffix) and (own := _METRICS.get(key.removesuffix(suffix))):
            return own._replace(title=f"{own.title}, {words}", constant=True)
    for suffix, words in BASELINES.items():
        if suffix in key:
            metric = describe(key.replace(suffix, ""))
            return metric._replace(title=f"{metric.title}, {words}", constant=True)
    return Metric(
        key.rpartition("/")[2].replace("_", " ").capitalize(),
        None,
        "percent" if _PERCENT.search(key) else "count" if key.endswith("count") else "number",
        constant=key.startswith("eval/count"),
    )


def direction_of(key: str, declared: Mapping[str, str]) -> str | None:
    """Return maximize or minimize, if the task has `declared` it (`task.metrics`), or we have."""
    own = declared.get(key) or declared.get(_as_eval_key(key))
    return own or describe(key).direction


def unknown_direction(key: str, setting: str) -> UserError:
    """Refuse to rank by `key`. `setting` is how the command takes a direction."""
    return UserError(
        f"Nothing says whether a higher or a lower {key} is better.\n"
        f"Add {setting}=maximize or {setting}=minimize. A task of your own declares it once in "
        f"its YAML file, as in `metrics: {{{key}: minimize}}`."
    )


def as_test_key(key: str) -> str:
    """Return the key under which an `eval/` metric is stored when it is of the test split."""
    return re.sub("^eval/", "test/", key)


def as_selection_key(key: str) -> str:
    """Return the key of an `eval/` metric on the part cut from training for `keep_best`."""
    return re.sub("^eval/", "select/", key)


def known_scores() -> list[str]:
    return [key for key in _METRICS if _is_score(key)]


def _as_eval_key(key: str) -> str:
    return re.sub("^test/", "eval/", key)


def metric_order(key: str) -> tuple[int, bool, bool]:
    """Sort the scores first, in the table's order, then the training loss, and speeds last."""
    key = _as_eval_key(key)
    place = [*_METRICS, key].index(key) if _is_score(key) else len(_METRICS) + 1
    return place, key != "train/loss", key.startswith("speed/")


def headline_metrics(keys: Iterable[str]) -> list[str]:
    """Select the keys that runs are compared by, with the one that ranks them first."""
    keys = set(keys)
    scores = sorted(key for key in keys if _is_score(key) or key == "train/loss")
    return sorted(scores, key=lambda key: (not is_headline(key, keys), metric_order(key)))


def is_headline(key: str, keys: Collection[str]) -> bool:
    """Tell whether it is the score that fits a classifier's data, which alone has an interval."""
    return f"{key}_low" in keys and f"{key}_constant" in keys


def _is_score(key: str) -> bool:
    return key.startswith("eval/") and not describe(key).constant
