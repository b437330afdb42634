"""Keeping the values that a preset has for its own choice of a group out of any other choice."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf, read_write

from framework.cli.choices import Choices, chosen_by
from framework.cli.registry import CONF_DIR

_TUNED_GROUPS = ("augmentation", "model", "optimizer")
# These belong to a recipe, whichever its model. Published weights may have seen its test set.
_FOR_ANY_MODEL = {"pretrained", "global_bn"}
_RATE = {"optimizer", "optimizer.lr", "optimizer.name", "optimizer._target_"}
# A key that overrules others: the value that switches it off, and those others.
_OVERRULING = {
    "min_steps": (0, {"epochs", "steps"}),
    "task.smoothing_from": (0, {"task.label_smoothing"}),
    "task.relative_lr": (None, _RATE),
    "task.tuning_lr": (None, _RATE),
    "task.tuning_epochs": (None, {"epochs"}),
    "task.tuning_warmup": (
        None,
        {"optimizer", "optimizer.warmup_steps", "optimizer.warmup_epochs"},
    ),
}


def drop_values_for_other_choices(config: DictConfig, runtime: Any, given: Collection[str]) -> None:
    """Undo what Tandem's presets and experiments set for a choice that has been replaced.

    Hydra merges their values into whichever file is chosen. `runtime` is its record of the
    composition. What the user's own files set stays, as do the keys that were `given`.
    """
    own = (Path(source.path) for source in runtime.config_sources if source.provider == "user")
    choices, chosen = Choices(next(own, None)), runtime.choices
    overlays = [
        path
        for kind in ("preset", "experiment")
        if chosen.get(kind)
        for folder, _, name in [f"{kind}/{chosen[kind]}".rpartition("/")]
        for path in choices.lineage(folder, name)
    ]
    _yield_to_later_keys(config, [*map(_keys_of, overlays), set(given)])
    for group in filter(chosen.get, _TUNED_GROUPS):
        stale, kept = _sorted_values(overlays, group, chosen[group])
        typed = {key.split(".")[1] for key in given if key.startswith(f"{group}.")}
        if stale := stale - typed - _FOR_ANY_MODEL:
            files = map(OmegaConf.load, choices.lineage(group, chosen[group]))
            defaults = OmegaConf.structured(OmegaConf.get_type(config, group))
            values = _plain(defaults) | _plain(OmegaConf.merge({}, *files)) | kept
            with read_write(config):
                config[group].update({key: values[key] for key in stale})


def _yield_to_later_keys(config: DictConfig, layers: Sequence[set[str]]) -> None:
    """Switch a key off if it would overrule what a later file, or the command line, sets."""
    for key, (off, overruled) in _OVERRULING.items():
        last = max((n for n, keys in enumerate(layers) if key in keys), default=len(layers))
        if any(keys & overruled for keys in layers[last + 1 :]):
            with read_write(config):
                OmegaConf.update(config, key, off)


def _keys_of(path: Path) -> set[str]:
    """Return the groups that a file chooses, and the keys that it sets, down to a group's own."""
    keys = set(chosen_by(path))
    for name, value in _plain(OmegaConf.load(path)).items():
        keys |= {f"{name}.{key}" for key in value} if isinstance(value, dict) else {name}
    return keys


def _sorted_values(
    overlays: Iterable[Path], group: str, choice: str
) -> tuple[set[str], dict[str, Any]]:
    """Return a group's keys whose last value was for another choice, and the values to keep."""
    stale: set[str] = set()
    kept: dict[str, Any] = {}
    meant_for = choice
    for path in overlays:
        meant_for = chosen_by(path).get(group, meant_for)
        values = _plain(OmegaConf.load(path)).get(group) or {}
        if meant_for != choice and path.is_relative_to(CONF_DIR):
            stale |= values.keys()
        else:
            stale, kept = stale - values.keys(), kept | values
    return stale, kept


def _plain(node: Any) -> Any:
    return OmegaConf.to_container(node, resolve=False)
