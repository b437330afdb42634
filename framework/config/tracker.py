"""The schema of the `tracker` group, and its checks."""

import inspect
import os
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Annotated, Any

from framework.config.bounds import OneOf, check_fields
from framework.config.values import applies_only, check_choice, require
from framework.errors import UserError, install_hint
from framework.targets import locate

_EXTRAS = {"wandb": None, "tensorboard": "tensorboard"}
_NOT_IN_PROJECT = "/\\#?%:"


@dataclass
class TrackerSettings:
    """`tracker`."""

    name: str = "none"  # none, wandb or tensorboard; with `_target_`, any other name
    project: str = "tandem"  # W&B's
    entity: str | None = None  # unset: the login's default
    group: str | None = None  # unset: the sweep, if there is one
    tags: list[str] = field(default_factory=list)  # of 1 to 64 characters
    mode: Annotated[str, OneOf("online", "offline")] = "online"  # it yields to `WANDB_MODE`
    log_weights: bool = False  # the finished run's weights.safetensors, as an artifact
    _target_: str | None = None  # a tracker class of your own
    # Keyword arguments for `_target_`; they are stored, so read a password from the environment.
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def label(self) -> str:
        return self._target_ if self._target_ and self.name == "none" else self.name


def agent_run() -> str | None:
    """Return the id of the W&B run that `wandb agent` has started this process for, if it has."""
    return os.getenv("WANDB_RUN_ID") if os.getenv("WANDB_SWEEP_ID") else None


def check_tracker(settings: TrackerSettings) -> None:
    """Refuse settings that cannot work, without importing W&B or TensorBoard."""
    check_fields(settings, "tracker")
    name, project = settings.name, settings.project
    if settings._target_:
        require(name not in _EXTRAS, "tracker._target_", settings._target_, f"it or tracker={name}")
        _check_own(settings._target_, settings.options)
        return
    check_choice("tracker.name", name, ("none", *_EXTRAS))
    if name == "none":
        return
    applies_only("a tracker._target_ of your own", "tracker.options", settings.options, {})
    if find_spec(name) is None:
        hint = install_hint(_EXTRAS[name])
        raise UserError(f"tracker={name} needs the {name} package, which is not installed.\n{hint}")
    valid = 1 <= len(project) <= 128 and not set(project) & set(_NOT_IN_PROJECT)
    wanted = f"1 to 128 characters, none of {_NOT_IN_PROJECT} (a team goes in tracker.entity)"
    require(valid, "tracker.project", project, wanted)
    valid = all(1 <= len(tag) <= 64 for tag in settings.tags)
    require(valid, "tracker.tags", settings.tags, "tags of 1 to 64 characters")


def _check_own(target: str, options: dict[str, Any]) -> None:
    """Refuse a misspelt class or option now. Once the run has started, it would only warn."""
    found = locate(target, "tracker._target_")
    require(hasattr(found, "log"), "tracker._target_", target, "a class with log(step, metrics)")
    try:
        inspect.signature(found).bind("run", **options)
    except TypeError as error:
        raise UserError(
            f"tracker._target_={target} cannot be called with the run and tracker.options: {error}."
            "\nGive its arguments as +tracker.options.NAME=VALUE."
        ) from error
