"""A Transformer's cached step, on the NumPy arrays that the searches work with."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from framework.arrays import Arrays
from framework.decoding.search import OUT_OF_MEMORY, Step, TopTokens
from framework.engines.lightning import cpu_tuning
from framework.engines.lightning.models.attention import KVCache
from framework.engines.lightning.models.transformer import Memory, Transformer
from framework.engines.lightning.tasks.seq2seq import teacher_forced
from framework.errors import RunError

_MAX_GROUP = 8  # beams in a group, whose attention costs the square of that


class Stepper:
    def __init__(self, network: Any, device: torch.device) -> None:
        self._network: Transformer = network.to(device).eval()
        self._device = device
        cpu_tuning.packed(
            network, *([network.embedding] if isinstance(network, Transformer) else [])
        )

    def begin(self, inputs: np.ndarray, lengths: np.ndarray) -> Step:
        with decoding_mode():
            memory = self._network.encode(self._tensor(inputs), self._tensor(lengths))
        return _BeamCache(self._network, self._tensor, memory, len(inputs))

    def teacher_forced(self, batch: Arrays) -> Arrays:
        with decoding_mode():
            outputs = teacher_forced(self._network, {k: self._tensor(x) for k, x in batch.items()})
        return {key: x.cpu().numpy() for key, x in outputs.items()}

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array, device=self._device)


class _BeamCache:
    """Holds a batch's keys and values. The beams of a sentence form a group, which shares one row.

    A row holds every token that the group has tried, and under a mask each beam attends only to its
    own prefix. So nothing is copied when beams change places, and they read the source together.
    """

    def __init__(
        self,
        network: Transformer,
        tensor: Callable[[np.ndarray], Tensor],
        memory: Memory | None,
        rows: int,
    ) -> None:
        self._network, self._tensor, self._memory = network, tensor, memory
        self._caches = [KVCache() for _ in network.decoder.blocks]
        self._mask = np.zeros((rows, 0), np.float32)  # [beams, a group's tokens], additive
        self._width, self._position = 1, 0

    def __call__(self, parents: np.ndarray, tokens: np.ndarray, top: int) -> TopTokens:
        groups, width = _runs(parents // self._width)
        own = np.tile(np.where(np.eye(width), 0, -np.inf), (len(groups), 1))
        unmoved = np.array_equal(groups, np.arange(len(self._mask) // self._width))
        self._mask = np.concatenate([self._mask[parents], own], 1, dtype=np.float32)
        with decoding_mode():
            if not unmoved:
                self._select(self._tensor(groups))
            attention_mask = self._tensor(self._mask.reshape(len(groups), 1, width, -1))
            logits = self._network.step(
                self._tensor(tokens.reshape(-1, width)),
                self._position,
                self._memory,
                self._caches,
                attention_mask.to(self._network.embedding.dtype),
            )
            self._width, self._position = width, self._position + 1
            return top_log_probs(logits.flatten(0, 1), top)

    def _select(self, rows: Tensor) -> None:
        for cache in self._caches:
            cache.select(rows)
        if self._memory:
            selected = [(keys[rows], values[rows]) for keys, values in self._memory.keys_values]
            self._memory = Memory(selected, self._memory.attention_mask[rows])


@contextmanager
def decoding_mode() -> Iterator[None]:
    try:
        with torch.inference_mode():
            yield
    except torch.OutOfMemoryError as error:
        raise RunError(OUT_OF_MEMORY) from error


def top_log_probs(logits: Tensor, top: int) -> TopTokens:
    """Return the `top` highest log-probabilities of each row, and their ids."""
    log_probs, ids = cpu_tuning.topk(logits.log_softmax(1), min(top, logits.shape[1]))
    return log_probs.cpu().numpy(), ids.cpu().numpy()


def _runs(values: np.ndarray) -> tuple[np.ndarray, int]:
    """Return the value of each of some equally long runs, and that length: 1 in any other order."""
    width = int(np.count_nonzero(values == values[0]))
    regular = width <= _MAX_GROUP and np.array_equal(values[::width].repeat(width), values)
    return (values[::width], width) if regular else (values, 1)
