"""From the cells of a table or of shards to several labels, or to numbers.

An example's cells come as one text, a line for each column. With one column, each line is one of
its rows, and a text that ends in a line break is a list whose items are never cut further.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from framework.data.cells import is_missing
from framework.data.sources.class_names import ClassNames, classes_of_cells, spelling_key
from framework.data.sources.fields import class_of_cells
from framework.data.sources.label_columns import flag_of
from framework.data.sources.label_lists import SEPARATORS, separator_of
from framework.data.sources.number_cells import Notation
from framework.data.targets import NUMBER
from framework.errors import UserError, listed

Place = Callable[[int], str]  # says where an example's cells are, for a message

FOLDER = "folder"  # the heading of the names of class folders
_UNLABELLED = "Unlabeled"  # Roboflow's column for the images that nobody has looked at


class TargetCells:
    """Reads each split's cells. The first split is the training one, and gives the names."""

    def __init__(self, kind: str, declared: Sequence[str] = ()) -> None:
        self.kind, self._declared = kind, declared
        self.names = ClassNames(())
        self.ignored: set[str] = set()  # names that only other splits have
        self._summary = ""
        self._in_columns = kind == NUMBER
        self._separator: str | None = None
        self._notation: Notation | None = None

    def read(self, cells: Sequence[str], headings: Sequence[str], place: Place) -> np.ndarray:
        """Return float32 [cells, names]. An example of which nothing is known has only NaN."""
        index: dict[str, int] = {}
        rows = np.fromiter((index.setdefault(x, len(index)) for x in cells), np.int64, len(cells))
        distinct, is_first = list(index), not self.names.classes
        if len(headings) == 1 and is_first:
            self._separator = None if self.kind == NUMBER else separator_of(distinct)
        if len(headings) == 1 and (width := self._width(distinct, is_first)):
            distinct = ["" if is_missing(x) else "\n".join(self._items(x)) for x in distinct]
            numbered = [f"{headings[0]}[{n}]" for n in range(width)]
            headings = self._declared if len(self._declared) == width else numbered
        are_flags = all(flag_of(cell) is not None for cell in distinct)
        if (
            self.kind == NUMBER
            or len(headings) > 1
            or (are_flags and (is_first or self._in_columns))
        ):
            self._in_columns |= is_first
            values = self._columns(distinct, headings, lambda n: place(int(np.argmax(rows == n))))
        else:
            named = self._named(distinct, place(0))
            values = self._lists(named, np.bincount(rows).tolist(), place(0))
        targets: np.ndarray = values[rows]
        self._summary = self._summary or self._summarised(targets)
        return targets

    @property
    def lack(self) -> str:
        """Return the words for an image of which nothing is known."""
        if self.kind == NUMBER:
            return "without a number"
        return "without a label" if self._in_columns else "without a label (for none, write [])"

    def lines(self) -> list[str]:
        """Say what the training split has."""
        unknown = f"Ignored, as training lacks them: {listed(sorted(self.ignored))}"
        return [self._summary, unknown] if self.ignored else [self._summary]

    def _width(self, cells: list[str], is_first: bool) -> int:
        """Return the length of lists with a value for each name, as in [0, 1, 1], and else 0."""
        lists = [self._items(cell) for cell in cells if not is_missing(cell)]
        if len({len(items) for items in lists}) != 1:
            return 0
        if self.kind == NUMBER or not is_first:
            are_lists = len(lists[0]) > 1 or any("\n" in cell for cell in cells)
            return len(lists[0]) if self._in_columns and are_lists else 0
        are_flags = all(flag_of(item) is not None for items in lists for item in items)
        repeat = any(len({*items}) < len(items) for items in lists)  # as labels' numbers never do
        return len(lists[0]) if are_flags and repeat else 0

    def _columns(self, cells: list[str], headings: Sequence[str], place: Place) -> np.ndarray:
        if len(headings) > 1:
            rows = [cell.split("\n") if cell else [""] * len(headings) for cell in cells]
        else:
            rows = [[cell] for cell in cells]
        notation = None
        if self.kind == NUMBER:
            notation = Notation((cell for row in rows for cell in row), self._notation)
            self._notation = self._notation or notation
        read = notation.numbers if notation else _flags
        columns = {
            heading: read(column, partial(_in_column, place, heading))
            for heading, column in zip(headings, zip(*rows, strict=True), strict=True)
        }
        unlabelled = np.asarray(columns.pop(_UNLABELLED, 0) if len(headings) > 1 else 0) == 1
        if not self.names.classes:
            self.names = ClassNames([*columns])
        values = np.full((len(cells), len(self.names.classes)), np.nan, np.float32)
        is_the_one = len(columns) == len(self.names.classes) == 1  # under whatever heading
        for heading, column in columns.items():
            if (label := 0 if is_the_one else self.names.label(heading, False)) is None:
                self.ignored.add(heading)
            else:
                values[:, label] = np.where(unlabelled, np.nan, column)
        return values

    def _lists(self, cells: list[str], counts: list[int], where: str) -> np.ndarray:
        lists = [self._items(cell) for cell in cells]
        if not self.names.classes:
            totals = Counter[str]()
            for items, count in zip(lists, counts, strict=True):
                totals.update(dict.fromkeys(items, count))
            is_declared = totals.keys() <= set(self._declared)
            self.names = (
                ClassNames(self._declared) if is_declared else classes_of_cells(totals, where, None)
            )
        values = np.zeros((len(cells), len(self.names.classes)), np.float32)
        for row, (cell, items) in enumerate(zip(cells, lists, strict=True)):
            labels = {x: self.names.label(x, True) for item in items for x in self._known(item)}
            self.ignored |= {item for item, label in labels.items() if label is None}
            values[row, [x for x in labels.values() if x is not None and x >= 0]] = 1
            if set(labels.values()) <= {-1} and not cell.endswith("\n"):
                values[row] = np.nan
        if self.ignored and not (values == 1).any():  # these are labels of something else
            values[:] = np.nan
        return values

    def _known(self, item: str) -> list[str]:
        """Cut a name that training lacks into ones that it has, if another split joins them so."""
        if self.names.label(item, True) is None:
            for separator in SEPARATORS:
                parts = [part.strip() for part in re.split(separator, item)]
                if all(self.names.label(part, True) is not None for part in parts):
                    return parts
        return [item]

    def _named(self, cells: list[str], where: str) -> list[str]:
        """Put the set's own names for its labels' numbers, of which -1 is none."""
        if not self._declared:
            return cells
        parts = [cell.split("\n") for cell in cells]
        items = {item for own in parts for item in own} - {"", "-1"}
        name_of = class_of_cells(items, self._declared, where)
        return ["\n".join(name_of.get(x, "") for x in own) for own in parts]

    def _items(self, cell: str) -> list[str]:
        if self.kind == NUMBER:  # where an empty item keeps its place
            return cell.removesuffix("\n").split("\n")
        items = cell.split("\n")
        if self._separator and not cell.endswith("\n") and not is_missing(cell):
            items = [part for item in items for part in re.split(self._separator, item)]
        return [item.strip() for item in items if item.strip()]

    def _summarised(self, targets: np.ndarray) -> str:
        names, known = self.names.classes, ~np.isnan(targets)
        if self.kind == NUMBER:
            title = f"Numbers ({len(names):,})"
            facts = [
                f"{x[own].min():.4g} to {x[own].max():.4g}" if own.any() else "no value"
                for x, own in zip(targets.T, known.T, strict=True)
            ]
        else:
            title = f"Labels ({len(names):,}), of which an image may have several"
            facts = [f"{count:,}" for count in (targets == 1).sum(axis=0).tolist()]
        words = [listed([f"{name} ({fact})" for name, fact in zip(names, facts, strict=True)])]
        if self.kind != NUMBER and (count := (targets == 0).all(axis=1).sum()):
            words.append(f"images with none: {count:,}")
        if count := (known.any(axis=1) & ~known.all(axis=1)).sum():
            words.append(f"images with some unknown: {count:,}")
        return f"{title}: {'; '.join(words)}"


def known_rows(targets: np.ndarray) -> np.ndarray:
    """Return a mask of the examples that have something to learn."""
    return np.asarray(~np.isnan(targets).all(axis=1))


def blanks_as_zeros(cells: list[str | None], width: int) -> list[str | None]:
    """Fill in 0/1 columns in which only the ones are written. Beside a 0, a blank is unknown."""
    distinct = {cell for cell in cells if cell is not None}
    written = {part for cell in distinct for part in cell.split("\n") if not is_missing(part)}
    are_lists = width < 2 and any("\n" in cell for cell in distinct)
    if are_lists or not written or not all(map(flag_of, written)):
        return cells
    filled = {x: "\n".join(part or "0" for part in x.split("\n")) for x in distinct}
    return [None if cell is None else filled[cell] for cell in cells]


def are_alike(first: str, second: str) -> bool:
    """Tell whether two rows give an image the same cells, however they are spelt."""
    return [*map(spelling_key, first.split("\n"))] == [*map(spelling_key, second.split("\n"))]


def _in_column(place: Place, heading: str, row: int) -> str:
    return place(row) if heading == FOLDER else f"{place(row)}, {heading}"


def _flags(cells: Sequence[str], place: Place) -> list[float]:
    flags = [np.nan if is_missing(cell) else flag_of(cell) for cell in cells]
    if None in flags:
        row = flags.index(None)
        raise UserError(
            f"{place(row)}: {cells[row][:60]!r} is in a column of 0 and 1.\n"
            "Mend it, or empty the cell if it is unknown. For numbers, set task.target=number."
        )
    return [float(flag or 0) for flag in flags]
