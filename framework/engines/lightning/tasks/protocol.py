"""What the Lightning runner asks of a task."""

from collections.abc import Callable, Collection
from typing import NamedTuple, Protocol

from torch import Tensor, nn

# Takes a loss of this replica, and the name of the parameter group to update from it.
Update = Callable[[Tensor, str], None]


class Group(NamedTuple):
    """The parameters that one optimiser updates."""

    parameters: dict[str, nn.Parameter]
    decayed: Collection[str]


class Task(Protocol):
    """Built as `Task(settings, architecture)`."""

    network: nn.Module
    groups: dict[str, Group]

    def step(self, batch: dict[str, Tensor], update: Update) -> dict[str, Tensor]:
        """Train on this replica's rows. The metrics, `loss` among them, are means over those."""

    def infer(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        """Outputs with one row for each example."""
