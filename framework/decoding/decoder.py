"""From a stream of inputs to their answers, in the same order."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby, islice
from typing import Any, NamedTuple

import numpy as np

from framework.config.search import SearchSettings
from framework.data.text.sequences import Sequences
from framework.decoding.search import Hypothesis, Model, Sampling, beam_search, single_path
from framework.rng import keys
from framework.rng.namespace import NUMPY

logger = logging.getLogger(__name__)

_SAMPLES = 102  # a use of the seed, beside those in `keys`


class Output(NamedTuple):
    text: str
    ids: list[int]
    score: float


class Answer(NamedTuple):
    source: np.ndarray | None  # what the network read; None for a blank line, which it never sees
    outputs: list[Output]  # best first; one, unless the beams are returned


class Decoder:
    """Batches inputs and searches for their outputs. A language model continues each line."""

    def __init__(self, model: Model, settings: SearchSettings) -> None:
        self.codec = replace(model.codec, prefix=settings.prefix or model.codec.prefix)
        self._stepper, self.settings = model.stepper, settings

    def answers(self, items: Iterable[Any], name: str, first: int = 0) -> Iterator[Answer]:
        """Decode one window of items at a time. `first` is the first one's index in `name`."""
        numbered = enumerate(items, first)
        while window := list(islice(numbered, self.settings.window)):
            sources = {index: self._source(item, name, index) for index, item in window}
            real = {index: source for index, source in sources.items() if source is not None}
            outputs: dict[int, list[Output]] = {}
            for batch in self._batches(real):
                outputs.update(zip(batch, self._search(batch, real), strict=True))
            blank = [Output("", [], 0.0)] * self.settings.wanted()
            yield from (Answer(sources[index], outputs.get(index, blank)) for index in sources)

    def _source(self, item: Any, name: str, index: int) -> np.ndarray | None:
        modality, limit = self.codec.modality, self.settings.max_input_size or self.codec.max_length
        if isinstance(item, str):
            if modality != "none" and not item.strip():
                return None
            item = item.strip()
        source = self.codec.source(item)
        if len(source) <= limit:
            return source
        logger.warning(
            "%s, line %d: its %s tokens are cut to %d. decode.max_input_size allows more.",
            *(name, index + 1, f"{len(source):,}", limit),
        )
        return source[:limit] if modality == "image" else np.append(source[: limit - 1], source[-1])

    def _batches(self, sources: dict[int, np.ndarray]) -> Iterator[list[int]]:
        """Batch the longest first, so that a lack of memory shows at once. Prompts go by length."""
        order = sorted(sources, key=lambda index: -len(sources[index]))
        continues = self.codec.modality == "none"
        for _, group in groupby(order, lambda index: continues and len(sources[index])):
            while batch := list(islice(group, self.settings.batch_size)):
                yield batch

    def _search(self, batch: list[int], sources: dict[int, np.ndarray]) -> list[list[Output]]:
        settings, vocabulary = self.settings, self.codec.vocabulary
        copies = settings.beam_size if settings.temperature else 1
        sequences = Sequences.of(sources[index] for index in batch for _ in range(copies))
        rows, lengths = np.arange(len(sequences)), sequences.lengths
        inputs = sequences.padded(rows, lengths.max())
        step = self._stepper.begin(inputs, lengths)
        first, limits = np.full(len(rows), vocabulary.start), lengths + settings.extra_length
        prompts = np.zeros((len(rows), 0), int)
        if self.codec.modality == "none":
            prompts, limits = inputs[:, :-1], np.full(len(rows), 1 + settings.extra_length)
        for column in prompts.T:
            step(rows, first, 1)
            first = column

        found: list[list[Hypothesis]]
        if settings.temperature or settings.beam_size == 1:
            paths = single_path(step, first, limits, vocabulary.end, self._sampling(batch))
            groups = (paths[row : row + copies] for row in rows[::copies])
            found = [sorted(each, key=lambda x: -x.score)[: settings.wanted()] for each in groups]
        else:
            size, alpha = settings.beam_size, settings.alpha
            found = beam_search(step, first, limits, vocabulary.end, size, alpha, settings.wanted())
        return [
            [Output(vocabulary.decode(start + x.ids).strip(), start + x.ids, x.score) for x in each]
            for start, each in zip(prompts[::copies].tolist(), found, strict=True)
        ]

    def _sampling(self, batch: list[int]) -> Sampling | None:
        """Key each sample by the seed, the input's index, and which of its samples it is."""
        settings = self.settings
        if not settings.temperature:
            return None
        by_input = keys.fold(NUMPY, keys.root(NUMPY, settings.seed, _SAMPLES), np.array(batch))
        by_row = keys.words(NUMPY, by_input, settings.beam_size).ravel()
        return Sampling(settings.temperature, settings.top_k, by_row)
