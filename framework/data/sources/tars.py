"""Indexing a WebDataset shard: a tar file in which the members of a sample share their key."""

import json
import os
import re
import tarfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from framework.data.fingerprints import content_digest
from framework.data.images import EXTENSIONS
from framework.data.sources.cache import Cache
from framework.data.sources.fields import cell_of, last_part
from framework.data.sources.shard_source import ShardFile
from framework.errors import UserError, unreadable

IMAGES = {extension[1:] for extension in EXTENSIONS} | {"img", "image"}
CLASSES = ("cls", "class", "label")  # as extensions

_DESCRIBED = 20  # the samples whose JSON is searched for fields
_NO_FIELD = re.compile(r"\d.*|.*\..*")  # the middles of cat.1.jpg and a_jpg.rf.3f9.jpg


def compressed(path: object) -> UserError:
    return UserError(
        f"{path} is compressed, and so allows no random access.\n"
        "Decompress each shard to a plain .tar file, as gunzip does. Images take no more room."
    )


class TarShard(ShardFile):
    """In `a/b.seg.png`, the key is `a/b` and the field is `seg.png`.

    With `dotted_keys`, a key runs to the last dot where its middle is plainly no field's name.
    """

    def __init__(self, path: str, cache: Cache, dotted_keys: bool) -> None:
        super().__init__(path, cache)
        self._dotted_keys = dotted_keys

    def remembered(self, what: str, derive: Callable[[], np.ndarray]) -> np.ndarray:
        return super().remembered(f"{what}/{self._dotted_keys}", derive)

    @cached_property
    def members(self) -> np.ndarray:
        """Return each member's `sample`, `name`, `field`, `offset`, `size` and `digest`."""
        return self.remembered("tar members", self._walk)

    @cached_property
    def count(self) -> int:
        return int(self.members["sample"].max(initial=-1)) + 1

    @cached_property
    def fields(self) -> list[str]:
        return [os.fsdecode(field) for field in np.unique(self.members["field"]).tolist()]

    def of_fields(self, fields: list[str]) -> np.ndarray:
        return self.members[np.isin(self.members["field"], [*map(os.fsencode, fields)])]

    def json_fields(self) -> list[str]:
        """List the keys in the first samples' JSON members, as in `json.label`."""
        found: dict[str, None] = {}
        members = self.of_fields([field for field in self.fields if last_part(field) == "json"])
        for member, value in self._values(members[:_DESCRIBED]):
            found |= dict.fromkeys(_flattened(os.fsdecode(member["field"]), value))
        return list(found)

    def cells(self, field: str) -> np.ndarray:
        """Return each sample's value of a field, as text."""

        def read() -> np.ndarray:
            cells, (before, inside, _) = [""] * self.count, field.partition("json.")
            own = before + "json" if inside else field
            for member, value in self._values(self.of_fields([own])):
                value = _flattened(own, value).get(field)
                cells[member["sample"]] = cell_of(value, field, self.path)
            return np.array(cells, str)

        return self.remembered(f"tar values/{field}", read)

    def _values(self, members: np.ndarray) -> Iterator[tuple[np.void, Any]]:
        with Path(self.path).open("rb", buffering=0) as file:
            for member in members:
                data = os.pread(file.fileno(), member["size"], member["offset"])
                try:
                    text = data.decode("utf-8-sig")
                    value = json.loads(text) if member["field"].endswith(b"json") else text
                except ValueError as error:
                    raise UserError(
                        f"{self.path}/{os.fsdecode(member['name'])} is not valid text or JSON: "
                        f"{error}.\nReplace it, or take the label from another dataset.label_key."
                    ) from error
                yield member, value

    def _walk(self) -> np.ndarray:
        try:
            with Path(self.path).open("rb") as file:
                rows = list(_in_samples([*_members(file)], self._dotted_keys))
        except OSError as error:
            raise unreadable(self.path, error.strerror) from error
        except tarfile.TarError as error:
            if _is_compressed(self.path):
                raise compressed(self.path) from error
            raise UserError(
                f"{self.path} is truncated or damaged: {error}.\nCopy or download it again."
            ) from error
        name = f"S{max((len(row[1]) for row in rows), default=1)}"
        field = f"S{max((len(row[2]) for row in rows), default=1)}"
        places = [("offset", "<i8"), ("size", "<i8"), ("digest", "<u8")]
        return np.array(rows, [("sample", "<i8"), ("name", name), ("field", field), *places])


class _Member(NamedTuple):
    key: str  # up to the first dot of the base name, and with it
    field: str
    place: tuple[int, int, int]  # offset, size and digest


def _in_samples(
    members: list[_Member], dotted_keys: bool
) -> Iterator[tuple[int, bytes, bytes, int, int, int]]:
    fields = defaultdict(list)
    for member in members if dotted_keys else ():
        fields[member.key].append(member.field.lower())
    dotted = {key for key, own in fields.items() if _continues_key(own)}
    samples: dict[str, tuple[int, set[str]]] = {}  # the latest one with each key, and its fields
    count = 0
    for key, field, place in members:
        name = key + field
        key, _, field = name.rpartition(".") if key in dotted else (key[:-1], "", field)
        field = field.lower()
        if key not in samples or field in samples[key][1]:
            samples[key], count = (count, set()), count + 1
        samples[key][1].add(field)
        yield samples[key][0], os.fsencode(name), os.fsencode(field), *place


def _continues_key(fields: Iterable[str]) -> bool:
    """Tell `cat.1.jpg` and `cat.2.jpg`, two samples, from `cat.rgb.jpg` and `cat.depth.png`."""
    extensions = defaultdict(set)
    for field in fields:
        middle, _, extension = field.rpartition(".")
        extensions[middle].add(extension)
    alone = len(extensions) == 1
    are_samples = (x & IMAGES and (alone or x & {*CLASSES}) for x in extensions.values())
    return all(are_samples) or all(map(_NO_FIELD.fullmatch, extensions))


def _members(file: BinaryIO) -> Iterator[_Member]:
    with tarfile.open(fileobj=file, mode="r:") as archive:
        for member in archive:
            name = member.name.removeprefix("./")
            stem, _, field = name.rpartition("/")[2].partition(".")
            if not (stem and field and member.isreg()):  # such as macOS's ._ files
                continue
            file.seek(member.offset_data)
            place = member.offset_data, member.size, content_digest(file.read(member.size))
            yield _Member(name.removesuffix(field), field, place)
        file.seek(archive.offset)
    # tarfile takes the file's end, or a damaged header, for the end of the archive.
    rest = file.read(2**20)
    if len(rest) < tarfile.BLOCKSIZE:
        raise tarfile.ReadError("it lacks the blocks that end a tar file")
    if any(rest):
        raise tarfile.ReadError(f"its members break off at byte {archive.offset:,}")


def _is_compressed(path: str) -> bool:
    try:
        with Path(path).open("rb") as file, tarfile.open(fileobj=file) as archive:
            return archive.fileobj is not file
    except (tarfile.TarError, EOFError):
        return False


def _flattened(name: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        return {name: value}
    parts = (_flattened(f"{name}.{key}", child) for key, child in value.items())
    return {key: leaf for part in parts for key, leaf in part.items()}
