"""A folder of the user's own images: in class folders or flat, with or without split folders."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from pathlib import Path

import numpy as np

from framework.config.dataset import DatasetSettings, label_keys
from framework.data.groups import Groups, pattern_groups, refuse_groups
from framework.data.images import EXTENSIONS
from framework.data.sources.cache import Cache
from framework.data.sources.carving import IMPOSED_RULE
from framework.data.sources.catalog import Catalog, Span
from framework.data.sources.class_folders import check_classes, sorted_again
from framework.data.sources.class_names import (
    ClassNames,
    classes_of_folders,
    in_order,
)
from framework.data.sources.file_index import indexed
from framework.data.sources.filelist import FileList
from framework.data.sources.files import FileSource
from framework.data.sources.folder_labels import (
    classes_of_table,
    labels_of,
    or_folders,
    with_targets,
)
from framework.data.sources.folder_summary import FolderSummary
from framework.data.sources.folder_tree import FolderTree
from framework.data.sources.former_folders import FORMER_EXTENSIONS, RULES, RULES_KEY, former_layout
from framework.data.sources.label_table import LabelTable, Rules, table_groups
from framework.data.sources.layout import Layout, find_layout
from framework.data.sources.number_cells import refuse_numbers
from framework.data.sources.scanning import subfolders
from framework.data.sources.split_names import PLAIN_SPLITS
from framework.data.sources.split_tables import SplitTables
from framework.data.sources.table_reader import TableReader
from framework.data.sources.target_cells import TargetCells
from framework.data.targets import AUTO, CLASS, joined_targets, kind_of
from framework.errors import UnlabelledSplit, UserError, listed

logger = logging.getLogger(__name__)


class Folder(Catalog):
    """A split is named, or is the path of a folder. The training split defines the classes."""

    unit = "files"
    carved = False  # until the training split has been read
    explores = True  # for class folders inside wrappers, and for tables that were not named
    takes_target = True

    def __init__(
        self, settings: DatasetSettings, data_dir: Path, target: str | None = CLASS
    ) -> None:
        super().__init__(settings, data_dir)
        recorded = self.recorded is None or RULES_KEY in self.recorded
        self._former = IMPOSED_RULE.get() is not None or not recorded
        if not self._former:
            self.record[RULES_KEY] = np.asarray(RULES)
        self.explores = self.explores and settings.labelled and not self._former
        self._tree, self._listed = FolderTree(), dict[Path, FileList]()
        self._layout: Layout | None = None
        self._names: ClassNames | None = None
        self.root, self.folders = self.locate()
        self._tree.splits = set(self.folders.values()) - {self.root}
        infers = (target == AUTO and not IMPOSED_RULE.get()) or not (target or self._former)
        self._rules = Rules(self._former, kind := kind_of(target), infers)
        self._targets = TargetCells(kind) if kind != CLASS and settings.labelled else None
        reader = TableReader(settings, self._files_in, Cache(data_dir), self._rules)
        self._tables = SplitTables(self._layout, self._tree, reader, self.explores)
        self.folders = self.folders | dict.fromkeys(self._tables.listed, self._folder_of("train"))
        self.stored = tuple(self.folders)
        self._summary = FolderSummary(self._layout.given if self._layout else self.root)
        if layout := self._layout:
            self._summary.note_layout(layout, self._tree)

    def locate(self) -> tuple[Path | None, dict[str, Path]]:
        """Return the dataset's folder and those of its splits."""
        if (given := self.given_folder()) is not None:
            layout = former_layout(given, self.settings) if self._former else None
            self._layout = layout or find_layout(given, self.settings, self._tree)
            return self._layout.root, self._layout.folders
        if self.settings.train_split.partition("[")[0] == "train":
            raise UserError(
                f"dataset={self.settings.name} needs the folder of your images.\n"
                "Add dataset.path=FOLDER."
            )
        return None, {}

    def find(self, name: str) -> str | None:
        split = PLAIN_SPLITS.get(name.lower(), name)
        if split in self.names:
            return split
        return next((str(place) for place in self.places(name) if place.is_dir()), None)

    def places(self, name: str) -> list[Path]:
        """List where a path may lead. Beside `dataset.path`, `test` never means `./test`."""
        path = Path(name).expanduser()
        within = [self.root / path] if self.root else []
        outside = [] if within and name.lower() in PLAIN_SPLITS else [path.absolute()]
        return within + outside if name else []

    def choices(self) -> str:
        return ", ".join([*self.names, "the path of a folder that exists"])

    def default_eval(self) -> str | None:
        if self.carved or self.has_validation():
            return super().default_eval()
        return "test" if self._has_test else None

    def open(self, spans: Sequence[Span]) -> FileSource:
        first: FileSource = self.loaded[spans[0].split]
        if len(spans) == 1 and spans[0].stop - spans[0].start == len(first):  # no copy is needed
            return replace(first, root=str(self.root))
        parts = [
            self.loaded[split].take(np.concatenate([np.arange(x.start, x.stop) for x in own]))
            for split, own in groupby(spans, lambda span: span.split)
        ]
        files = parts[0].files if len(parts) == 1 else FileList.joined(x.files for x in parts)
        labels = np.concatenate([part.labels for part in parts])
        targets = joined_targets(parts)
        return FileSource(files, labels, parts[0].classes, root=str(self.root), targets=targets)

    def groups(self, examples: FileSource) -> Groups:
        files, pattern = examples.files, self.settings.group_pattern
        if not self._uncut:  # the examples were opened by another catalog
            self._table_of(self._trained)
        if not (tables := self._tables.used()):
            refuse_groups(self.settings, pattern=False)
        groups = table_groups(tables, files)
        if pattern:  # which sees the extension, even where a name is without it
            whole = FileList(replace(files.listing, bare=False), files.rows)
            groups |= pattern_groups((file.name for file in whole), pattern)
        return groups

    def pair_keys(self, examples: FileSource) -> np.ndarray:
        return examples.files.column("order")

    def example_name(self, examples: FileSource, row: int, role: str) -> str:
        return examples.files[row].path

    def understood(self) -> list[str]:
        if self.explores and self._classes and "test" in self.folders and not self._has_test:
            self._summary.unlabelled = self.folders["test"]
        return self._summary.lines(self._names if self.settings.labelled else None, self._targets)

    def has_labels(self) -> bool:
        """Say whether the training split has classes, reading no more than its table."""
        if not self.settings.labelled or self._table_of(self._trained):
            return self.settings.labelled
        return bool(self._tree.children(self._tree.unwrapped(self._folder_of(self._trained)), 1))

    def require_columns(self) -> None:
        """Refuse a training table that lacks any column of `dataset.label_key`."""
        keys, table = label_keys(self.settings), self._targets and self._table_of(self._trained)
        if table and len(table.columns.labels) < len(keys):
            raise UserError(
                f"{table.path} has only {listed(table.columns.label_headings())} of the columns "
                f"{', '.join(keys)}.\nChoose dataset.label_key from: "
                f"{', '.join(filter(None, table.columns.header))}."
            )

    def classes_for(self, folder: Path, files: FileList) -> tuple[str, ...]:
        """Return the names of the class folders, given the training files."""
        tops = files.top_folders()
        loose = tops.count("")
        if not self.settings.labelled or loose == len(files):
            return ()
        if 2 * loose >= len(files):
            logger.warning("Most images in %s lie in no class folder, so none is labelled.", folder)
            return ()
        classes = tuple(sorted(set(tops) - {""}))
        if not self._former:
            check_classes(folder, classes, files)
        return classes

    def class_names(self, folder: Path, files: FileList) -> list[str]:
        """Return the class folder of each file, or "" for a file that has none."""
        names = files.top_folders()
        if not any(names):
            raise UnlabelledSplit(
                f"The images in {folder} lie in no class folders, and no table labels them.\n"
                "Sort or label them as the training images, or choose another dataset.eval_split "
                "(or none). If that folder is a class, move all class folders into train/."
            )
        return names

    @property
    def _classes(self) -> tuple[str, ...] | None:
        return None if self._names is None else self._names.classes

    @property
    def _trained(self) -> str:
        return self.find(self.settings.train_split.partition("[")[0]) or "train"

    def _folder_of(self, split: str) -> Path:
        return self.folders.get(split) or Path(split)

    def _table_of(self, split: str) -> LabelTable | None:
        return self._tables.of(split, self._folder_of(split))

    def _files_in(self, folder: Path) -> FileList:
        if folder not in self._listed:
            extensions = FORMER_EXTENSIONS if self._former else EXTENSIONS
            self._listed[folder] = indexed(folder, self.data_dir, extensions)
        return self._listed[folder]

    @cached_property
    def _has_test(self) -> bool:
        """Say whether a test split can be scored: those of competitions have no labels."""
        test, names = self.folders.get("test"), self._names
        if test is None or not (names and names.classes):
            return test is not None
        if (table := self._table_of("test")) and table.has_labels:
            cells = self._tables.cells_of("test", test)
            if self._targets:
                return len(cells - {""}) > 1
            labels = {cell for cell in cells if names.label(cell, True) != -1}
            return len(labels) > (table is not self._tables.named)  # one may be a placeholder
        if not self.explores:
            return bool(subfolders(test))
        found = self._tree.children(self._tree.unwrapped(test, names.classes))
        is_known = any(names.label(x.name, False) is not None for x in found)
        return is_known or (len(found) > 1 and not self._tables.used())

    def read(self, split: str) -> FileSource:
        folder, table = self._folder_of(split), self._table_of(split)
        labelling = table if table and table.has_labels else None
        if self.explores and not (labelling and table is self._tables.named):
            outer, folder = folder, self._tree.unwrapped(folder, self._classes or ())
            self._summary.passed[outer] = self._tree.beside(outer, folder)
        files = self._own_files(split, folder, table, labelling is None)
        if self._targets and not (labelling or self._names or self.classes_for(folder, files)):
            self._names, self._targets = ClassNames(()), None
        if self._targets:
            cells = labelling.labels_of(files) if labelling else self.class_names(folder, files)
            source = with_targets(cells, self._targets, files, folder, labelling, self._summary)
            self._names = self._targets.names
            return source.mixed()
        if self._names is None:
            self._names = self._class_names(folder, files, labelling)
        labels = np.full(len(files), -1, np.int64)
        if self._names.classes or (labelling and not self._uncut):
            names = labelling.labels_of(files) if labelling else self.class_names(folder, files)
            if labelling and not self._tables.listed:
                names = or_folders(names, files, self._names)
            labels = labels_of(names, self._names, files, folder, labelling, self._summary)
        source = FileSource(files, labels, self._names.classes).mixed()
        labelled = not self._names.classes or labels.min() >= 0
        return source if labelled else source.take(np.flatnonzero(source.labels >= 0))

    def _own_files(
        self, split: str, folder: Path, table: LabelTable | None, by_folders: bool
    ) -> FileList:
        """List a split's images, and note how they were found and what was passed over."""
        for doubt in self._tables.take_doubts():
            logger.warning("%s", doubt)
        layout = self._layout or Layout(folder, self.root or folder, self.folders)
        is_own = layout.selector(split, folder)
        files = self._files_in(folder).in_folders(is_own)
        by_folders &= self.settings.labelled
        if by_folders and self.explores and (again := sorted_again(files)):
            logger.warning(
                "Left out of %s, as it holds the class folders again: %s", folder, listed(again)
            )
            self._summary.unused += [folder / name for name in again]
            files = files.in_folders(lambda subpath: subpath.partition("/")[0] not in again)
        self._summary.note_unread(folder, files, is_own, by_folders and self.explores)
        how = "in each class's folder" if layout.within_classes else ""
        if table and self._tables.listed and split in ("train", *self._tables.listed):
            how = f"as {self._summary.shown(table.path)} says"
        self._summary.note_split(split, folder, table, how)
        if table and split == "train" and (count := self._tables.in_no_split(files)):
            self._summary.lost["that the tables give to no split"] = count
        if not (files := self._tables.members(split, files)):
            unread = self._summary.unread_words()
            remedy = f"Give a folder with files that end in {', '.join(sorted(EXTENSIONS))}."
            if not layout.trains and split == "train":
                remedy = (
                    f"It holds other splits only, as for dataset.train_split={self.stored[-1]}."
                )
            raise UserError(
                f"There are no images in {folder}{unread and ', but '}{unread}.\n{remedy}"
            )
        return files

    def _class_names(self, folder: Path, files: FileList, table: LabelTable | None) -> ClassNames:
        if table is None:
            classes = self.classes_for(folder, files)
            return classes_of_folders(classes) if self.explores else ClassNames(classes)
        is_named, divides = table is self._tables.named, bool(self._tables.listed)
        if not self._former:
            return classes_of_table(table, files, is_named, divides, self._rules.infers)
        cells = Counter(table.labels_of(files))
        if self._rules.infers:
            refuse_numbers(cells, table.path, table.columns.label_headings()[0])
        return ClassNames(in_order(cells.keys() - {""}))

    def carves(self, split: str, whole: FileSource) -> bool:
        """Hold out part of the split that is read first, which is the one for training."""
        return not self.loaded and self.wants_holdout(bool(self._classes) and not self._has_test)

    def part(self, whole: FileSource, rows: np.ndarray) -> FileSource:
        return whole.take(rows).mixed()
