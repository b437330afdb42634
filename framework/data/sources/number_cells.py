"""Reading cells as numbers, and telling a column of numbers from one of numbered classes."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from framework.data.cells import is_missing
from framework.data.targets import CLASS, NUMBER, OtherTarget
from framework.errors import UserError

_WITH_A_POINT = re.compile(r"[+-]?((\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?|\.\d+)([eE][+-]?\d+)?")
_PLAIN = str.maketrans(
    "\N{MINUS SIGN}\N{EN DASH}\N{FULLWIDTH HYPHEN-MINUS}\N{FULLWIDTH FULL STOP}",
    "---.",
    "'\N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}",
)
_SWAPPED = str.maketrans(".,", ",.")
_LARGEST = float(np.finfo(np.float32).max)
_OF_CLASSES = re.compile(
    r"class|cls$|categor|species|breed|synset|(\b|_|label)(id|idx|index|code)$"
)
_OF_EITHER = re.compile(r"|column \d+|(.*[ _.])?(labels?|targets?|y|gt|ground[ _]?truth)")
_FEW_CLASSES = 20  # more whole numbers than these may be counts or ages
_MOSTLY = 0.8


def readings(cell: str) -> dict[str, float]:
    """Return a cell's value under each decimal mark with which it is a number."""
    text = cell.translate(_PLAIN)
    texts = {".": text, ",": text.translate(_SWAPPED)}
    return {k: float(x.replace(",", "")) for k, x in texts.items() if _WITH_A_POINT.fullmatch(x)}


def is_fraction(cell: str) -> bool:
    """Tell a number that is not whole. A point, or else a comma, is its decimal mark."""
    values = readings(cell)
    value = values.get("," if "," in cell else ".", next(iter(values.values()), 0.0))
    return not value.is_integer()


def are_numbers(cells: Iterable[str]) -> bool:
    """Tell a column of numbers. A stray word in it is refused later, with its line."""
    found = [bool(readings(cell)) for cell in cells if not is_missing(cell)]
    return sum(found) >= _MOSTLY * len(found) > 0


class Notation:
    """How a table writes numbers, as shown by those that can be read in only one way."""

    def __init__(self, cells: Iterable[str], otherwise: "Notation | None" = None) -> None:
        sure = [(cell, *own) for cell in set(cells) if len(own := readings(cell)) == 1]
        self._marks: set[str] = {mark for _, mark in sure}
        self._groups: bool = any(mark.translate(_SWAPPED) in cell for cell, mark in sure)
        if otherwise and not sure:
            self._marks, self._groups = otherwise._marks, otherwise._groups

    def numbers(self, cells: Sequence[str], place: Callable[[int], str]) -> list[float]:
        """Return each cell's number, or NaN for none. `place` says where a cell is."""
        values = []
        for row, cell in enumerate(cells):
            if (value := np.nan if is_missing(cell) else self._number(cell)) is None:
                raise _no_number(cell, place(row))
            values.append(value)
        return values

    def _number(self, cell: str) -> float | None:
        values = readings(cell)
        if len(set(values.values())) > 1:  # as in 1,250
            (mark, *others), own = self._marks or {"."}, "," if "," in cell else "."
            values = {mark: values[mark]} if not others and (mark == own or self._groups) else {}
        return next((value for value in values.values() if abs(value) <= _LARGEST), None)


def _no_number(cell: str, place: str) -> UserError:
    if len(values := sorted(set(readings(cell).values()))) > 1:
        return UserError(
            f"{place}: {cell!r} could be {values[0]:g} or {values[1]:g}.\n"
            "Write all numbers with a decimal point, and without marks between thousands."
        )
    return UserError(
        f"{place}: {cell[:60]!r} is not a number that can be learnt.\nWrite it without a unit, or "
        "leave the cell empty. If the values are classes, set task.target=class."
    )


def refuse_numbers(counts: Mapping[str, int], table: object, heading: str) -> None:
    """Refuse for classes a column of fractions, or of many whole numbers that may be amounts."""
    filled = {cell: count for cell, count in counts.items() if not is_missing(cell)}
    numbers = [cell for cell in filled if readings(cell)]
    if not numbers or sum(map(filled.__getitem__, numbers)) < _MOSTLY * sum(filled.values()):
        return
    where = f"{table}: {heading or 'the label'} has"
    remedy = "Set task.target=number to predict the value, or task.target=class."
    if fractions := sorted(filter(is_fraction, numbers)):
        may_be_lists = all("," in x and {*x.split(",")} <= filled.keys() for x in fractions)
        if may_be_lists:
            remedy += " For lists of labels, set task.target=multilabel."
        cause = f"{where} values like {fractions[0]!r}"
        raise OtherTarget(f"{cause}.\n{remedy}", NUMBER, not may_be_lists)
    values = {min(readings(cell).values(), key=abs) for cell in numbers}
    low, high = min(values), max(values)
    if len(values) <= _FEW_CLASSES or _OF_CLASSES.search(heading.lower()):
        return
    is_neutral = bool(_OF_EITHER.fullmatch(heading.lower()))
    if not (is_neutral and 0 <= low <= 1 and len(values) >= _MOSTLY * high):
        raise OtherTarget(
            f"{where} {len(values):,} whole numbers from {low:g} to {high:g}, which may be amounts "
            f"or classes.\n{remedy}",
            CLASS if is_neutral else NUMBER,
        )
