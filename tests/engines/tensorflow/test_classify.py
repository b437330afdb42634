import numpy as np
import pytest

import framework
from framework.config.network import Architecture, HeadSettings
from framework.engines.tensorflow.models.network import build_network
from framework.engines.tensorflow.weights import export_weights
from tests.engines.classify_cases import *  # noqa: F403

pytestmark = [
    pytest.mark.slow,
    pytest.mark.typical("losses_of_labels", "loaded_weights", "distillation"),
]


@pytest.fixture(scope="module")
def engine():
    return "tensorflow"


@pytest.fixture
def logits_of():
    return lambda network, x, features=False: network.outputs(x)[0 if features else 2].numpy()


def test_the_airbench_network_starts_as_published():
    model = framework.compose("classify", ["model=airbench"]).model
    arrays = export_weights(build_network(Architecture(model, 32, 10, HeadSettings("none")), 0))
    assert arrays["classifier.weight"].std() * 256 == pytest.approx(1, abs=0.03)
    conv = arrays["encoder.groups.0.conv1.weight"]
    np.testing.assert_array_equal(conv[:24, :, 1, 1], np.eye(24))
    assert np.abs(conv[:24]).sum() == 24
    assert conv[24:].std() == pytest.approx((3 * 24 * 9) ** -0.5, rel=0.03)
