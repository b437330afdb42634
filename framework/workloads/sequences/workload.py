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
from framework.data.fingerprints import fingerprint_of
from framework.data.pixels.choosing import recorded_reading
from framework.data.pixels.reading import PLAIN
from framework.data.text.buckets import make_buckets
from framework.data.text.feed import TokenFeed
from framework.data.text.problem import Corpus
from framework.data.text.sequences import Codec
from framework.data.text.splits import open_corpora, open_problem
from framework.data.text.vocabulary import (
    Vocabulary,
    learn_vocabulary,
    recorded_vocabulary,
    vocabulary_record,
)
from framework.decoding.decoder import Decoder
from framework.engine_api.protocol import Runner
from framework.errors import UserError
from framework.evaluation.figures import Figure, Picture, Table
from framework.evaluation.metrics import describe
from framework.evaluation.text import score_text, score_tokens
from framework.runs.derived import read_derived
from framework.runs.lineage import describe_exposure, pretrained_digests
from framework.runs.weights import PortableWeights, read_weights
from framework.workloads.base import FORWARD_SHARE, Evaluation, SplitSizes, Workload
from framework.workloads.encoders.pixels import pixel_preprocessing, pixel_record
from framework.workloads.sequences.audit import audit_text
from framework.workloads.sequences.inference import trained_model
from framework.workloads.sequences.settings import Seq2SeqSettings, SequenceSettings

logger = logging.getLogger(__name__)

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
        vocabulary = self._vocabulary(problem.data_dir)
        self.split_record = problem.record
        self.derived = {"vocabulary": vocabulary_record(settings.dataset, vocabulary.stored())}
        self._codec = Codec(vocabulary, problem.modality, self._task.max_length, problem.patch)
        self.preprocessing = self._codec.stored()
        if problem.modality == "image":  # for the files that `decode` is given
            readings = {"": recorded_reading(settings.dataset) or PLAIN}
            self.derived |= pixel_record(readings)
            self.preprocessing |= pixel_preprocessing(readings)
        self.architecture = TransformerArchitecture(
            settings.model, len(vocabulary), problem.modality, problem.patch[0] * problem.patch[1]
        )
        self._feed = self._training_feed()
        micro_batch = -(-settings.batch_size // settings.micro_batches)
        self._pass = TokenFeed.one_pass(self._codec, held.corpus, micro_batch) if held else None
        buckets = self._feed.buckets
        self.schedule = Schedule.of(settings, Fraction(sum(bucket.steps for bucket in buckets)))
        kept = sum(len(bucket.members) for bucket in buckets)
        self.split_sizes = (
            SplitSizes(kept, len(held.corpus), held.name) if held else SplitSizes(kept, 0, None)
        )

    def identity(self) -> dict[str, Any]:
        return {
            "dataset (training data)": self._train.fingerprint(),
            "dataset (evaluation data)": self._eval.fingerprint() if self._eval else None,
            "dataset (vocabulary)": fingerprint_of(self._codec.vocabulary.stored()),
        }

    def train_feed(self, start: int, stop: int) -> TokenFeed:
        return self._feed.between(start, stop)

    def eval_feeds(self) -> dict[str, Stream]:
        return {} if self._pass is None else {"eval": self._pass}

    def evaluation_cost(self) -> float:
        assert self._pass is not None
        batches = len(self._pass) / self.settings.micro_batches
        beams = 0 if self._codec.modality == "none" else self._task.beam_size
        return _DECODER_COST + batches * (FORWARD_SHARE + _DECODING_COST * beams)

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
        scores = score_text(texts, corpus.targets)
        signed = [[describe(key).title, text] for key, text in scores.signatures.items()]
        for title, signature in signed if final else ():
            logger.info("%s, with beam %d: %s", title, search.beam_size, signature)
        figures = self._figures("outputs", "The first evaluation examples.", corpus, Output=texts)
        figures.append(Table("signatures", "sacreBLEU's.", ["Score", "Signature"], signed))
        return Evaluation(metrics | scores.metrics, figures)

    def input_figures(self) -> Sequence[Figure]:
        vocabulary, targets = self._codec.vocabulary, self._train.targets[:_SHOWN]
        pieces = [" · ".join(vocabulary.decode([i]) for i in vocabulary.encode(x)) for x in targets]
        return self._figures("inputs", "The first training examples.", self._train, Tokens=pieces)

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

    def _vocabulary(self, data_dir: Path) -> Vocabulary:
        dataset, source = self.settings.dataset, self.network_source()
        if source:  # whose embeddings mean nothing under another vocabulary
            return Codec.restore(read_weights(source).preprocessing).vocabulary
        record = read_derived(dataset.from_run).get("vocabulary", {})
        recorded = recorded_vocabulary(dataset, record)
        return recorded or learn_vocabulary(dataset, self._train, data_dir)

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

    def _training_feed(self) -> TokenFeed:
        settings, most = self.settings, self._task.max_length
        inputs, targets = self._codec.encode(self._train)
        blank = targets.lengths == 1
        if self._codec.modality == "text":
            blank |= inputs.lengths == 1
        long = ~blank & (np.maximum(inputs.lengths, targets.lengths) > most)
        reasons = {"with an empty side": blank, f"over task.max_length={most} tokens": long}
        usable = ~(blank | long)
        counts = " and ".join(f"{x.sum():,} {why}" for why, x in reasons.items() if x.any())
        if not usable.any():
            raise UserError(
                f"No training pair is left after dropping {counts}.\n"
                "Check the corpus, or raise task.max_length."
            )
        if counts:
            logger.warning("Of %s training pairs, dropped %s.", f"{len(usable):,}", counts)
        size = settings.batch_size
        buckets = make_buckets(inputs.lengths, targets.lengths, usable, size, self._task.buckets)
        return TokenFeed(
            inputs, targets, buckets, size, 0, 0, settings.seed, settings.micro_batches
        )
