"""Which table labels each split of a folder, and which splits exist only in tables."""

import os
from collections import Counter
from functools import cached_property
from itertools import groupby
from pathlib import Path

import numpy as np

from framework.data.sources.filelist import FileList
from framework.data.sources.folder_tree import FolderTree
from framework.data.sources.label_rows import form_of
from framework.data.sources.label_table import LabelTable, WrongRow
from framework.data.sources.layout import Layout
from framework.data.sources.name_column import NoNames
from framework.data.sources.split_folders import names_table
from framework.data.sources.split_names import PLAIN_SPLITS
from framework.data.sources.table_reader import TableReader, the_one
from framework.data.sources.table_search import (
    Candidate,
    candidates,
    like,
    says_labels,
    seems_to_name_files,
    table_name,
)
from framework.data.targets import CLASS
from framework.errors import UserError

_UNASKED = "The table was found unasked: dataset.labels names another, or none."

_Failures = list[tuple[Candidate, UserError]]


class SplitTables:
    """The table that `dataset.labels` names, and else those that lie with the splits."""

    def __init__(
        self, layout: Layout | None, tree: FolderTree, reader: TableReader, searches: bool
    ) -> None:
        self._layout, self._tree, self._reader = layout, tree, reader
        self._settings = settings = reader.settings
        self._searches = searches and (settings.labels is None or names_table(settings))
        self._asked = bool(settings.label_key or settings.image_key or settings.labels)
        self._of: dict[str, LabelTable | None] = {}
        self.listed: dict[str, LabelTable] = {}  # the splits that are a table's rows, not a folder
        self._doubts: dict[str, bool] = {}  # about unused tables: is each yet to be told?
        first = settings.train_split.partition("[")[0].partition("+")[0].strip()
        if self._searches and layout and layout.trains and first in PLAIN_SPLITS:
            self._find_listed(layout)

    @cached_property
    def named(self) -> LabelTable | None:
        """Read the table that `dataset.labels` gives, unless each split has one of that name."""
        if not names_table(self._settings):
            return None
        if (layout := self._layout) is None:
            raise UserError("dataset.labels needs dataset.path, the folder of all its images.")
        name = Path(os.path.expanduser(str(self._settings.labels)))  # noqa: PTH111 (Path's may raise)
        places = (name, layout.given / name, layout.root / name)
        path = next((place for place in places if place.exists()), name)
        in_splits = not path.exists() and any((x / name).exists() for x in layout.folders.values())
        if in_splits and self._searches:
            return None
        table = self._reader.shared(path, layout)
        is_list = table_name(path) and self._tree.has_classes(layout.folders["train"])
        if self._settings.labelled and not (table.has_labels or is_list):
            raise UserError(
                f"{path} names images, but no labels.\nAdd a column with their classes, or choose "
                "one with dataset.label_key."
            )
        return table

    def of(self, split: str, folder: Path) -> LabelTable | None:
        if split not in self._of:
            named = self.named
            if named and (not self._searches or self._covers(named, folder)):
                self._of[split] = named
            else:
                self._of[split] = self._found(split, folder) if self._searches else None
        return self._of[split]

    def used(self) -> list[LabelTable]:
        return list({table.path: table for table in self._of.values() if table}.values())

    def take_doubts(self) -> list[str]:
        """Return, only once, why each table that was found is not used."""
        untold = [doubt for doubt, is_new in self._doubts.items() if is_new]
        self._doubts = dict.fromkeys(self._doubts, False)
        return untold

    def cells_of(self, split: str, folder: Path) -> set[str]:
        """Return the distinct labels of a split that has a table, without listing it again."""
        table = self.of(split, folder)
        assert table
        files = self.members(split, self._reader.files_in(Path(table.root)))
        if folder.parent == Path(table.root):
            files = files.in_folders(lambda subpath: subpath.startswith(f"{folder.name}/"))
        return set(table.labels_of(files))

    def members(self, split: str, files: FileList) -> FileList:
        """Return a split's own files, where tables divide those of one folder."""
        if not self._searches or split not in ("train", *self.listed):
            return files
        table = self._of.get(split)
        if self.listed and table and table.splits is not None and table is self._of["train"]:
            splits = table.splits[table.rows_of(files)]
            return files[(splits == split) | ((splits == "") & (split == "train"))]
        if table and (split != "train" or not table.has_labels):
            return files[table.lists(files)]
        if not self.listed:
            return files
        elsewhere = np.any([other.lists(files) for other in self.listed.values()], axis=0)
        return files[~elsewhere | table.lists(files) if table else ~elsewhere]

    def in_no_split(self, files: FileList) -> int:
        """Count the files of the training folder that its tables give to no split."""
        rows = [self.members(split, files).rows for split in ("train", *self.listed)]
        return len(files) - len(np.unique(np.concatenate(rows)))

    def _find_listed(self, layout: Layout) -> None:
        """Look for val.txt beside train.txt, or for a column that gives each image's split."""
        folder, others = layout.folders["train"], dict[str, LabelTable]()
        train = self.of("train", folder)
        lacking = [x for x in ("validation", "test") if x not in (*layout.folders, layout.kind)]
        if train and train.splits is not None and "train" in train.splits:
            self.listed = {split: train for split in lacking if split in train.splits}
        elif not self.named or table_name(self.named.path):
            others = {x: table for x in lacking if (table := self._found(x, folder, False))}
            by_folders = not (train and train.has_labels) and self._tree.has_classes(folder)
            scored = {
                k: x for k, x in others.items() if x.has_labels and train and train.has_labels
            }
            self.listed = others if by_folders else scored
        self._of |= self.listed
        if train and not names_table(self._settings):
            files = self._reader.files_in(self._tree.unwrapped(folder))
            count = np.any([x.lists(files) for x in (train, *others.values())], axis=0).sum()
            if 2 * count < len(files):
                self.listed, self._of = {}, {"train": None}
                self._doubt(
                    f"{train.path} is not used, as it has rows for only {count:,} of the "
                    f"{len(files):,} images. To train on those, give it as dataset.labels."
                )

    def _found(self, split: str, folder: Path, has_folder: bool = True) -> LabelTable | None:
        """Return the likeliest table that names the split's images, which lie in `folder`."""
        found = self._candidates(split, folder, has_folder)
        # Class folders give way only to a table that plainly holds labels.
        is_sorted = bool(found) and self._tree.has_classes(folder)
        wary = is_sorted and not self._asked
        if wary and has_folder and split != "train" and self._of.get("train", True) is None:
            return None
        if wary:
            encoding = self._settings.encoding
            found = [x for x in found if x.is_usual and seems_to_name_files(x.path, encoding)]
        failures: _Failures = []
        for _, group in groupby(found, lambda each: each.rank):
            tried = {x: self._tried(x, folder, failures, wary) for x in group}
            tables = [table for table in tried.values() if table]
            labelled = [
                table
                for each, table in tried.items()
                if table and table.has_labels and self._gives_classes(table, each, split, wary)
            ]
            # A list of names says which images of the class folders are the split's.
            lists = [x for x in tables if table_name(x.path) and not x.has_labels]
            if usable := labelled or (lists if is_sorted or not has_folder else []):
                return the_one(usable)
        self._explain(failures, needed=has_folder and split != "test" and not wary)
        return None

    def _gives_classes(self, table: LabelTable, found: Candidate, split: str, wary: bool) -> bool:
        """Tell labels from a column that is merely the only one, or that has no classes."""
        counts = Counter(filter(None, table.labels))
        repeat = len(counts) < counts.total() or table.columns.kind != CLASS
        if wary and split == "train" and not (len(counts) > 1 and repeat):
            return False
        is_named_so = says_labels(found.path) if wary else found.is_usual
        if not (is_meant := table.columns.is_sure or self._asked or is_named_so):
            self._doubt(
                f"{table.path} is not used, as nothing says that it holds labels. To read it "
                f"({table.columns.describe()}), give it as dataset.labels."
            )
        return is_meant

    def _candidates(self, split: str, folder: Path, has_folder: bool) -> list[Candidate]:
        tree, layout = self._tree, self._layout
        if not (layout and (split in layout.folders or not has_folder)):  # the split is a path
            return candidates(None, tree.wrappers(folder), [], tree)
        around = [*tree.wrappers(layout.given), *([self.named.path.parent] if self.named else [])]
        kind = layout.kind if split == "train" else split
        found = candidates(kind, tree.wrappers(folder) if has_folder else [], around, tree)
        if names_table(self._settings) and not self.named and has_folder:
            own = folder / str(self._settings.labels)
            return [Candidate(0, own, False, True)] if own.exists() else found
        found = [each for each in found if has_folder or not each.is_shared]
        return like(found, train.path) if (train := self._of.get("train")) else found

    def _tried(
        self, candidate: Candidate, folder: Path, failures: _Failures, wary: bool
    ) -> LabelTable | None:
        try:
            table = self._reader.found(candidate, self._layout, self._tree.unwrapped(folder), wary)
        except UserError as error:
            if isinstance(error, WrongRow) and candidate.is_usual:
                raise self._unasked(error) from error
            failures.append((candidate, error))
            return None
        if (train := self._of.get("train")) and not table.columns.is_sure:
            ours, theirs = (x.columns.label_headings() for x in (table, train))
            if ours != theirs:  # such as a competition's test.csv, with all columns but the label
                table = table._replace(labels=np.full_like(table.labels, ""))
        return table if not candidate.is_shared or self._covers(table, folder) else None

    def _explain(self, failures: _Failures, needed: bool) -> None:
        """Stop for a table that is plainly meant, and mention any other that might have been."""
        for candidate, error in failures:
            is_text = form_of(candidate.path) in (".txt", ".json")
            if is_text and not seems_to_name_files(candidate.path, self._settings.encoding):
                continue
            is_meant = candidate.is_usual and "metadata" not in candidate.path.name.lower()
            if needed and (is_meant or (self._asked and not self.named)):
                raise self._unasked(error) from error
            if candidate.is_usual or not isinstance(error, NoNames):
                self._doubt(f"A table is not used: {' '.join(str(error).splitlines())}")

    def _doubt(self, message: str) -> None:
        self._doubts.setdefault(message, True)

    def _unasked(self, error: UserError) -> UserError:
        return UserError(str(error) if self._settings.labels else f"{error} {_UNASKED}")

    def _covers(self, table: LabelTable, folder: Path) -> bool:
        return bool(table.lists(self._reader.files_in(folder)).any())
