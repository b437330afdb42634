"""Sequences of many lengths in one array, and a corpus encoded as such."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from framework.data.text.problem import Corpus
from framework.data.text.public import PublicVocabulary
from framework.data.text.vocabulary import PAD, Vocabulary, restore_vocabulary


@dataclass(frozen=True)
class Sequences:
    values: np.ndarray  # int32 ids [N], or float32 patches [N,pixels]
    starts: np.ndarray
    lengths: np.ndarray

    @classmethod
    def of(cls, items: Iterable[np.ndarray]) -> Self:
        arrays = list(items)
        lengths = np.array([len(array) for array in arrays], np.int64)
        return cls(np.concatenate(arrays), np.cumsum(lengths) - lengths, lengths)

    def __len__(self) -> int:
        return len(self.lengths)

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, starts=self.starts[rows], lengths=self.lengths[rows])

    def cut(self, most: int) -> Self:
        return replace(self, lengths=np.minimum(self.lengths, most))

    def padded(self, ids: np.ndarray, width: int) -> np.ndarray:
        """Return those sequences as [rows,width,...], padded with zeros. Id -1 is an empty one."""
        real = np.arange(width) < np.where(ids >= 0, self.lengths[ids], 0)[:, None]
        rows = self.values[np.where(real, self.starts[ids][:, None] + np.arange(width), 0)]
        rows[~real] = 0
        return rows


@dataclass(frozen=True)
class Codec:
    """How a network reads inputs and writes targets. It is stored with the weights."""

    vocabulary: Vocabulary
    modality: str  # of the inputs: text, image or none
    max_length: int
    patch: tuple[int, int] = (0, 0)  # image: its height, and the columns that make one position
    prefix: str = ""  # goes before each input

    def tokens(self, text: str) -> np.ndarray:
        return np.array(self.vocabulary.target(text), np.int32)

    def source(self, item: Any) -> np.ndarray:
        """Return an input's token ids, or an image's patches from left to right."""
        if self.modality != "image":
            return np.array(self.vocabulary.sequence(self.prefix + item), np.int32)
        height, columns = self.patch
        padded = np.pad(item, ((0, 0), (0, -item.shape[1] % columns)))
        return padded.T.reshape(-1, columns * height).astype(np.float32) / 255

    def encode(self, corpus: Corpus) -> tuple[Sequences, Sequences]:
        """Return both sides for batches, in which 0 pads. So a public model's ids are `swapped`."""
        sides = map(self.source, corpus.inputs), map(self.tokens, corpus.targets)
        inputs, targets = map(Sequences.of, sides)
        if (padding := self.vocabulary.padding) != PAD:
            for side in (inputs, targets):
                side.values[:] = swapped(side.values, padding)
        return inputs, targets

    def stored(self) -> dict[str, Any]:
        return vars(self) | {"vocabulary": self.vocabulary.stored(), "patch": list(self.patch)}

    @classmethod
    def restore(cls, stored: dict[str, Any]) -> Self:
        words, (height, columns) = stored["vocabulary"], stored["patch"]
        restore = PublicVocabulary.restore if words["kind"] == "huggingface" else restore_vocabulary
        sizes = stored["modality"], stored["max_length"], (height, columns)
        return cls(restore(words), *sizes, stored.get("prefix", ""))


def swapped(ids: Any, padding: int) -> Any:
    """Exchange 0 and a vocabulary's own padding id, in an array or a tensor."""
    return ids + padding * (ids == PAD) - padding * (ids == padding)
