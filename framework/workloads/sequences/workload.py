"""The engine-neutral half of sequence-to-sequence training."""

import logging
import shlex
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from framework.architectures.transformer import TransformerArchitecture
from framework.arrays import Arrays
from framework.config.schedule import Schedule
from framework.config.values import typed
from framework.data.feed import Stream
from framework.data.pixels.choosing import recorded_reading
from framework.data.pixels.reading import PLAIN
from framework.data.text.buckets import make_buckets
from framework.data.text.feed import TokenFeed
from framework.data.text.mixing import joined, mixed_rows, open_parts
from framework.data.text.problem import Corpus
from framework.data.text.splits import open_corpora, open_problem
from framework.data.text.vocabulary import vocabulary_record
from framework.decoding.decoder import Decoder
from framework.engine_api.protocol import Runner
from framework.errors import UserError
from framework.evaluation.figures import Figure, Picture, Table
from framework.evaluation.metrics import describe
from framework.evaluation.text import score_text, score_tokens
from framework.runs.lineage import describe_exposure, pretrained_digests
from framework.runs.weights import PortableWeights
from framework.workloads.base import FORWARD_SHARE, Evaluation, SplitSizes, Workload
from framework.workloads.encoders.pixels import pixel_preprocessing, pixel_record
from framework.workloads.sequences.audit import audit_text
from framework.workloads.sequences.inference import trained_model
from framework.workloads.sequences.network import network_and_codec
from framework.workloads.sequences.settings import Seq2SeqSettings, SequenceSettings

logger = logging.getLogger(__name__)

_FEWEST_STEPS_APART = 20  # between checkpoints
_SHOWN = 12  # examples in the report
_SHOWN_COLUMNS = 1024  # of an image
# In training steps: decoding a batch's tokens one at a time, and building the network for that.
_DECODING_COST, _DECODER_COST = 2, 10


class SequenceToSequence(Workload):
    settings: SequenceSettings
    architecture: TransformerArchitecture
    unit = "tokens"
    audit = staticmethod(audit_text)

    def __init__(self, settings: SequenceSettings) -> None:
        assert isinstance(settings.task, Seq2SeqSettings)
        self.settings, self._task = settings, settings.task
        problem = open_problem(settings.dataset, settings.data_dir)
        self._train, held = open_corpora(problem, pretrained_digests(settings))
        self.understood = [*problem.understood(), *describe_exposure(settings, problem.record)]
        self._eval = held.corpus if held else None
        self._parts = open_parts(problem, self._train, self._eval)
        self._mixed = joined(self._train, self._parts) if self._parts else self._train
        self.architecture, self._codec = network_and_codec(
            settings, problem, self._mixed, self.network_source()
        )
        self.split_record = problem.record
        if not self.architecture.public:
            stored = self._codec.vocabulary.stored()
            self.derived = {"vocabulary": vocabulary_record(settings.dataset, stored)}
        self.preprocessing = self._codec.stored()
        if problem.modality == "image":  # for the files that `decode` is given
            readings = {"": recorded_reading(settings.dataset) or PLAIN}
            self.derived = {**self.derived, **pixel_record(readings)}
            self.preprocessing |= pixel_preprocessing(readings)
        self._feed, kept, epochs = self._training_feed()
        micro_batch = -(-settings.batch_size // settings.micro_batches)
        self._pass = TokenFeed.one_pass(self._codec, held.corpus, micro_batch) if held else None
        steps = sum(bucket.steps for bucket in self._feed.buckets)
        self.schedule = Schedule.of(settings, Fraction(steps, epochs))
        self.split_sizes = (
            SplitSizes(kept, len(held.corpus), held.name) if held else SplitSizes(kept, 0, None)
        )

    def identity(self) -> dict[str, Any]:
        return {
            "dataset (training data)": self._mixed.fingerprint(),
            "dataset (evaluation data)": self._eval.fingerprint() if self._eval else None,
            "dataset (vocabulary)": self._codec.vocabulary.fingerprint(),
        } | {
            f"dataset.mix.{name}": [part.weight, part.evaluation and part.evaluation.fingerprint()]
            for name, part in self._parts.items()
        }

    def steps_between_checkpoints(self) -> int:
        """Keep the newest few within a tenth of the run, so that they are worth averaging."""
        usual = super().steps_between_checkpoints()
        close = max(_FEWEST_STEPS_APART, self.schedule.steps // 40)
        return usual if self.architecture.public else min(usual, close)

    def train_feed(self, start: int, stop: int) -> TokenFeed:
        return self._feed.between(start, stop)

    def eval_feeds(self) -> dict[str, Stream]:
        return {} if self._pass is None else {"eval": self._pass}

    def evaluation_cost(self) -> float:
        assert self._pass is not None
        batches = len(self._pass) / self.settings.micro_batches
        beams = 0 if self._codec.modality == "none" else self._task.beam_size
        lines = self._pass.examples + sum(len(x.evaluation or ()) for x in self._parts.values())
        decoding = _DECODING_COST * beams * lines / self._pass.examples
        return _DECODER_COST + batches * (FORWARD_SHARE + decoding)

    def evaluate(self, outputs: dict[str, Arrays], runner: Runner, final: bool) -> Evaluation:
        assert self._pass is not None and self._eval is not None
        settings, corpus = self.settings, self._eval
        metrics = score_tokens(outputs["eval"], self._pass.targets.lengths)
        # A copy on one device, since a search must not wait for the other replicas.
        weights = PortableWeights(runner.weights(), self.architecture, self.preprocessing, ())
        model = trained_model(weights, settings.engine, settings.hardware)
        search = self._task.search()
        if self._codec.modality == "none":
            search.beam_size, search.temperature = 1, 1.0
            samples = Decoder(model, search).answers([""] * _SHOWN, "Samples")
            rows = [[answer.outputs[0].text] for answer in samples]
            return Evaluation(metrics, [Table("samples", "Sampled lines.", ["Output"], rows)])
        answers = Decoder(model, search).answers(corpus.inputs, str(self.split_sizes.eval_name))
        texts = [answer.outputs[0].text for answer in answers]
        scores = score_text(texts, corpus.targets, intervals=final)
        for name, part in self._parts.items():
            if other := part.evaluation:
                found = [
                    x.outputs[0].text for x in Decoder(model, search).answers(other.inputs, name)
                ]
                theirs = score_text(found, other.targets, intervals=final).metrics
                metrics |= {key.replace("/", f"/{name}/"): x for key, x in theirs.items()}
        signed = [[describe(key).title, text] for key, text in scores.signatures.items()]
        for title, signature in signed if final else ():
            logger.info("%s, with beam %d: %s", title, search.beam_size, signature)
        figures = self._figures("outputs", "The first evaluation examples.", corpus, Output=texts)
        figures.append(Table("signatures", "sacreBLEU's.", ["Score", "Signature"], signed))
        return Evaluation(metrics | scores.metrics, figures)

    def input_figures(self) -> Sequence[Figure]:
        vocabulary, targets = self._codec.vocabulary, self._train.targets[:_SHOWN]
        pieces = [" · ".join(vocabulary.decode([i]) for i in vocabulary.encode(x)) for x in targets]
        caption = f"The first training examples, in a vocabulary of {len(vocabulary):,} tokens."
        return self._figures("inputs", caption, self._train, Tokens=pieces)

    def files(self) -> dict[str, bytes]:
        return self._codec.vocabulary.files()

    def advice(self, folder: Path) -> list[str]:
        command = f"python -m recipes.decode {typed('run', folder)}"
        if self.settings.engine == "tensorflow":
            command += " engine=tensorflow"
        if self._codec.modality == "image":
            return ["To read the evaluation images:", f"  {command} decode.num_samples=10"]
        corpus = self._eval or self._train
        words = corpus.inputs[0].split()[:30] or corpus.targets[0].split()[:2]
        line = "".join(filter(str.isprintable, " ".join(words)))
        return [
            "To decode a line (without `echo`, type your own):",
            f"  echo {shlex.quote(line)} | {command} input=-",
        ]

    def _figures(self, name: str, caption: str, corpus: Corpus, **more: list[str]) -> list[Figure]:
        columns = {"Input": corpus.inputs} if self._codec.modality == "text" else {}
        columns |= {"Target": corpus.targets} | more
        rows = [list(row) for row in zip(*(x[:_SHOWN] for x in columns.values()), strict=True)]
        figures: list[Figure] = [Table(name, caption, list(columns), rows)]
        if self._codec.modality == "image":
            strips = [strip[:, :_SHOWN_COLUMNS] for strip in corpus.inputs[:_SHOWN]]
            width = max(strip.shape[1] for strip in strips)
            sheet = np.vstack([np.pad(x, ((1, 1), (0, width - x.shape[1]))) for x in strips])
            sheet = np.dstack([sheet.repeat(4, 0).repeat(4, 1)] * 3)
            figures.append(Picture(f"{name}_images", caption, sheet))
        return figures

    def _training_feed(self) -> tuple[TokenFeed, int, int]:
        """Return the feed, its distinct pairs, and the epochs in one pass over it."""
        settings, most = self.settings, self._task.max_length
        codec, corpus = self._codec, self._mixed
        inputs, targets = codec.encode(corpus)
        blank = targets.lengths <= len(codec.tokens(""))
        if codec.modality == "text":
            blank |= np.array([not text.strip() for text in corpus.inputs])
        long = ~blank & (np.maximum(inputs.lengths, targets.lengths) > most)
        reasons = {"with an empty side": blank, f"over task.max_length={most} tokens": long}
        usable = ~(blank | long)
        counts = " and ".join(f"{x.sum():,} {why}" for why, x in reasons.items() if x.any())
        if not usable[: len(self._train)].any():
            raise UserError(
                f"No training pair is left after dropping {counts}.\n"
                "Check the corpus, or raise task.max_length."
            )
        if counts:
            logger.warning("Of %s training pairs, dropped %s.", f"{len(usable):,}", counts)
        size, kept, epochs = settings.batch_size, int(usable.sum()), 1
        if parts := self._parts.values():
            ends = np.cumsum([len(self._train), *(len(part.train) for part in parts)])
            rows = np.flatnonzero(usable)
            members = np.split(rows, rows.searchsorted(ends[:-1]))
            rows, epochs = mixed_rows(members, [1.0, *(part.weight for part in parts)])
            inputs, targets, usable = inputs.take(rows), targets.take(rows), usable[rows]
        buckets = make_buckets(inputs.lengths, targets.lengths, usable, size, self._task.buckets)
        feed = TokenFeed(
            inputs, targets, buckets, size, 0, 0, settings.seed, settings.micro_batches
        )
        return feed, kept, epochs
