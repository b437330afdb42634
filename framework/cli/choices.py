"""Which files of the config groups a recipe takes. They are only read: composing each is slow."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import yaml

from framework.cli.registry import CONF_DIR, GROUPS, TRAINING_RECIPES, known_keys, schema_keys
from framework.errors import UserError

_DATASETS_OF = {  # a command that has no presets: the recipes whose datasets it takes
    "decode": ["seq2seq"],
    "evaluate": ["classify", "cyclegan", "pix2pix"],
    "examples": ["classify"],
    "pack": ["classify", "cyclegan", "pix2pix"],
}


class Choices:
    def __init__(self, config_dir: Path | None) -> None:
        self._folders = [config_dir, CONF_DIR] if config_dir else [CONF_DIR]

    def names(self, group: str, recipes: Iterable[str]) -> list[str]:
        """List the choices of `group` that any of `recipes` takes."""
        pattern = "preset/*/*.yaml" if group == "family" else f"{group}/*.yaml"
        found = sorted({path.stem for path in self._glob(pattern)})
        return [name for name in found if any(self._takes(each, group, name) for each in recipes)]

    def check(self, recipe: str, group: str, name: str) -> None:
        """Refuse a choice of another recipe. Hydra says what is wrong with one that fits none."""
        if self._takes(recipe, group, name):
            return
        if others := [f"recipes.{x}" for x in TRAINING_RECIPES if self._takes(x, group, name)]:
            own = ", ".join(self.names(group, [recipe]))
            raise UserError(
                f"{group}={name} is for {' or '.join(others)}, not for recipes.{recipe}.\n"
                + (f"Leave it out, or choose from: {own}." if own else "Leave it out.")
            )

    def check_replacements(self) -> None:
        """Refuse a user's file that extends the one that it hides. Hydra would recurse for ever."""
        for path in (path for folder in self._folders[:-1] for path in folder.glob("*/*.yaml")):
            group = path.parent.name
            hides = (CONF_DIR / group / path.name).is_file()
            if hides and (group, path.stem) in _defaults(group, _read(path)):
                raise UserError(
                    f"{path} lists {path.stem} in its defaults, which is that file itself.\n"
                    "To extend Tandem's file of that name, give yours another name."
                )

    def lineage(self, group: str, name: str) -> Iterator[Path]:
        """Yield the files of the same kind that a choice extends, and then its own."""
        if path := self._find(group, name):
            for parent, base in _defaults(group, _read(path)):
                if Path(parent).parts[:1] == Path(group).parts[:1] and base != "_self_":
                    yield from self.lineage(parent, base)
            yield path

    def _takes(self, recipe: str, group: str, name: str) -> bool:
        known = known_keys(recipe)
        if group == "family":
            tasks = {
                path.parent.name for path in self._glob("preset/*/*.yaml") if path.stem == name
            }
            return any(
                task in _DATASETS_OF.get(recipe, [recipe])
                or (self._find("task", task) and self._takes(recipe, "task", task))
                for task in tasks
            )
        if group == "schema":
            return set(schema_keys(name)) <= set(known)
        if group not in GROUPS or not (path := self._find(group, name)):
            return True
        content = _read(path)
        settings = {key: x for key, x in content.items() if key not in ("defaults", "hydra")}
        is_global = "@package _global_" in path.read_text("utf-8")
        return (
            (recipe in TRAINING_RECIPES if group == "experiment" else group in known)
            and _are_known(settings, "" if is_global else f"{group}.", known)
            and all(self._takes(recipe, *each) for each in _defaults(group, content))
        )

    def _glob(self, pattern: str) -> Iterator[Path]:
        return (path for folder in self._folders for path in folder.glob(pattern))

    def _find(self, group: str, name: str) -> Path | None:
        paths = (folder / group / f"{name}.yaml" for folder in self._folders)
        return next(filter(Path.is_file, paths), None)


def schemas_of_choice(group: str, name: object) -> list[str]:
    """List the schemas that Tandem's own file of that name builds on, if there is such a file."""
    files = (path for path in (CONF_DIR / group).glob("*.yaml") if path.stem == name)
    return [x for path in files for kind, x in _defaults(group, _read(path)) if kind == "schema"]


def chosen_by(path: Path) -> dict[str, str]:
    """Return what a preset's or an experiment's file chooses, by group."""
    return dict(_defaults("", _read(path)))


def _read(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        content = yaml.load(file, yaml.CSafeLoader)
    return content if isinstance(content, dict) else {}


def _defaults(group: str, content: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield the group and the name of each file in the defaults list of a file of `group`."""
    for entry in content.get("defaults") or ():
        if isinstance(entry, dict):  # such as `override /family@_global_.family: digits`
            entry = "".join(f"{key.split()[-1].partition('@')[0]}/{x}" for key, x in entry.items())
        parent, _, name = str(Path("/", group, str(entry).partition("@")[0])).rpartition("/")
        yield parent.lstrip("/"), name


def _are_known(settings: dict[str, Any], prefix: str, known: list[str]) -> bool:
    if not any(key.startswith(prefix) for key in known):  # free keys, as in `options`
        return True
    return all(
        f"{prefix}{key}" in known
        and (not isinstance(value, dict) or _are_known(value, f"{prefix}{key}.", known))
        for key, value in settings.items()
    )
