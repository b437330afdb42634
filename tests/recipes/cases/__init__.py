"""What the shared tests of whole runs need to know about each recipe: a module with a `CASE`."""

import importlib
import pkgutil
from typing import NamedTuple


class Case(NamedTuple):
    recipe: str
    # The smallest real run, on embedded data: hardware=cpu, log_every=1, no dropout, a batch that
    # divides among 1, 2 and 3 devices, and epochs that are not a multiple of 7 steps.
    tiny: tuple[str, ...]
    # Added to `tiny` for ten steps in float64, by name. Each must move every weight.
    variants: dict[str, tuple[str, ...]]
    # Added to `tiny` for the tests of resuming: whatever has state or randomness.
    stateful: tuple[str, ...] = ()
    # Added to `tiny` for the XLA check, on TensorFlow.
    compiled: tuple[str, ...] = ()
    # Weights whose gradient is 0 by construction, such as a bias before a norm, as a pattern.
    inert: str = "$^"
    # Added to `tiny` for the 8 steps whose weights all comparisons start from, through init_from.
    # In a new network, a branch that is scaled by 0 gets no gradient.
    start: tuple[str, ...] = ()
    # Added last to the one step of plain SGD that shows the raw gradient.
    gradient: tuple[str, ...] = ()
    name: str = ""  # for a recipe's further cases

    def __str__(self):
        return self.name or self.recipe


def all_cases():
    names = (module.name for module in pkgutil.iter_modules(__path__))
    return [importlib.import_module(f"{__name__}.{name}").CASE for name in names]
