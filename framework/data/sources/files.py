"""Image files as a source."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from framework.data.images import decode_image
from framework.data.source import Example, InFiles
from framework.data.sources.file_index import forget
from framework.data.sources.filelist import FileList, Paths
from framework.data.sources.keys import combined, fingerprint_of
from framework.data.sources.scanning import unreadable
from framework.errors import UserError


class FileSource:
    """Image files, in an order that mixes the classes."""

    def __init__(self, files: FileList, labels: np.ndarray, classes: Sequence[str]) -> None:
        self.files = files
        self.labels = labels
        self.classes = tuple(classes)

    @cached_property
    def fingerprint(self) -> str:
        names, sizes = self.files.column("order"), self.files.column("size")
        return fingerprint_of(names, sizes, self.labels, self.classes)

    def keys(self) -> np.ndarray:
        files = self.files
        return combined(files.root_names(), files.column("order"), files.column("size"))

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int) -> Example:
        try:
            return Example(self._image(index), int(self.labels[index]))
        except UserError:
            forget(self.files)
            raise

    def _image(self, index: int) -> np.ndarray:
        path, _, size = self.files[index]
        try:
            with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (no Path on the hot path)
                data = file.readall()
        except OSError as error:
            raise unreadable(path, error.strerror) from error
        image = decode_image(data, path)
        if len(data) != size:
            raise UserError(
                f"{path} has changed: it had {size:,} bytes when its folder was listed, and has "
                f"{len(data):,}.\nRestore it to go on with a run, or start again on the new data."
            )
        return image

    def storage(self) -> InFiles:
        return InFiles(Paths(self.files), self.labels)

    def sample(self, count: int) -> FileSource:
        return self if count >= len(self) else self.take(slice(count))

    def take(self, rows: np.ndarray | slice) -> FileSource:
        return FileSource(self.files[rows], self.labels[rows], self.classes)
