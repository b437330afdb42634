"""`recipes.predict` for image translation: a folder of images in, and another out."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from tqdm import tqdm

from framework.architectures.translator import DIRECTIONS, TranslatorArchitecture
from framework.config.values import applies_only
from framework.data.image_writing import encode_image
from framework.data.images import decode_image, decode_raster, read_header
from framework.data.pixels.raster import Raster, layers_of, pixels_of, stored_values, value_range
from framework.data.pixels.reading import ValueRange
from framework.data.sources.files import FileSource
from framework.engine_api.loading import load_engine
from framework.errors import UserError
from framework.runs.loading import build_trained
from framework.runs.outputs import Outputs
from framework.runs.weights import PortableWeights
from framework.workloads.inference.commands import PredictSettings
from framework.workloads.inference.inputs import image_files, input_reading
from framework.workloads.inference.settings import InferenceSettings
from framework.workloads.inference.source import check_finite, digest_of, prediction_path, title_of
from framework.workloads.translation.images import with_channels
from framework.workloads.translation.tiles import translate_in_tiles, translate_whole

_log = logging.getLogger(__name__)


def predict(settings: PredictSettings, weights: PortableWeights | None) -> Path:
    """Translate the images one at a time, so that none depends on the rest of a batch."""
    assert weights and isinstance(weights.architecture, TranslatorArchitecture)
    for key in ("top_k", "probabilities", "explain"):
        applies_only("classifiers", key, getattr(settings, key), getattr(PredictSettings, key))
    architecture = weights.architecture
    direction = architecture.chosen(settings.direction)
    name = f"{direction}-resized" if settings.resize else direction
    output = prediction_path(settings, digest_of(weights), name)
    reading = input_reading(settings, weights, DIRECTIONS[direction][0])
    source = image_files(settings.input, settings.skip_broken, reading)
    _check_output(settings, source, output)
    outputs = Outputs(settings, "translation", named=bool(settings.output))
    headers = [read_header(file.path) for file in source.files]
    network = load_translator(settings, weights)
    for index in tqdm(range(len(source)), unit=" images", delay=2, leave=False, disable=None):
        file = source.files[index]
        pixels, stored, limits = _read(source, index)
        bands = []
        for band in _translated(settings, network, architecture, pixels):
            check_finite(title_of(settings), file.path, band)
            bands.append(stored_values((band + 1) / 2, stored.samples.dtype, limits))
        samples = np.concatenate(bands)
        content = encode_image(stored._replace(samples=samples), headers[index].format)
        _write(settings, outputs, output / file.name, content)
    _log.info("Wrote %d image(s) to:", len(source))
    return output


def _read(source: FileSource, index: int) -> tuple[np.ndarray, Raster, ValueRange]:
    """Return an image's pixels, its samples as stored, and the black and white among those."""
    data, path, reading = source.read(index), source.name_of(index), source.reading
    raster = decode_raster(data, path)
    if reading.former and not raster.full_range:
        pixels = decode_image(data, path, reading)
        raster = Raster(raster.samples if raster.samples.dtype.kind == "f" else pixels)
        return pixels, raster, (0, raster.largest)
    limits = value_range(raster, layers_of(raster, reading.bands, path), reading)
    return pixels_of(raster, reading, path), raster, limits


def load_translator(settings: InferenceSettings, weights: PortableWeights) -> Any:
    """Load the network on the chosen device. Its `translate` takes and returns arrays."""
    device = load_engine(settings.engine).start(settings.hardware)
    precision = settings.chosen_precision()
    network = build_trained(weights, settings.engine, precision)
    return network if device is None else network.to(device)


def _translated(
    settings: PredictSettings,
    network: Any,
    architecture: TranslatorArchitecture,
    pixels: np.ndarray,
) -> Iterator[np.ndarray]:
    """Yield an image's translation from -1 to 1, in bands of rows."""
    direction, (height, width, _) = architecture.chosen(settings.direction), pixels.shape
    generator = network, architecture.model, direction

    def prepare(stored: np.ndarray) -> np.ndarray:
        unit = stored / np.float32(np.iinfo(stored.dtype).max)
        return with_channels(unit, architecture.channels(DIRECTIONS[direction][0])) * 2 - 1

    if settings.resize:
        small = _resized(prepare(pixels), architecture.height, architecture.width)
        yield _resized(translate_whole(*generator, small), height, width)
    elif height * width <= settings.max_pixels:
        yield translate_whole(*generator, prepare(pixels))
    else:
        yield from translate_in_tiles(*generator, pixels, prepare, settings.max_pixels)


def _resized(image: np.ndarray, height: int, width: int) -> np.ndarray:
    if image.shape[:2] == (height, width):
        return image
    planes = (Image.fromarray(plane) for plane in np.moveaxis(image, -1, 0).astype(np.float32))
    resized = [plane.resize((width, height), Image.Resampling.BICUBIC) for plane in planes]
    return np.moveaxis(np.array(resized), 0, -1).clip(-1, 1)


def _check_output(settings: PredictSettings, source: FileSource, output: Path) -> None:
    if output.is_file() or (not output.exists() and output.suffix.lower() in (".csv", ".npz")):
        raise UserError(
            f"output={output} names a file, but a translation writes images.\nGive a folder."
        )
    originals = {Path(file.path).resolve() for file in source.files}
    targets = ((output / file.name).resolve() for file in source.files)
    inside = output.resolve().is_relative_to(Path(settings.input).expanduser().resolve())
    if inside or not originals.isdisjoint(targets):
        raise UserError(
            f"output={output} would put translations among the images of input={settings.input}.\n"
            "Give a folder outside that one."
        )


def _write(settings: PredictSettings, outputs: Outputs, path: Path, content: bytes) -> None:
    """Write a file. Another model's translation is kept too, so that no folder mixes two."""
    if path.is_file() and path.read_bytes() == content:
        return
    with outputs.writing(path) as partial:
        if settings.output and not settings.overwrite and path.exists():
            raise UserError(
                f"{path} exists, and is not this translation.\n"
                "Give another output, or add overwrite=true."
            )
        partial.write_bytes(content)
