"""Portable weights: one safetensors file that either engine writes and reads."""

import hashlib
import json
import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from framework.architectures.transformer import TransformerArchitecture
from framework.architectures.translator import TranslatorArchitecture
from framework.config.bounds import Invalid, parse
from framework.config.checks import check_checkpoint
from framework.config.network import Architecture, ArchitectureSpec, stored_form
from framework.config.values import typed
from framework.data.pixels.reading import PixelReading, stored_reading
from framework.errors import UserError, check_format, listed
from framework.files import read_json, write_bytes
from framework.runs import official
from framework.runs.checkpoints import DAMAGE, best_in, newest_first, read_checkpoint, step_of
from framework.runs.locations import folder_of

WEIGHTS_FILE = "weights.safetensors"
FORMAT = 1
# safetensors writes several metadata keys in an order that varies, so there is only one.
_METADATA_KEY = "tandem"
_ARCHITECTURES = {
    x.kind: x for x in (Architecture, TranslatorArchitecture, TransformerArchitecture)
}

_log = logging.getLogger(__name__)


class _Unknown(Exception):
    """Something that a later version has added."""


@dataclass
class PortableWeights:
    """A network's arrays, under torch's names and in its layouts, and what it takes to use them."""

    arrays: dict[str, np.ndarray]
    architecture: ArchitectureSpec
    preprocessing: dict[str, Any]
    classes: tuple[str, ...]
    step: int | None = None  # the updates that made them, if known
    origin: str = field(default="", compare=False)  # where they were read, for a message

    def reading(self, domain: str | None = None) -> PixelReading:
        """Return how the pixels that they were trained on were read."""
        return stored_reading(self.preprocessing, domain, self.origin)


def describe_network(
    architecture: ArchitectureSpec, preprocessing: dict[str, Any], classes: Sequence[str]
) -> dict[str, Any]:
    """Return what a file must say of its arrays for them to be used."""
    return {
        "format": FORMAT,
        "kind": architecture.kind,
        "architecture": stored_form(architecture),
        "preprocessing": preprocessing,
        "classes": list(classes),
    }


def save_weights(path: str | os.PathLike[str], weights: PortableWeights) -> None:
    """Write the file atomically. Equal weights give equal bytes."""
    description = describe_network(weights.architecture, weights.preprocessing, weights.classes)
    description |= {} if weights.step is None else {"step": weights.step}
    # safetensors copies an array's memory as it is, whatever its strides.
    arrays = {name: np.asarray(array, order="C") for name, array in weights.arrays.items()}
    metadata = {_METADATA_KEY: json.dumps(description, sort_keys=True)}
    write_bytes(Path(path), safetensors.numpy.save(arrays, metadata))


def read_weights(
    path_or_run_folder: str | os.PathLike[str], checkpoint: str | int | None = None
) -> PortableWeights:
    """Read a weights file, a checkpoint, or a run: its final weights, or else its newest.

    `checkpoint` takes others of a run: "best", "last", or those of a step.
    Nothing that the file names is imported, and nothing in the folder is changed.
    """
    path = Path(path_or_run_folder).expanduser()
    if path.suffix == official.SUFFIX and path.is_file() and checkpoint is None:
        return PortableWeights(*official.read_generators(path), (), origin=str(path))
    result = read_json(folder_of(path) / "result.json")
    if checkpoint is not None:
        path = _chosen(path, str(checkpoint), result)
    if path.is_dir():
        weights = _newest(path, result)
    elif path.is_file() and (step_of(path) is not None or "checksum" in _description(path)):
        with _reading(path):
            weights = _from_checkpoint(path)
    else:
        weights = _from_file(path)
    if result.get("status") == "finished" and weights.origin.endswith(WEIGHTS_FILE):
        weights.step = result.get("step") if weights.step is None else weights.step
    if weights.step is not None:
        total = f" of {result['steps']}" if "steps" in result else ""
        if weights.step == result.get("best_step"):
            total += f", with the best {result['best_metric']}"
        weights.origin = f"step {weights.step}{total}, from {weights.origin}"
    return weights


def tell_origin(weights: PortableWeights, setting: str = "Weights") -> None:
    _log.info("%s: %s", setting, weights.origin)


def _chosen(folder: Path, checkpoint: str, result: Mapping[str, Any]) -> Path:
    """Return the file that `checkpoint=` names, or the folder for its newest state."""
    check_checkpoint(checkpoint)
    if not folder.is_dir():
        raise UserError(
            f"checkpoint={checkpoint} chooses within a run's folder, and {folder} is none.\n"
            "Give the folder, or leave out checkpoint."
        )
    finished, paths = result.get("status") == "finished", newest_first(folder)
    saved = {step_of(path): path for path in paths}
    if (file := folder / WEIGHTS_FILE).is_file():
        saved[_description(file).get("step", result.get("step") if finished else None)] = file
    steps = ", ".join(map(str, sorted(step for step in saved if step is not None))) or "none"
    if checkpoint == "last" and not finished:
        return folder
    if checkpoint != "best":
        step = result["step"] if checkpoint == "last" else int(checkpoint)
    elif finished:  # a run of no steps has only one state
        step = result.get("best_step", None if result["step"] else 0)
    else:
        step = next((best.step for best in map(best_in, paths) if best), None)
    if step is None:
        raise UserError(
            f"checkpoint=best needs a run that has been evaluated with keep_best or patience, and "
            f"{folder} has not.\nUse checkpoint=last, or one of its saved steps: {steps}."
        )
    if step not in saved:
        raise UserError(
            f"checkpoint={checkpoint}: {folder} has no weights of step {step}.\n"
            f"Choose from its saved steps: {steps}. keep_checkpoints says how many a run keeps."
        )
    return saved[step]


def _newest(folder: Path, result: Mapping[str, Any]) -> PortableWeights:
    """A run writes its weights when it pauses or finishes, so a checkpoint may be newer."""
    file, saved = folder / WEIGHTS_FILE, None
    if file.is_file():
        if result.get("status") == "finished":
            return _from_file(file)
        saved = _description(file).get("step")
    for path in newest_first(folder):
        if saved is not None and (step_of(path) or 0) <= saved:
            break
        try:
            return _from_checkpoint(path)
        except FileNotFoundError:
            if path not in newest_first(folder):  # a run that is going has replaced it
                return _newest(folder, result)
        except (OSError, *DAMAGE) as error:
            _log.warning("%s cannot be read (%s), so it is passed over.", path, error)
    return _from_file(file)


def _from_checkpoint(path: Path) -> PortableWeights:
    with safetensors.safe_open(path, framework="numpy") as file:
        description = json.loads(file.metadata()[_METADATA_KEY]).get("description")
    checkpoint, folder = read_checkpoint(path), folder_of(path)
    if not (description or (folder / WEIGHTS_FILE).is_file()):
        raise UserError(
            f"{path} does not describe its network, and the run has no {WEIGHTS_FILE}.\n"
            f"Let it write one: python -m recipes.resume {typed('run', folder)} "
            f"stop_after={checkpoint.step}"
        )
    description = description or _description(folder / WEIGHTS_FILE)
    return _described(path, checkpoint.trained_weights(), description | {"step": checkpoint.step})


def _from_file(path: Path) -> PortableWeights:
    if not path.is_file():
        raise UserError(
            f"There are no weights at {path}.\n"
            f"Give the folder of a run that has saved a checkpoint, or its {WEIGHTS_FILE}."
        )
    # One opening serves both, since a run that is going may replace the file.
    with _reading(path), safetensors.safe_open(path, framework="numpy") as file:
        description, names = _parsed(path, file.metadata() or {}), file.keys()
        return _described(path, {name: file.get_tensor(name) for name in names}, description)


def _described(
    path: Path, arrays: dict[str, np.ndarray], description: dict[str, Any]
) -> PortableWeights:
    with _reading(path):
        check_format(path, "weights", description["format"], FORMAT)
        return PortableWeights(
            arrays,
            _architecture(description["kind"], description["architecture"]),
            dict(description["preprocessing"]),
            tuple(description["classes"]),
            description.get("step"),
            str(path),
        )


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except _Unknown as error:
        raise UserError(
            f"{path} has {error}, which this version of Tandem does not know.\nUpgrade Tandem."
        ) from None
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error}.\nCheck its permissions.") from error
    except DAMAGE as error:
        raise UserError(
            f"{path} is damaged ({type(error).__name__}: {error}).\n"
            "Copy it again from the run that wrote it."
        ) from error


def weights_digest(
    path_or_run_folder: str | os.PathLike[str], checkpoint: str | None = None
) -> str:
    """Hash the arrays, so that the digest does not depend on the file's path."""
    digest = hashlib.sha256()
    for name, array in sorted(read_weights(path_or_run_folder, checkpoint).arrays.items()):
        digest.update(name.encode() + array.tobytes())
    return digest.hexdigest()[:16]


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
    lines = [
        f"{kind} ({len(names)}): {listed(names, '; ')}" for kind, names in problems.items() if names
    ]
    if lines:
        fix = "Use the model, task.head and classes that they were saved with."
        raise UserError("\n".join([f"{subject} do not fit this network.", *lines, fix]))


def _description(path: Path) -> dict[str, Any]:
    with _reading(path), safetensors.safe_open(path, framework="numpy") as file:
        return _parsed(path, file.metadata() or {})


def _parsed(path: Path, metadata: Mapping[str, str]) -> dict[str, Any]:
    if _METADATA_KEY not in metadata:
        raise UserError(
            f"{path} was not written by Tandem: it does not describe its network.\n"
            f"Give a run folder, or the {WEIGHTS_FILE} from one."
        )
    return dict(json.loads(metadata[_METADATA_KEY]))


def _architecture(kind: str, saved: dict[str, Any]) -> ArchitectureSpec:
    if kind not in _ARCHITECTURES:
        raise _Unknown(f"a network of the kind {kind!r}")
    try:  # not through OmegaConf, which would resolve any ${...} in the file
        architecture: ArchitectureSpec = parse(_ARCHITECTURES[kind], saved)
    except Invalid as error:
        if error.kind == "unknown":
            raise _Unknown(f"the setting {error.key!r}") from None
        if error.kind == "choice":
            raise _Unknown(f"{error.key}={error.value}") from None
        raise
    return architecture
