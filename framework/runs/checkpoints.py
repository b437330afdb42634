"""Checkpoints: a run's full state as one safetensors file, alike for both engines."""

import json
import logging
import re
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors
import safetensors.numpy

from framework.arrays import Arrays, interpolated, under
from framework.errors import RunError, check_format
from framework.files import write_bytes

FORMAT = 1
DAMAGE = (safetensors.SafetensorError, KeyError, TypeError, ValueError)  # what reading raises
_NAME = re.compile(r"step-(\d+)\.safetensors")

_log = logging.getLogger(__name__)


class Best(NamedTuple):
    """The best evaluation so far of a run with `keep_best` or `patience`."""

    metric: str
    step: int  # which has a checkpoint
    score: float


class Checkpoint(NamedTuple):
    step: int
    weights: Arrays
    training_state: Arrays
    best: Best | None = None

    def trained_weights(self) -> Arrays:
        """Return the weights that the run is scored on: their average, if it keeps one."""
        state = self.training_state  # its average is as of the last update of that
        share = float(state.get("average_pending_share", 0))
        return interpolated(under("average", state), self.weights, share)


def save_checkpoint(
    folder: Path, checkpoint: Checkpoint, keep: int, description: dict[str, Any] | None = None
) -> None:
    """Write a checkpoint, and delete older ones only once it is on disk.

    With the network's `description`, as a weights file has it, commands can use it by itself.
    Each of the newest `keep` also holds on to its best one, so that a run can go on from any.
    """
    parts = {"weights": checkpoint.weights, "state": checkpoint.training_state}
    arrays = {
        f"{part}/{name}": np.asarray(array, order="C")
        for part, members in parts.items()
        for name, array in members.items()
    }
    header: dict[str, Any] = {
        "format": FORMAT,
        "step": checkpoint.step,
        "checksum": _checksum(arrays),
    }
    header |= {"description": description} if description else {}
    header |= {"best": checkpoint.best._asdict()} if checkpoint.best else {}
    path = checkpoint_path(folder, checkpoint.step)
    write_bytes(path, safetensors.numpy.save(arrays, {"tandem": json.dumps(header)}))
    paths = newest_first(folder)
    needed = {best.step for each in paths[:keep] if checkpoint.best and (best := best_in(each))}
    for old in paths[keep:]:
        if step_of(old) not in needed:
            old.unlink()


def checkpoint_path(folder: Path, step: int) -> Path:
    return folder / "checkpoints" / f"step-{step:09d}.safetensors"


def best_in(path: Path) -> Best | None:
    """Return what a checkpoint's header says of the best evaluation, if it can be read."""
    with suppress(OSError, *DAMAGE), safetensors.safe_open(path, framework="numpy") as file:
        return Best(**json.loads(file.metadata()["tandem"])["best"])
    return None


def load_best(folder: Path, best: Best) -> Checkpoint:
    try:
        return read_checkpoint(path := checkpoint_path(folder, best.step))
    except (OSError, *DAMAGE) as error:
        raise RunError(
            f"{path}, which has the run's best weights, cannot be read: {error}.\n"
            "Restore it from a copy, or start again with resume=false."
        ) from error


def load_checkpoint(folder: Path) -> Checkpoint | None:
    """Return the newest valid checkpoint. Newer, damaged ones are renamed, not deleted."""
    damaged: list[Path] = []
    for path in newest_first(folder):
        try:
            checkpoint = read_checkpoint(path)
        except DAMAGE as error:
            _log.warning("%s is damaged (%s), so it is passed over.", path, error)
            damaged.append(path)
            continue
        for each in damaged:
            each.replace(each.with_suffix(".damaged"))
        return checkpoint
    if damaged:
        raise RunError(
            f"Every checkpoint in {damaged[0].parent} is damaged.\n"
            "Restore one from a copy, or start again with resume=false."
        )
    return None


def newest_first(folder: Path) -> list[Path]:
    paths = (folder / "checkpoints").glob("step-*")
    steps = {path: step for path in paths if (step := step_of(path)) is not None}
    return sorted(steps, key=steps.__getitem__, reverse=True)


def step_of(path: Path) -> int | None:
    """Return the step in a checkpoint's name; None for any other file."""
    return int(match[1]) if (match := _NAME.fullmatch(path.name)) else None


def read_checkpoint(path: Path) -> Checkpoint:
    with safetensors.safe_open(path, framework="numpy") as file:
        header = json.loads(file.metadata()["tandem"])
        check_format(path, "checkpoint", header["format"], FORMAT)
        names = file.keys()
        arrays = {name: file.get_tensor(name) for name in names}
    if _checksum(arrays) != header["checksum"]:
        raise ValueError("its checksum does not match")
    best = Best(**header["best"]) if "best" in header else None
    return Checkpoint(header["step"], under("weights", arrays), under("state", arrays), best)


def _checksum(arrays: Arrays) -> int:
    checksum = 0
    for name in sorted(arrays):
        checksum = zlib.crc32(arrays[name].tobytes(), zlib.crc32(name.encode(), checksum))
    return checksum
