"""Finding the dataclasses behind the settings, and the keys that they hold."""

import dataclasses
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, get_type_hints

from framework.commands import settings as commands
from framework.commands.decode.settings import DecodeCommandSettings
from framework.config.dataset import DatasetSettings, ProblemSettings, UnpairedSettings
from framework.config.network import ModelSettings, NetworkSettings
from framework.config.optimizer import OptimizerSettings
from framework.config.schema import TaskSettings
from framework.workloads.classification import CLASSIFY
from framework.workloads.contrastive import PRETRAIN, SIMCLR
from framework.workloads.inference.commands import EvaluateSettings, ExportSettings, PredictSettings
from framework.workloads.sequences import SEQ2SEQ
from framework.workloads.translation import CYCLEGAN, PIX2PIX

GROUPS = (
    *("augmentation", "dataset", "experiment", "family", "hardware"),
    *("loader", "model", "optimizer", "task", "tracker"),
)
BASES = {
    TaskSettings: "task",
    DatasetSettings: "dataset",
    NetworkSettings: "model",
    OptimizerSettings: "optimizer",
}

# By path, because `pkg://conf` would find a `conf` package in the user's working directory.
CONF_DIR = Path(__file__).resolve().parents[2] / "conf"

TRAINING_RECIPES = dict((CLASSIFY, SIMCLR, CYCLEGAN, PIX2PIX, SEQ2SEQ, PRETRAIN))
SCHEMAS: dict[str, tuple[type, ...]] = TRAINING_RECIPES | {
    "decode": (DecodeCommandSettings, ProblemSettings, ModelSettings),
    "evaluate": (EvaluateSettings, ModelSettings, UnpairedSettings),
    "examples": (commands.ExamplesSettings, ModelSettings),
    "export": (ExportSettings, ModelSettings),
    "pack": (commands.PackSettings, UnpairedSettings),
    "predict": (PredictSettings, ModelSettings),
    "report": (commands.ReportSettings,),
    "selftest": (commands.SelfTestSettings,),
}
SCHEMA_NAMED = {schema.__name__: schema for listed in SCHEMAS.values() for schema in listed}


def group_of(schema: type) -> str | None:
    """Return the config group that a dataclass describes, or None for a primary config's."""
    return next((group for base, group in BASES.items() if issubclass(schema, base)), None)


@cache
def known_keys(recipe: str) -> list[str]:
    """List every dotted key that the recipe can have."""
    return list(dict.fromkeys(key for x in SCHEMAS[recipe] for key in schema_keys(x.__name__)))


def schema_keys(name: str) -> Iterator[str]:
    """Yield the dotted keys of `schema/NAME`; none for a schema of a user's own."""
    if schema := SCHEMA_NAMED.get(name):
        yield from _keys(schema, f"{group}." if (group := group_of(schema)) else "")


def _keys(schema: Any, prefix: str) -> Iterator[str]:
    if dataclasses.is_dataclass(schema):
        hints = get_type_hints(schema)
        for field in dataclasses.fields(schema):
            yield prefix + field.name
            yield from _keys(hints[field.name], f"{prefix}{field.name}.")
