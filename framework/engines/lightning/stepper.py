"""A Transformer's cached step, on the NumPy arrays that the searches work with."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from framework.decoding.search import OUT_OF_MEMORY, Step
from framework.engines.lightning.models.attention import KeysValues
from framework.engines.lightning.models.transformer import Memory, Transformer
from framework.engines.lightning.tasks.seq2seq import teacher_forced
from framework.engines.protocol import Arrays
from framework.errors import RunError


class Stepper:
    def __init__(self, network: Transformer, device: torch.device) -> None:
        self._network, self._device = network.to(device).eval(), device

    def begin(self, inputs: np.ndarray, lengths: np.ndarray) -> Step:
        with searching():
            memory = self._network.encode(self._tensor(inputs), self._tensor(lengths))
        past: list[KeysValues] | None = None
        sources = np.arange(len(inputs))

        @searching()
        def step(
            parents: np.ndarray, tokens: np.ndarray, top: int
        ) -> tuple[np.ndarray, np.ndarray]:
            nonlocal memory, past, sources
            rows = self._tensor(parents)
            # Beams mostly change places within their sentence, which leaves the memory as it is.
            if memory and not np.array_equal(sources[parents], sources):
                memory = Memory(_rows_of(memory.seen, rows), memory.hidden[rows])
            sources = sources[parents]
            past = past and _rows_of(past, rows)
            logits, past = self._network.step(self._tensor(tokens), memory, past)
            return most_likely(logits, top)

        return step

    def teacher_forced(self, batch: Arrays) -> Arrays:
        with searching():
            outputs = teacher_forced(self._network, {k: self._tensor(x) for k, x in batch.items()})
        return {key: x.cpu().numpy() for key, x in outputs.items()}

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array, device=self._device)


@contextmanager
def searching() -> Iterator[None]:
    try:
        with torch.inference_mode():
            yield
    except torch.OutOfMemoryError as error:
        raise RunError(OUT_OF_MEMORY) from error


def most_likely(logits: Tensor, top: int) -> tuple[np.ndarray, np.ndarray]:
    logs, ids = logits.log_softmax(1).topk(min(top, logits.shape[1]))
    return logs.cpu().numpy(), ids.cpu().numpy()


def _rows_of(pairs: list[KeysValues], rows: Tensor) -> list[KeysValues]:
    return [(keys.index_select(0, rows), values.index_select(0, rows)) for keys, values in pairs]
