"""Cells that list several labels, and telling them from classes whose names have several words."""

import ast
import re
from collections.abc import Collection, Iterable
from contextlib import suppress

from framework.data.cells import is_missing
from framework.data.targets import CLASS, MULTILABEL, NUMBER, OtherTarget

_BARS, _COMMAS, _SPACES, _SIGNS = r"[|;]", r",", r"\s+", r"(?<=\w)\s*[+/&]\s*(?=\w)"
SEPARATORS = _BARS, _COMMAS, _SPACES, _SIGNS
# NumPy writes no commas: ['a' 'b'] and [1 2].
_BETWEEN_ITEMS = re.compile(r"""(?<=['"])\s+(?=['"])|(?<=[\d.])\s+(?=[-\d][^'"]*$)""")
_PLURAL = re.compile(r"(label|tag|target|finding|genre|attribute|[ _]id)s$|classes|categories")
_FEWEST_LISTS = 3  # that show a habit, where words of one name are joined in the same way


def refuse_lists(names: Collection[str], table: object, heading: str) -> None:
    """Refuse for classes a column with cells like `scab rust` beside `scab` and `rust`."""
    is_plural = bool(_PLURAL.search(heading.lower()))
    compounds = []
    for separator in SEPARATORS:
        parts = _parts(names, separator)
        whole = [
            x for x, own in parts.items() if len(set(own)) > 1 and all(y in names for y in own)
        ]
        if lists := _lists(parts, whole, separator, is_plural):
            raise several_labels(
                f"{table}: {lists[0]!r} holds several labels",
                "If that is one class, set task.target=class.",
                is_plain=separator == _BARS,
            )
        compounds += whole
    if compounds and 10 * len(compounds) > len(names):
        raise OtherTarget(
            f"{table}: {compounds[0]!r} may be one class or several labels, as its parts occur "
            "alone too.\nSet task.target=class or task.target=multilabel.",
            CLASS,
        )


def several_labels(cause: str, otherwise: str = "", is_plain: bool = False) -> OtherTarget:
    remedy = f"To learn several labels for an image, set task.target=multilabel. {otherwise}"
    message = f"{cause}, and an image can have only one class.\n{remedy.rstrip()}"
    return OtherTarget(message, MULTILABEL, is_plain)


def several_values(cause: str, are_numbers: bool) -> OtherTarget:
    """Refuse for classes an example that plainly has several labels, or several numbers."""
    if not are_numbers:
        return several_labels(cause, is_plain=True)
    return OtherTarget(f"{cause}.\nTo predict numbers, set task.target=number.", NUMBER, True)


def list_cell(items: Iterable[str]) -> str:
    """Write a list as `target_cells` reads it. An empty one says that no label applies."""
    return "\n".join(items) + "\n"


def items_of(cell: str, is_list: bool = False) -> list[str]:
    """Return the items of a list as Python, NumPy, Label Studio or people write one.

    Unless `is_list`, one word in brackets is a name.
    """
    if not cell.startswith(("[", "{")):
        return [cell]
    with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        value = ast.literal_eval(_BETWEEN_ITEMS.sub(",", cell))
        value = value.get("choices", value) if isinstance(value, dict) else value
        if isinstance(value, list | set):
            return [*map(str, value)] if isinstance(value, list) else sorted(map(str, value))
    if cell[0] + cell[-1] == "[]" and (is_list or "," in cell):
        return [item.strip() for item in cell[1:-1].split(",")]
    return [cell]


def separator_of(cells: Collection[str]) -> str | None:
    """Return the pattern between the labels in cells that are known to hold several."""
    if any(cell.endswith("\n") for cell in cells):  # beside lists, a cell is one label
        return None
    names = {cell for cell in cells if not is_missing(cell)}
    if any(re.search(_BARS, name) for name in names):
        return _BARS
    if any("\n" in name for name in names):  # each label has a row
        return None
    if any("," in name for name in names):
        return _COMMAS
    for separator in (_SIGNS, _SPACES):
        sets = {frozenset(own) for own in _parts(names, separator).values()}
        words, long = set[str]().union(*sets), [own for own in sets if len(own) > 1]
        grows = any(own - {word} in sets or {word} in sets for own in long for word in own)
        if long and (grows or len(words) <= len(sets) or all(map(str.isdecimal, words))):
            return separator
    return None


def _parts(names: Collection[str], separator: str) -> dict[str, list[str]]:
    return {x: [y.strip() for y in re.split(separator, x) if y.strip()] for x in sorted(names)}


def _lists(
    parts: dict[str, list[str]], whole: list[str], separator: str, is_plural: bool
) -> list[str]:
    """Return the names that are lists. Those in `whole` are made of other names."""
    long = {name: own for name, own in parts.items() if len(set(own)) > 1}
    sets = {frozenset(own) for own in parts.values() if len(own) == len(set(own))}
    grown = [x for x, own in long.items() if any(frozenset(own) - {y} in sets for y in own)]
    if separator == _BARS:
        firsts = {own[0] for own in parts.values() if own}
        return grown + [name for name, own in long.items() if not firsts.isdisjoint(own[1:])]
    # Lists grow out of each other, and outnumber their words. Names of several words do not.
    words = {word for own in parts.values() for word in own}
    fewest = 1 if is_plural or separator == _COMMAS else _FEWEST_LISTS
    if len(grown) >= fewest and len(words) < len(parts) <= 3 * len(grown):
        return grown
    reordered = len({frozenset(parts[name]) for name in whole}) < len(whole)
    numbers = separator == _SPACES and all(map(str.isdecimal, words))
    is_habit = 10 * len(whole) > len(parts) and (is_plural or reordered or len(whole) >= fewest)
    return whole if separator == _COMMAS or numbers or is_habit else []
