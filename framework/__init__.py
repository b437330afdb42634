"""Tandem's Python interface. Importing it loads no engine.

The names in `__all__`, and those that docs/api.md lists, are public. The rest is internal.
"""

from collections.abc import Callable, Generator
from pathlib import Path
from typing import Any

import numpy as np

from framework.cli.compose import compose
from framework.config.schema import Settings
from framework.data.feed import Shard
from framework.engine_api.loading import load_engine
from framework.errors import RunError, UserError
from framework.evaluation.display import save_image, show_image
from framework.runs.folder import Result
from framework.runs.loading import load_network
from framework.training.job import prepare
from framework.training.launch import launch
from framework.training.messages import show_messages

__all__ = [
    "Result",
    "RunError",
    "Settings",
    "UserError",
    "batches",
    "classes",
    "compose",
    "datamodule",
    "input_fn",
    "load",
    "run",
    "save_image",
    "show_image",
]


def run(settings: Settings) -> Result:
    """Train, or continue the run that these settings describe."""
    show_messages()
    return launch(settings)


def batches(
    settings: Settings, split: str = "train", start_step: int = 0
) -> Generator[dict[str, np.ndarray]]:
    """Yield global batches as NumPy arrays, up to the last step; for `eval`, one ordered pass."""
    job = prepare(settings)
    loader = job.settings.loader
    return job.feed(split, start_step).batches(Shard(), loader.threads or 1, loader.prefetch)


def classes(settings: Settings) -> tuple[str, ...]:
    """Return the class names in label order; empty for data without labels."""
    return prepare(settings).workload.classes


def datamodule(settings: Settings) -> Any:
    """Return a `LightningDataModule` with channels-first images, for a `Trainer` of your own."""
    job = prepare(settings)
    return load_engine("lightning").datamodule(job)


def input_fn(settings: Settings, split: str = "train", start_step: int = 0) -> Callable[..., Any]:
    """Return a function for `strategy.distribute_datasets_from_function`."""
    job = prepare(settings)
    return load_engine("tensorflow").input_fn(job.feed(split, start_step), job.settings.loader)


def load(
    run: str | Path,
    engine: str = "lightning",
    *,
    trust_code: bool = False,
    checkpoint: str | int | None = None,
) -> Any:
    """Return a run's network on the CPU or the engine's default device, in evaluation mode.

    The run may come from either engine. A network whose `model._target_` is not Tandem's own is
    built only with `trust_code=True`, since building it runs whatever the file names.
    `checkpoint` is "best", "last" or a step.
    """
    return load_network(run, engine, trust_code, checkpoint)
