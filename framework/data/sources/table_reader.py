"""Reading a folder's label tables, each once, with its names counted from the right folder."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from framework.config.dataset import DatasetSettings
from framework.data.sources.cache import Cache
from framework.data.sources.class_folders import folders_of_labels
from framework.data.sources.filelist import FileList
from framework.data.sources.label_table import LabelTable, Rules, read_table
from framework.data.sources.layout import Layout
from framework.data.sources.name_column import NoNames
from framework.data.sources.row_matching import Scope
from framework.data.sources.table_search import Candidate, table_name
from framework.errors import UserError


@dataclass
class TableReader:
    settings: DatasetSettings
    files_in: Callable[[Path], FileList]
    cache: Cache
    rules: Rules
    lenient: bool = False  # see `Scope`
    _read: dict[tuple[Path, Path], LabelTable] = field(default_factory=dict, init=False)

    def found(
        self, candidate: Candidate, layout: Layout | None, folder: Path, is_sorted: bool
    ) -> LabelTable:
        """Read a table unasked. One that only repeats class folders may name deleted files."""
        if is_sorted:
            table, files = (
                self._lenient.found(candidate, layout, folder, False),
                self.files_in(folder),
            )
            if folders_of_labels(table.labels_of(files), files.top_folders()):
                return table
        if candidate.is_shared and layout:
            return self.shared(candidate.path, layout)
        return self.own(candidate.path, folder)

    @cached_property
    def _lenient(self) -> "TableReader":
        return replace(self, lenient=True)

    def own(self, path: Path, folder: Path) -> LabelTable:
        """Read a table that names only images in `folder`."""
        return self._table(path, folder, "", "")

    def shared(self, path: Path, layout: Layout) -> LabelTable:
        """Read a table that may name any image. Those of its own split, if it has one, go first."""
        folders = {k: x for k, x in layout.folders.items() if x != layout.root}
        prefixes = {split: f"{folder.name}/" for split, folder in folders.items()}
        holders = (k for k, x in folders.items() if path.resolve().is_relative_to(x.resolve()))
        name = table_name(path)
        split = None if self.rules.former else next(holders, name.kind if name else None)
        return self._table(
            path, layout.root, prefixes.get(split or "", ""), prefixes.get("test", "")
        )

    def _table(self, path: Path, folder: Path, home: str, test: str) -> LabelTable:
        if (path, folder) not in self._read:
            if not (files := self.files_in(folder)):
                raise NoNames(
                    f"There are no images in {folder} for {path} to name.\n"
                    "Give their folder as dataset.path."
                )
            subpaths = (subpath for _, subpath in files.listing.folders)
            away = [
                not x.startswith(home) if home else bool(test) and x.startswith(test)
                for x in subpaths
            ]
            has_home = not self.rules.former and bool(home or path.absolute().parent == folder)
            is_away = np.array(away)[files.column("folder")]
            scope = Scope(files, is_away, home if has_home else None, self.lenient)
            self._read[path, folder] = read_table(
                path, scope, self.settings, self.cache, self.rules
            )
        return self._read[path, folder]


def the_one(tables: Sequence[LabelTable]) -> LabelTable:
    """Return one of several tables that fit equally well, if they agree."""
    first, *others = tables
    for other in others:
        if not (
            np.array_equal(first.labels, other.labels)
            and np.array_equal(first.listed, other.listed)
        ):
            raise UserError(
                f"{first.path} and {other.path} both name the images, and they differ.\n"
                "Choose one with dataset.labels, or neither with dataset.labels=none."
            )
    return first
