"""A user's own function or class as an operation of the host loader."""

import functools
import inspect
import random
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Any

import numpy as np

from framework.errors import UserError

_GLOBAL_STATE = threading.Lock()

# torch's functions and methods that take a generator, and fall back on the global one.
_TORCH_DRAWS = frozenset(
    {"rand", "randn", "randint", "randperm", "bernoulli", "multinomial", "normal", "poisson"}
    | {"bernoulli_", "exponential_", "normal_", "random_", "uniform_"}
)


class UserOperation:
    """Calls `function(image, rng=generator)`, or `function(image)` with global state seeded.

    Images are float32 [H, W, 3] in [0, 1]; a `torch.nn.Module` gets and returns [3, H, W] tensors.
    """

    def __init__(self, function: Callable[..., Any], name: str) -> None:
        self.function = function
        self.name = name
        self.takes_generator = takes_generator(function)
        self._torchvision = type(function).__module__.startswith("torchvision.")

    def __call__(self, image: np.ndarray, key: int, *, keep_size: bool) -> np.ndarray:
        if self.takes_generator:
            result = self.function(image, rng=np.random.default_rng(key))
        else:
            # torchvision draws from torch alone, so its transforms need no lock.
            with nullcontext() if self._torchvision else _seeded_globals(key), _own_draws(key):
                result = self._call_plainly(image)
        result = np.asarray(result)
        size = image.shape[:2] if keep_size else result.shape[:2]
        if result.dtype.kind != "f" or result.shape != (*size, 3) or not result.size:
            raise UserError(
                f"{self.name} returned {result.dtype} of shape {list(result.shape)}.\n"
                "It must return floats from 0 to 1 of shape [height, width, 3], and may change "
                "the size only if it is listed before the crop."
            )
        return np.ascontiguousarray(result, np.float32)

    def _call_plainly(self, image: np.ndarray) -> Any:
        torch = sys.modules.get("torch")  # loaded already if the function needs it
        if torch and isinstance(self.function, torch.nn.Module):
            with torch.no_grad():
                return self.function(torch.from_numpy(image).permute(2, 0, 1)).movedim(0, -1)
        return self.function(image)


def takes_generator(function: Callable[..., Any]) -> bool:
    try:
        return "rng" in inspect.signature(function).parameters
    except ValueError:  # some functions written in C have no signature
        return False


def _own_draws(key: int) -> AbstractContextManager[Any]:
    """Keep this thread off torch's global generator, which each training step reseeds."""
    torch = sys.modules.get("torch")
    return _generator_mode(torch)(torch.Generator().manual_seed(key)) if torch else nullcontext()


@functools.cache
def _generator_mode(torch: Any) -> type:
    class GeneratorMode(torch.overrides.TorchFunctionMode):
        def __init__(self, generator: Any) -> None:
            super().__init__()
            self.generator = generator

        def __torch_function__(
            self, function: Any, types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            kwargs = kwargs or {}
            if getattr(function, "__name__", "") in _TORCH_DRAWS and not kwargs.get("generator"):
                kwargs = kwargs | {"generator": self.generator}
            return function(*args, **kwargs)

    return GeneratorMode


@contextmanager
def _seeded_globals(key: int) -> Iterator[None]:
    with _GLOBAL_STATE, ExitStack() as restore:
        restore.callback(random.setstate, random.getstate())
        random.seed(key)
        restore.callback(np.random.set_state, np.random.get_state())
        np.random.seed(key)
        if torch := sys.modules.get("torch"):
            restore.callback(torch.set_rng_state, torch.get_rng_state())
            torch.default_generator.manual_seed(key)
        yield
