"""`recipes.predict` for an encoder or a classifier: a table of answers, or embeddings."""

import logging
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from framework.arrays import Arrays
from framework.config.values import applies_only
from framework.errors import UserError
from framework.evaluation.target import CLASS, MULTILABEL, NUMBER
from framework.runs.outputs import Outputs, write_csv
from framework.runs.weights import PortableWeights
from framework.workloads.encoders.explaining import explained_batches
from framework.workloads.encoders.model import ImageModel, image_model
from framework.workloads.inference.commands import PredictSettings
from framework.workloads.inference.inputs import file_names, image_files, input_reading
from framework.workloads.inference.source import prediction_path

_log = logging.getLogger(__name__)


def predict(settings: PredictSettings, weights: PortableWeights | None) -> Path:
    for key in ("direction", "resize", "max_pixels"):
        applies_only(
            "image translation", key, getattr(settings, key), getattr(PredictSettings, key)
        )
    source = image_files(settings.input, settings.skip_broken, input_reading(settings, weights))
    suffix = Path(settings.output or "").suffix.lower()
    if settings.output and suffix not in (".csv", ".npz"):
        raise UserError(
            f"output={settings.output} does not say what to write.\n"
            "End it in .csv for classes, or in .npz for embeddings."
        )
    model = image_model(settings, weights)
    _check_fit(settings, model, suffix)
    table = "values.csv" if model.target.kind == NUMBER else "classes.csv"
    output = prediction_path(settings, model.digest, table if model.classes else "embeddings.npz")
    outputs = Outputs(settings, output.suffix.lower(), named=bool(settings.output))
    if settings.explain:
        batches = explained_batches(settings, weights, model, source)
    else:
        batches = model.batches(source, settings.batch_size)
    if output.suffix.lower() == ".npz":
        with outputs.writing(output) as partial, partial.open("wb") as file:
            features = np.concatenate([batch["features"] for batch in batches])
            np.savez(file, files=np.array(file_names(source)), embeddings=features)
    else:
        write_csv(output, _rows(model, file_names(source), batches, settings), outputs)
    _log.info("Wrote %d image(s) to:", len(source))
    return output


def _check_fit(settings: PredictSettings, model: ImageModel, suffix: str) -> None:
    """Refuse what this model, or this kind of output, cannot give."""
    if not model.classes and suffix == ".csv":
        raise UserError(
            f"{model.title} has no classifier, so it cannot fill output={settings.output}.\n"
            "End the name in .npz for embeddings, or train one: recipes.classify task=linear_eval."
        )
    if not model.classes:
        applies_only("a model with a classifier", "explain", settings.explain)
    if not model.classes or suffix == ".npz" or model.target.kind == NUMBER:
        applies_only("a .csv of classes or labels", "probabilities", settings.probabilities, False)
    if model.target.kind != CLASS:
        applies_only("models of one class for each image", "top_k", settings.top_k, 1)


def _rows(
    model: ImageModel, files: list[str], batches: Iterable[Arrays], settings: PredictSettings
) -> Iterator[list[object]]:
    kind, names = model.target.kind, iter(files)
    count = min(settings.top_k, len(model.classes))
    first = {CLASS: model.prediction_columns(count=count), MULTILABEL: ["labels"], NUMBER: []}[kind]
    every = model.classes if settings.probabilities or kind != CLASS else ()
    prefix, digits = ("", 9) if kind == NUMBER else ("p_", 6)
    yield ["file", *first, *(prefix + name for name in every)]
    for batch in batches:
        for logits, row in zip(
            batch["logits"], model.target.predictions(batch["logits"]), strict=True
        ):
            cells: list[object] = []
            if kind == CLASS:
                (cells,) = model.top_predictions(logits[None], count)
            elif kind == MULTILABEL:
                cells = [";".join(model.classes[x] for x in np.flatnonzero(row >= 0.5))]
            yield [next(names), *cells, *(float(f"{x:.{digits}g}") for x in row[: len(every)])]
