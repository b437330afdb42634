"""Putting a Transformer to use: loading it, and scoring it on any problem as its run did."""

import logging
from contextlib import nullcontext, suppress
from dataclasses import fields, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import numpy as np

from framework.architectures.encoders import PUBLIC_MODELS
from framework.architectures.transformer import TransformerSettings
from framework.arrays import Arrays, concatenate_pass
from framework.config.dataset import DatasetSettings, ProblemSettings
from framework.config.schema import HardwareSettings
from framework.data.feed import Shard
from framework.data.split_record import read_record
from framework.data.text.feed import TokenFeed
from framework.data.text.former_tsv import is_former, reading_as_formerly
from framework.data.text.problem import Corpus
from framework.data.text.sequences import Codec
from framework.data.text.splits import open_corpora, open_problem, open_split
from framework.data.train_and_eval import eval_split_name
from framework.decoding.decoder import Decoder
from framework.decoding.search import Model, Step, Stepper, TopTokens
from framework.engine_api.loading import load_engine
from framework.errors import NoSuchSplit, UserError
from framework.evaluation.text import score_text, score_tokens
from framework.runs.checkpoints import DAMAGE, newest_first, read_checkpoint, step_of
from framework.runs.loading import build_trained
from framework.runs.locations import folder_of, saved_config
from framework.runs.weights import PortableWeights
from framework.workloads.inference.commands import EvaluateSettings, ExportSettings
from framework.workloads.inference.run_data import Data, RunData
from framework.workloads.inference.settings import InferenceSettings
from framework.workloads.inference.source import check_finite, title_of
from framework.workloads.inference.unseen import Unseen, open_unseen, tell
from framework.workloads.sequences.network import published
from framework.workloads.sequences.settings import Seq2SeqSettings

_log = logging.getLogger(__name__)

_WIDEST_AVERAGE = 0.25  # of a run's steps; beyond that, the oldest weights drag the mean down
_TOKENS = 2048  # in a teacher-forced batch
_INPUTS = {"text": "text", "image": "images", "none": "no inputs"}


def _decode_instead(settings: InferenceSettings, weights: PortableWeights | None) -> NoReturn:
    raise UserError(
        f"run={settings.run} holds a transformer, which recipes.{settings.recipe} cannot use.\n"
        "Use python -m recipes.decode run=RUN input=FILE output=FILE."
    )


predict = _decode_instead


def prepare_export(settings: ExportSettings, weights: PortableWeights | None) -> NoReturn:
    raise UserError(
        f"run={settings.run} holds a transformer, which format={settings.format} is not for.\n"
        "Use format=ctranslate2, or for a fine-tuned public model also format=huggingface."
    )


def evaluate(
    settings: EvaluateSettings, weights: PortableWeights | None, folder: Path
) -> tuple[dict[str, float], dict[str, Any]]:
    """Return the metrics, and how they were computed. The search is the run's own."""
    assert weights
    dataset = settings.dataset
    unseen = unseen_text(settings, dataset, weights.preprocessing["modality"])
    name, corpus = unseen.data.eval_name, unseen.data.eval[""].take(unseen.kept[""])
    precision = settings.chosen_precision()
    model = trained_model(weights, settings.engine, settings.hardware, precision)
    feed = TokenFeed.one_pass(model.codec, corpus, _TOKENS)
    batches = [
        model.stepper.teacher_forced(batch) | {"id": batch["id"], "mask": batch["mask"]}
        for batch in feed.batches(Shard(), 1, 0)
    ]
    forced = concatenate_pass(batches, len(corpus))
    check_finite(title_of(settings), name, forced["nll"])
    metrics = score_tokens(forced, feed.targets.lengths)
    if model.codec.modality == "none":
        return metrics, unseen.details()
    saved, known = saved_config(settings.run).get("task") or {}, fields(Seq2SeqSettings)
    search = Seq2SeqSettings(**{f.name: saved[f.name] for f in known if f.name in saved}).search()
    search.batch_size = settings.batch_size
    search.check()
    decoder = Decoder(checked(model, title_of(settings)), search)
    texts = [each.outputs[0].text for each in decoder.answers(corpus.inputs, name)]
    scores = score_text(texts, corpus.targets, intervals=True)
    details = unseen.details() | {"beam_size": search.beam_size, "signatures": scores.signatures}
    return metrics | scores.metrics, details


def unseen_text(settings: InferenceSettings, dataset: DatasetSettings, modality: str) -> Unseen:
    """Open a problem's evaluation split, for a model that reads inputs of that kind."""
    run = RunData(settings, dataset, partial(_open, modality))
    with reading_as_formerly() if _is_former_corpus(run) else nullcontext():
        unseen = open_unseen(run)
    if not unseen.kept:
        raise UserError(
            f"dataset={dataset.name} has no evaluation split.\n"
            f"Set dataset.eval_split to one of: {unseen.data.eval_name}."
        )
    tell(run, unseen)
    trained = saved_config(settings.run).get("dataset") or {}
    source, target = trained.get("source"), trained.get("target")
    asked = getattr(dataset, "source", None), getattr(dataset, "target", None)
    if source != target and asked == (target, source) and not trained.get("mix"):
        _log.warning(
            "This run learnt %s to %s, but is given %s to %s, so its scores will be near 0. "
            "A run translates in one direction.",
            *(source, target, *asked),
        )
    return unseen


def _is_former_corpus(run: RunData) -> bool:
    """Tell whether the data is the corpus of a run of format 1, wherever it lies now."""
    if run.record and is_former(read_record(run.record)):
        with suppress(UserError):
            return run.is_inherited or run.is_own(run.open(run.as_recorded(run.dataset)))
    return False


def _open(modality: str, dataset: DatasetSettings, data_dir: str) -> Data:
    """Without an evaluation split, the name lists the splits that there are."""
    if not isinstance(dataset, ProblemSettings):
        dataset = ProblemSettings(**vars(dataset))
    problem = open_problem(dataset, data_dir)
    if problem.modality != modality:
        raise UserError(
            f"dataset={dataset.name} has {_INPUTS[problem.modality]}, and this model takes "
            f"{_INPUTS[modality]}.\nChoose another dataset."
        )

    @cache
    def train() -> dict[str, Corpus]:
        try:
            return {"": open_split(problem, dataset.train_split, "dataset.train_split").corpus}
        except NoSuchSplit:
            return {}

    if (name := eval_split_name(problem)) is None:
        return Data(problem.choices(), {}, train)
    split = None if dataset.allow_overlap or not train() else open_corpora(problem)[1]
    split = split or open_split(problem, name, "dataset.eval_split")
    return Data(split.name, {"": split.corpus}, train)


def trained_model(
    weights: PortableWeights, engine: str, hardware: HardwareSettings, precision: str | None = None
) -> Model:
    """Load a model on one device, in its weights' precision unless another is given."""
    try:
        codec = Codec.restore(weights.preprocessing)
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise UserError(
            "The vocabulary inside these weights is damaged.\nCopy them again from their run."
        ) from error
    device = load_engine(engine).start(hardware)
    network = build_trained(weights, engine, precision)
    return Model(codec, load_engine(engine).stepper(network, device))


def public_model(
    name: str, options: dict[str, Any], hardware: HardwareSettings, precision: str | None
) -> Model:
    """Load an encoder-decoder as it was published."""
    chosen = TransformerSettings(
        PUBLIC_MODELS["huggingface"], name, pretrained=True, options=options
    )
    (architecture, vocabulary), engine = published(chosen), load_engine("lightning")
    device = engine.start(hardware)
    network = engine.build_network(architecture, 0, precision or "float32")
    return Model(Codec(vocabulary, "text", vocabulary.limit), engine.stepper(network, device))


def checked(model: Model, title: str) -> Model:
    """Return the model with a step that refuses outputs which are not finite."""
    return model._replace(stepper=_Checked(model.stepper, title))


class _Checked(NamedTuple):
    stepper: Stepper
    title: str

    def begin(self, inputs: np.ndarray, lengths: np.ndarray) -> Step:
        step = self.stepper.begin(inputs, lengths)

        def checked_step(parents: np.ndarray, tokens: np.ndarray, top: int) -> TopTokens:
            log_probs, ids = step(parents, tokens, top)
            check_finite(self.title, "an input", log_probs.max(1))  # a banned token has -inf
            return log_probs, ids

        return checked_step

    def teacher_forced(self, batch: Arrays) -> Arrays:
        outputs = self.stepper.teacher_forced(batch)
        check_finite(self.title, "a pair", outputs["nll"])
        return outputs


def averaged(weights: PortableWeights, run: str, count: int) -> PortableWeights:
    """Return the weights, or for a count above 1 the mean of the run's newest checkpoints."""
    if count == 1:
        return weights
    folder = folder_of(run)
    arrays = average_checkpoints(folder, count)
    steps = [step_of(path) or 0 for path in newest_first(folder)[:count]]
    if steps[0] - steps[-1] > _WIDEST_AVERAGE * steps[0]:
        _log.warning(
            "average=%d reaches back from step %d to step %d, whose weights are probably much "
            "worse. Compare with a smaller average, or with none.",
            *(count, steps[0], steps[-1]),
        )
    origin = f"the mean of steps {', '.join(map(str, steps))}, from {folder}"
    return replace(weights, arrays=arrays, origin=origin)


def average_checkpoints(run: Path, count: int) -> Arrays:
    """Return the mean of the weights in a run's newest checkpoints."""
    paths = newest_first(run)[:count]
    if len(paths) < count:
        raise UserError(
            f"average={count}, but {run} has {len(paths)} checkpoint(s).\n"
            "Average fewer, or train with a higher keep_checkpoints or a lower checkpoint_every."
        )
    totals: Arrays = {}
    for path in paths:
        try:
            weights = read_checkpoint(path).weights
        except (OSError, *DAMAGE) as error:
            raise UserError(f"{path} cannot be read: {error}.\nLeave average out.") from error
        totals = {name: x.astype(np.float64) + totals.get(name, 0) for name, x in weights.items()}
    return {name: (totals[name] / count).astype(x.dtype) for name, x in weights.items()}
