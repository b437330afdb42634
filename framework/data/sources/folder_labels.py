"""From a split's cells or class folders to its classes and labels."""

import logging
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from framework.data.sources.class_folders import folders_of_labels
from framework.data.sources.class_names import (
    ClassNames,
    classes_of_cells,
    classes_of_columns,
    spelling_key,
)
from framework.data.sources.filelist import FileList
from framework.data.sources.files import FileSource
from framework.data.sources.folder_summary import FolderSummary, without_label
from framework.data.sources.label_table import LabelTable
from framework.data.sources.target_cells import FOLDER, TargetCells, known_rows
from framework.errors import UnlabelledSplit, UserError, listed

logger = logging.getLogger(__name__)

_LOOSE = "in no class folder"


def classes_of_table(
    table: LabelTable, files: FileList, is_named: bool, divides: bool, infers: bool
) -> ClassNames:
    """Return the training classes. A table that was found and repeats the folders keeps theirs.

    Unless tables divide the images into splits, so does a folder for which it has no row.
    """
    cells = table.labels_of(files)
    if not is_named:
        tops = files.top_folders()
        if folders := folders_of_labels(cells, tops):
            return ClassNames(
                sorted({*(folders.values() if divides else tops)} - {""}), codes=folders
            )
        _refuse_contradiction(table, files, cells, tops)
    if len(table.columns.labels) > 1:
        return classes_of_columns(set(cells) - {""})
    heading = table.columns.label_headings()[0] if infers else None
    return classes_of_cells(Counter(cells), table.path, heading)


def _refuse_contradiction(
    table: LabelTable, files: FileList, cells: Sequence[str], tops: Sequence[str]
) -> None:
    """Refuse a found table that has the folders' classes, and gives an image another one."""
    keys = {name: spelling_key(name) for name in {*cells, *tops}}
    folders = {keys[top] for top in set(tops) if top}
    rows = [n for n, cell in enumerate(cells) if tops[n] and keys[cell] in folders]
    differ = [n for n in rows if keys[cells[n]] != keys[tops[n]]]
    if 0 < 2 * len(differ) < len(rows):  # else the folders are no classes, such as numbered parts
        row = differ[0]
        raise UserError(
            f"{table.path} gives {files[row].name} the class {cells[row]}, unlike its folder.\n"
            f"To go by the table, add dataset.labels={table.path}. To go by the folders, add "
            "dataset.labels=none."
        )


def or_folders(cells: list[str], files: FileList, classes: ClassNames) -> list[str]:
    """Label by its folder an image that is missing from a table which only repeats the folders."""
    if all(cells):
        return cells
    tops, known = files.top_folders(), set(classes.classes)
    return [
        x or (classes.cell_for(top) if top in known else "")
        for x, top in zip(cells, tops, strict=True)
    ]


def labels_of(
    names: Sequence[str],
    classes: ClassNames,
    files: FileList,
    folder: Path,
    table: LabelTable | None,
    summary: FolderSummary,
) -> np.ndarray:
    """Number each file's cell of `table`, or else its folder. One without a class gets -1."""
    label_of = {name: classes.label(name, table is not None) for name in set(names)}
    if table and set(label_of.values()) == {-1}:
        raise _unlabelled(table.path, folder)
    if unknown := sorted(name for name, label in label_of.items() if label is None):
        raise UserError(
            f"{folder} has classes that the training set lacks: {listed(unknown)}.\n"
            f"Rename or remove them{f' in {table.path}' if table else ''}. "
            f"The classes are {listed(classes.classes)}."
        )
    labels = np.fromiter(map(label_of.__getitem__, names), np.int64, len(names))
    marks = [name for name, label in label_of.items() if name and label == -1]
    _leave_out(files[labels < 0], folder, without_label(marks) if table else _LOOSE, summary)
    return labels


def with_targets(
    cells: Sequence[str],
    reader: TargetCells,
    files: FileList,
    folder: Path,
    table: LabelTable | None,
    summary: FolderSummary,
) -> FileSource:
    """Return the files whose cells of `table`, or else whose folders, give labels or numbers."""
    if table:
        targets = reader.read(cells, table.columns.label_headings(), partial(table.place, files))
    else:
        targets = reader.read(cells, [FOLDER], lambda row: str(folder / cells[row]))
    if not (known := known_rows(targets)).any():
        raise _unlabelled(table.path if table else "The layout", folder)
    _leave_out(files[~known], folder, reader.lack if table else _LOOSE, summary)
    labels = np.full(len(files), -1, np.int64)
    source = FileSource(files, labels, reader.names.classes, targets=targets)
    return source.take(np.flatnonzero(known))


def _unlabelled(table: object, folder: Path) -> UnlabelledSplit:
    return UnlabelledSplit(
        f"{table} labels no image in {folder}.\n"
        "Choose a split that lies under dataset.path, and give it rows in the table."
    )


def _leave_out(files: FileList, folder: Path, cause: str, summary: FolderSummary) -> None:
    if names := sorted(file.name for file in files):
        summary.lost[cause] += len(names)
        logger.warning("Left out of %s, as %s: %s", folder, cause, listed(names))
