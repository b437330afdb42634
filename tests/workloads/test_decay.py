import pytest

from framework.workloads.decay import plan_decay

CONV, GATE, PROBE = "encoder.conv1.weight", "encoder.se.expand.bias", "classifier.weight"
NAMES = [CONV, GATE, PROBE, "classifier.bias", "encoder.norm1.weight", "head.0.norm.bias"]


@pytest.mark.parametrize(
    ("optimizer", "in_optimizer", "in_loss"),
    [
        ("lars", [CONV], [PROBE]),
        ("sgd", [], [CONV, GATE, PROBE, "classifier.bias"]),
        ("adamw", [CONV, PROBE], []),
    ],
)
def test_what_decays(optimizer, in_optimizer, in_loss):
    assert plan_decay(optimizer, NAMES) == (in_optimizer, in_loss)
