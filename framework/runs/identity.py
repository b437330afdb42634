"""What makes two launches the same run: the settings and data that change the result."""

import dataclasses
import hashlib
import json
import re
from collections.abc import Iterator
from typing import Any

from framework.architectures.encoders import abilities, library_of
from framework.config.schema import AUTO, ImageSettings, Settings
from framework.files import json_text

Identity = dict[str, Any]  # flat, by dotted key

INIT_KEY = "init_from (weights)"

_PLAIN = ("recipe", "engine", "precision", "batch_size", "seed")
_GROUPS = ("task", "model", "optimizer")
# Settings that reach the identity indirectly, and the groups whose choice does.
_INDIRECT = (
    *("epochs", "steps", "accumulate", "init_from", "image_size", "image_width"),
    *("augmentation", "experiment", "family", "checkpoint", "keep_best", "patience"),
)


def settings_identity(settings: Settings) -> Identity:
    """Return the part of a run's identity that needs no data."""
    identity: Identity = {name: getattr(settings, name) for name in _PLAIN}
    for group in _GROUPS:
        identity.update(changed(getattr(settings, group), group))
    if settings.micro_batches > 1:
        identity["accumulate"] = settings.accumulate
    if settings.loader.finish != "host":  # it rounds pixels
        identity["loader.finish"] = settings.loader.finish
    if settings.chooses:
        identity |= {"keep_best": settings.best_metric or AUTO, "patience": settings.patience}
    for key in ("task.workload", "task.metrics"):
        identity.pop(key, None)
    if not library_of(settings.model):  # only there does the name decide the network
        identity.pop("model.name", None)
    return identity


def scoring_keys(settings: Settings) -> set[str]:
    """Return the keys of the identity that change a run's scores, and never its weights."""
    if settings.chooses:  # its scores decide which weights it keeps
        return set()
    keys = {f"task.{name}" for name in settings.task.scoring}
    # Some starting weights are fitted to images that the evaluation policy has prepared.
    if isinstance(settings, ImageSettings) and not (
        abilities(settings.model).fit_weights or getattr(settings.task, "fit_classifier", False)
    ):
        keys.add("augmentation.eval")
    return keys


def is_hashed(key: str) -> bool:
    """Tell whether an override of `key` leads to another folder name by itself."""
    root = key.partition(".")[0]
    if key.startswith("task.metrics"):
        return False
    return key in ("dataset", "loader.finish") or root in (*_PLAIN, *_GROUPS, *_INDIRECT)


def folder_name(settings: Settings, identity: Identity) -> str:
    digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()
    return (
        f"{safe_filename(settings.dataset.name)}-{safe_filename(settings.model.name)}-{digest[:8]}"
    )


def safe_filename(text: str) -> str:
    """Return a short name that needs no quoting in a shell or in a Hydra override."""
    return re.sub(r"[^A-Za-z0-9_.]+", "_", text).strip("_.")[-40:] or "_"


def differing_keys(theirs: Identity, ours: Identity) -> set[str]:
    theirs, ours = json.loads(json_text([theirs, ours]))  # as stored, where infinity is null
    return {key for key in theirs.keys() | ours.keys() if theirs.get(key) != ours.get(key)}


def only_data_differs(keys: set[str]) -> bool:
    """Tell whether these are keys of the data, and the number of steps that follows from it."""
    return bool(keys - {"steps"}) and all(key.startswith("dataset (") for key in keys - {"steps"})


def differences(theirs: Identity, ours: Identity) -> list[str]:
    def shown(identity: Identity, key: str) -> str:
        return json.dumps(identity[key]) if key in identity else "the default"

    lines = []
    for key in sorted(differing_keys(theirs, ours)):
        there, here = theirs.get(key), ours.get(key)
        if isinstance(there, list) and isinstance(here, list) and len(there) == len(here):
            lines += differences(_flat(there, key), _flat(here, key))
        else:
            lines.append(f"  {key}: {shown(theirs, key)} there, {shown(ours, key)} here")
    return lines


def _flat(node: Any, key: str) -> Identity:
    if not isinstance(node, list | dict):
        return {key: node}
    children = enumerate(node) if isinstance(node, list) else node.items()
    return {k: v for name, child in children for k, v in _flat(child, f"{key}.{name}").items()}


def changed(settings: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    """Yield the fields that are not at their default, so that a new field changes no hash."""
    for field in dataclasses.fields(settings):
        key, value = f"{prefix}.{field.name}", getattr(settings, field.name)
        factory = field.default_factory
        if dataclasses.is_dataclass(value):
            yield from changed(value, key)
        elif value != (field.default if factory is dataclasses.MISSING else factory()):
            yield key, value
