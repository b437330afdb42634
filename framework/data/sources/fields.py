"""Choosing among the fields of a sharded set's examples, and reading their values as classes."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence

from framework.config.dataset import DatasetSettings, label_keys
from framework.data.groups import chosen_key, is_group
from framework.data.sources.label_columns import flag_of
from framework.data.sources.label_lists import list_cell, several_values
from framework.data.sources.number_cells import is_fraction
from framework.data.tables import one_line
from framework.errors import UserError, listed

_LABEL_NAMES = frozenset({"cls", "label", "labels", "class", "class_id", "class_label"})


def last_part(field: str) -> str:
    """Return `label` for the nested field `json.Label`."""
    return field.rpartition(".")[2].lower()


def named_field(fields: Sequence[str], setting: str, wanted: str, where: object) -> str:
    """Return the field that a setting names, by its whole name or by its last parts."""
    name = wanted.replace("/", ".").lower().removeprefix(".")
    found = [x for x in fields if x == wanted] or [x for x in fields if x.lower() == name]
    found = found or [x for x in fields if x.lower().endswith(f".{name}")]
    if len(found) != 1:
        raise UserError(
            f"dataset.{setting}={wanted} names {'several' if found else 'none'} of the fields of "
            f"{where} that can serve.\nChoose from: {', '.join((found or fields)[:40]) or 'none'}."
        )
    return found[0]


def label_fields(
    fields: Sequence[str], declared: Sequence[str], settings: DatasetSettings, where: object
) -> list[str]:
    """Return the user's fields, else the one `declared` as a class, else one named like a label."""
    if not settings.labelled or settings.label_key == "none":
        return []
    if keys := label_keys(settings):
        return [*dict.fromkeys(named_field(fields, "label_key", key, where) for key in keys)]
    usual = [field for field in declared or fields if last_part(field) in _LABEL_NAMES]
    found = usual or declared
    if len(found) > 1:
        raise UserError(
            f"{where} has several fields that may be the label.\n"
            f"Set dataset.label_key to one of: {', '.join(found[:20])}, none."
        )
    return list(found)


def group_fields(fields: Sequence[str], settings: DatasetSettings, where: object) -> list[str]:
    """Return the field of `dataset.group_key`, or else all that are named like a group."""
    if key := chosen_key(settings):
        return [named_field(fields, "group_key", key, where)]
    return [field for field in fields if is_group(last_part(field), settings)]


def cell_of(value: object, field: str, where: object) -> str:
    """Write a value or a list as text, which is empty where there is none."""
    if isinstance(value, list) and not any(isinstance(item, list) for item in value):
        return list_cell([cell_of(item, field, where) for item in value])
    if isinstance(value, float) and (math.isnan(value) or value.is_integer()):
        value = None if math.isnan(value) else int(value)
    if not isinstance(value, str | int | float | None):
        raise UserError(
            f"The field {field} of {where} holds {str(value)[:60]}, which is neither a name nor a "
            "number.\nChoose another field with dataset.label_key or dataset.group_key, or "
            "set that to none."
        )
    return "" if value is None else one_line(str(value).strip())


def refuse_several(cells: Iterable[str], keys: Sequence[str], where: object) -> None:
    """Refuse for classes a field of lists, or several fields."""
    if several := [cell for cell in cells if "\n" in cell]:
        values = {value for cell in several for value in cell.split("\n")}
        are_amounts = len(keys) > 1 and any(flag_of(value) is None for value in values)
        cause = f"{' and '.join(keys)} of {where}: the labels are {several[0].split()}"
        raise several_values(cause, are_amounts or any(map(is_fraction, values)))


def distinct(names: Sequence[str]) -> tuple[str, ...]:
    """Add the label to a class name that repeats, as ImageNet's `crane` does in some lists."""
    counts = Counter(names)
    return tuple(x if counts[x] == 1 else f"{x} ({label})" for label, x in enumerate(names))


def class_of_cells(cells: set[str], names: Sequence[str], where: object) -> dict[str, str]:
    """Return the class of each cell. Where the set lists class names, a number counts in those."""
    if not (names and all(cell.isdecimal() for cell in cells)):
        return {cell: cell for cell in cells}
    if beyond := sorted((cell for cell in cells if int(cell) >= len(names)), key=int):
        raise UserError(
            f"{where} has the labels {listed(beyond)}, but its {len(names):,} classes are "
            f"numbered 0 to {len(names) - 1}.\nCorrect the labels or the list of class names, or "
            "choose another dataset.label_key."
        )
    return {cell: names[int(cell)] for cell in cells}
