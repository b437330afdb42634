"""The gradient of a network's outputs for its layers' feature maps and tokens."""

import itertools
from contextlib import ExitStack

import numpy as np
import torch
from torch import Tensor, nn

from framework.config.schema import HardwareSettings
from framework.engine_api.engine import GradientFunction, NetworkCall
from framework.engines.lightning.inference import start
from framework.errors import out_of_memory
from framework.evaluation.grad_cam import LayerOutput


def gradients(
    network: nn.Module, call: NetworkCall, hardware: HardwareSettings
) -> GradientFunction:
    device = start(hardware)
    network.to(device).eval().requires_grad_(False)
    dtype = next(network.parameters()).dtype

    @torch.enable_grad()
    def function(images: np.ndarray, outputs: np.ndarray, layer: int | None) -> list[LayerOutput]:
        kept, numbers = [], itertools.count()

        def keep(module: nn.Module, inputs: object, x: object) -> Tensor | None:
            if not (isinstance(x, Tensor) and x.is_floating_point() and x.ndim in (3, 4)):
                return None
            if layer not in (None, number := next(numbers)):
                return None
            watched = x if x.requires_grad else x.detach().requires_grad_()
            kept.append((number, type(module).__name__, watched))
            return watched.clone()  # which the next layer may change in place

        batch = torch.tensor(images, dtype=dtype, device=device).permute(0, 3, 1, 2).contiguous()
        try:
            with ExitStack() as hooks:
                for module in network.modules():
                    if not isinstance(module, torch.jit.ScriptModule):  # which takes no hooks
                        hooks.enter_context(module.register_forward_hook(keep))
                score = call(network, batch)["logits"][range(len(batch)), outputs.tolist()].sum()
            if not score.requires_grad:
                return []
            found = torch.autograd.grad(score, [x for *_, x in kept], materialize_grads=True)
        except torch.OutOfMemoryError as error:
            raise out_of_memory(len(images)) from error
        return [
            LayerOutput(number, kind, _channels_last(x), _channels_last(gradient))
            for (number, kind, x), gradient in zip(kept, found, strict=True)
        ]

    return function


def _channels_last(x: Tensor) -> np.ndarray:
    """The maps of a square image are square, so their shape tells which way a model keeps them."""
    first = x.ndim == 4 and x.shape[2] == x.shape[3]
    return (x.permute(0, 2, 3, 1) if first else x).detach().cpu().numpy()
