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

_BLOCK = 32


class Stepper:
    def __init__(self, network: Transformer, device: torch.device) -> None:
        self._network, self._device = network.to(device).eval(), device

    def begin(self, inputs: np.ndarray, lengths: np.ndarray) -> Step:
        with searching():
            whole = memory = self._network.encode(self._tensor(inputs), self._tensor(lengths))
        past: list[KeysValues] | None = None
        sources = held = np.arange(len(inputs))  # the sentence of each row, and of each of memory's

        @searching()
        def step(
            parents: np.ndarray, tokens: np.ndarray, top: int
        ) -> tuple[np.ndarray, np.ndarray]:
            nonlocal memory, past, sources, held
            sources = sources[parents]
            if whole and not np.array_equal(needed := _one_of_each_run(sources), held):
                rows, held = self._tensor(needed), needed
                seen = [(keys[rows], values[rows]) for keys, values in whole.seen]
                memory = Memory(seen, whole.hidden[rows])
            given = self._tensor(tokens), memory, past, self._tensor(parents)
            logits, past = self._network.step(*given)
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
    """The best `top` log-probabilities of each row, and their ids."""
    count = logits.shape[1]
    if not logits.is_cpu or count < 4 * top * _BLOCK:
        logs, ids = logits.log_softmax(1).topk(min(top, count))
        return logs.cpu().numpy(), ids.cpu().numpy()
    # torch selects one value at a time, but finds maxima with vector instructions. The best tokens
    # lie in the blocks with the highest maxima, or after the last whole block.
    whole = count - count % _BLOCK
    blocks = logits[:, :whole].unflatten(1, (-1, _BLOCK)).amax(2).topk(top).indices
    inside = (blocks[..., None] * _BLOCK + torch.arange(_BLOCK)).flatten(1)
    candidates = torch.cat([inside, torch.arange(whole, count).expand(len(logits), -1)], 1)
    best, places = logits.gather(1, candidates).topk(top)
    total = (logits - best[:, :1]).exp_().sum(1, keepdim=True)
    return (best - best[:, :1] - total.log()).numpy(), candidates.gather(1, places).numpy()


def _one_of_each_run(sources: np.ndarray) -> np.ndarray:
    """Beams stand in equally long runs of one sentence. Any other order is runs of one."""
    width = int(np.count_nonzero(sources == sources[0]))
    return sources[::width] if np.array_equal(sources[::width].repeat(width), sources) else sources
