"""What sets of images in tar shards and in Arrow tables share: classes, splits and the hold-out."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from functools import cached_property, partial
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from framework.config.dataset import DatasetSettings
from framework.data.cells import is_missing
from framework.data.groups import Groups, column_groups, pattern_groups
from framework.data.sources.cache import Cache
from framework.data.sources.catalog import Catalog, Span
from framework.data.sources.class_names import ClassNames, classes_of_cells
from framework.data.sources.fields import (
    class_of_cells,
    group_fields,
    label_fields,
    last_part,
    refuse_several,
)
from framework.data.sources.filelist import FileList
from framework.data.sources.shard_source import ShardSource, groups_of, joined
from framework.data.sources.target_cells import TargetCells, known_rows
from framework.data.targets import AUTO, CLASS, NUMBER, joined_targets, kind_of
from framework.data.threads import READ_THREADS, map_in_threads
from framework.errors import UserError, listed

_progress = partial(tqdm, leave=False, unit=" shards", delay=2, mininterval=1)


class Samples(NamedTuple):
    """The samples of one shard that have an image."""

    files: FileList
    cells: dict[str, list[str]]  # by field
    imageless: int


class _Split(NamedTuple):
    files: FileList
    cells: list[str]  # the labels as they are stored
    imageless: int
    shards: int

    def has_labels(self) -> bool:
        return not all(is_missing(x) for cell in set(self.cells) for x in cell.split("\n"))


class Sharded(Catalog):
    """The split that is read first is the one for training, and defines the classes."""

    unit = "images"
    carved = False  # until the training split has been read
    form: str  # for the first lines
    takes_target = True

    def __init__(
        self, settings: DatasetSettings, data_dir: Path, target: str | None = CLASS
    ) -> None:
        super().__init__(settings, data_dir)
        self.cache = Cache(data_dir)
        self.where = settings.path or settings.name
        self.label_keys: list[str] = []
        self._kind, self._infers = kind_of(target), target in (AUTO, None)
        self._targets: TargetCells | None = None
        self.image_keys: set[str] = set()
        self._fields: list[str] = []
        self._group_keys: list[str] = []
        self._names: ClassNames | None = None
        self._indexed: dict[str, _Split] = {}

    @abstractmethod
    def shards(self, split: str) -> Sequence[Any]: ...

    @abstractmethod
    def fields(self, split: str) -> tuple[list[str], list[str]]:
        """List the fields beside the image, and those of them that should be the label."""

    @abstractmethod
    def samples(self, shard: Any, split: str, fields: Sequence[str]) -> Samples: ...

    def class_names(self) -> tuple[str, ...]:
        """Return the names that the set gives to its labels from 0, if it does."""
        return ()

    def classes_for(self, counts: Counter[str]) -> ClassNames:
        """Return the classes, given how many training images have each."""
        if counts and counts.keys() <= set(names := self.class_names()):
            return ClassNames(names)
        key = "".join(self.label_keys)
        return classes_of_cells(counts, f"{key} of {self.where}", key if self._infers else None)

    def has_labels(self) -> bool:
        """Say whether there is a field of labels, reading no more than one shard."""
        if self.stored:
            self._choose_fields("train" if "train" in self.stored else self.stored[0])
        return not self.stored or bool(self.label_keys)

    def read(self, split: str) -> ShardSource:
        files, cells, *_ = self._index(split)
        if self._kind != CLASS and self.label_keys:
            return self._with_targets(split, files, cells)
        refuse_several(dict.fromkeys(cells), self.label_keys, self.where)
        class_of = class_of_cells(set(cells) - {""}, self.class_names(), self.where)
        if self._names is None:
            self._names = self.classes_for(Counter(class_of[cell] for cell in cells if cell))
        if not self._classes:
            return ShardSource(files, np.full(len(files), -1, np.int64), ()).mixed()
        label_of = {cell: self._names.label(name, is_cell=True) for cell, name in class_of.items()}
        if unknown := sorted(class_of[cell] for cell, label in label_of.items() if label is None):
            raise UserError(
                f"The split {split} of {self.where} has classes that the training set lacks: "
                f"{listed(unknown)}.\nTrain on more of the set, or choose another "
                f"dataset.eval_split. The classes are {listed(self._classes)}."
            )
        labels = np.fromiter((label_of.get(cell, -1) for cell in cells), np.int64, len(cells))
        return self._labelled(split, ShardSource(files, labels, self._classes), labels >= 0)

    def _with_targets(self, split: str, files: FileList, cells: list[str]) -> ShardSource:
        names = self.class_names() if self._kind != NUMBER else ()
        self._targets = self._targets or TargetCells(self._kind, names)
        targets = self._targets.read(cells, self.label_keys, lambda row: files[row].path)
        self._names, labels = self._targets.names, np.full(len(files), -1, np.int64)
        source = ShardSource(files, labels, self._classes, targets=targets)
        return self._labelled(split, source, known_rows(targets))

    def _labelled(self, split: str, source: ShardSource, has_label: np.ndarray) -> ShardSource:
        if not len(rows := np.flatnonzero(has_label)):
            raise UserError(
                f"The split {split} of {self.where} has no labels, unlike the training images.\n"
                "Choose another split, or ignore all labels with dataset.labelled=false."
            )
        return source.take(rows).mixed()

    @property
    def _classes(self) -> tuple[str, ...]:
        return self._names.classes if self._names else ()

    def _index(self, split: str) -> _Split:
        if split in self._indexed:
            return self._indexed[split]
        if not self._indexed:
            self._choose_fields(split)
        shards, keys = self.shards(split), [*self.label_keys, *self._group_keys]
        each = map_in_threads(lambda x: self.samples(x, split, keys), shards, READ_THREADS)
        with closing(each):
            parts = list(_progress(each, f"Indexing {split}", len(shards)))
        if not (count := sum(len(part.files) for part in parts)):
            raise UserError(
                f"The split {split} of {self.where} holds no image.\n"
                "Choose another split, or name the images' field with dataset.image_key."
            )
        cells = {key: [cell for part in parts for cell in part.cells[key]] for key in keys}
        for key in self._group_keys if self._kind == NUMBER else keys:  # -1 is the mark for none
            cells[key] = ["" if cell == "-1" else cell for cell in cells[key]]
        labels = [*map("\n".join, zip(*map(cells.__getitem__, self.label_keys), strict=True))]
        columns = {last_part(key): cells[key] for key in self._group_keys}
        groups = column_groups(columns, self.settings, f"{split} of {self.where}")
        self._indexed[split] = _Split(
            joined([part.files for part in parts], groups),
            labels or [""] * count,
            sum(part.imageless for part in parts),
            len(shards),
        )
        return self._indexed[split]

    def _choose_fields(self, split: str) -> None:
        fields, declared = self.fields(split)
        self._fields = fields
        self.label_keys = label_fields(fields, declared, self.settings, self.where)
        others = [field for field in fields if field not in self.label_keys]
        self._group_keys = group_fields(others, self.settings, self.where)

    def open(self, spans: Sequence[Span]) -> ShardSource:
        parts = [
            self.loaded[split].take(np.concatenate([np.arange(x.start, x.stop) for x in own]))
            for split, own in groupby(spans, lambda span: span.split)
        ]
        files = parts[0].files if len(parts) == 1 else joined([part.files for part in parts])
        labels = np.concatenate([part.labels for part in parts])
        return ShardSource(files, labels, parts[0].classes, targets=joined_targets(parts))

    @cached_property
    def _has_test(self) -> bool:
        """Say whether a test split can be scored. Many are published without their labels."""
        return "test" in self.stored and (not self._classes or self._index("test").has_labels())

    def default_eval(self) -> str | None:
        if self.carved or self.has_validation():
            return super().default_eval()
        return "test" if self._has_test else None

    def carves(self, split: str, whole: ShardSource) -> bool:
        if self.loaded:
            return False
        open_to_it = self._classes and self.settings.eval_split is None
        return self.wants_holdout(
            bool(open_to_it) and not (self.has_validation() or self._has_test)
        )

    def part(self, whole: ShardSource, rows: np.ndarray) -> ShardSource:
        return whole.take(rows).mixed()

    def groups(self, examples: ShardSource) -> Groups:
        groups, pattern = groups_of(examples.files), self.settings.group_pattern
        if pattern:
            groups |= pattern_groups((file.name for file in examples.files), pattern)
        return groups

    def example_name(self, examples: ShardSource, row: int, role: str) -> str:
        return examples.files[row].path

    def understood(self) -> list[str]:
        read = {name: split for name, split in self._indexed.items() if name in self._uncut}
        sizes = (
            f"{name} has {len(self._uncut[name]):,} images in {split.shards:,} shard(s)"
            for name, split in read.items()
        )
        unused = [name for name in self.stored if name not in self._indexed]
        choices = f": {listed(self._fields)}" * bool(self._fields)
        labels = f"There are no labels; dataset.label_key names their field{choices}."
        if self._targets:
            labels = f"{'. '.join(self._targets.lines())}."
        elif self._classes:
            classes = listed([name[:30] for name in self._classes], "; ")
            labels = (
                f"Labels: {self.label_keys[0]}, with {len(self._classes):,} classes ({classes})."
            )
        elif not self.settings.labelled or self.settings.label_key == "none":
            labels = "Labels are ignored."
        lines = [
            f"{self.form}: {', '.join(sizes)}." + f" Not read: {listed(unused)}." * bool(unused),
            f"Images: {listed(sorted(self.image_keys))}. {labels}",
        ]
        for name, split in self._indexed.items():
            if name not in read:
                lines += [f"{name} has no labels, so it is not scored."] * (not split.has_labels())
                continue
            lost = {
                "an image": split.imageless,
                "a label": len(split.files) - len(self._uncut[name]),
            }
            if counts := [f"{count:,} without {what}" for what, count in lost.items() if count]:
                lines.append(f"Left out of {name}: {' and '.join(counts)}.")
        return lines
