"""`dataset.labels`: each file's class, from a table as a spreadsheet saves it."""

import csv
import logging
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from framework.config.dataset import DatasetSettings
from framework.data.images import EXTENSIONS
from framework.data.sources.filelist import ImageFile
from framework.data.sources.scanning import skips
from framework.data.text.lines import read_lines
from framework.errors import UserError, listed

logger = logging.getLogger(__name__)

_DELIMITERS = ",;\t|"
_EXAMINED_ROWS = 1000
_LABEL_HEADS = re.compile(r"(label|class|category|target)(e?s|[ _]?(name|id))?")
_FILE_HEADS = re.compile(r"(file|image|img|photo|picture)?[ _]?(name|path|id|file)?")


class _Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


class _Layout(NamedTuple):
    delimiter: str
    column: int  # of the files' names


class _Finder:
    """The files that a cell can mean: by the end of their path, with or without the extension."""

    def __init__(self, files: Iterable[ImageFile]) -> None:
        self._by_stem: dict[str, list[ImageFile]] = defaultdict(list)
        for file in files:
            self._by_stem[_parts(file.name)[0][-1]].append(file)

    def find(self, cell: str) -> list[ImageFile]:
        parts, extension = _parts(cell)
        found = []
        for file in self._by_stem.get(parts[-1], ()):
            own, own_extension = _parts(file.name)
            shared = min(len(own), len(parts))  # a cell may have the path on another machine
            if own[-shared:] == parts[-shared:] and extension in ("", own_extension):
                found.append((shared, len(own) == len(parts) > 1, file))
        best = max((each[:2] for each in found), default=None)
        return [each[2] for each in found if each[:2] == best]


def read_labels(
    path: Path, files: Iterable[ImageFile], settings: DatasetSettings, test: Path | None
) -> dict[str, str]:
    """The class of each file that has one, by path. `test` is the test split's folder."""
    finder = _Finder(files)
    delimiter, column = _layout(path, finder, settings)
    head, rows = _beheaded(list(_rows(path, delimiter)), column, finder)
    label_column = _label_column(path, head, rows, column, settings.label_key)
    width = max(len(head), label_column + 1, column + 1)
    labelled: dict[str, _Row] = {}
    for row in rows:
        if head and any(row.cells[width:]):
            raise UserError(
                f"{path}, line {row.line}: it has more cells than the row of headings.\n"
                f"Put quotes around a name or label that holds {delimiter!r}."
            )
        if file := _meant(path, row, column, finder, test):
            earlier = labelled.setdefault(file.path, row)
            if earlier.cell(label_column) != row.cell(label_column):
                raise UserError(
                    f"{path}: lines {earlier.line} and {row.line} give {file.name} different "
                    "labels.\nKeep one of them: an image has one class."
                )
    labels = {name: label for name, row in labelled.items() if (label := row.cell(label_column))}
    _warn_of_spellings(path, set(labels.values()))
    return labels


def in_order(classes: Iterable[str]) -> tuple[str, ...]:
    """Sorted, and by value if all are whole numbers, so that a label of 10 is class 10."""
    names = sorted(classes)
    return tuple(sorted(names, key=int) if all(map(str.isdecimal, names)) else names)


def _parts(name: str) -> tuple[list[str], str]:
    """A path's folders and stem, and its extension if that is an image's."""
    name = unicodedata.normalize("NFC", name).replace("\\", "/")
    stem, dot, ending = name.rpartition(".")
    extension = f"{dot}{ending.lower()}"
    if extension not in EXTENSIONS:
        stem, extension = name, ""
    return [part for part in stem.split("/") if part not in ("", ".")] or [""], extension


def _rows(path: Path, delimiter: str) -> Iterator[_Row]:
    lines = (f"{line}\n" for line in read_lines(path))
    reader, start = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != "\t"), 1
    try:
        for cells in reader:
            cells = [unicodedata.normalize("NFC", cell).strip() for cell in cells]
            if any(cells):
                yield _Row(start, cells)
            start = reader.line_num + 1
    except csv.Error as error:
        raise UserError(f"{path}, line {start}: {error}.\nSave the table again as CSV.") from error


def _layout(path: Path, finder: _Finder, settings: DatasetSettings) -> _Layout:
    """The delimiter and the column under which the first rows name the most files."""
    scores: dict[_Layout, tuple[int, bool]] = {}
    for delimiter in _DELIMITERS:
        rows = list(islice(_rows(path, delimiter), _EXAMINED_ROWS))
        found: dict[int, set[str]] = defaultdict(set)
        for row in rows:
            for column, cell in enumerate(row.cells):
                if len(row.cells) > 1 and finder.find(cell):
                    found[column].add(cell)
        for column, names in found.items():
            head = _Row(0, _beheaded(rows, column, finder)[0]).cell(column).lower()
            if settings.image_key is None or settings.image_key.lower() in (head, str(column + 1)):
                named = bool(head and _FILE_HEADS.fullmatch(head))
                scores[_Layout(delimiter, column)] = len(names), named
    best = [layout for layout, score in scores.items() if score == max(scores.values())]
    if not best:
        which = f"column {settings.image_key}" if settings.image_key else "column"
        raise UserError(
            f"{path} has no {which} with the names of images in {settings.path}, and labels beside "
            "it.\nGive a CSV file with a row for each image: its file's name, and its class."
        )
    if len({layout.column for layout in best}) > 1 and not _same_files(path, best, finder):
        raise UserError(
            f"{path}: columns {best[0].column + 1} and {best[1].column + 1} could both name the "
            f"images.\nChoose one, as in dataset.image_key={best[0].column + 1}."
        )
    return best[0]


def _same_files(path: Path, layouts: Sequence[_Layout], finder: _Finder) -> bool:
    rows = islice(_rows(path, layouts[0].delimiter), _EXAMINED_ROWS)
    found = ({tuple(finder.find(row.cell(each.column))) for each in layouts} for row in rows)
    return all(len(files) == 1 for files in found)


def _beheaded(rows: list[_Row], column: int, finder: _Finder) -> tuple[list[str], list[_Row]]:
    """The headings, if there are any, and the rows of data. Titles above them are dropped."""
    first = next(index for index, row in enumerate(rows) if finder.find(row.cell(column)))
    while first:  # the first rows of data may name files that are missing
        row = rows[first - 1]
        if sum(map(bool, row.cells)) < 2:
            break
        if not (_parts(row.cell(column))[1] or re.search(r"\d", row.cell(column))):
            return row.cells, rows[first:]
        first -= 1
    return [], rows[first:]


def _label_column(
    path: Path, head: list[str], rows: list[_Row], files: int, key: str | None
) -> int:
    filled = {column for row in rows for column, cell in enumerate(row.cells) if cell} - {files}
    if head:  # a column without a heading is a row number
        filled = {column for column in filled if _Row(0, head).cell(column)}
    names = {column: head[column] if head else str(column + 1) for column in sorted(filled)}
    if key is not None:
        chosen = [n for n, name in names.items() if key.lower() in (name.lower(), str(n + 1))]
    elif len(names) == 1:
        chosen = list(names)
    else:
        chosen = [n for n, name in names.items() if _LABEL_HEADS.fullmatch(name.lower())]
    if len(chosen) == 1:
        return chosen[0]
    if not names:
        raise UserError(f"{path} names images, but no labels.\nAdd a column with their classes.")
    cause = f"has no one column {key}" if key else "has several columns that could be the label"
    raise UserError(
        f"{path} {cause}.\nSet dataset.label_key to one of: {', '.join(names.values())}."
    )


def _meant(
    path: Path, row: _Row, column: int, finder: _Finder, test: Path | None
) -> ImageFile | None:
    cell, place = row.cell(column), f"{path}, line {row.line}"
    found = finder.find(cell)
    if len(found) > 1 and test:  # a competition numbers its unlabelled images from 1 again
        found = [file for file in found if not Path(file.path).is_relative_to(test)] or found
    if len(found) > 1:
        raise UserError(
            f"{place}: {cell!r} could be any of {listed(sorted(file.name for file in found))}.\n"
            "Write each name with its folder and extension."
        )
    if found or skips(f"{place}: {cell}", "there is no such image"):
        return next(iter(found), None)
    zeros = " A spreadsheet may have dropped leading zeros." * cell.isdecimal()
    raise UserError(
        f"{place}: there is no image {cell!r}.{zeros}\n"
        "Mend or remove the row, or pass over such rows with dataset.skip_broken=true."
    )


def _warn_of_spellings(path: Path, classes: set[str]) -> None:
    spellings = defaultdict(list)
    for name in sorted(classes):
        spellings[name.casefold()].append(name)
    if alike := ["/".join(names) for names in spellings.values() if len(names) > 1]:
        logger.warning("%s has classes that differ only in case: %s", path, listed(alike))
