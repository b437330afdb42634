import pytest
import torch

from tests.engines.runner_cases import *  # noqa: F403


@pytest.fixture
def engine():
    return "lightning"


@pytest.fixture
def features_of():
    def features(network, images):
        assert not network.training
        with torch.no_grad():
            return network(torch.from_numpy(images).movedim(-1, 1).contiguous()).numpy()

    return features
