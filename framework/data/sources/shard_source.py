"""Encoded images that lie inside larger files, such as tar or Arrow shards, as a source."""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from framework.data.fingerprints import content_digest, fingerprint_of
from framework.data.groups import Groups, joined_groups
from framework.data.images import read_header
from framework.data.sources.cache import Cache
from framework.data.sources.digesting import DigestIndex
from framework.data.sources.filelist import ROW, FileList, Listing
from framework.data.sources.files import FileSource
from framework.data.sources.stamps import changed, is_settled, stamp_of
from framework.errors import unreadable

OWN_FILE = -1  # in place of an offset
_ROW = np.dtype([*ROW.descr, ("offset", "<i8")])


class ShardFile:
    """A local file. What takes a pass over it is remembered for that state of the file."""

    def __init__(self, path: str, cache: Cache) -> None:
        self.path, self.cache, now = path, cache, time.time_ns()
        try:
            status = Path(path).stat()
        except OSError as error:
            raise unreadable(path, error.strerror) from error
        self.stamp = stamp_of(path, status) if is_settled(status, now) else 0

    def remembered(self, what: str, derive: Callable[[], np.ndarray]) -> np.ndarray:
        return self.cache.get(fingerprint_of(what, self.stamp) if self.stamp else None, derive)


@dataclass(frozen=True)
class ShardListing(Listing):
    """A listing whose paths are for messages only. Each of its `folders` stands for a shard."""

    shards: Sequence[str] = ()
    groups: Groups = field(default_factory=dict)  # for each row of the table


def shard_list(shard: ShardFile, title: str, names: Sequence[bytes], rows: np.ndarray) -> FileList:
    """List a shard's images, given the `offset`, `size` and `digest` of each."""
    table = np.zeros(len(rows), _ROW)
    table["length"] = np.fromiter(map(len, names), "<u2", len(names))
    table["start"] = table["length"].cumsum() - table["length"]
    table["stamp"], table["order"] = shard.stamp, rows["digest"]
    for name in {"offset", "size", "digest", "stamp"} & set(rows.dtype.names or ()):
        table[name] = rows[name]
    # The digests are known, but a survey of the images is remembered in their index's cache.
    indexes = {"": DigestIndex(shard.cache, "", np.empty(0, "<i8"))}
    text = b"".join(names)
    return FileList(ShardListing([(title, "")], text, table, indexes=indexes, shards=[shard.path]))


def listing_of(files: FileList) -> ShardListing:
    assert isinstance(files.listing, ShardListing)
    return files.listing


def groups_of(files: FileList) -> Groups:
    return {name: ids[files.rows] for name, ids in listing_of(files).groups.items()}


def joined(lists: Sequence[FileList], groups: Groups | None = None) -> FileList:
    """Return the lists one after another, with their own groups unless others are given."""
    tables, folders, shards, start = [], list[tuple[str, str]](), list[str](), 0
    for each in lists:
        tables.append(table := each.listing.table[each.rows])
        table["folder"] += len(folders)
        table["start"] += start
        folders += each.listing.folders
        shards += listing_of(each).shards
        start += len(each.listing.text)
    groups = groups or joined_groups([*map(groups_of, lists)], [*map(len, lists)])
    text = b"".join(each.listing.text for each in lists)
    table, indexes = np.concatenate(tables), lists[0].listing.indexes
    return FileList(
        ShardListing(folders, text, table, indexes=indexes, shards=shards, groups=groups)
    )


class ShardSource(FileSource):
    """An image costs one read at a known offset. The order depends on content and labels alone."""

    def read(self, index: int) -> bytes:
        listing, row = listing_of(self.files), self.files.rows[index]
        folder, _, _, size, stamp, _, digest, offset = listing.table[row].item()
        path = listing.file(row).path if offset == OWN_FILE else listing.shards[folder]
        try:
            # Opened for each read, since a set may have more shards than a process may keep open.
            descriptor = os.open(path, os.O_RDONLY)
            try:
                data, status = os.pread(descriptor, size, max(offset, 0)), os.fstat(descriptor)
            finally:
                os.close(descriptor)
        except OSError as error:
            raise unreadable(path, error.strerror) from error
        if stamp_of(path, status) != stamp and content_digest(data) != digest:
            raise changed(path)
        return data

    def is_deep(self, index: int) -> bool:
        return read_header(self.name_of(index), self.read(index)).deep

    def suspects(self, error: str) -> list[int]:
        """Return the row that `error` names, or all rows of the shard that it names."""
        shards, folders = listing_of(self.files).shards, self.files.column("folder").tolist()
        return [
            row
            for row, file in enumerate(self.files)
            if error.startswith((f"{file.path} ", f"{shards[folders[row]]} "))
        ]

    def storage(self) -> None:
        return None
