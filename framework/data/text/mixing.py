"""Training on several corpora at once: `dataset.mix`."""

import logging
import math
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from framework.config.dataset import MixedCorpus, ProblemSettings
from framework.data.spans import evenly_spaced
from framework.data.split_record import MIXED, PRETRAINED
from framework.data.text.parallel import Parallel
from framework.data.text.problem import Corpus, Problem
from framework.data.text.splits import open_problem, open_split
from framework.errors import UserError

_log = logging.getLogger(__name__)

_MOST_ROWS = 20_000_000  # of a pass over the mixture; beyond that, a large corpus is thinned


class Part(NamedTuple):
    train: Corpus
    weight: float  # its pairs for each pair of the dataset itself
    evaluation: Corpus | None


def open_parts(problem: Problem, train: Corpus, evaluation: Corpus | None) -> dict[str, Part]:
    """Open the further corpora. No input is both trained on and scored, in any of them."""
    mix = problem.settings.mixed()
    if mix and problem.modality == "image":
        raise UserError("dataset.mix is for text, and this dataset has images.\nLeave it out.")
    parts = {name: _open(problem, name, entry) for name, entry in mix.items()}

    def without(corpus: Corpus, others: list[Corpus | None], words: str, known: Any = ()) -> Corpus:
        taken = np.concatenate([problem.ties(x or Corpus([], [])) for x in others])
        tied = np.isin(problem.ties(corpus), taken)
        if problem.modality == "text":  # a pair may also come in the other direction
            tied |= np.isin(problem.ties(Corpus(corpus.targets, corpus.inputs)), taken)
        kept = np.flatnonzero(~(tied | np.isin(corpus.digests(), known)))
        if len(kept) == len(corpus) or problem.settings.allow_overlap:
            return corpus
        _log.info("Left out %s pair(s) of %s.", f"{len(corpus) - len(kept):,}", words)
        return corpus.take(kept)

    scored = [evaluation, *(part.evaluation for part in parts.values())]
    if parts and isinstance(problem, Parallel) and problem.find("test"):
        with suppress(UserError):  # it may hold inputs alone
            scored.append(open_split(problem, "test", "dataset.eval_split").corpus)
    for name, (own, weight, held) in parts.items():
        own = without(own, scored, f"{name}'s training split, whose inputs are scored")
        if weight and not own:
            raise UserError(f"dataset.mix.{name} has no training pair left.\nGive another corpus.")
        if held:
            words = f"{name}'s evaluation split, which this run or its init_from trains on"
            held = without(held, [train], words, problem.record.get(PRETRAINED, ()))
        earlier = problem.record.get(MIXED, np.empty(0, np.uint64))
        problem.record[MIXED] = np.union1d(earlier, own.digests())
        tag = mix[name].tag
        parts[name] = Part(_tagged(own, tag), weight, _tagged(held, tag) if held else None)
    return parts


def _open(main: Problem, name: str, entry: MixedCorpus) -> Part:
    own, key = main.settings, f"dataset.mix.{name}"
    kind = "parallel.Parallel" if entry.path else "multi30k.Multi30k"
    settings = ProblemSettings(f"framework.data.text.{kind}", name, entry.path, limit=own.limit)
    if not (entry.path or entry.name):  # other splits of the dataset itself
        settings = replace(own, mix={}, from_run=None, folds=None, eval_split="none")
    elif entry.path and main.modality == "none":
        settings._target_ = own._target_
    settings.source, settings.target = entry.source or own.source, entry.target or own.target
    settings.encoding, settings.holdout = entry.encoding or settings.encoding, 0.0
    problem = open_problem(settings, main.data_dir)
    train = Corpus([], [])
    if entry.weight:
        train = _limited(open_split(problem, entry.train_split, f"{key}.train_split").corpus, own)
    is_other = entry.path or entry.name
    split = entry.eval_split or ("validation" if is_other and problem.has_validation() else "none")
    if split == "none":
        return Part(train, entry.weight, None)
    return Part(
        train, entry.weight, _limited(open_split(problem, split, f"{key}.eval_split")[1], own)
    )


def _limited(corpus: Corpus, settings: ProblemSettings) -> Corpus:
    return corpus.take(evenly_spaced(len(corpus), settings.limit))


def _tagged(corpus: Corpus, tag: str) -> Corpus:
    inputs = [f"{tag} {text}" if text else text for text in corpus.inputs] if tag else corpus.inputs
    return replace(corpus, inputs=inputs)


def joined(train: Corpus, parts: dict[str, Part]) -> Corpus:
    corpora = [train, *(part.train for part in parts.values())]
    inputs = [x for each in corpora for x in each.inputs]
    return Corpus(inputs, [x for each in corpora for x in each.targets])


def mixed_rows(members: list[np.ndarray], weights: list[float]) -> tuple[np.ndarray, int]:
    """Repeat each corpus's rows to its weight, and count the epochs of the first that this holds.

    Those are enough for the largest corpus to come once, so a short run sees a fresh sample of it.
    """
    shares = [len(members[0]) * weight for weight in weights]
    needed = max(len(rows) / share for rows, share in zip(members, shares, strict=True) if share)
    epochs = max(1, min(math.ceil(needed), int(_MOST_ROWS / sum(shares))))
    pairs = zip(members, shares, strict=True)
    return np.concatenate([x[_spread(len(x), round(epochs * n))] for x, n in pairs]), epochs


def _spread(size: int, count: int) -> np.ndarray:
    """Return `count` indices below `size`, each as often as any other to within one."""
    return np.arange(count if size else 0) * size // max(1, count)
