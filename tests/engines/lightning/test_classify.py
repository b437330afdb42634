import pytest
import torch

from tests.engines.classify_cases import *  # noqa: F403

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def engine():
    return "lightning"


@pytest.fixture
def logits_of():
    def outputs(network, images, features=False):
        with torch.no_grad():
            found = network.outputs(torch.tensor(images).permute(0, 3, 1, 2))
        return found[0 if features else 2].numpy()

    return outputs
