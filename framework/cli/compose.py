"""From a recipe's name and overrides to checked, typed settings."""

import dataclasses
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

import hydra
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.plugins.search_path_plugin import SearchPathPlugin
from omegaconf import DictConfig, OmegaConf, open_dict

from framework.augment.entries import unset_bypassed_shortcuts
from framework.cli.choices import Choices
from framework.cli.hydra_errors import explained, parse_overrides, refuse_unknown_keys
from framework.cli.presets import drop_values_for_other_choices
from framework.cli.registry import CONF_DIR, GROUPS, SCHEMA_NAMED, SCHEMAS, group_of
from framework.commands.decode.settings import DecodeCommandSettings
from framework.config.checks import check_settings
from framework.config.dataset import ProblemSettings
from framework.config.schema import ImageSettings, Settings, overlay_debug
from framework.config.values import require
from framework.errors import UserError

HYDRA_VERSION = "1.3"

_config_dir: ContextVar[Path | None] = ContextVar("config_dir", default=None)


class _UserConfigsFirst(SearchPathPlugin):
    """Puts the user's folder before Tandem's. Hydra itself searches `--config-dir` after it."""

    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        if folder := _config_dir.get():
            search_path.prepend("user", f"file://{folder}", anchor="main")


@cache
def _register() -> None:
    """Register the plugin, and the dataclasses that the defaults lists in `conf/` name."""
    Plugins.instance().register(_UserConfigsFirst)
    store = ConfigStore.instance()
    for name, schema in SCHEMA_NAMED.items():
        store.store(name, schema, group="schema", package=None if group_of(schema) else "_global_")
    # A family holds no setting. A dataset names one, and a recipe picks its preset by that name.
    for family in {preset.stem for preset in CONF_DIR.glob("preset/*/*.yaml")}:
        store.store(group="family", name=family, node={}, package="_global_")


@contextmanager
def composing(
    recipe: str, overrides: Sequence[str], config_dir: str | Path | None, multirun: bool = False
) -> Iterator[Choices]:
    """Check the overrides, and prepare for a Hydra that starts within. Its errors are reworded."""
    folder = None if config_dir is None else Path(config_dir).expanduser().resolve()
    if folder and not folder.is_dir():
        raise UserError(f"The config directory {config_dir} does not exist.")
    choices, token = Choices(folder), _config_dir.set(folder)
    try:
        with explained(recipe):
            choices.check_replacements()
            for each in parse_overrides(overrides, multirun=multirun):
                if each.key_or_group in GROUPS:
                    swept = each.is_choice_sweep()
                    for name in each.sweep_string_iterator() if swept else [each.value()]:
                        choices.check(recipe, each.key_or_group, str(name))
            _register()
            yield choices
    finally:
        _config_dir.reset(token)


def _to_settings(config: DictConfig, recipe: str, hydra_config: Any) -> Any:
    """Leave Hydra behind: resolve, convert and check."""
    given = {override.lstrip("+").partition("=")[0] for override in hydra_config.overrides.task}
    drop_values_for_other_choices(config, hydra_config.runtime, given)
    settings: Any = OmegaConf.to_object(config)
    if not dataclasses.is_dataclass(type(settings)):
        raise UserError("The primary config must start its defaults list with its `schema/`.")
    refuse_unknown_keys(settings, recipe)
    if isinstance(settings, ImageSettings):
        unset_bypassed_shortcuts(settings.augmentation, given)
    if hasattr(settings, "fill_in"):
        settings.fill_in(given)
    if isinstance(settings, DecodeCommandSettings):
        settings.choose_problems(given, _named_problem)
    if isinstance(settings, Settings):
        if settings.debug:
            overlay_debug(settings, given)
        check_settings(settings)
    else:
        settings.check()
    return settings


def enter_job(config: DictConfig) -> None:
    """Make `config` the current job's and remove its `hydra` node, as Hydra does to run one."""
    with open_dict(config):
        config.hydra.job.num = config.hydra.job.id = 0  # for a setting that refers to them
        HydraConfig.instance().set_config(config)
        del config["hydra"]


def job_settings(config: DictConfig, recipe: str) -> Any:
    """Return the settings of the job that Hydra is running."""
    hydra_config = HydraConfig.get()
    if hydra_config.job.chdir:  # a sweep would write into the scratch folder
        raise UserError(
            "hydra.job.chdir is not supported: Hydra makes no folder here. Use run_dir instead."
        )
    with explained(recipe):
        return _to_settings(config, recipe, hydra_config)


def compose(
    recipe: str, overrides: Sequence[str] = (), *, config_dir: str | Path | None = None
) -> Any:
    """Return the settings that `python -m recipes.RECIPE OVERRIDES…` would run with.

    `config_dir` is a folder of config groups that win over Tandem's, as `--config-dir` is.
    """
    if recipe not in SCHEMAS:
        raise UserError(f"There is no recipe {recipe!r}. The recipes are: {', '.join(SCHEMAS)}.")
    if isinstance(overrides, str):
        raise UserError(f"Give the overrides as a list of strings: {overrides.split()}.")
    overrides = list(overrides)
    with composing(recipe, overrides, config_dir), own_hydra():
        config = hydra.compose(recipe, overrides, return_hydra_config=True)
        with open_dict(config):
            hydra_config = config.pop("hydra")
        return _to_settings(config, recipe, hydra_config)


@contextmanager
def own_hydra(config_path: str | None = None) -> Iterator[None]:
    """Start Hydra, and restore the caller's afterwards: it is a singleton."""
    callers = GlobalHydra.instance().hydra
    GlobalHydra.instance().clear()
    try:
        with hydra.initialize_config_dir(
            str(CONF_DIR / (config_path or "")), version_base=HYDRA_VERSION
        ):
            yield
    finally:
        GlobalHydra.instance().hydra = callers


def _named_problem(name: str, changes: dict[str, Any]) -> ProblemSettings:
    """Compose the problem that `dataset=NAME` gives, with the Hydra that is still running."""
    require(name.isidentifier(), "decode.problems", name, "names of datasets, as in [copy,sort]")
    config = hydra.compose("seq2seq", [f"dataset={name}"]).dataset
    dataset: Any = OmegaConf.to_object(OmegaConf.merge(config, changes))
    return dataset
