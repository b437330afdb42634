"""Text to token ids and back. In Tandem's own vocabularies 0 is padding and 1 ends a sequence."""

import base64
import io
import logging
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, repeat
from pathlib import Path
from typing import Any

from framework.config.dataset import ProblemSettings
from framework.data.fingerprints import fingerprint_of
from framework.data.text.problem import Corpus
from framework.errors import UserError
from framework.files import write_bytes

logger = logging.getLogger(__name__)

PAD, EOS = 0, 1
_RESERVED = 2
_MOST_LINES = 2_000_000  # that SentencePiece is given to hold in memory
_LONGEST_LINE = 4192  # bytes; SentencePiece passes over a longer one
_LONGEST_WORD = _LONGEST_LINE // 4  # characters
_CACHED_FROM = 100_000  # characters; fewer are learnt from in a moment
_LEARNER = 2  # raise it when other pieces are learnt, so that none are taken from the cache


class Vocabulary(ABC):
    start, end = PAD, EOS  # the ids with which decoding begins and stops
    padding = PAD

    def fingerprint(self) -> str:
        return fingerprint_of(self.stored())

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def encode(self, text: str) -> list[int]:
        """Return the token ids, without the end-of-sequence token."""

    def sequence(self, text: str) -> list[int]:
        """Return the token ids as a network reads them."""
        return [*self.encode(text), self.end]

    def target(self, text: str) -> list[int]:
        """Return the token ids as a network writes them."""
        return self.sequence(text)

    @abstractmethod
    def names(self) -> list[str]:
        """Return a name for each id."""

    @abstractmethod
    def decode(self, ids: Sequence[int]) -> str:
        """Return the text. Reserved ids give none."""

    @abstractmethod
    def stored(self) -> dict[str, Any]:
        """Return JSON for `restore_vocabulary`."""

    def files(self) -> dict[str, bytes]:
        """Return files for other tools to read, by name."""
        return {}


class Bytes(Vocabulary):
    def __len__(self) -> int:
        return _RESERVED + 256

    def encode(self, text: str) -> list[int]:
        return [byte + _RESERVED for byte in text.encode()]

    def decode(self, ids: Sequence[int]) -> str:
        return bytes(i - _RESERVED for i in ids if i >= _RESERVED).decode(errors="replace")

    def names(self) -> list[str]:
        return ["<pad>", "<EOS>", *(f"{byte:02x}" for byte in range(256))]

    def stored(self) -> dict[str, Any]:
        return {"kind": "bytes"}


class Symbols(Vocabulary):
    """The words between spaces. The last id stands for any other."""

    def __init__(self, symbols: Sequence[str]) -> None:
        self._symbols = list(symbols)
        self._names = ["<pad>", "<EOS>", *symbols, "<unk>"]
        self._ids = {symbol: i for i, symbol in enumerate(symbols, _RESERVED)}

    def __len__(self) -> int:
        return len(self._names)

    def encode(self, text: str) -> list[int]:
        unknown = len(self) - 1
        return [self._ids.get(symbol, unknown) for symbol in text.split()]

    def decode(self, ids: Sequence[int]) -> str:
        return " ".join(self._names[i] for i in ids if i >= _RESERVED)

    def names(self) -> list[str]:
        return self._names

    def stored(self) -> dict[str, Any]:
        return {"kind": "symbols", "symbols": self._symbols}

    def files(self) -> dict[str, bytes]:
        return {"vocabulary.txt": "".join(f"{name}\n" for name in self._names).encode()}


class SentencePiece(Vocabulary):
    """SentencePiece's BPE. Nothing is normalised, and an unseen character is spelt in bytes."""

    def __init__(self, model: bytes) -> None:
        import sentencepiece

        self._model = model
        self._processor = sentencepiece.SentencePieceProcessor(model_proto=model)

    def __len__(self) -> int:
        return int(self._processor.vocab_size())

    def encode(self, text: str) -> list[int]:
        return list(self._processor.encode(text))

    def decode(self, ids: Sequence[int]) -> str:
        return str(self._processor.decode(list(ids)))

    def names(self) -> list[str]:
        return list(self._processor.id_to_piece(list(range(len(self)))))

    def stored(self) -> dict[str, Any]:
        return {"kind": "sentencepiece", "model": base64.b64encode(self._model).decode()}

    def files(self) -> dict[str, bytes]:
        return {"vocabulary.model": self._model}


def restore_vocabulary(stored: dict[str, Any]) -> Vocabulary:
    if stored["kind"] == "sentencepiece":
        return SentencePiece(base64.b64decode(stored["model"]))
    return Symbols(stored["symbols"]) if stored["kind"] == "symbols" else Bytes()


def written_vocabularies(folder: Path) -> Iterator[dict[str, Any]]:
    """Yield, as stored, each vocabulary whose `files()` the folder holds."""
    yield Bytes().stored()
    with suppress(OSError, ValueError):
        names = (folder / "vocabulary.txt").read_bytes().decode().split("\n")[:-1]
        yield Symbols(names[_RESERVED:-1]).stored()
    with suppress(OSError, RuntimeError):
        yield SentencePiece((folder / "vocabulary.model").read_bytes()).stored()


def vocabulary_record(settings: ProblemSettings, stored: dict[str, Any]) -> dict[str, Any]:
    """Return what a run keeps of its vocabulary: that, and the settings that it was learnt by."""
    return {"settings": [settings.vocabulary, settings.vocab_size], "stored": stored}


def recorded_vocabulary(settings: ProblemSettings, record: dict[str, Any]) -> Vocabulary | None:
    """Return the vocabulary of a `vocabulary_record`, unless these settings ask for another."""
    if record and record == vocabulary_record(settings, record["stored"]):
        return restore_vocabulary(record["stored"])
    return None


def learn_vocabulary(settings: ProblemSettings, train: Corpus, data_dir: Path) -> Vocabulary:
    """Learn one vocabulary for both sides. Equal corpora give equal vocabularies."""
    if settings.vocabulary == "bytes":
        return Bytes()
    lines = [text for text in (*train.inputs, *train.targets) if isinstance(text, str) and text]
    if settings.vocabulary == "symbols":
        counts = Counter(symbol for line in lines for symbol in line.split())
        frequent = sorted(counts, key=lambda symbol: (-counts[symbol], symbol))
        return Symbols(sorted(frequent[: settings.vocab_size - _RESERVED - 1]))
    if sum(map(len, lines)) < _CACHED_FROM:
        return SentencePiece(_learn_pieces(lines, settings.vocab_size))
    key = fingerprint_of(train.fingerprint(), settings.vocab_size, _LEARNER)
    path = data_dir / ".vocabularies" / f"{key}.model"
    with suppress(OSError, RuntimeError):
        if model := path.read_bytes():
            return SentencePiece(model)
    logger.info("Learning a vocabulary of %s pieces", f"{settings.vocab_size:,}")
    model = _learn_pieces(lines, settings.vocab_size)
    # Where the cache cannot be written, the next launch learns the same pieces again.
    with suppress(OSError):
        write_bytes(path, model)
    return SentencePiece(model)


def _word_counts(lines: list[str]) -> Iterator[str]:
    """Yield each word, a tab and its count. No piece spans two words, so that is all BPE needs.

    Text without spaces has a new word in each line. Of too many such, every nth stands for n.
    """
    counts: Counter[str] = Counter()
    for line in lines:
        counts.update(line.replace("\t", " ").split(" "))
    single = [word for word, count in counts.items() if count == 1]
    step = len(single) // _MOST_LINES + 1
    repeated = ((word, count) for word, count in counts.items() if count > 1)
    for word, count in chain(repeated, zip(single[::step], repeat(step))):
        for start in range(0, len(word), _LONGEST_WORD):
            yield f"{word[start : start + _LONGEST_WORD]}\t{count}"


def _learn_pieces(lines: list[str], size: int) -> bytes:
    import sentencepiece

    given: dict[str, Any] = {"sentence_iterator": iter(lines)}
    if len(lines) > _MOST_LINES or any(len(line.encode()) > _LONGEST_LINE for line in lines):
        given = {"sentence_iterator": _word_counts(lines), "input_format": "tsv"}
    model = io.BytesIO()
    try:
        sentencepiece.SentencePieceTrainer.train(
            **given,
            model_writer=model,
            model_type="bpe",
            vocab_size=size,
            hard_vocab_limit=False,
            byte_fallback=True,
            character_coverage=0.9999,
            normalization_rule_name="identity",
            remove_extra_whitespaces=False,
            pad_id=PAD,
            eos_id=EOS,
            unk_id=_RESERVED,
            bos_id=-1,
            num_threads=1,
            minloglevel=2,
        )
    except RuntimeError as error:
        raise UserError(
            f"No vocabulary of dataset.vocab_size={size} pieces can be learnt from this corpus.\n"
            "It needs 259 pieces and one for each character.\n"
            "Raise dataset.vocab_size, or use dataset.vocabulary=bytes."
        ) from error
    return model.getvalue()
