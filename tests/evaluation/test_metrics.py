import re

import pytest

from framework.evaluation.metrics import Metric, describe, direction_of, headline_metrics
from tests.launching import ROOT

LOWER = """train/loss train/contrast_loss train/contrast_entropy train/probe_loss train/weight_decay
train/discriminator_loss train/adversarial_a2b train/adversarial_b2a train/cycle_a train/cycle_b
train/identity_a train/identity_b train/penalty_a train/penalty_b eval/perplexity eval/error_a2b
eval/cycle_error_b eval/fid_a2b eval/kid_b2a eval/kid_a2b_change_high eval/kid_a2b_untranslated_low
test/perplexity speed/data_wait"""
HIGHER = """train/accuracy train/contrast_accuracy train/probe_accuracy train/teacher_agreement
eval/top1 eval/knn_top1_untrained eval/bleu eval/exact_match test/top1 speed/tokens_per_second"""


def test_which_way_is_better():
    assert {describe(key).direction for key in LOWER.split()} == {"minimize"}
    assert {describe(key).direction for key in HIGHER.split()} == {"maximize"}


def test_each_key_that_the_source_spells_out_is_declared():
    source = "".join(path.read_text("utf-8") for path in (ROOT / "framework").rglob("*.py"))
    keys = set(re.findall(r'"((?:eval|train|speed)/\w+)"', source))
    undirected = {key for key in keys if not (describe(key).direction or describe(key).constant)}
    watched = {"eval/spread", "eval/projection_spread", "train/teacher_entropy"}  # for collapse
    assert len(keys) > 30 and undirected == {"train/learning_rate", *watched}


@pytest.mark.parametrize("key", ["train/mse", "eval/my_loss", "eval/fine_accuracy", "eval/count"])
def test_a_direction_is_never_guessed(key):
    assert direction_of(key, {}) is None
    assert direction_of(key, {key: "minimize"}) == "minimize"


def test_a_test_key_mirrors_its_evaluation_key():
    assert describe("test/top1")[1:] == describe("eval/top1")[1:]
    assert direction_of("test/mse", {"eval/mse": "minimize"}) == "minimize"


@pytest.mark.parametrize(
    ("key", "metric"),
    [
        ("train/my_loss", Metric("My loss", None)),
        ("eval/copy/exact_match", Metric("Exact match", None, "percent")),
        (
            "eval/error_a2b_untranslated",
            Metric("Error, A to B, without translating", "minimize", constant=True),
        ),
    ],
)
def test_a_key_outside_the_table_gets_a_title_and_a_format(key, metric):
    assert describe(key) == metric


def test_runs_are_compared_by_declared_scores_then_the_users_then_the_loss():
    ranked = ["eval/knn_top1", "eval/top1", "eval/auc", "eval/mine", "train/loss"]
    others = ["eval/count", "eval/knn_top1_untrained", "train/accuracy", "test/top1"]
    assert headline_metrics([*others, *ranked[::-1]]) == ranked
