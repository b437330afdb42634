"""Defines LARS, builds the chosen optimiser, and turns its state into named arrays."""

import io
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import Parameter
from torch.optim import SGD, Adam, AdamW, Optimizer
from torch.optim.optimizer import ParamsT
from torch.serialization import get_unsafe_globals_in_checkpoint

from framework.config.optimizer import OptimizerSettings, check_general
from framework.config.values import applies_only
from framework.errors import UserError
from framework.runs.weights import check_arrays
from framework.targets import build_own_optimizer
from framework.workloads.decay import LearningRateScale, parameter_groups


class LARS(Optimizer):
    """Scales each tensor's momentum step by trust_coefficient * |weight| / |direction|.

    With `classic_momentum` the learning rate and that scale come before the momentum buffer, as in
    SimCLR, and otherwise after it. A parameter group with `adapt=False` is not scaled.
    """

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update every parameter that has a gradient, and return the closure's loss."""
        with torch.enable_grad():
            loss = closure() if closure else None
        with torch.no_grad():
            for group in self.param_groups:
                weights = [weight for weight in group["params"] if weight.grad is not None]
                if weights:
                    self._update(weights, group)
        return loss

    def _update(self, weights: list[Any], group: dict[str, Any]) -> None:
        steps = [weight.grad for weight in weights]
        if group["weight_decay"]:
            steps = list(torch._foreach_add(steps, weights, alpha=group["weight_decay"]))
        if group["classic_momentum"]:
            steps = self._with_momentum(weights, _scaled(weights, steps, group), group)
        else:
            steps = _scaled(weights, self._with_momentum(weights, steps, group), group)
        torch._foreach_sub_(weights, steps)

    def _with_momentum(
        self, weights: list[Tensor], steps: list[Tensor], group: dict[str, Any]
    ) -> list[Tensor]:
        for weight in weights:
            if not self.state[weight]:
                self.state[weight]["momentum_buffer"] = torch.zeros_like(weight)
        buffers = [self.state[weight]["momentum_buffer"] for weight in weights]
        torch._foreach_mul_(buffers, group["momentum"])
        torch._foreach_add_(buffers, steps)
        if group["nesterov"]:
            return list(torch._foreach_add(steps, buffers, alpha=group["momentum"]))
        return buffers


def _scaled(weights: list[Tensor], steps: list[Tensor], group: dict[str, Any]) -> list[Tensor]:
    if not group["adapt"]:
        return list(torch._foreach_mul(steps, group["lr"]))
    weight_norms = torch.stack(torch._foreach_norm(weights))
    step_norms = torch.stack(torch._foreach_norm(steps))
    ratios = group["trust_coefficient"] * weight_norms / step_norms
    trust = torch.where((weight_norms > 0) & (step_norms > 0), ratios, 1.0)
    return list(torch._foreach_mul(steps, (group["lr"] * trust).unbind()))


def build_optimizer(
    settings: OptimizerSettings,
    parameters: Mapping[str, Parameter],
    decayed: Collection[str],
    lr_scale: LearningRateScale = 1.0,
) -> Optimizer:
    """Build the optimiser. Only the names in `decayed` get weight decay and LARS's scaling.

    Before a step, the caller sets each group's "lr" to the learning rate times its "lr_scale".
    """
    check_general(settings)
    groups = [
        {
            "params": [parameters[name] for name in group.names],
            "weight_decay": settings.weight_decay * group.decays,
            "decay_follows_schedule": group.decays and settings.final_weight_decay is not None,
            "adapt": group.decays,
            "lr_scale": group.lr_scale,
        }
        for group in parameter_groups(parameters, decayed, lr_scale)
    ]
    optimizer: Any
    if settings._target_:
        optimizer = build_own_optimizer(settings, "lightning", Optimizer, groups, lr=settings.lr)
        if "weight_decay" not in optimizer.defaults:
            applies_only(
                "optimisers that have it", "optimizer.weight_decay", settings.weight_decay, 0
            )
    elif settings.name == "sgd":
        optimizer = SGD(
            groups, settings.lr, settings.momentum, nesterov=settings.nesterov, foreach=True
        )
    elif settings.name == "lars":
        own = ("lr", "momentum", "trust_coefficient", "nesterov", "classic_momentum")
        optimizer = LARS(groups, {key: getattr(settings, key) for key in own})
    else:
        adam, betas = Adam if settings.name == "adam" else AdamW, (settings.beta1, settings.beta2)
        optimizer = adam(groups, settings.lr, betas, settings.eps, foreach=True)
    optimizer.named_slots = not settings._target_
    return optimizer


def export_state(
    optimizer: Optimizer, parameters: Mapping[str, Parameter]
) -> dict[str, np.ndarray]:
    """Copy the state out as "parameter/slot", which is all zeros before the first step.

    A user's optimiser may keep anything, so its "state_dict" is one array of `torch.save`'s bytes.
    """
    if not getattr(optimizer, "named_slots", False):
        torch.save(optimizer.state_dict(), file := io.BytesIO())
        if unsafe := get_unsafe_globals_in_checkpoint(io.BytesIO(file.getvalue())):
            raise UserError(
                f"The state of {type(optimizer).__name__} holds a {unsafe[0]}, which a resume "
                "cannot load.\nAllow it with torch.serialization.add_safe_globals."
            )
        return {"state_dict": np.frombuffer(file.getbuffer(), np.uint8)}
    return {
        f"{name}/{slot}": value.detach().cpu().numpy().copy()
        for name, weight in parameters.items()
        for slot, value in (optimizer.state.get(weight) or _fresh(optimizer, weight)).items()
    }


def import_state(
    optimizer: Optimizer, parameters: Mapping[str, Parameter], arrays: Mapping[str, np.ndarray]
) -> None:
    """Restore what `export_state` gave. The parameters must be on their device already."""
    if "state_dict" in arrays:
        file = io.BytesIO(arrays["state_dict"].tobytes())
        optimizer.load_state_dict(torch.load(file, "cpu", weights_only=True))
        return
    states = {name: _fresh(optimizer, weight) for name, weight in parameters.items()}
    slots = {f"{name}/{slot}": v for name, state in states.items() for slot, v in state.items()}
    check_arrays({key: v.shape for key, v in slots.items()}, arrays, "The optimiser's arrays")
    for key, value in slots.items():
        value.copy_(torch.from_numpy(np.array(arrays[key])))
    for name, weight in parameters.items():
        optimizer.state[weight] = states[name]


def _fresh(optimizer: Optimizer, weight: Parameter) -> dict[str, Tensor]:
    # zeros_like keeps the memory format, which decides the order of a norm's sum.
    if isinstance(optimizer, Adam | AdamW):
        return {
            "step": torch.zeros((), device="cpu"),
            "exp_avg": torch.zeros_like(weight),
            "exp_avg_sq": torch.zeros_like(weight),
        }
    return {"momentum_buffer": torch.zeros_like(weight)}
