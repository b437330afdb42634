"""What a run asks of the class that `task.workload` names."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from framework.config.network import Architecture
    from framework.data.feed import Feed
    from framework.engines.protocol import Arrays
    from framework.evaluation.pictures import Picture


class Workload(Protocol):
    """Built as `Workload(settings, splits)`."""

    architecture: Architecture
    preprocessing: dict[str, Any]  # stored with the weights

    def train_feed(self, start: int, stop: int) -> Feed: ...

    def eval_feeds(self) -> dict[str, Feed]:
        """The passes that scoring needs. The one over the evaluation split is called `eval`."""

    def has_baseline(self) -> bool:
        """Whether the untrained network is worth scoring."""

    def baseline(self, outputs: dict[str, Arrays]) -> dict[str, float]:
        """Metrics of the untrained network, from its outputs on each pass."""

    def score(self, outputs: dict[str, Arrays]) -> dict[str, float]: ...

    def input_pictures(self) -> list[Picture]: ...

    def output_pictures(self, outputs: dict[str, Arrays]) -> list[Picture]: ...
