"""Weights trained on either engine, through a file, on the other."""

import shutil
import sys
from importlib.util import find_spec

import numpy as np
import pytest
import torch

from framework.engines.lightning.losses import nt_xent
from framework.engines.lightning.models.network import build_network
from framework.engines.lightning.optimizers import build_optimizer
from framework.engines.lightning.weights import export_weights, import_weights
from framework.runs.weights import read_weights
from tests.engines import portable_cases
from tests.engines.portable_cases import CASES, GRADIENT_CASES, OPTIMIZER, STEPS
from tests.launching import run

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not find_spec("tensorflow"), reason="needs the tensorflow extra"),
    pytest.mark.exhaustive,
]


def images(name, seed=STEPS):
    return torch.tensor(portable_cases.images(CASES[name], seed)).permute(0, 3, 1, 2).contiguous()


def backward(network, batch):
    network.zero_grad()
    _, projection, logits = network.outputs(batch)
    (nt_xent(*projection.chunk(2), 0.5)[0] + logits.square().mean()).backward()


def load(file, precision="float32"):
    weights = read_weights(file)
    network = build_network(weights.architecture, 2, precision)
    import_weights(network, weights.arrays)
    return network


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("portable")
    for name, architecture in CASES.items():
        network = build_network(architecture, 0)
        optimizer = build_optimizer(OPTIMIZER, dict(network.named_parameters()), ())
        for step in range(STEPS):
            backward(network, images(name, step))
            optimizer.step()
        portable_cases.save(folder / f"{name}.lightning", export_weights(network), architecture)
    run(
        folder,
        cwd=folder,
        command=(sys.executable, "-m", portable_cases.__name__),
        warm="tensorflow",
    )
    yield folder
    shutil.rmtree(folder)  # 400 MB


@pytest.mark.parametrize("trained_on", ["lightning", "tensorflow"])
@pytest.mark.parametrize("name", CASES)
def test_both_engines_give_the_same_features(folder, name, trained_on, record_property):
    network = load(folder / f"{name}.{trained_on}").eval()
    for key, array in export_weights(network).items():
        assert np.ptp(array) > 0 or ".se.squeeze.bias" in key, f"{key} has not been trained"
    with torch.no_grad():
        ours = network(images(name)).numpy()
    theirs = np.load(folder / f"{name}.features.npz")[trained_on]
    record_property("largest difference", float(np.abs(ours - theirs).max()))
    assert ours.std(axis=0).max() > 1e-3, "the features must depend on the image"
    # Features are small this early, so the bound shrinks with them.
    np.testing.assert_allclose(theirs, ours, rtol=0, atol=1e-4 * min(1, ours.max()))


@pytest.mark.parametrize("name", GRADIENT_CASES)
def test_gradients_and_running_statistics_agree_in_float64(folder, name):
    network = load(folder / f"{name}.lightning", "float64")
    backward(network, images(name).double())
    ours = export_weights(network) | {key: p.grad for key, p in network.named_parameters()}
    theirs = np.load(folder / f"{name}.float64.npz")
    assert set(theirs) == set(ours)
    for key, expected in ours.items():
        np.testing.assert_allclose(theirs[key], expected, rtol=1e-8, atol=1e-10, err_msg=key)


@pytest.mark.parametrize("engine", ["lightning", "tensorflow"])
def test_initial_weights_follow_the_reference(folder, engine):
    if engine == "lightning":
        arrays = export_weights(build_network(CASES["resnet18"], 0))
    else:
        arrays = read_weights(folder / "initial").arrays
    assert "head.blocks.1.norm.bias" in arrays
    assert "head.blocks.2.norm.bias" not in arrays
    for key, array in arrays.items():
        if array.ndim == 4:
            std = array[0].size ** -0.5
            assert array.std() == pytest.approx(std, rel=0.05), key
            assert np.abs(array).max() < 2.28 * std, key
        elif array.ndim == 2:
            assert array.std() == pytest.approx(0.01, rel=0.05), key
        else:
            ones = key.endswith(("weight", "running_var")) and not key.endswith("norm2.weight")
            np.testing.assert_array_equal(array, float(ones), err_msg=key)
