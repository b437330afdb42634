"""Finding the image files under a folder, and reading them as a source."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from framework.data.images import EXTENSIONS, decode_image
from framework.data.source import Example, InFiles
from framework.data.sources.keys import fingerprint_of
from framework.errors import UserError

_JUNK_FOLDERS = frozenset({"__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN", "lost+found"})


class ImageFile(NamedTuple):
    path: str
    name: str  # relative to the folder that was scanned, with forward slashes
    size: int
    identity: int  # the same for every link to one file

    @property
    def top_folder(self) -> str:
        """The first folder in its name; empty for a file that lies in none."""
        folder, slash, _ = self.name.partition("/")
        return folder if slash else ""


class Skipped(NamedTuple):
    unreadable: dict[str, str]  # the cause, by path
    other_files: set[str]  # without an image's extension


_skipped: ContextVar[Skipped | None] = ContextVar("skipped", default=None)


@contextmanager
def noting_skipped() -> Iterator[Skipped]:
    """Inside, a scan goes on past an empty file or a broken link, so that all can be listed."""
    token = _skipped.set(skipped := Skipped({}, set()))
    try:
        yield skipped
    finally:
        _skipped.reset(token)


def _visible(folder: str | Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return [e for e in entries if e.name[0] != "." and e.name not in _JUNK_FOLDERS]
    except OSError as error:
        raise UserError(
            f"The folder {folder} cannot be read: {error.strerror}.\nCheck its permissions."
        ) from error


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a link to itself
        return False


def subfolders(folder: Path) -> list[Path]:
    return sorted(Path(entry.path) for entry in _visible(folder) if _is_folder(entry))


def scan(folder: Path) -> Iterator[ImageFile]:
    """Every image at any depth, in no set order. Links are followed, but never back upwards."""
    real = folder.resolve()
    above = frozenset(_identity(path.stat()) for path in (real, *real.parents))
    return _scan(str(folder), "", above)


def _scan(folder: str, prefix: str, above: frozenset[int]) -> Iterator[ImageFile]:
    for entry in _visible(folder):
        name = entry.name
        if _is_folder(entry):
            identity = _identity(entry.stat())
            if identity not in above:
                yield from _scan(entry.path, f"{prefix}{name}/", above | {identity})
        elif name[name.rfind(".") :].lower() in EXTENSIONS:
            try:
                status = entry.stat()
            except OSError as error:
                _refuse(entry.path, str(error.strerror))
                continue
            if status.st_size:
                yield ImageFile(entry.path, prefix + name, status.st_size, _identity(status))
            else:
                _refuse(entry.path, "it is empty")
        elif skipped := _skipped.get():
            skipped.other_files.add(entry.path)


def _refuse(path: str, cause: str) -> None:
    if (skipped := _skipped.get()) is None:
        raise _unreadable(path, cause)
    skipped.unreadable[path] = cause


def _identity(status: os.stat_result) -> int:
    return status.st_dev << 64 | status.st_ino


def _unreadable(path: str, cause: str | None) -> UserError:
    return UserError(f"{path} cannot be read: {cause}.\nReplace or remove it.")


class FileSource:
    """Image files, in an order that mixes the classes."""

    def __init__(
        self, files: Sequence[ImageFile], labels: np.ndarray, classes: Sequence[str]
    ) -> None:
        self.files = files
        self.labels = labels
        self.classes = tuple(classes)

    @cached_property
    def fingerprint(self) -> str:
        names, sizes = [file.name for file in self.files], [file.size for file in self.files]
        return fingerprint_of(names, sizes, self.labels, self.classes)

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int) -> Example:
        path = self.files[index].path
        try:
            with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (no Path on the hot path)
                data = file.readall()
        except OSError as error:
            raise _unreadable(path, error.strerror) from error
        return Example(decode_image(data, path), int(self.labels[index]))

    def storage(self) -> InFiles:
        return InFiles([file.path for file in self.files], self.labels)

    def sample(self, count: int) -> FileSource:
        if count >= len(self):
            return self
        return FileSource(self.files[:count], self.labels[:count], self.classes)

    def take(self, rows: np.ndarray) -> FileSource:
        files = [self.files[row] for row in rows.tolist()]
        return FileSource(files, self.labels[rows], self.classes)
