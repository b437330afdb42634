"""Scoring a classifier by its predictions, and an encoder by kNN and a linear probe."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from framework.arrays import Arrays
from framework.config.values import applies_only
from framework.data.source import Source
from framework.data.targets import CLASS, NUMBER
from framework.errors import UserError, listed
from framework.evaluation.figures import Picture
from framework.evaluation.findings import FINDINGS
from framework.evaluation.knn import knn_accuracy
from framework.evaluation.pictures import png_bytes
from framework.evaluation.probe import fit_probe
from framework.evaluation.topk import rank_metrics
from framework.runs.locations import saved_config
from framework.runs.outputs import write_csv, writing
from framework.runs.weights import PortableWeights
from framework.workloads.encoders.cache import cached_outputs
from framework.workloads.encoders.class_numbers import matched, takes_indices, warn_if_by_chance
from framework.workloads.encoders.model import ImageModel, image_model
from framework.workloads.encoders.scoring import scored, truth_for
from framework.workloads.encoders.workload import examples_of
from framework.workloads.inference.commands import EvaluateSettings
from framework.workloads.inference.inputs import (
    file_names,
    images_for,
    labels_of,
    rows_of,
)
from framework.workloads.inference.run_data import RunData
from framework.workloads.inference.source import is_self_supervised
from framework.workloads.inference.unseen import open_unseen, tell

_PROBE_EXAMPLES, _KNN_K, _KNN_TEMPERATURE = 50_000, 20, 0.1
_FILES = (
    *("result.json", "predictions.csv", "classes.csv"),
    *("confusion.png", "mistakes.png", "predicted.png"),
)
_Rows = Iterator[list[object]]

_log = logging.getLogger(__name__)


def evaluate(
    settings: EvaluateSettings, weights: PortableWeights | None, folder: Path
) -> tuple[dict[str, float], dict[str, Any]]:
    """Return the metrics and their method. A classifier's predictions go into `folder`."""
    model = image_model(settings, weights)
    task, probe = saved_config(settings.run).get("task", {}), settings.probe.enabled
    run = RunData(settings, settings.dataset, images_for(weights))
    if model.target.kind != CLASS:
        return _evaluate_targets(settings, model, run, folder)
    wanted = is_self_supervised(settings) if probe is None else probe
    unseen = open_unseen(run, whole=not wanted, apart=wanted)
    classes, has_train = unseen.data.eval[""].classes, bool(unseen.data.train())
    model = matched(model, classes, has_train, insist=probe is False)
    # A few numbers with a training split may yet be the dataset's own, so they get both scores.
    in_doubt = has_train and takes_indices(model) and len(classes) < len(model.classes)
    if probe is None and not wanted and (in_doubt or _lacking(model, unseen.data.eval[""])):
        unseen, wanted = open_unseen(run, apart=True), True
    tell(run, unseen)
    rows, train = unseen.kept[""], unseen.data.train().get("")
    source = rows_of(unseen.data.eval[""], rows)
    lacking = _lacking(model, source)
    if probe is None:
        probe = bool(lacking) or (wanted and train is not None)
    _check_scorable(model, train, lacking, probe)
    _log.info("Evaluating %s on %s (%d images).", model.title, unseen.data.eval_name, len(source))
    if lacking and model.classes:
        _log.info("It lacks the classes %s, so only its features are scored.", listed(lacking))

    outputs = cached_outputs(settings, model, source)
    metrics: dict[str, float] = {"eval/count": len(source)}
    details = unseen.details() | {"preprocessing": model.preprocessing}
    probed: dict[str, float] = {}
    if probe:
        assert train is not None
        probed, details["probe"] = _probe(settings, model, train, outputs, task)
    _clear(folder)
    if not lacking:
        scores, details[FINDINGS] = _score(model, source, rows, outputs, folder)
        metrics |= scores
        warn_if_by_chance(model, scores)
    return probed | metrics, details


def _evaluate_targets(
    settings: EvaluateSettings, model: ImageModel, run: RunData, folder: Path
) -> tuple[dict[str, float], dict[str, Any]]:
    """Score a model of several labels or of numbers, on those of them that the data has."""
    applies_only("models of classes, and encoders", "probe.enabled", settings.probe.enabled or None)
    tell(run, unseen := open_unseen(run, whole=True))
    rows = unseen.kept[""]
    source = rows_of(unseen.data.eval[""], rows)
    is_single = model.target.kind == NUMBER and len(model.classes) == len(source.classes) == 1
    if is_single and model.classes != source.classes:
        _log.info("Its %s is scored against the dataset's %s.", *model.classes, *source.classes)
        model = replace(model, classes=source.classes)
    lacking = [name for name in source.classes if name not in model.classes]
    if len(lacking) == len(source.classes):
        raise UserError(
            f"{model.title} predicts {listed(model.classes)}, and the dataset has "
            f"{listed(source.classes) or 'no labels'}.\n"
            "Name them alike in its table, and choose its columns with dataset.label_key."
        )
    _log.info("Evaluating %s on %s (%d images).", model.title, unseen.data.eval_name, len(source))
    if lacking:
        _log.warning("It does not predict %s, which is not scored.", listed(lacking))
    outputs = cached_outputs(settings, model, source)
    _clear(folder)
    metrics, findings = _score(model, source, rows, outputs, folder)
    details = unseen.details() | {"preprocessing": model.preprocessing, FINDINGS: findings}
    return {"eval/count": len(source)} | metrics, details


def _clear(folder: Path) -> None:
    """Remove the files of an earlier evaluation."""
    for name in _FILES:
        (folder / name).unlink(missing_ok=True)


def _lacking(model: ImageModel, source: Source) -> list[str]:
    """Return the classes of the source's examples that the model cannot predict."""
    if not source.classes:
        raise UserError(
            "The dataset has no labels, so there is nothing to score.\n"
            "Put each class's images in a folder of its own, or use recipes.predict. For several "
            "labels or numbers, fit a model with recipes.classify task=linear_eval."
        )
    unknown = np.flatnonzero(model.labels_for(source.classes) < 0)
    if 0 < len(unknown) < len(source.classes):
        unknown = np.intersect1d(unknown, labels_of(source))
    return [source.classes[label] for label in unknown]


def _check_scorable(
    model: ImageModel, train: Source | None, lacking: list[str], probe: bool
) -> None:
    if lacking and not probe:
        raise UserError(
            f"{model.title} cannot predict {listed(lacking)}, so only a probe could score it.\n"
            "Leave out probe.enabled=false."
        )
    if probe and train is None:
        why = f"{model.title} cannot predict {listed(lacking)}. " if lacking else ""
        raise UserError(
            f"{why}kNN and a linear probe need a training and an evaluation split, and the dataset "
            "has only one.\nAdd the other, or set dataset.train_split and dataset.eval_split."
        )


def _score(
    model: ImageModel, source: Source, ids: np.ndarray, outputs: Arrays, folder: Path
) -> tuple[dict[str, float], list[str]]:
    """Write the tables and the pictures, and return the metrics and the findings.

    `ids` has each example's index in its split.
    """
    rows = _class_rows if model.target.kind == CLASS else _target_rows
    write_csv(folder / "predictions.csv", rows(model, source, ids, outputs))
    result = scored(model.target, model.classes, outputs, source)
    if not (metrics := result.metrics()):
        return {}, []
    write_csv(folder / "classes.csv", result.class_rows())
    in_words = scored(model.target, model.descriptions or model.classes, outputs, source)
    for figure in in_words.figures(examples_of(source, model.policy)):
        if isinstance(figure, Picture):
            with writing(folder / f"{figure.name}.png") as partial:
                partial.write_bytes(png_bytes(figure.image))
    added, findings = in_words.verdict()
    return metrics | added, findings


def _class_rows(model: ImageModel, source: Source, ids: np.ndarray, outputs: Arrays) -> _Rows:
    truths = (*model.classes, "")
    columns = (outputs[key].tolist() for key in ("label", "predicted", "probability"))
    yield ["file", *model.prediction_columns(), "truth", "index"]
    for name, index, label, *answer in zip(file_names(source), ids.tolist(), *columns, strict=True):
        yield [name, *model.cells(*answer), truths[label], index]


def _target_rows(model: ImageModel, source: Source, ids: np.ndarray, outputs: Arrays) -> _Rows:
    """Give each label's probability or each number, and then their truths."""
    values = np.hstack(
        [model.target.predictions(outputs["logits"]), truth_for(model.classes, source)]
    )
    yield ["file", *model.classes, *(f"truth_{name}" for name in model.classes), "index"]
    for name, index, row in zip(file_names(source), ids.tolist(), values, strict=True):
        yield [name, *("" if np.isnan(x) else float(f"{x:.7g}") for x in row), index]


def _probe(
    settings: EvaluateSettings, model: ImageModel, train: Source, held_out: Arrays, task: dict
) -> tuple[dict[str, float], dict[str, float]]:
    """Score features by kNN and a linear probe. `task` holds the run's kNN settings, if any."""
    probe = settings.probe
    examples = train.sample(probe.examples or task.get("knn_bank", _PROBE_EXAMPLES))
    k = probe.knn_k or task.get("knn_k", _KNN_K)
    temperature = probe.knn_temperature or task.get("knn_temperature", _KNN_TEMPERATURE)
    bank = cached_outputs(settings, model, examples)
    features, known = bank["features"], bank["source_label"]
    if len(np.unique(known[known >= 0])) < 2:
        raise UserError(
            f"The {len(examples)} training examples hold fewer than two classes.\n"
            "Use more of them: see probe.examples and dataset.train_split."
        )
    linear = fit_probe(features, known, len(train.classes), probe.l2)
    queries = held_out["features"], held_out["source_label"]
    metrics = rank_metrics(linear.ranks(*queries), "linear_")
    metrics["eval/classes"] = len(train.classes)
    metrics["eval/knn_top1"] = knn_accuracy(features, known, *queries, k=k, temperature=temperature)
    return metrics, {
        "examples": len(examples),
        "knn_k": k,
        "knn_temperature": temperature,
        "l2": linear.l2,
    }
