"""Checks that need only the settings: no data, no hardware and no engine."""

import math
import os
from operator import attrgetter
from typing import Any

from framework.config.augmentation import check_augmentation
from framework.config.network import (
    PRECISIONS,
    check_choice,
    check_head,
    check_model,
    check_optimizer,
)
from framework.config.schema import Settings, SimCLRSettings
from framework.config.tracker import check_tracker
from framework.data.feed import check_batch_divides
from framework.engines import ENGINES
from framework.errors import UserError

_CHOICES: dict[str, tuple[str, ...]] = {
    "engine": ENGINES,
    "precision": ("auto", *PRECISIONS),
    "hardware.name": ("auto", "cpu", "gpu", "tpu"),
    "loader.name": ("auto", "host", "graph"),
}
_SPLITS = ("dataset.train_split", "dataset.eval_split")
_RANGES = {
    "image_size": (1, 16_384),
    "batch_size": (1, math.inf),
    "epochs": (0, math.inf),
    "steps": (0, math.inf),
    "seed": (0, 2**32 - 1),
    "stop_after": (0, math.inf),
    "checkpoint_every": (1, math.inf),
    "keep_checkpoints": (1, math.inf),
    "log_every": (1, math.inf),
    "eval_every": (1, math.inf),
    "hardware.devices": (1, math.inf),
    "hardware.nodes": (1, math.inf),
    "hardware.threads": (1, 4096),
    "hardware.steps_per_call": (1, 100_000),
    "loader.threads": (1, 4096),
    "loader.prefetch": (1, 4096),
    "loader.shuffle_buffer": (1, math.inf),
}


def check_settings(settings: Settings) -> None:
    """Raise `UserError` for the first impossible value or conflict."""
    for key, choices in _CHOICES.items():
        check_choice(key, attrgetter(key)(settings), choices)
    for key, (low, high) in _RANGES.items():
        _check_range(key, attrgetter(key)(settings), low, high)
    if settings.epochs is None and settings.steps is None:
        raise UserError("The run has no length. Set epochs or steps.")
    for key in ("run_dir", "data_dir", "init_from"):
        if (value := getattr(settings, key)) is not None and ("://" in str(value) or value == ""):
            raise UserError(
                f"{key}={value} must be a local or mounted path. Only dataset.path may be a URL."
            )
    for key in ("run_dir", "data_dir", "init_from", "dataset.path", *_SPLITS):
        if os.path.expanduser(value := str(attrgetter(key)(settings))).startswith("~"):  # noqa: PTH111
            raise UserError(f"{key}={value} names no user's home. Write the path in full.")
    check_model(settings.model)
    check_optimizer(settings.optimizer)
    check_augmentation(settings.augmentation)
    check_tracker(settings.tracker)
    if isinstance(settings.task, SimCLRSettings):
        _check_simclr(settings.task, settings.batch_size)
    _check_hardware(settings)
    _check_loader(settings)
    if settings.engine == "tensorflow":
        _check_no_torch(settings)


def _check_range(key: str, value: Any, low: float, high: float) -> None:
    if value is not None and not (math.isfinite(value) and low <= value <= high):
        allowed = f"at least {low}" if high == math.inf else f"from {low} to {high}"
        raise UserError(f"{key}={value} is out of range. It must be a finite number, {allowed}.")


def _check_simclr(task: SimCLRSettings, batch_size: int) -> None:
    check_head(task.head)
    for name in ("temperature", "knn_temperature", "knn_k", "knn_bank"):
        if not 0 < (value := getattr(task, name)) < math.inf:
            raise UserError(f"task.{name}={value} is out of range. It must be above 0.")
    if batch_size < 2:
        raise UserError("batch_size=1 leaves SimCLR no negatives. Use at least 2.")


def _check_hardware(settings: Settings) -> None:
    hardware = settings.hardware
    check_batch_divides(settings.batch_size, (hardware.devices or 1) * (hardware.nodes or 1))
    if hardware.name != "tpu":
        if hardware.tpu != "local" or hardware.zone or hardware.project:
            raise UserError("hardware.tpu, .zone and .project describe a TPU. Add hardware=tpu.")
        return
    if settings.engine == "lightning":
        raise UserError(
            "hardware=tpu does not work with engine=lightning: that needs torch_xla, whose\n"
            "releases lag behind the torch that Tandem pins. Use engine=tensorflow; its weights\n"
            "load on Lightning."
        )
    if settings.precision in ("float16", "float64"):
        raise UserError(f"A TPU has no precision={settings.precision}. Use bfloat16 or float32.")
    if hardware.devices or hardware.nodes:
        raise UserError(
            "A run takes all of a TPU's cores. Leave hardware.devices and hardware.nodes unset."
        )
    if hardware.tpu != "local" and settings.loader.name == "host":
        raise UserError(
            "loader=host runs in Python, which a pod's remote hosts cannot. Use loader=graph."
        )


def _check_loader(settings: Settings) -> None:
    streaming, loader = settings.dataset.streaming, settings.loader.name
    if settings.engine != "tensorflow" and (streaming or loader == "graph"):
        key = "dataset.streaming=true" if streaming else "loader=graph"
        raise UserError(f"{key} runs in tf.data. Add engine=tensorflow, or leave it out.")
    if streaming and loader == "host":
        raise UserError("dataset.streaming=true needs loader=graph, not loader=host.")


def _check_no_torch(settings: Settings) -> None:
    operations = [*settings.augmentation.train, *settings.augmentation.eval]
    targets = [str(each.get("_target_")) for each in operations if isinstance(each, dict)]
    for target in (*targets, settings.dataset._target_, settings.model._target_):
        if target.partition(".")[0] in ("torch", "torchvision", "timm", "kornia"):
            raise UserError(
                f"{target} needs torch, which cannot share a process with TensorFlow.\n"
                "Use engine=lightning."
            )
