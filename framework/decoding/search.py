"""Greedy search, sampling and beam search, over any engine's cached step.

Each sentence has its own length limit and leaves the batch when it is done, so its result does not
depend on its neighbours.
"""

import itertools
import math
from typing import NamedTuple, Protocol

import numpy as np

from framework.arrays import Arrays
from framework.data.text.sequences import Codec
from framework.rng import keys
from framework.rng.namespace import NUMPY

OUT_OF_MEMORY = "The device ran out of memory while decoding.\nLower the batch size or beam size."
UNFILLED = -1e7  # the score of a beam that never ended, when others did
_ALL_TOKENS = 2**31 - 1

TopTokens = tuple[np.ndarray, np.ndarray]  # log-probabilities and ids


class Step(Protocol):
    def __call__(self, parents: np.ndarray, tokens: np.ndarray, top: int) -> TopTokens:
        """Extend rows `parents` of the last call, at first the sentences, by one token each.

        Returns the log-probabilities and the ids of at most `top` next tokens, best first.
        """


class Hypothesis(NamedTuple):
    ids: list[int]  # with the end token, if it was reached
    score: float


class Sampling(NamedTuple):
    temperature: float
    top_k: int | None
    keys: np.ndarray  # one for each row, from which all its random numbers come


def length_penalty(length: int, alpha: float) -> float:
    return float(((5 + length) / 6) ** alpha)


def single_path(
    step: Step, first: np.ndarray, limits: np.ndarray, eos_id: int, sampling: Sampling | None = None
) -> list[Hypothesis]:
    """Follow the best token, or a drawn one. The score is the model's own log-probability."""
    paths: list[list[int]] = [[] for _ in limits]
    scores = np.zeros(len(limits))
    active = parents = np.arange(len(limits))
    tokens, top = first, (sampling.top_k or _ALL_TOKENS) if sampling else 1
    for length in itertools.count(1):
        log_probs, ids = step(parents, tokens, top)
        rows = np.arange(len(active))
        choice = _draw(log_probs, ids, sampling, active, length) if sampling else 0
        tokens = ids[rows, choice]
        scores[active] += log_probs[rows, choice]
        for row, token in zip(active.tolist(), tokens.tolist(), strict=True):
            paths[row].append(token)
        parents = np.flatnonzero((tokens != eos_id) & (length < limits[active]))
        if not len(parents):
            break
        active, tokens = active[parents], tokens[parents]
    return [Hypothesis(*each) for each in zip(paths, scores.tolist(), strict=True)]


def _draw(
    log_probs: np.ndarray, ids: np.ndarray, sampling: Sampling, active: np.ndarray, length: int
) -> np.ndarray:
    """Sample by the Gumbel-max trick. Noise goes by token id, so that rounding seldom matters."""
    words = keys.fold(NUMPY, keys.fold(NUMPY, sampling.keys[active], length)[:, None], ids)
    noise = -np.log(-np.log((words + 0.5) / 2**32))
    return np.argmax(log_probs + sampling.temperature * noise, axis=1)


def beam_search(
    step: Step,
    first: np.ndarray,
    limits: np.ndarray,
    eos_id: int,
    size: int,
    alpha: float,
    wanted: int = 1,
) -> list[list[Hypothesis]]:
    """Return each sentence's `wanted` best hypotheses, by log-probability over length penalty.

    A sentence that reaches its limit with none ended gives the open ones, without the penalty.
    """
    found: list[list[Hypothesis]] = [[] for _ in limits]
    active = parents = np.arange(len(limits))
    tokens, alive = first, np.zeros((len(limits), 1))  # alive: [sentences,beams] log-probabilities
    paths = np.zeros((len(limits), 1, 0), np.int64)
    for length in itertools.count(1):
        log_probs, ids = step(parents, tokens, 2 * size)
        rows, width = np.arange(len(active))[:, None], alive.shape[1]
        totals = (alive.reshape(-1, 1) + log_probs).reshape(len(active), -1)
        # At most `size` of these end, one for each beam, so as many stay open.
        best = _best(totals, 2 * size)
        totals, beams = totals[rows, best], best // log_probs.shape[1]
        latest = ids.reshape(len(active), -1)[rows, best]
        paths = np.concatenate([paths[rows, beams], latest[..., None]], axis=2)
        for row, place in np.argwhere((latest == eos_id) & (totals > -np.inf)):
            score = float(totals[row, place]) / length_penalty(length, alpha)
            found[active[row]].append(Hypothesis(paths[row, place].tolist(), score))
        totals[latest == eos_id] = -np.inf
        kept = _best(totals, size)
        alive, paths, beams = totals[rows, kept], paths[rows, kept], beams[rows, kept]

        unfinished = []
        for row, sentence in enumerate(active.tolist()):
            ended = found[sentence] = sorted(found[sentence], key=lambda x: -x.score)[:wanted]
            to_beat = ended[-1].score if len(ended) == wanted else -math.inf
            reachable = alive[row, 0] / length_penalty(limits[sentence], alpha)
            if length < limits[sentence] and reachable > to_beat:
                unfinished.append(row)
            elif not ended:
                still_open = zip(paths[row].tolist(), alive[row].tolist(), strict=True)
                ended += [Hypothesis(*each) for each in still_open if each[1] > -math.inf][:wanted]
        if not unfinished:
            break
        parents = (rows * width + beams)[unfinished].ravel()
        active, alive, paths = active[unfinished], alive[unfinished], paths[unfinished]
        tokens = paths[..., -1].ravel()
    return [each + [Hypothesis([], UNFILLED)] * (wanted - len(each)) for each in found]


def _best(scores: np.ndarray, count: int) -> np.ndarray:
    return np.argsort(-scores, axis=1, kind="stable")[:, :count]


class Stepper(Protocol):
    def begin(self, inputs: np.ndarray, lengths: np.ndarray) -> Step:
        """Encode a padded batch. The step that is returned owns the batch's cache."""

    def teacher_forced(self, batch: Arrays) -> Arrays:
        """Return each target's `nll`, and how many of its tokens are the `correct` argmax."""


class Model(NamedTuple):
    codec: Codec
    stepper: Stepper
