"""Which columns of a label table give the image, its label, its groups and its split.

A column is chosen only on evidence. Where two could be meant, the user is asked.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from framework.config.dataset import DatasetSettings, label_keys
from framework.data.cells import is_missing
from framework.data.groups import chosen_key, group_columns
from framework.data.sources.class_names import spelling_key
from framework.data.sources.label_lists import items_of
from framework.data.sources.name_column import LABEL_HEADINGS, ROW_NUMBERS
from framework.data.sources.number_cells import are_numbers, is_fraction
from framework.data.sources.split_names import split_name
from framework.data.tables import Row
from framework.data.targets import CLASS, MULTILABEL, NUMBER, OtherTarget
from framework.errors import UserError, listed

_FLAGS = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}
_LIKELY_LABELS = re.compile(r"choices?|species|breed|diagnosis|dx|ground[ _]?truth|gt|wnid|synset")
_NO_LABELS = re.compile(
    rf"{ROW_NUMBERS.pattern}|annotat(or|ion_id)|lead_time|(creat|updat)ed_(at|by)|agreement"
    r"|(image[ _]?)?(width|height|size|url)|date|time(stamp)?|md5|sha\d*|hash|licen[cs]e|k?fold"
    r"|captions?|text|prompt|description|notes?|remarks?|comments?|confidence|probability"
    r"|[xy]_?(min|max|[12])|bbox|objects|(file|mask)[ _]?(name|path)?|path"
)
_SPLIT_HEADINGS = re.compile(r"(data[ _]?)?(split|set)|subset|partition|usage|phase|stage|mode")
_NUMBER = re.compile(r"-?\d+([.,]\d+)?")
_FRACTION = re.compile(r"-?\d*[.,]\d*[1-9]\d*")
_ENOUGH_ROWS = 20  # to tell that a column's values do not repeat


class Columns(NamedTuple):
    header: list[str]
    name: int
    labels: tuple[int, ...]  # none, one, or one for each class, label or number
    groups: dict[str, int]  # by heading
    split: int | None
    is_sure: bool  # the label's heading or form says what it is, or the user has
    kind: str  # of target

    def heading(self, column: int) -> str:
        return Row(0, self.header).cell(column) or f"column {column + 1}"

    def label_headings(self) -> list[str]:
        return [*map(self.heading, self.labels)]

    def describe(self) -> str:
        words = [f"images in {self.heading(self.name)}"]
        what = {CLASS: "classes", MULTILABEL: "labels", NUMBER: "numbers"}[self.kind]
        if len(self.labels) > 1 and self.kind != NUMBER:
            words.append(f"a 0/1 column for each {'class' if self.kind == CLASS else 'label'}")
        elif self.labels:
            words.append(f"{what} in {listed(self.label_headings(), ' and ')}")
        if self.split is not None:
            words.append(f"splits in {self.heading(self.split)}")
        return ", ".join(words)


def choose_columns(
    path: Path,
    header: list[str],
    rows: Sequence[Row],
    name: int,
    settings: DatasetSettings,
    former: bool,
    kind: str,
) -> Columns:
    """Choose the other columns, given the one that names the images."""
    headings = header or [""] * max(len(row.cells) for row in rows)
    asked = group_columns(headings, (), settings, path) if chosen_key(settings) else []
    # Beside headings, a column without one is a row number.
    every = {n: x or str(n + 1) for n, x in enumerate(headings) if n != name and (x or not header)}
    values = {n: [row.cell(n) for row in rows if row.cell(n)] for n in every}
    split = None if former else next((n for n in every if _is_split(headings[n], values[n])), None)
    labels: tuple[int, ...] = ()
    is_sure = True
    if settings.labelled and (keys := label_keys(settings)):
        known = {x for n, name in every.items() for x in (name.lower(), str(n + 1))}
        if kind != CLASS:  # a table that is only scored may lack some
            keys = [key for key in keys if key.lower() in known] or keys
        labels = tuple(dict.fromkeys(_keyed(path, every, values, key) for key in keys))
        if len(labels) > 1 and kind == CLASS:
            _refuse_numbers(path, {every[n]: values[n] for n in labels})
    elif settings.labelled:
        others = {n: heading for n, heading in every.items() if n not in (*asked, split)}
        if kind == NUMBER:
            labels, is_sure = _numbers(path, others, values, bool(header))
        else:
            labels, is_sure = _labels(path, others, values, rows, bool(header), former, kind)
    columns = asked or group_columns(headings, (name, *labels), settings, path)
    groups = {headings[column] or f"column {column + 1}": column for column in columns}
    return Columns(header, name, labels, groups, None if split in labels else split, is_sure, kind)


def is_label_heading(heading: str) -> bool:
    return any(each.fullmatch(heading.lower()) for each in (LABEL_HEADINGS, _LIKELY_LABELS))


def _is_split(heading: str, values: list[str]) -> bool:
    named = not heading or _SPLIT_HEADINGS.fullmatch(heading.lower())
    names = [split_name(value) for value in set(values)]
    kinds = {name.kind for name in names if name}
    return bool(named and names and all(names) and (heading or len(kinds) > 1))


def _keyed(path: Path, every: dict[int, str], values: dict[int, list[str]], key: str) -> int:
    chosen = [n for n, name in every.items() if key.lower() in (name.lower(), str(n + 1))]
    chosen = [n for n in chosen if values[n]] or chosen
    if len(chosen) != 1:
        raise _ask(f"{path} has no one column {key}", every, values)
    return chosen[0]


def _refuse_numbers(path: Path, columns: dict[str, list[str]]) -> None:
    """Refuse for classes a list of columns of which some hold other numbers than 0 and 1."""
    if amounts := [
        x for x, cells in columns.items() if not _are_flags(cells) and are_numbers(cells)
    ]:
        signs = all(flag_of(x.lstrip("-")) is not None for name in amounts for x in columns[name])
        raise OtherTarget(
            f"{path}: column {amounts[0]} holds other numbers than 0 and 1.\nTo predict them, set "
            "task.target=number. For labels, write 1, 0, or nothing where it is unknown.",
            NUMBER,
            is_plain=not signs,  # -1 may mean no, or in doubt
        )


def _numbers(
    path: Path, others: dict[int, str], values: dict[int, list[str]], headed: bool
) -> tuple[tuple[int, ...], bool]:
    """Return the one column of numbers, and whether more speaks for it than that it is left."""
    items = {n: [item for cell in values[n] for item in items_of(cell)] for n in others}
    numeric = {n: x.lower() for n, x in others.items() if are_numbers(items[n])}
    plain = [n for n, heading in numeric.items() if is_label_heading(heading)]
    chosen = plain or [n for n, x in numeric.items() if x != "id" and not _NO_LABELS.fullmatch(x)]
    if len(chosen) > 1:
        raise _ask(f"{path} has several columns of numbers", others, values)
    if not chosen and any(values[n] for n in others):
        raise _ask(f"{path} has no column that is plainly for task.target=number", others, values)
    return (*chosen,), bool(plain) or not headed


def _labels(
    path: Path,
    others: dict[int, str],
    values: dict[int, list[str]],
    rows: Sequence[Row],
    headed: bool,
    former: bool,
    kind: str,
) -> tuple[tuple[int, ...], bool]:
    """Return the label's columns, and whether more speaks for them than that they are left."""

    def headed_as(headings: re.Pattern[str]) -> list[int]:
        return [n for n, heading in others.items() if headings.fullmatch(heading.lower())]

    # Rows without a label may come first, so an empty column is passed over only for a filled one.
    plain = [n for n in headed_as(LABEL_HEADINGS) if values[n]] or headed_as(LABEL_HEADINGS)
    left = [n for n in others if values[n]] or list(others)
    if former and len(plain or left) == 1:
        return (*(plain or left),), True
    flags = [n for n in left if headed and _are_flags(values[n])]
    left = [n for n in left if n not in headed_as(_NO_LABELS) or (n in flags and len(flags) > 1)]
    if len(left) > 1:  # alone, id may be that of an animal or a person
        left = [n for n in left if others[n].lower() != "id"]
    if len(flags) > 1 and flags == left:
        counts = {sum(bool(flag_of(row.cell(n))) for n in flags) for row in rows}
        if not plain or (counts == {1} and len(plain) < len(flags)):
            return (*flags,), True
    likely = [n for n in headed_as(_LIKELY_LABELS) if values[n]]
    chosen = plain or likely or ([] if headed else _before_a_box(left, values)) or left
    chosen = _names_beside_numbers(chosen, rows) if plain else chosen
    if len(chosen) > 1 and any(values[n] for n in chosen):
        raise _ask(f"{path} has several columns that could be the label", others, values)
    if kind == CLASS and chosen and not (plain or likely) and _cannot_be_classes(values[chosen[0]]):
        cells = values[chosen[0]]
        cause = f"{path}: column {others[chosen[0]]} has values like {cells[0]!r}"
        error = _ask(f"{cause}, which do not look like classes", others, values)
        if are_numbers(cells):
            message = f"{error} To predict numbers, set task.target=number."
            raise OtherTarget(message, NUMBER, any(map(is_fraction, cells)))
        raise error
    return (*chosen[:1],), bool(plain or likely) or not headed


@lru_cache(256)
def flag_of(cell: str) -> bool | None:
    """Return whether a cell of a 0/1 column is set, or None for any other value."""
    return False if is_missing(cell) else _FLAGS.get(spelling_key(cell))


def _are_flags(values: list[str]) -> bool:
    """Tell a column of 0 and 1. A stray value in it is refused later, with its line."""
    others = sum(flag_of(value) is None for value in values)
    return others <= min(1, len(values) // 5) and not all(map(is_missing, values))


def _names_beside_numbers(columns: list[int], rows: Sequence[Row]) -> list[int]:
    """Of two columns that give each class once as a number and once as a name, take the names."""
    cells = {tuple(row.cell(n) for n in columns) for row in rows}
    names = [n for n in columns if not all(row.cell(n).isdecimal() for row in rows)]
    agree = all(len(set(column)) == len(cells) > 1 for column in zip(*cells, strict=True))
    return names if agree and len(names) == 1 else columns


def _before_a_box(columns: list[int], values: dict[int, list[str]]) -> list[int]:
    """Return the word before four numbers, as in Tiny ImageNet's val_annotations.txt."""
    numeric = [all(map(_NUMBER.fullmatch, values[n])) for n in columns]
    return columns[:1] if numeric == [False, *[True] * 4] else []


def _cannot_be_classes(values: list[str]) -> bool:
    """Tell measurements, and values such as captions that hardly ever repeat."""
    distinct = set(values)
    if len(values) < _ENOUGH_ROWS:
        return False
    if all(map(str.isdecimal, distinct)) and max(map(int, distinct)) < 100 * len(values):
        return False  # as in a shuffled list of very many classes
    fractions = sum(bool(_FRACTION.fullmatch(value)) for value in distinct)
    return len(distinct) > 0.95 * len(values) or (fractions > len(values) / 4)


def _ask(cause: str, columns: dict[int, str], values: dict[int, list[str]]) -> UserError:
    names = ", ".join(heading for n, heading in columns.items() if values[n])
    if not names:
        return UserError(f"{cause}, and no labels.\nAdd a column with the images' classes.")
    remedy = f"Set dataset.label_key to one of: {names}."
    if sum(are_numbers(values[n]) for n in columns) > 1:
        remedy += " Several 0/1 columns or numbers make a list: [a,b]."
    return UserError(f"{cause}.\n{remedy}")
