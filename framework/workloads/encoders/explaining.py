"""`recipes.predict explain=DIR`: a Grad-CAM heat map for each image."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from framework.arrays import Arrays
from framework.data.pixels.reading import PLAIN
from framework.data.sources.files import FileSource
from framework.engine_api.engine import GradientFunction, ImageFunction
from framework.engine_api.loading import load_engine
from framework.errors import UserError
from framework.evaluation.grad_cam import Region, grad_cam, heat_map_picture, last_spatial_layer
from framework.evaluation.pictures import png_bytes
from framework.evaluation.target import MULTILABEL, NUMBER
from framework.rng.namespace import NUMPY
from framework.runs.loading import build_trained
from framework.runs.outputs import Outputs
from framework.runs.weights import PortableWeights
from framework.workloads.encoders.export_code import step_for
from framework.workloads.encoders.model import ImageModel
from framework.workloads.inference.commands import PredictSettings
from framework.workloads.inference.inputs import file_names
from framework.workloads.inference.preprocessing import spelt_out

_MOST_PANELS = 6  # of one image: each takes another pass through the network

_log = logging.getLogger(__name__)


def explained_batches(
    settings: PredictSettings,
    weights: PortableWeights | None,
    model: ImageModel,
    source: FileSource,
) -> Iterator[Arrays]:
    """Yield what `model.batches` does, and write each batch's pictures on the way."""
    folder = Path(str(settings.explain)).expanduser().absolute()
    paths = [folder / f"{name}.png" for name in file_names(source)]
    outputs = Outputs(settings, "heat map", named=True)
    _check_paths(settings, folder, paths, outputs)
    explain, on_photo = _Explainer(settings, weights, model), _shows_one_region(model)

    def with_images() -> ImageFunction:
        function = model.build()
        return lambda images: function(images) | {"image": images}

    indices = iter(range(len(source)))
    for batch in replace(model, build=with_images).batches(source, settings.batch_size):
        predictions = model.target.predictions(batch["logits"])
        shown = [_shown(model, row) for row in predictions]
        for view, row, own, maps in zip(
            batch["image"], predictions, shown, explain(batch["image"], shown), strict=True
        ):
            index = next(indices)
            photo = source[index][0] if on_photo else model.policy.to_display(view)
            region = _region(model, *photo.shape[:2]) if on_photo else Region(0, 0, *view.shape[:2])
            captions = [_caption(model, output, row[output]) for output in own]
            with outputs.writing(paths[index]) as partial:
                partial.write_bytes(png_bytes(heat_map_picture(photo, region, maps, captions)))
        yield batch
    _log.info("The heat maps are in %s", folder)


class _Explainer:
    """Maps prepared images, and some outputs for each, to those outputs' heat maps."""

    def __init__(
        self, settings: PredictSettings, weights: PortableWeights | None, model: ImageModel
    ) -> None:
        engine = load_engine(settings.engine)
        engine.start(settings.hardware)
        if weights is None:
            assert settings.model is not None
            torch_engine = load_engine("lightning")
            published = torch_engine.describe_public(settings.model)
            network = torch_engine.public_encoder(settings.model, published, settings.image_size)
        else:
            network = build_trained(weights, settings.engine, settings.chosen_precision())
        self._gradients: GradientFunction = engine.gradients(network, _logits, settings.hardware)
        self._title, self._layer = model.title, -1

    def __call__(self, images: np.ndarray, shown: list[list[int]]) -> list[list[np.ndarray]]:
        if self._layer < 0:
            self._layer = self._find_layer(images[0], shown[0][0])
        maps: list[list[np.ndarray]] = [[] for _ in shown]
        for panel in range(max(map(len, shown))):
            rows = [row for row, own in enumerate(shown) if panel < len(own)]
            chosen = np.array([shown[row][panel] for row in rows])
            (layer,) = self._gradients(images[rows], chosen, self._layer)
            for row, heat in zip(rows, grad_cam(layer), strict=True):
                maps[row].append(heat)
        return maps

    def _find_layer(self, image: np.ndarray, output: int) -> int:
        # Twice, which tells a batch from what all images share, such as a position bias.
        every = self._gradients(np.stack([image, image]), np.array([output, output]), None)
        if (layer := last_spatial_layer([x for x in every if len(x.values) == 2])) is None:
            raise UserError(
                f"explain needs a feature map or patch tokens that the output depends on, and no "
                f"layer of {self._title} gives such.\nLeave explain out."
            )
        return layer.number


def _logits(network: Any, images: Any) -> dict[str, Any]:
    """A `Network` stops the gradient of its `outputs`; a public model has only those."""
    own = getattr(network, "logits", None)
    return {"logits": own(images) if own else network.outputs(images)[-1]}


def _shown(model: ImageModel, predictions: np.ndarray) -> list[int]:
    """Choose the likeliest class, the labels that apply or else the likeliest, or each number."""
    if model.target.kind == NUMBER:
        return [*range(len(predictions))][:_MOST_PANELS]
    count = int((predictions >= 0.5).sum()) if model.target.kind == MULTILABEL else 1
    return [*map(int, np.argsort(-predictions, kind="stable")[: max(1, count)])][:_MOST_PANELS]


def _caption(model: ImageModel, output: int, prediction: float) -> str:
    name = (model.descriptions or model.classes)[output]
    return f"{prediction:.4g} {name}" if model.target.kind == NUMBER else f"{prediction:.0%} {name}"


def _shows_one_region(model: ImageModel) -> bool:
    """Tell whether the network's input is a known rectangle of the photo."""
    whole = spelt_out(model.preprocessing, PLAIN)
    fixed = all(step_for(entry, whole["image_size"]) for entry in whole["operations"])
    return fixed and not (model.policy.before or model.policy.after)


def _region(model: ImageModel, height: int, width: int) -> Region:
    """Return the part of a photo that the network gets."""
    policy = model.policy
    given = NUMPY, np.zeros(1, np.int64), np.array([height]), np.array([width]), policy.size
    box, window = np.ravel(policy.crop.draw(*given)), np.ravel(policy.crop.window(*given))
    scale = box[2:] / window[2:]
    return Region(*(box[:2] + window[:2] * scale), *(scale * policy.size))


def _check_paths(
    settings: PredictSettings, folder: Path, paths: list[Path], outputs: Outputs
) -> None:
    if folder.exists() and not folder.is_dir():
        raise UserError(f"explain={settings.explain} is a file.\nGive a folder for the heat maps.")
    images = Path(settings.input).expanduser().resolve()
    for path in paths:
        if path.resolve().is_relative_to(images):
            raise UserError(
                f"explain={settings.explain} would put heat maps among the images of "
                f"input={settings.input}.\nGive a folder outside that one."
            )
        outputs.check(path)
