"""A torch network's weights as portable arrays, and back."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn

from framework.runs.weights import check_arrays


def export_weights(network: nn.Module) -> dict[str, np.ndarray]:
    """Copy out the parameters and running statistics."""
    return {name: tensor.cpu().numpy().copy() for name, tensor in _tensors(network).items()}


def import_weights(network: nn.Module, arrays: Mapping[str, np.ndarray]) -> None:
    """Set every weight, cast to the network's dtype. Unless all of them fit, none is set."""
    tensors = _tensors(network)
    check_arrays({name: tensor.shape for name, tensor in tensors.items()}, arrays)
    for name, tensor in tensors.items():
        tensor.copy_(torch.from_numpy(np.array(arrays[name])))


def _tensors(network: nn.Module) -> dict[str, Tensor]:
    state = network.state_dict()
    return {name: state[name] for name in state if not name.endswith("num_batches_tracked")}
