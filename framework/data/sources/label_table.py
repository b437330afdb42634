"""`dataset.labels`: each file's class, from a table as a spreadsheet saves it."""

import csv
import logging
import os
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
from framework.data.sources.scanning import passed_over, skips
from framework.data.text.lines import read_lines
from framework.errors import UserError, listed

logger = logging.getLogger(__name__)

_DELIMITERS = ",;\t|"
_EXAMINED_ROWS = 1000
_NO_VALUE = {"na", "n/a", "#n/a", "nan", "null", "none", "-", "?"}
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
        self._whole: dict[str, list[ImageFile]] = defaultdict(list)
        self._ends: dict[str, list[ImageFile]] = defaultdict(list)
        for file in files:
            for spellings in (_tails(file.name), _tails(file.name, bare=True)):
                self._whole[spellings[0]].append(file)
                for tail in spellings:
                    self._ends[tail].append(file)

    def find(self, cell: str) -> list[ImageFile]:
        name, *shorter = _tails(cell)
        # A path may have been written on another machine, and so begin with other folders.
        paths = (self._whole.get(path) for path in (name, *shorter))
        exact = next(paths) if shorter else None
        return exact or self._ends.get(name) or next(filter(None, paths), [])


def read_labels(
    path: Path, files: Iterable[ImageFile], settings: DatasetSettings, test: Path | None
) -> dict[str, str]:
    """The class of each file that has one, by path. `test` is the test split's folder."""
    finder, noted = _Finder(files), _Finder(ImageFile(each, each, 0) for each in passed_over())
    delimiter, column = _layout(path, finder, settings)
    head, rows = _beheaded(list(_rows(path, delimiter)), column, finder)
    label_column = _label_column(path, head, rows, column, settings.label_key)
    width = max(len(head), label_column + 1, column + 1)
    labelled: dict[str, _Row] = {}
    for row, found in zip(rows, _candidates(rows, column, finder, test), strict=True):
        place = f"{path}, line {row.line}"
        if any("\n" in row.cell(each) for each in (column, label_column)):
            raise UserError(f"{place}: a quote is opened and not closed.\nRemove or close it.")
        if head and any(row.cells[width:]):
            raise UserError(
                f"{place}: it has more cells than the row of headings.\n"
                f"Put quotes around a name or label that holds {delimiter!r}."
            )
        if not found and noted.find(row.cell(column)):
            continue
        if file := _the_one(place, row.cell(column), found):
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


def _extension(name: str) -> str:
    """In lower case; empty unless it is an image's."""
    ending = name[name.rfind(".") :].lower()
    return ending if ending in EXTENSIONS else ""


def _tails(name: str, bare: bool = False) -> list[str]:
    """A path in one spelling, then without its first folder, and so on."""
    extension = _extension(name)
    name = name[: len(name) - len(extension)] + ("" if bare else extension)
    parts = re.split(r"[/\\]", unicodedata.normalize("NFC", name))
    parts = [part for part in parts if part not in ("", ".")] or [""]
    return ["/".join(parts[first:]) for first in range(len(parts))]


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
    """The delimiter and the column under which the first rows most plainly name files.

    Row numbers may happen to name files too, so extensions and headings count before numbers.
    """
    scores: dict[_Layout, tuple[bool, bool, int]] = {}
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
                scores[_Layout(delimiter, column)] = any(map(_extension, names)), named, len(names)
    if not scores:
        which = f"column {settings.image_key}" if settings.image_key else "column"
        raise UserError(
            f"{path} has no {which} with the names of images in {settings.path}, and labels beside "
            "it.\nGive a CSV file with a row for each image: its file's name, and its class."
        )
    first = max(scores, key=scores.__getitem__)
    best = [
        layout
        for layout, (*signs, count) in scores.items()
        if (layout.delimiter, *signs) == (first.delimiter, *scores[first][:2])
        and 2 * count > scores[first][2]
    ]
    if len(best) > 1 and not _same_files(path, best, finder):
        raise UserError(
            f"{path}: columns {best[0].column + 1} and {best[1].column + 1} could both name the "
            f"images.\nChoose one, as in dataset.image_key={best[0].column + 1}."
        )
    return first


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
        like_a_name = _extension(row.cell(column)) or re.search(r"\d", row.cell(column))
        if not like_a_name or any(_LABEL_HEADS.fullmatch(cell.lower()) for cell in row.cells):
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
    headed = {n for n, name in enumerate(head) if _LABEL_HEADS.fullmatch(name.lower())} - {files}
    if key is not None:
        chosen = [n for n, name in names.items() if key.lower() in (name.lower(), str(n + 1))]
    else:
        chosen = [n for n in names if n in headed or not headed]
    if len(chosen) == 1:
        return chosen[0]
    if not names or not (key or chosen):
        raise UserError(f"{path} names images, but no labels.\nAdd a column with their classes.")
    cause = f"has no one column {key}" if key else "has several columns that could be the label"
    raise UserError(
        f"{path} {cause}.\nSet dataset.label_key to one of: {', '.join(names.values())}."
    )


def _candidates(
    rows: list[_Row], column: int, finder: _Finder, test: Path | None
) -> list[list[ImageFile]]:
    """A competition numbers its unlabelled images from 1 again. No bare name then means those."""
    found = [finder.find(row.cell(column)) for row in rows]

    def in_test(file: ImageFile) -> bool:
        return test is not None and file.path.startswith(f"{test}{os.sep}")

    if not any(len(set(map(in_test, files[:100]))) > 1 for files in found):
        return found
    return [
        files if len(_tails(row.cell(column))) > 1 else [x for x in files if not in_test(x)]
        for row, files in zip(rows, found, strict=True)
    ]


def _the_one(place: str, cell: str, found: list[ImageFile]) -> ImageFile | None:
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
        plain = unicodedata.normalize("NFKC", name).casefold()
        spellings[re.sub(r"(?<=\d)[.,]0+$|[.\s\0]+$", "", plain)].append(name)
    if alike := ["/".join(names) for names in spellings.values() if len(names) > 1]:
        logger.warning("%s has classes that are spelt almost alike: %s", path, listed(alike))
    if marks := sorted(name for name in classes if name.casefold() in _NO_VALUE):
        logger.warning("%s: %s counts as a class. For no label, empty the cell.", path, marks[0])
