"""Reading one label table: each file's label, groups and split."""

import hashlib
import json
import os
import sys
import unicodedata
from array import array
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from framework.config.dataset import DatasetSettings
from framework.data.cells import is_missing
from framework.data.fingerprints import digests_of, fingerprint_of
from framework.data.groups import Groups, column_groups, merged_values
from framework.data.sources.cache import Cache
from framework.data.sources.filelist import FileList
from framework.data.sources.finder import Finder
from framework.data.sources.label_columns import Columns, choose_columns, flag_of
from framework.data.sources.label_lists import items_of, list_cell, several_labels, several_values
from framework.data.sources.label_rows import open_rows
from framework.data.sources.name_column import LABEL_HEADINGS, find_names
from framework.data.sources.number_cells import is_fraction
from framework.data.sources.row_matching import Scope, matched_rows
from framework.data.sources.scanning import notes_skipped
from framework.data.sources.split_names import UNUSED, split_name
from framework.data.sources.target_cells import are_alike, blanks_as_zeros
from framework.data.tables import EXAMINED_ROWS, Row, one_line
from framework.data.targets import CLASS, MULTILABEL, NUMBER, OtherTarget
from framework.errors import UserError

FEWEST_REMEMBERED = 20_000  # files; the table of fewer is parsed in under a second
_PARSER = 4  # raise it when a table is read otherwise, so that none is taken from the cache
_MOST_WITHOUT_A_ONE = 0.2  # of the rows of 0/1 columns


class WrongRow(UserError):
    """A table plainly labels the images, and one of its rows cannot be used."""


class Rules(NamedTuple):
    former: bool  # see `former_folders`
    kind: str  # of target
    infers: bool  # classes were not asked for, so a table that may hold another kind is refused


class LabelTable(NamedTuple):
    """What a table says of each image under `root`. A last row stands for all other files."""

    path: Path
    root: str
    names: np.ndarray  # a digest of each image's path under `root`
    listed: np.ndarray  # a mask of the images that have a row
    labels: np.ndarray  # of strings, with "" for none; `target_cells` describes those of no class
    splits: np.ndarray | None  # likewise, if a column gives them
    groups: Groups
    columns: Columns
    lines: np.ndarray  # of the rows that gave the labels

    @property
    def has_labels(self) -> bool:
        return any(self.labels)

    def labels_of(self, files: FileList) -> list[str]:
        labels: list[str] = self.labels[self.rows_of(files)].tolist()
        return labels

    def place(self, files: FileList, row: int) -> str:
        """Say where one of the files has its label, for a message."""
        return f"{self.path}, line {self.lines[self.rows_of(files[row : row + 1])[0]]}"

    def lists(self, files: FileList) -> np.ndarray:
        """Return a mask of the files that have a row."""
        return np.asarray(self.listed[self.rows_of(files)])

    def rows_of(self, files: FileList) -> np.ndarray:
        names, inside = files.column("order"), f"{self.root.rstrip(os.sep)}{os.sep}"
        if any(root != self.root for root, _ in files.listing.folders):
            names = digests_of((file.path.removeprefix(inside) for file in files), "order")
        order = np.argsort(self.names)
        rows = order[np.searchsorted(self.names[order], names).clip(max=len(order) - 1)]
        return np.where(self.names[rows] == names, rows, -1)


def table_groups(tables: Iterable[LabelTable], files: FileList) -> Groups:
    """Return each file's groups, from whichever table has it."""
    groups: Groups = {}
    for table in (table for table in tables if table.groups):
        rows = table.rows_of(files)
        for name, ids in table.groups.items():
            groups[name] = np.where(ids[rows] != 0, ids[rows], groups.get(name, np.uint64(0)))
    return groups


def read_table(
    path: Path, scope: Scope, settings: DatasetSettings, cache: Cache, rules: Rules
) -> LabelTable:
    """Read a table of the files in `scope`, or stop at a wrong row."""
    names = scope.files.column("order")

    def parsed() -> np.ndarray:
        return np.frombuffer(json.dumps(_parse(path, scope, settings, rules)).encode(), np.uint8)

    name = _cache_name(path, scope, settings, rules) if len(names) >= FEWEST_REMEMBERED else None
    columns, cells, lines, splits, groups = json.loads(cache.get(name, parsed).tobytes())
    return LabelTable(
        path,
        scope.files.listing.folders[0][0],
        names,
        np.array([cell is not None for cell in cells]),
        _strings(cells),
        None if splits is None else _strings(splits),
        column_groups(groups, settings, path),
        Columns(*columns),
        np.array([*lines, 0]),
    )


def _strings(cells: list[str | None]) -> np.ndarray:
    return np.array([sys.intern(cell or "") for cell in cells], object)


def _cache_name(path: Path, scope: Scope, settings: DatasetSettings, rules: Rules) -> str | None:
    """Hash all that the parsed table depends on. One whose rows may be skipped is not kept."""
    if notes_skipped() or not (path.is_file() and os.access(path, os.R_OK)):
        return None
    with path.open("rb") as file:
        content = hashlib.file_digest(file, "sha256").hexdigest()
    keys = settings.image_key, settings.label_key, settings.group_key, settings.labelled
    reading = _PARSER, rules, settings.encoding, scope.home, scope.lenient
    return fingerprint_of("table", reading, content, scope.files.column("order"), scope.away, keys)


def _parse(path: Path, scope: Scope, settings: DatasetSettings, rules: Rules) -> tuple[Any, ...]:
    """Return the columns, and each file's label (None without a row), line, split and groups."""
    former, kind, _ = rules
    finder = Finder((file.name for file in scope.files), exported=not former)
    rest, delimiter, header = open_rows(path, settings.encoding, finder)
    beginning = list(islice(rest, EXAMINED_ROWS))
    named = find_names(path, header, beginning, finder, settings.image_key, former)
    columns = choose_columns(path, named.header, named.rows, named.column, settings, former, kind)
    rows = (row for row in chain(named.rows, rest) if row.cells != columns.header)
    checked = (_checked(path, row, columns, delimiter, finder) for row in rows)
    try:
        matched = matched_rows(path, checked, columns.name, finder, scope, former or scope.lenient)
        return columns, *_cells_by_file(path, matched, columns, scope.files, rules)
    except UserError as error:
        if columns.labels and columns.is_sure:
            raise WrongRow(str(error)) from error
        raise


def _checked(path: Path, row: Row, columns: Columns, delimiter: str | None, finder: Finder) -> Row:
    if delimiter is None:
        return row
    for cell in (cell for cell in row.cells if delimiter in cell):  # it may hold whole rows
        inner = (line.split(delimiter) for line in cell.split("\n"))
        if any(
            len(x) >= len(row.cells) and finder.find(Row(0, x).cell(columns.name)) for x in inner
        ):
            raise UserError(
                f"{path}, line {row.line}: a quote is opened and not closed.\nRemove or close it."
            )
    if columns.header and any(row.cells[max(len(columns.header), columns.name + 1) :]):
        raise UserError(
            f"{path}, line {row.line}: it has more cells than the row of headings.\n"
            f"Put quotes around a name or label that holds {delimiter!r}."
        )
    return row


def _cells_by_file(
    path: Path, matched: Iterator[tuple[Row, int]], columns: Columns, files: FileList, rules: Rules
) -> tuple[list[str | None], list[int], list[str] | None, dict[str, list[str]]]:
    size, lines = len(files) + 1, array("q", [0]) * len(files)
    labels: list[str | None] = [None] * size
    splits = None if columns.split is None else [""] * size
    groups = {column: [""] * size for column in columns.groups.values()}
    synonyms = {column: set[tuple[str, str]]() for column in groups}
    for row, file in matched:
        label, earlier = _label(path, row, columns, rules.former), labels[file]
        if earlier is None or (_is_blank(earlier, columns) and label):
            lines[file], labels[file] = row.line, sys.intern(label)
        elif not (_is_blank(label, columns) or are_alike(earlier, label)):
            where = f"{path}: lines {lines[file]} and {row.line} give {files[file].name}"
            labels[file] = _both(earlier, label, columns, where)
        if splits is not None and columns.split is not None and (cell := row.cell(columns.split)):
            splits[file] = splits[file] or (name.kind if (name := split_name(cell)) else UNUSED)
        for column, cells in groups.items():  # an image of two lesions makes them one group
            cells[file] = cells[file] or sys.intern(row.cell(column))
            if earlier is not None:
                synonyms[column].add((cells[file], row.cell(column)))
    if len(columns.labels) > 1 and rules.infers:
        _check_ones(path, labels, columns)
    if columns.kind == MULTILABEL:
        labels = blanks_as_zeros(labels, len(columns.labels))
    if columns.kind != CLASS:
        labels = [label and ("" if _is_blank(label, columns) else label) for label in labels]
    merged = {x: merged_values(groups[n], synonyms[n]) for x, n in columns.groups.items()}
    return labels, lines.tolist(), splits, merged


def _is_blank(label: str, columns: Columns) -> bool:
    return all(map(is_missing, label.split("\n") if len(columns.labels) > 1 else [label]))


def _both(first: str, second: str, columns: Columns, where: str) -> str:
    """Join the labels in two rows of one image, where each row may give another."""
    if columns.kind == CLASS:
        raise several_labels(f"{where} two labels", "Or keep one of the lines.")
    are_flags = flag_of(first) is not None and flag_of(second) is not None
    if are_flags and not LABEL_HEADINGS.fullmatch(columns.label_headings()[0].lower()):
        raise UserError(f"{where} both 0 and 1.\nKeep one of the lines.")
    if columns.kind == NUMBER or len(columns.labels) > 1:
        raise UserError(f"{where} different values.\nKeep one of the lines.")
    return f"{first}\n{second}"


def _label(path: Path, row: Row, columns: Columns, former: bool) -> str:
    if columns.kind == CLASS:
        return _class(path, row, columns, former)
    cells = [_plain(row.cell(column)) for column in columns.labels]
    if len(cells) == 1 and (items := items_of(cells[0], is_list=True)) != cells:
        return list_cell([*map(_plain, items)])
    return "\n".join(cells)


def _class(path: Path, row: Row, columns: Columns, former: bool) -> str:
    if len(columns.labels) > 1:
        names = [columns.heading(n) for n in columns.labels if flag_of(row.cell(n))]
        if wrong := [x for n in columns.labels if flag_of(x := row.cell(n)) is None]:
            raise UserError(
                f"{path}, line {row.line}: {wrong[0]!r} is in a column of 0 and 1.\n"
                "Mend it, or choose one column of classes with dataset.label_key."
            )
    else:
        names = [row.cell(column) for column in columns.labels]
        if names and not former:
            names = items_of(names[0])
    if len(names) > 1:
        cause = f"{path}, line {row.line}: the labels are {' and '.join(names)}"
        raise several_values(cause, any(map(is_fraction, names)))
    return _plain(names[0]) if names else ""


def _plain(cell: str) -> str:
    return unicodedata.normalize("NFC", one_line(cell))


def _check_ones(path: Path, labels: Iterable[str | None], columns: Columns) -> None:
    """Refuse 0/1 columns where so many rows have no 1 that those are a class of their own."""
    rows = [label for label in labels if label is not None]
    if _MOST_WITHOUT_A_ONE * len(rows) < rows.count("") < len(rows):
        names = ", ".join(columns.label_headings())
        raise OtherTarget(
            f"{path}: {rows.count(''):,} of the {len(rows):,} rows have no 1 in any of {names}.\n"
            "Set task.target=multilabel to learn that they have none, or task.target=class to "
            "leave them out. If they are a class, give it a column.",
            MULTILABEL,
        )
