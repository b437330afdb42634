"""The names that a user gives to a table's rows: 'NAME: KEY=VALUE KEY=VALUE'."""

import re
import shlex
from contextlib import suppress
from pathlib import PurePath
from typing import Any, NamedTuple, Self

from framework.config.values import not_allowed
from framework.reports.comparison.cells import setting_text
from framework.reports.comparison.table import Row

_GROUPS = ("dataset", "task", "model", "optimizer", "hardware", "loader")


def setting_key(key: str) -> str:
    """Return the key under which a run stores a setting, or the choice of a group."""
    return f"{key}.name" if key in _GROUPS else key


class RowName(NamedTuple):
    name: str
    wanted: dict[str, str]

    @classmethod
    def parse(cls, entry: str) -> Self:
        if found := re.fullmatch(r"\s*(.+?)\s*:\s*([\w.]+=.*)", entry):
            with suppress(ValueError):  # an open quote, or a word without =
                pairs = dict(word.split("=", 1) for word in shlex.split(found[2]))
                return cls(found[1], {setting_key(key): x for key, x in pairs.items()})
        example = """a name and the row's settings: "names=['From scratch: init_from=null']\""""
        raise not_allowed("names", entry, example)

    def fits(self, row: Row) -> bool:
        settings = row.runs[0].settings
        return all(key in settings and _equals(settings[key], x) for key, x in self.wanted.items())


def _equals(value: Any, typed: str) -> bool:
    """A number may be written in any way, and the end of a path will do."""
    if value is None:
        return typed == "null"
    if isinstance(value, str) and (parts := PurePath(typed).parts):
        return PurePath(value).parts[-len(parts) :] == parts
    if isinstance(value, int | float):
        with suppress(ValueError):
            return float(typed) == value
    return setting_text(value) == typed
