"""Keeping a loss out of mixed precision."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import torch
from torch import Tensor

from framework.engines.lightning.models.layers import widened

_P = ParamSpec("_P")
_R = TypeVar("_R")


def full_precision(loss: Callable[_P, _R]) -> Callable[_P, _R]:
    """Call `loss` without autocast, and with its 16-bit tensors as float32."""

    def wide(x: Any) -> Any:
        return widened(x) if isinstance(x, Tensor) else x

    @wraps(loss)
    def call(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        first = next(x for x in (*args, *kwargs.values()) if isinstance(x, Tensor))
        own: Callable[..., _R] = loss
        with torch.autocast(first.device.type, enabled=False):
            return own(*map(wide, args), **{key: wide(x) for key, x in kwargs.items()})

    return call
