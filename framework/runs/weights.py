"""Portable weights: one safetensors file that either engine writes and reads."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from framework.config.network import Architecture, HeadSettings, ModelSettings
from framework.errors import UserError
from framework.files import replacing

WEIGHTS_FILE = "weights.safetensors"
FORMAT = 1
# safetensors writes several metadata keys in an order that varies, so there is only one.
_METADATA_KEY = "tandem"
_NAMES_SHOWN = 5


@dataclass
class PortableWeights:
    """A network's arrays, under torch's names and in its layouts, and what it takes to use them."""

    arrays: dict[str, np.ndarray]
    architecture: Architecture
    preprocessing: dict[str, Any]
    classes: tuple[str, ...]


def save_weights(path: str | os.PathLike[str], weights: PortableWeights) -> None:
    """Write the file atomically. Equal weights give equal bytes."""
    description = {
        "format": FORMAT,
        "architecture": asdict(weights.architecture),
        "preprocessing": weights.preprocessing,
        "classes": list(weights.classes),
    }
    # safetensors copies an array's memory as it lies, whatever its strides.
    arrays = {name: np.asarray(array, order="C") for name, array in weights.arrays.items()}
    metadata = {_METADATA_KEY: json.dumps(description, sort_keys=True)}
    with replacing(Path(path)) as partial:
        partial.write_bytes(safetensors.numpy.save(arrays, metadata))


def read_weights(path_or_run_folder: str | os.PathLike[str]) -> PortableWeights:
    """Read a weights file, or a run folder's. Nothing that the file names is imported."""
    path = Path(path_or_run_folder).expanduser()
    if path.is_dir():
        path = path / WEIGHTS_FILE
    if not path.is_file():
        raise UserError(
            f"There are no weights at {path}.\n"
            f"Give the folder of a run that has written its {WEIGHTS_FILE}, or that file."
        )
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            description = _description(path, file.metadata() or {})
            names = file.keys()
            return PortableWeights(
                arrays={name: file.get_tensor(name) for name in names},
                architecture=_architecture(description["architecture"]),
                preprocessing=dict(description["preprocessing"]),
                classes=tuple(description["classes"]),
            )
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error}.\nCheck its permissions.") from error
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise UserError(
            f"{path} is damaged ({type(error).__name__}: {error}).\n"
            "Copy it again from the run that wrote it."
        ) from error


def check_arrays(
    shapes: Mapping[str, Sequence[int]],
    arrays: Mapping[str, np.ndarray],
    subject: str = "The weights",
) -> None:
    """Refuse `arrays` unless they have exactly these names and shapes."""
    problems = {
        "Missing": [name for name in shapes if name not in arrays],
        "Left over": [name for name in arrays if name not in shapes],
        "Of another shape": [
            f"{name} is {list(arrays[name].shape)}, not {list(shape)}"
            for name, shape in shapes.items()
            if name in arrays and arrays[name].shape != tuple(shape)
        ],
    }
    lines = [f"{kind} ({len(names)}): {_some(names)}" for kind, names in problems.items() if names]
    if lines:
        fix = "Use the model, task.head and classes that they were saved with."
        raise UserError("\n".join([f"{subject} do not fit this network.", *lines, fix]))


def _some(names: list[str]) -> str:
    rest = len(names) - _NAMES_SHOWN
    return "; ".join(names[:_NAMES_SHOWN]) + (f"; and {rest} more" if rest > 0 else "")


def _description(path: Path, metadata: Mapping[str, str]) -> dict[str, Any]:
    if _METADATA_KEY not in metadata:
        raise UserError(
            f"{path} was not written by Tandem: it does not describe its network.\n"
            f"Give a run folder, or the {WEIGHTS_FILE} from one."
        )
    description = json.loads(metadata[_METADATA_KEY])
    if description["format"] > FORMAT:
        raise UserError(
            f"{path} has weights format {description['format']}, and this version of Tandem "
            f"reads up to {FORMAT}.\nUpgrade Tandem."
        )
    return description


def _architecture(saved: dict[str, Any]) -> Architecture:
    model, head = _typed(ModelSettings, saved["model"]), _typed(HeadSettings, saved["head"])
    return _typed(Architecture, {**saved, "model": model, "head": head})


def _typed(schema: type, values: dict[str, Any]) -> Any:
    # Not through OmegaConf, which would resolve any ${...} in the file.
    settings = schema(**values)
    for field in fields(settings):
        value = getattr(settings, field.name)
        wanted: Any = (int, float) if field.type is float else field.type
        if value != field.default and not isinstance(value, wanted):
            raise TypeError(f"{field.name} is {value!r}")
    return settings
