"""The log-probability that a model gives to a target, with no search."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from framework.config.search import SearchSettings
from framework.data.text.problem import Corpus
from framework.decoding.search import Model

_log = logging.getLogger(__name__)

_TOKENS = 2048  # in a batch, whose logits take that many times the vocabulary's size


def log_probabilities(
    model: Model, settings: SearchSettings, pairs: Iterable[tuple[Any, str]], name: str
) -> Iterator[float]:
    """Yield the natural logarithm for each pair, end token included; NaN for a too long one."""
    codec = replace(model.codec, prefix=settings.prefix or model.codec.prefix)
    limit, remaining, done = settings.max_input_size or codec.max_length, iter(pairs), 0
    while window := list(islice(remaining, settings.window)):
        inputs, targets = codec.encode(Corpus([x for x, _ in window], [y for _, y in window]))
        lengths, scores = np.maximum(inputs.lengths, targets.lengths), np.full(len(window), np.nan)
        for row in np.flatnonzero(lengths > limit):
            message = "%s, line %d has over %d tokens, so it scores nan. See decode.max_input_size."
            _log.warning(message, name, done + row + 1, limit)
        order = np.argsort(-lengths, kind="stable")[np.count_nonzero(lengths > limit) :]
        while len(order):
            count = min(settings.batch_size, max(1, _TOKENS // lengths[order[0]]))
            rows, order = order[:count], order[count:]
            batch = {"lengths": inputs.lengths[rows].astype(np.int32)}
            for key, side in (("inputs", inputs), ("targets", targets)):
                batch[key] = side.padded(rows, side.lengths[rows].max())
            scores[rows] = -model.stepper.teacher_forced(batch)["nll"]
        done += len(window)
        yield from scores.tolist()
