"""What a loader is asked to deliver, whichever loader it is."""

from abc import ABC, abstractmethod
from collections.abc import Generator
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from framework.augment.policy import Policy
from framework.config.checks import check_batch_divides
from framework.data.source import Source
from framework.errors import UserError

Batch = dict[str, np.ndarray]

MIXED = ("label", "target")  # with Mix, a row has its partner's too, as mix_label and mix_target


class Shard(NamedTuple):
    """One of `parts` equal, consecutive slices of every global batch."""

    part: int = 0
    parts: int = 1
    replicas: int = 1  # that the slice is cut into again, equally


class Column(NamedTuple):
    """One array of a replica's batch. A length that differs between steps is None."""

    shape: tuple[int | None, ...]
    dtype: type


class Stream(ABC):
    """The global batches of steps `start` to `stop - 1`, as both engines' runners take them.

    Every array has the examples on axis 0. One with four or more axes holds channels-last images.
    A pass for evaluation has `id` (-1 for padding) and `mask`.
    """

    start: int
    stop: int
    batch_size: int

    def __len__(self) -> int:
        return max(0, self.stop - self.start)

    def between(self, start: int, stop: int) -> Self:
        """Return the same stream over other steps."""
        return replace(self, start=start, stop=stop)  # type: ignore[type-var]

    @property
    @abstractmethod
    def examples(self) -> int:
        """Return the number of examples in the split."""

    @abstractmethod
    def batches(self, shard: Shard, threads: int, prefetch: int) -> Generator[Batch]:
        """Yield the shard's part of each batch, from the host loader."""

    @abstractmethod
    def columns(self, replicas: int) -> dict[str, Column]:
        """Return the shape and type of each array that one of `replicas` replicas gets."""

    @abstractmethod
    def check_loader(self, name: str) -> None:
        """Raise `UserError` if that loader cannot deliver it."""


@dataclass(frozen=True)
class Feed(Stream):
    """The `Stream` of one image source.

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
    cached: bool = False  # the host loader keeps decoded images for the next epoch
    targets: np.ndarray | None = field(default=None, compare=False)  # float32 [examples, K]
    # The ids that an epoch shuffles, some of them repeated. Unset: each example once.
    pool: np.ndarray | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        if not self.shuffled and (self.policy.mix or self.policy.repeat):
            raise UserError(
                "Mix and Repeat are for training: evaluation sees each image once, by itself.\n"
                "Remove them from augmentation.eval."
            )

    @property
    def examples(self) -> int:
        return len(self.source)

    def batches(self, shard: Shard, threads: int, prefetch: int) -> Generator[Batch]:
        from framework.data.loader import host_batches

        return host_batches(self, shard, threads=threads, prefetch=prefetch)

    def columns(self, replicas: int) -> dict[str, Column]:
        check_batch_divides(self.batch_size, replicas)
        rows = self.batch_size // replicas
        policy = self.policy
        columns = {name: Column((rows, *x), policy.dtype) for name, x in policy.shapes.items()}
        columns |= {
            "label": Column((rows,), np.int64),
            "id": Column((rows,), np.int64),
            "mask": Column((rows,), np.bool_),
        }
        if policy.patches:
            columns["patch_order"] = Column((rows, *policy.shape[:-3], policy.patches), np.int64)
        if self.targets is not None:
            columns["target"] = Column((rows, self.targets.shape[1]), np.float32)
        if not policy.mix:
            return columns
        if rows % 2:
            raise UserError(
                f"Mix blends images in pairs, but each device would get {rows}.\n"
                f"Use batch_size={self.batch_size + replicas}, or other hardware.devices."
            )
        partners = {f"mix_{name}": columns[name] for name in MIXED if name in columns}
        return columns | partners | {"mix_weight": Column((rows,), np.float32)}

    def targets_at(self, ids: np.ndarray) -> np.ndarray:
        """Return the rows of `targets`, with NaN for padding."""
        assert self.targets is not None
        return np.where(ids[..., None] >= 0, self.targets[ids], np.float32("nan"))

    def check_loader(self, name: str) -> None:
        from framework.data.loader_support import check_graph_feed, resident_set

        if name == "graph":
            check_graph_feed(self)
        elif self.streaming:
            raise UserError(
                f"dataset.streaming=true does not work with loader={name}.\n"
                "Use loader=graph, or set dataset.streaming=false."
            )
        elif name == "resident":
            resident_set(self)

    @classmethod
    def one_pass(
        cls, source: Source, policy: Policy, batch_size: int, streaming: bool = False
    ) -> Self:
        """Return a feed that gives every example once, in order."""
        steps = -(-len(source) // batch_size)
        return cls(source, policy, batch_size, steps, shuffled=False, streaming=streaming)
