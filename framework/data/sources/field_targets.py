"""Several labels or numbers in the fields of a sharded set's examples."""

from collections.abc import Collection, Sequence

import numpy as np

from framework.data.sources.fields import class_of_cells
from framework.data.sources.label_columns import flag_of
from framework.data.sources.label_lists import several_labels
from framework.data.sources.number_cells import is_fraction
from framework.data.sources.target_cells import TargetCells
from framework.data.targets import NUMBER, OtherTarget


def refuse_several(cells: Collection[str], keys: Sequence[str], where: object) -> None:
    """Refuse for classes a field of lists, or several fields."""
    if not (several := [cell for cell in cells if "\n" in cell]):
        return
    values = {value for cell in several for value in cell.split("\n")}
    cause = f"{' and '.join(keys)} of {where}: an image has the values {several[0].split()}"
    are_flags = all(flag_of(value) is not None for value in values)
    if any(map(is_fraction, values)) or (len(keys) > 1 and not are_flags):
        remedy = "To predict numbers, set task.target=number. For classes, choose one field."
        raise OtherTarget(f"{cause}.\n{remedy}", NUMBER, is_plain=True)
    raise several_labels(cause, is_plain=True)


def read_fields(
    reader: TargetCells, cells: list[str], keys: Sequence[str], names: Sequence[str], where: str
) -> np.ndarray:
    """Return the targets. A list has the labels' names or numbers, or else a value for each."""
    lists = {cell: cell[:-1].split("\n") for cell in set(cells) if cell.endswith("\n")}
    headings = keys
    if len(keys) == 1 and _are_vectors(lists.values(), reader.kind):
        width = len(next(iter(lists.values())))
        headings = names if len(names) == width else [f"{keys[0]}[{n}]" for n in range(width)]
        cells = [cell[:-1] for cell in cells]
    elif len(keys) == 1 and reader.kind != NUMBER and names:
        parts = {cell: cell.split("\n") for cell in set(cells)}
        name_of = class_of_cells(
            {x for own in parts.values() for x in own} - {"", "-1"}, names, where
        )
        named = {cell: "\n".join(name_of.get(x, "") for x in own) for cell, own in parts.items()}
        cells = [named[cell] for cell in cells]
    return reader.read(cells, headings, lambda _: where)


def _are_vectors(lists: Collection[list[str]], kind: str) -> bool:
    """Tell [0, 1, 1] from a list of labels' numbers, in which none repeats."""
    if len({len(items) for items in lists}) != 1:
        return False
    are_flags = all(flag_of(item) is not None for items in lists for item in items)
    return kind == NUMBER or (are_flags and any(len({*items}) < len(items) for items in lists))
