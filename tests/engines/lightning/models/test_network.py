import numpy as np
import pytest
import torch

from framework.config.network import Architecture, HeadSettings, ModelSettings
from framework.engines.lightning.models.network import build_network
from framework.engines.lightning.models.norm import BatchNorm
from framework.engines.lightning.weights import export_weights, import_weights
from framework.errors import UserError

IMAGES = torch.rand(4, 3, 8, 8, generator=torch.Generator().manual_seed(0))


def small(classes=5, **head):
    return Architecture(ModelSettings(depth=10, width=0.25), 8, classes, HeadSettings(**head))


class OwnEncoder(torch.nn.Sequential):
    out_features = 6

    def __init__(self, model, image_size):
        dense = torch.nn.Linear(3 * image_size**2, 6)
        super().__init__(torch.nn.Flatten(), dense, torch.nn.BatchNorm1d(6))


@pytest.mark.parametrize(
    ("mode", "selector", "widths"),
    [("none", 0, [128]), ("linear", -1, [128, 7]), ("nonlinear", 1, [128, 128, 128, 7])],
)
def test_head_modes(mode, selector, widths):
    network = build_network(small(mode=mode, out_dim=7, selector=selector), 0)
    features, projection, logits = network.outputs(IMAGES)
    activations = network.head(features)
    assert [x.shape[1] for x in activations] == widths
    assert all(x.min() == 0 for x in activations[1:-1])
    assert (projection.min() < 0) == (mode != "none")
    assert torch.equal(features, network(IMAGES))
    assert torch.equal(projection, activations[-1])
    assert torch.equal(logits, network.classifier(activations[selector]))
    logits.sum().backward()
    reached = {name for name, p in network.named_parameters() if p.grad is not None}
    assert reached == {"classifier.weight", "classifier.bias"}


def test_without_classes_there_is_no_classifier():
    network = build_network(small(classes=0), 0)
    assert network.classifier is None
    assert network.outputs(IMAGES)[2] is None


def test_the_seed_alone_decides_the_weights():
    before = torch.get_rng_state()
    first = export_weights(build_network(small(), 1))
    assert torch.equal(torch.get_rng_state(), before)
    torch.rand(1)
    double = export_weights(build_network(small(), 1, "float64"))
    np.testing.assert_equal(double, first)
    assert {array.dtype for array in double.values()} == {np.dtype("float64")}
    other = export_weights(build_network(small(), 2))
    assert (other["classifier.weight"] != first["classifier.weight"]).all()


def test_normalisations_and_nothing_else_are_named_norm():
    model = ModelSettings(depth=50, width=0.125, sk_ratio=0.1, se_ratio=0.1)
    for name, module in build_network(Architecture(model, 64, 3), 0).named_modules():
        assert name.rpartition(".")[2].startswith("norm") == isinstance(module, BatchNorm), name


def test_weights_that_do_not_fit_change_nothing():
    network = build_network(small(), 0)
    before = export_weights(network)
    with pytest.raises(UserError, match=r"classifier\.bias is \[6\], not \[5\]"):
        import_weights(network, export_weights(build_network(small(classes=6), 1)))
    np.testing.assert_equal(export_weights(network), before)


def test_a_users_encoder_is_built_and_exported():
    architecture = Architecture(ModelSettings(_target_=f"{__name__}.OwnEncoder"), 8, 2)
    first, second = build_network(architecture, 0), build_network(architecture, 1)
    first.outputs(IMAGES)
    import_weights(second, export_weights(first))
    assert torch.equal(first.eval()(IMAGES), second.eval()(IMAGES))
    assert "encoder.2.num_batches_tracked" not in export_weights(first)
