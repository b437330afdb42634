"""`recipes.examples`: one class's examples, all or those classified rightly or wrongly."""

import difflib
import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from framework.commands.settings import ExamplesSettings
from framework.data.source import Source, reading_of
from framework.data.sources.skipping import stand_ins
from framework.data.splits import open_splits
from framework.data.targets import CLASS
from framework.errors import UserError, listed
from framework.evaluation.pictures import captioned_sheet, png_bytes
from framework.evaluation.predictions import Predictions
from framework.runs.outputs import output_folder, write_csv, writing
from framework.runs.weights import PortableWeights
from framework.workloads.encoders.cache import cached_outputs
from framework.workloads.encoders.class_numbers import matched, numbers_of
from framework.workloads.encoders.model import ImageModel, image_model
from framework.workloads.encoders.workload import images_of
from framework.workloads.inference.inputs import (
    file_names,
    images_for,
    labels_of,
    rows_of,
    target_for,
)
from framework.workloads.inference.run_data import RunData
from framework.workloads.inference.source import trusted_weights
from framework.workloads.inference.unseen import divided, open_unseen, tell

_log = logging.getLogger(__name__)


def examples(settings: ExamplesSettings) -> Path:
    model = image_model(settings, weights := trusted_weights(settings))
    source, rows, has_train = _open_split(settings, weights)
    model = matched(model, source.classes, has_train)
    label = _find_label(settings.label, source.classes, model)
    name, own_label = source.classes[label], model.labels_for(source.classes)[label]
    if own_label < 0 and settings.which != "all":
        raise UserError(
            f"which={settings.which} needs a classifier of {name}, and {model.title} is none.\n"
            "Use which=all, or another model."
        )
    key = (
        model.digest,
        source.fingerprint,
        label,
        settings.which,
        *reading_of(source).identity().items(),
    )
    folder = output_folder(settings, f"{settings.dataset.name}-{name}-{settings.which}", key)

    ids = every = np.setdiff1d(rows[labels_of(source)[rows] == label], stand_ins(source))
    cells: list[list[object]] = [[] for _ in ids]
    captions = [str(index) for index in ids]
    if own_label >= 0 and len(ids):
        said = Predictions.among(cached_outputs(settings, model, rows_of(source, ids)))
        masks = {"all": said.rank > 0, "right": said.rank == 1, "wrong": said.rank > 1}
        kept, words = masks[settings.which], model.descriptions or model.classes
        ids = ids[kept]
        answers = list(zip(said.predicted[kept].tolist(), said.probability[kept], strict=True))
        cells = [model.cells(*answer) for answer in answers]
        captions = [
            f"{index}\n{probability:.0%} {words[predicted]}"
            for index, (predicted, probability) in zip(ids, answers, strict=True)
        ]

    files = file_names(source)
    header = ["index", "file", *(model.prediction_columns("prediction") if own_label >= 0 else [])]
    lines = ([index, files[index], *row] for index, row in zip(ids.tolist(), cells, strict=True))
    write_csv(folder / "examples.csv", [header, *lines])
    _draw(folder / "examples.png", model, source, ids[: settings.shown], captions)
    how = {"all": "", "right": " classified rightly", "wrong": " classified wrongly"}[
        settings.which
    ]
    _log.info("%d of the %d examples of %s%s.", len(ids), len(every), name, how)
    if len(ids):
        _log.info("Indices: %s", listed([str(index) for index in ids]))
    return folder


def _open_split(
    settings: ExamplesSettings, weights: PortableWeights | None
) -> tuple[Source, np.ndarray, bool]:
    """Return the split, its rows to choose from, and whether the data has a training split.

    Only `train` has trained examples.
    """
    if (kind := target_for(weights)) not in (None, CLASS):
        raise UserError(
            f"recipes.examples picks images by their class, and the run has task.target={kind}.\n"
            "recipes.evaluate writes each image's truth and prediction."
        )
    dataset, split = settings.dataset, settings.split
    if split != "train" and not split.startswith("train["):
        chosen = dataset if split == "eval" else replace(dataset, eval_split=split)
        run = RunData(settings, chosen, images_for(weights))
        tell(run, unseen := open_unseen(run, whole=True))
        return unseen.data.eval[""], unseen.kept[""], bool(unseen.data.train())
    run = RunData(settings, dataset, images_for(weights))
    dataset, _ = divided(run, whole=True)
    dataset = dataset if split == "train" else replace(dataset, train_split=split)
    trained, target = weights.reading if weights else None, target_for(weights)
    splits = open_splits(dataset, Path(run.data_dir), trained, target=target)
    return splits.train, np.arange(len(splits.train)), splits.eval is not None


def _find_label(wanted: str, classes: tuple[str, ...], model: ImageModel) -> int:
    """Find a class by its name, else by its index, else by the model's description of it."""
    if not classes:
        raise UserError("The dataset has no classes.\nPut each class's images in its own folder.")
    if wanted in classes:
        return classes.index(wanted)
    numbers = numbers_of(classes) or range(len(classes))
    if wanted.isdecimal() and int(wanted) in numbers:
        return numbers.index(int(wanted))
    names_by_word: dict[str, list[str]] = {name: [name] for name in classes}
    for name, label in zip(classes, model.labels_for(classes), strict=True):
        if label >= 0:
            words = {model.classes[label]}
            for description in model.descriptions[label : label + 1]:
                words |= {description, *description.split(", ")}
            for word in words - {name}:
                names_by_word.setdefault(word, []).append(name)
    found = names_by_word.get(wanted, [])
    if len(found) == 1:
        return classes.index(found[0])
    close = found or difflib.get_close_matches(wanted, names_by_word)
    hint = f"Did you mean {' or '.join(close)}?" if close else f"They are {listed(classes)}."
    index = "" if numbers_of(classes) else f", nor an index below {len(classes)}"
    raise UserError(f"label={wanted} is not one class's name{index}.\n{hint}")


def _draw(path: Path, model: ImageModel, source: Source, ids: np.ndarray, texts: list[str]) -> None:
    if not len(ids):
        path.unlink(missing_ok=True)  # of an earlier call
        return
    sheet = captioned_sheet(images_of(source, model.policy, ids), texts[: len(ids)])
    with writing(path) as partial:
        partial.write_bytes(png_bytes(sheet))
