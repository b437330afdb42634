"""Putting an encoder or a classifier to use."""

import logging
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from framework.config.network import Architecture
from framework.config.values import applies_only
from framework.data.sources.files import FileSource
from framework.engine_api.engine import ExportSpec
from framework.engine_api.loading import load_engine
from framework.errors import UserError
from framework.runs.loading import build_trained
from framework.runs.outputs import Outputs, write_csv
from framework.runs.weights import PortableWeights
from framework.workloads.encoders.model import ImageModel, features_and_logits, image_model
from framework.workloads.encoders.scores import evaluate
from framework.workloads.inference.commands import ExportSettings, PredictSettings
from framework.workloads.inference.inputs import file_names, image_files, input_reading
from framework.workloads.inference.source import is_self_supervised, prediction_path

__all__ = ["evaluate", "predict", "prepare_export"]

_log = logging.getLogger(__name__)


def predict(settings: PredictSettings, weights: PortableWeights | None) -> Path:
    for key in ("direction", "resize", "max_pixels"):
        applies_only("CycleGAN runs", key, getattr(settings, key), getattr(PredictSettings, key))
    source = image_files(settings.input, settings.skip_broken, input_reading(settings, weights))
    if settings.output and Path(settings.output).suffix.lower() not in (".csv", ".npz"):
        raise UserError(
            f"output={settings.output} does not say what to write.\n"
            "End it in .csv for classes, or in .npz for embeddings."
        )
    model = image_model(settings, weights)
    output = prediction_path(
        settings, model.digest, "classes.csv" if model.classes else "embeddings.npz"
    )
    outputs = Outputs(settings, output.suffix.lower(), named=bool(settings.output))
    if output.suffix.lower() == ".npz":
        with outputs.writing(output) as partial, partial.open("wb") as file:
            features = model.outputs(source, settings.batch_size)["features"]
            np.savez(file, files=np.array(file_names(source)), embeddings=features)
    elif model.classes:
        write_csv(output, _rows(model, source, settings), outputs)
    else:
        raise UserError(
            f"{model.title} has no classifier, so it cannot fill output={settings.output}.\n"
            "End the name in .npz for embeddings, or train one: recipes.classify task=linear_eval."
        )
    _log.info("Wrote %d image(s) to:", len(source))
    return output


def prepare_export(
    settings: ExportSettings, weights: PortableWeights | None
) -> Callable[[], ExportSpec]:
    applies_only("CycleGAN runs", "direction", settings.direction, "a2b")
    return lambda: _exported(settings, weights)


def _exported(settings: ExportSettings, weights: PortableWeights | None) -> ExportSpec:
    if weights is None:
        assert settings.model is not None
        engine = load_engine("lightning")
        published = engine.describe_public(settings.model)
        network = engine.public_encoder(settings.model, published, settings.image_size)
        preprocessing, classes = published.preprocessing(settings.image_size), published.classes
        classifies = bool(classes)
    else:
        assert isinstance(weights.architecture, Architecture)
        network = build_trained(weights, settings.engine, "float32")
        preprocessing, classes = weights.preprocessing, weights.classes
        classifies = bool(weights.architecture.num_classes)
    outputs = ("logits", "features") if classifies else ("features",)
    if is_self_supervised(settings):  # what it was trained for comes first
        outputs = outputs[::-1]
    size = preprocessing["image_size"]
    notes = {"preprocessing": preprocessing, "classes": list(classes)}
    return ExportSpec(network, features_and_logits, outputs, (size, size, 3), 0, notes)


def _rows(model: ImageModel, source: FileSource, settings: PredictSettings) -> Iterator[list]:
    count, names = min(settings.top_k, len(model.classes)), iter(file_names(source))
    yield ["file", *model.prediction_columns(count=count)]
    for batch in model.batches(source, settings.batch_size):
        for cells in model.top_predictions(batch["logits"], count):
            yield [next(names), *cells]
