"""The audit of a corpus: lengths, blanks, repeats, overlap and alignment."""

import re
from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from framework.audit.findings import EVAL, TEST, TRAIN, Audit, Case, Finding, open_test, spread
from framework.data.overlap import noted_overlap
from framework.data.spans import evenly_spaced
from framework.data.text.parallel import Parallel
from framework.data.text.problem import Corpus, plain
from framework.data.text.sequences import Codec
from framework.data.text.splits import open_corpora, open_problem
from framework.evaluation.figures import Picture, Table
from framework.evaluation.pictures import captioned_sheet
from framework.workloads.sequences.network import network_and_codec
from framework.workloads.sequences.settings import Seq2SeqSettings, SequenceSettings

_SHOWN = 16
_LOPSIDED, _SHORT = 3, 5  # one side is so many times the other, plus so many tokens
_STRETCH = 200  # pairs, over which the two sides' lengths should rise and fall together
_LONGEST_QUOTE = 300


class _Split(NamedTuple):
    name: str
    corpus: Corpus
    lengths: dict[str, np.ndarray]  # of each side in positions, a text's end included

    def cases(self, chosen: np.ndarray) -> list[Case]:
        return [self.case(row) for row in np.flatnonzero(chosen).tolist()]

    def case(self, row: int, detail: str = "") -> Case:
        sides = self.corpus.inputs[row], self.corpus.targets[row]
        quoted = " | ".join(x[:_LONGEST_QUOTE] for x in sides if isinstance(x, str) and x)
        return Case(self.name, f"{self.name} example {row + 1}", f"{detail}{quoted}")


def audit_text(settings: SequenceSettings) -> Audit:
    assert isinstance(settings.task, Seq2SeqSettings)
    problem = open_problem(settings.dataset, data_dir := settings.data_dir)
    train, held_out = open_corpora(problem)
    corpora = {TRAIN: train} | ({EVAL: held_out.corpus} if held_out else {})
    whole, test = open_test(
        settings.dataset, lambda own: open_corpora(open_problem(own, data_dir))
    ) or (train, None)
    # A user's class may return another split when asked for test.
    known = {each.fingerprint() for each in (whole, *corpora.values())}
    if test and test.corpus.fingerprint() not in known:
        corpora[TEST] = test.corpus
    _, codec = network_and_codec(settings, problem, train, settings.init_from)
    splits = [_Split(name, corpus, _lengths(corpus, codec)) for name, corpus in corpora.items()]

    audit = Audit({s.name: len(s.corpus) for s in splits}, held_out.name if held_out else None)
    audit.understood = problem.understood()
    audit.tables.append(_length_table(splits, len(codec.vocabulary)))
    _judge_lengths(audit, splits, codec)
    _judge_repeats(audit, splits, codec.modality)
    _judge_vocabulary(audit, splits[1:], codec)
    if isinstance(problem, Parallel) and codec.modality == "text":
        _judge_pairs(audit, splits)
    _preview(audit, train, codec)
    return audit


def _lengths(corpus: Corpus, codec: Codec) -> dict[str, np.ndarray]:
    lengths = {"target": np.array([len(codec.tokens(text)) for text in corpus.targets])}
    if codec.modality == "none":
        return lengths
    return {"input": np.array([len(codec.source(item)) for item in corpus.inputs])} | lengths


def _length_table(splits: Sequence[_Split], vocab_size: int) -> Table:
    rows = [
        [
            *(split.name, side, f"{len(lengths):,}", f"{lengths.sum():,}", spread(lengths)),
            f"{np.percentile(lengths, 99, method='higher'):,}",
        ]
        for split in splits
        for side, lengths in split.lengths.items()
    ]
    caption = (
        f"In tokens of a vocabulary of {vocab_size:,}, the end of each text included. "
        "A length is the least / the median / the most."
    )
    columns = ["split", "side", "examples", "tokens", "length", "99% are within"]
    return Table("lengths", caption, columns, rows)


def _judge_lengths(audit: Audit, splits: Sequence[_Split], codec: Codec) -> None:
    blank, long = [], []
    for split in splits:
        texts = [
            x for side, x in split.lengths.items() if (side, codec.modality) != ("input", "image")
        ]
        blank += split.cases(np.min(texts, axis=0) == 1)
        long += split.cases(np.max(list(split.lengths.values()), axis=0) > codec.max_length)
    message = "Examples with an empty side: {n}. Training drops them, and evaluation scores them."
    audit.add("warning", "blank", blank, message)
    message = (
        f"Examples over task.max_length={codec.max_length} tokens: {{n}}. Training drops them."
    )
    audit.add("warning", "long", long, message)


def _judge_repeats(audit: Audit, splits: Sequence[_Split], modality: str) -> None:
    """Texts count as the same whatever their case and spacing."""
    pairs: dict[Hashable, int] = {}  # of training, each with its first row
    inputs: dict[Hashable, int] = {}
    duplicates, seen_inputs = [], []
    leaks: dict[bool, list[Case]] = {True: [], False: []}  # by whether a run leaves them out
    for split in splits:
        corpus, causes, left_out = noted_overlap(split.corpus)
        leaks[left_out] += [split.case(row, f"{causes[row]}: ") for row in sorted(causes)]
        for row, pair in enumerate(
            zip(map(_key, corpus.inputs), map(_key, corpus.targets), strict=True)
        ):
            if row in causes or not pair[1] or not (pair[0] or modality == "none"):
                continue
            if split.name == TRAIN:
                inputs.setdefault(pair[0], row)
                if (first := pairs.setdefault(pair, row)) != row:
                    duplicates.append(split.case(row, f"as example {first + 1}: "))
            elif pair[0] and pair[0] in inputs:
                seen_inputs.append(split.case(row, f"as training example {inputs[pair[0]] + 1}: "))
    audit.add_leaks(leaks[True], leaks[False])
    message = "Held-out inputs that training has, with another target: {n}."
    audit.add("warning", "near_leak", seen_inputs, message)
    audit.add("note", "duplicate", duplicates, "Training examples that repeat another: {n}.")


def _key(item: Any) -> Hashable:
    return plain(item) if isinstance(item, str) else item.tobytes()


def _judge_vocabulary(audit: Audit, held_out: Sequence[_Split], codec: Codec) -> None:
    vocabulary = codec.vocabulary
    lost = [
        split.case(row)
        for split in held_out
        for row, text in enumerate(split.corpus.targets)
        if vocabulary.decode(vocabulary.encode(text)).split() != text.split()
    ]
    message = (
        "Held-out targets that the vocabulary cannot spell: {n}. Try dataset.vocabulary=bytes."
    )
    audit.add("warning", "unknown_symbol", lost, message)


def _judge_pairs(audit: Audit, splits: Sequence[_Split]) -> None:
    lopsided, copied = [], []
    for split in splits:
        lengths = np.stack(list(split.lengths.values()))
        short, long = lengths.min(axis=0), lengths.max(axis=0)
        lopsided += split.cases((short > 1) & (long > _LOPSIDED * short + _SHORT))
        pairs = zip(split.corpus.inputs, split.corpus.targets, strict=True)
        copied += split.cases(
            np.array([bool(source) and source == target for source, target in pairs])
        )
        if (row := _out_of_line(lengths)) is not None:
            message = (
                f"From about {split.name} example {row + 1:,}, the lengths of the two sides no "
                "longer go together. Look for a missing or extra line near there."
            )
            audit.findings.append(Finding("warning", "out_of_line", message, [split.case(row)]))
    message = f"Pairs with one side over {_LOPSIDED} times as long as the other: {{n}}."
    audit.add("note", "lopsided", lopsided, message)
    audit.add("note", "copied", copied, "Pairs whose target is their input: {n}.")


def _out_of_line(lengths: np.ndarray) -> int | None:
    """Find the first row of a stretch whose inputs fit nearby rows' targets, not their own."""
    for start in range(0, lengths.shape[1] - _STRETCH // 2, _STRETCH):
        inputs, targets = np.log(lengths[:, start : start + _STRETCH])
        fits = {
            shift: _correlation(inputs, np.roll(targets, shift))
            for shift in (0, 1, -1, 2, -2, 3, -3)
        }
        best = max(fits, key=lambda shift: fits[shift])
        if fits[best] > max(0.5, fits[0] + 0.3):
            # The break lies where the shifted targets begin to fit better.
            inputs, targets = np.log(lengths[:, : start + _STRETCH])
            offset = np.median(inputs) - np.median(targets)
            own, shifted = (np.abs(inputs - np.roll(targets, x) - offset) for x in (0, best))
            return int(np.argmin(np.cumsum(own - shifted)))
    return None


def _correlation(a: np.ndarray, b: np.ndarray) -> float:
    return float(np.corrcoef(a, b)[0, 1]) if np.ptp(a) and np.ptp(b) else 0.0


def _preview(audit: Audit, train: Corpus, codec: Codec) -> None:
    shown = train.take(evenly_spaced(len(train), _SHOWN))
    sides = {"input": shown.inputs} if codec.modality == "text" else {}
    sides["target"] = shown.targets
    rows = [[_pieces(text, codec) for text in texts] for texts in zip(*sides.values(), strict=True)]
    caption = (
        "Training examples as the network gets them, with a dot where a word is cut into tokens."
    )
    audit.tables.append(Table("tokens", caption, list(sides), rows))
    if codec.modality == "image":
        widest = max(image.shape[1] for image in shown.inputs)
        images = np.stack([np.pad(x, ((0, 0), (0, widest - x.shape[1]))) for x in shown.inputs])
        sheet = captioned_sheet(images[..., None].repeat(3, axis=-1), shown.targets)
        audit.pictures.append(Picture("contact_sheet", "Training inputs and targets.", sheet))


def _pieces(text: str, codec: Codec) -> str:
    """Show the tokens. One that is half of a character is joined to the next."""
    ids = codec.vocabulary.encode(text)[: codec.max_length]
    whole = codec.vocabulary.decode(ids)
    starts = (codec.vocabulary.decode(ids[:count]) for count in range(len(ids) + 1))
    cuts = sorted({len(start) for start in starts if whole.startswith(start)})
    return re.sub(r"·(?=\s)", "", "·".join(whole[a:b] for a, b in pairwise(cuts)))
