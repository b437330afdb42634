"""What a loader is asked to deliver, whichever loader it is."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from framework.errors import UserError

if TYPE_CHECKING:
    from framework.augment.policy import Policy
    from framework.data.source import Source

Batch = dict[str, np.ndarray]


class Shard(NamedTuple):
    """One of `parts` equal, consecutive slices of every global batch."""

    part: int = 0
    parts: int = 1


def check_batch_divides(batch_size: int, replicas: int) -> None:
    """Every replica takes an equal slice of the global batch."""
    if batch_size < 1 or batch_size % replicas:
        larger = max(1, -(-batch_size // replicas)) * replicas
        raise UserError(
            f"batch_size={batch_size} is global, and does not divide among {replicas} devices.\n"
            f"Use a multiple of {replicas}, such as batch_size={larger}, or other hardware.devices."
        )


@dataclass(frozen=True)
class Feed:
    """The global batches of steps `start` to `stop - 1`.

    A shuffled feed is an endless stream of epochs, cut into batches. An ordered one is a single
    pass, whose last batch is padded with rows that have a false `mask`.
    """

    source: Source
    policy: Policy
    batch_size: int
    stop: int
    start: int = 0
    seed: int = 0
    shuffled: bool = True
    streaming: bool = False

    def __len__(self) -> int:
        return max(0, self.stop - self.start)

    @classmethod
    def one_pass(
        cls, source: Source, policy: Policy, batch_size: int, streaming: bool = False
    ) -> Feed:
        """Every example once, in order."""
        steps = -(-len(source) // batch_size)
        return cls(source, policy, batch_size, steps, shuffled=False, streaming=streaming)
