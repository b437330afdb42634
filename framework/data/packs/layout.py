"""A pack's bytes. docs/reference/formats.md describes the format."""

import json
import mmap
import struct
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from framework.data.pixels.reading import PixelReading, stored_reading
from framework.errors import UserError

FORMAT = 2  # format 1 has the same layout, and the keys of `data.format1`
FILE_NAME = "images.pack"  # inside a folder
ENTRY = np.dtype(
    [
        ("key", "<u8"),
        ("offset", "<i8"),
        ("label", "<i4"),
        ("height", "<u4"),
        ("width", "<u4"),
        ("channels", "u1"),
        ("bytes", "u1"),  # of one value
        ("shrunk", "?"),
    ]
)

_MAGIC = b"TANDEMPK"
_HEAD = struct.Struct("<8sQ")  # the magic and the format
_TAIL = struct.Struct("<QQ")  # where the directory starts, and its CRC-32
_ALIGNMENT = 16


class Stored(NamedTuple):
    image: np.ndarray
    label: int
    shrunk: bool


class Writer:
    def __init__(self, file: BinaryIO) -> None:
        self._file, self._parts = file, dict[str, Any]()
        file.write(_HEAD.pack(_MAGIC, FORMAT))

    def add(
        self, name: str, keys: np.ndarray, images: Iterable[Stored], reading: PixelReading
    ) -> np.ndarray:
        """Write a part from each key's image. Returns its entries."""
        entries = np.zeros(len(keys), ENTRY)
        for row, (image, label, shrunk) in enumerate(images):
            offset = self._append(image.astype(image.dtype.newbyteorder("<"), copy=False))
            entries[row] = keys[row], offset, label, *image.shape, image.itemsize, shrunk
        entries = entries[np.argsort(keys, kind="stable")]
        table = entries.view(np.uint8)
        place = {"offset": self._append(table), "count": len(keys), "crc32": zlib.crc32(table.data)}
        self._parts[name] = place | {"pixels": reading.record()}
        return entries

    def finish(self, short_side: int | None, dataset: dict[str, Any]) -> None:
        directory = {"short_side": short_side, "dataset": dataset, "parts": self._parts}
        text = json.dumps(directory).encode()
        self._file.write(text + _TAIL.pack(self._file.tell(), zlib.crc32(text)))

    def _append(self, array: np.ndarray) -> int:
        self._file.write(bytes(-self._file.tell() % _ALIGNMENT))
        offset = self._file.tell()
        self._file.write(np.ascontiguousarray(array).data)
        return offset


@dataclass(frozen=True)
class Pack:
    path: Path
    format: int
    content: np.ndarray  # the whole file as read-only uint8
    short_side: int | None
    dataset: dict[str, Any]  # the settings that it was made with
    parts: dict[str, np.ndarray]  # each split's rows of `ENTRY`, sorted by key
    readings: dict[str, PixelReading]  # how each was decoded

    def image(self, entry: np.void) -> np.ndarray:
        _, offset, _, height, width, channels, size, _ = entry.item()
        values = np.frombuffer(self.content.data, f"<u{size}", height * width * channels, offset)
        return values.reshape(height, width, channels).astype(f"=u{size}")


def is_pack(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_MAGIC)) == _MAGIC


def read_pack(path: Path) -> Pack:
    """Open a pack, or the folder that `recipes.pack` put one in."""
    path = path / FILE_NAME if path.is_dir() else path
    try:
        if not is_pack(path):
            raise UserError(
                f"dataset.packed: {path} is not a pack.\nGive the path that recipes.pack printed."
            )
        with path.open("rb") as file:
            content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        return _parse(path, content)
    except OSError as error:
        raise UserError(
            f"dataset.packed: {path} cannot be read: {error.strerror}.\n"
            "Write it with python -m recipes.pack, or set dataset.packed=null."
        ) from error
    except (struct.error, KeyError, TypeError, ValueError) as error:
        raise UserError(
            f"The pack {path} is damaged or was cut short.\nCopy it or pack the data again."
        ) from error


def _parse(path: Path, content: mmap.mmap) -> Pack:
    _, version = _HEAD.unpack_from(content)
    if version > FORMAT:
        raise UserError(
            f"The pack {path} has format {version}, and this version of Tandem reads up to "
            f"{FORMAT}.\nUpgrade Tandem, or pack the data again."
        )
    start, checksum = _TAIL.unpack(content[-_TAIL.size :])
    if start >= len(content) or len(content) - start > 2**24:
        raise ValueError("the directory is missing")
    directory = json.loads(_checked(content[start : -_TAIL.size], checksum))
    parts = {}
    for name, part in directory["parts"].items():
        table = content[part["offset"] : part["offset"] + part["count"] * ENTRY.itemsize]
        parts[name] = np.frombuffer(_checked(table, part["crc32"]), ENTRY)
    whole = np.frombuffer(content, np.uint8)
    readings = {name: stored_reading(x, None, path) for name, x in directory["parts"].items()}
    made = directory["short_side"], directory["dataset"]
    return Pack(path, version, whole, *made, parts, readings)


def _checked(data: bytes, checksum: int) -> bytes:
    if zlib.crc32(data) != checksum:
        raise ValueError("a checksum differs")
    return data
