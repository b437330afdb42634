"""`recipes.predict` for a CycleGAN: a folder of images in, and a folder of translations out."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from tqdm import tqdm

from framework.architectures.translator import DIRECTIONS, CycleGANArchitecture
from framework.augment.operations.photometric import LUMA_WEIGHTS
from framework.config.values import applies_only
from framework.data.image_writing import encode_image
from framework.data.images import Header, decode_image, decode_raster, read_header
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

_log = logging.getLogger(__name__)

_LUMA = np.array(LUMA_WEIGHTS, np.float32)[:, None]


def predict(settings: PredictSettings, weights: PortableWeights | None) -> Path:
    """Translate the images one at a time, so that none depends on the rest of a batch."""
    assert weights and isinstance(weights.architecture, CycleGANArchitecture)
    for key in ("top_k", "probabilities", "explain"):
        applies_only("classifiers", key, getattr(settings, key), getattr(PredictSettings, key))
    name = f"{settings.direction}-resized" if settings.resize else settings.direction
    output = prediction_path(settings, digest_of(weights), name)
    reading = input_reading(settings, weights, DIRECTIONS[settings.direction][0])
    architecture = weights.architecture
    source = image_files(settings.input, settings.skip_broken, reading)
    _check_output(settings, source, output)
    outputs = Outputs(settings, "translation", named=bool(settings.output))
    headers = [_checked_header(settings, file.path) for file in source.files]
    network = load_translator(settings, weights)
    for index in tqdm(range(len(source)), unit=" images", delay=2, leave=False, disable=None):
        file = source.files[index]
        pixels, stored, limits = _read(source, index)
        image = pixels / np.float32(np.iinfo(pixels.dtype).max)
        if settings.resize:
            image = _resized(image, architecture.height, architecture.width)
        image = _translated(network, architecture, image, settings.direction)
        check_finite(title_of(settings), file.path, image)
        samples = stored_values(_resized(image, *pixels.shape[:2]), stored.samples.dtype, limits)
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
    network: Any, architecture: CycleGANArchitecture, image: np.ndarray, direction: str
) -> np.ndarray:
    """Translate an image from 0 to 1, padded by reflection to a size that the generator keeps."""
    height, width, found = image.shape
    wanted = architecture.channels(DIRECTIONS[direction][0])
    if found != wanted:
        image = image @ _LUMA if wanted == 1 else np.repeat(image, 3, axis=-1)
    model = architecture.model
    extra = [max(-n % model.side_multiple, model.smallest_side - n) for n in (height, width)]
    padded = np.pad(image, [(0, extra[0]), (0, extra[1]), (0, 0)], "symmetric")
    return (network.translate(padded[None] * 2 - 1, direction)[0, :height, :width] + 1) / 2


def _resized(image: np.ndarray, height: int, width: int) -> np.ndarray:
    if image.shape[:2] == (height, width):
        return image
    planes = (Image.fromarray(plane) for plane in np.moveaxis(image, -1, 0).astype(np.float32))
    resized = [plane.resize((width, height), Image.Resampling.BICUBIC) for plane in planes]
    return np.moveaxis(np.array(resized), 0, -1).clip(0, 1)


def _checked_header(settings: PredictSettings, path: str) -> Header:
    header = read_header(path)
    width, height = header.size
    if width * height > settings.max_pixels and not settings.resize:
        raise UserError(
            f"{path} has {width} x {height} pixels, more than max_pixels={settings.max_pixels}.\n"
            "Add resize=true to translate it at the size of training, or, with about 1 kB of "
            f"memory for each pixel, max_pixels={width * height}."
        )
    return header


def _check_output(settings: PredictSettings, source: FileSource, output: Path) -> None:
    if output.is_file() or (not output.exists() and output.suffix.lower() in (".csv", ".npz")):
        raise UserError(
            f"output={output} names a file, but a CycleGAN writes images.\nGive a folder."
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
