"""A Hugging Face set of images. Their encoded bytes go through our own decoder."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from framework.config.dataset import DatasetSettings
from framework.data.fingerprints import content_digest
from framework.data.sources.arrow_sets import arrow_files, local_place
from framework.data.sources.arrow_shards import ArrowShard
from framework.data.sources.digesting import digest_paths
from framework.data.sources.fields import cell_of, named_field
from framework.data.sources.shard_paths import SPLIT_OF_WORD
from framework.data.sources.shard_source import OWN_FILE, joined, shard_list
from framework.data.sources.sharded import Samples, Sharded
from framework.data.targets import CLASS
from framework.errors import UserError

_USUAL = ("image", "img")


class HuggingFace(Sharded):
    form = "Hugging Face set"
    takes_config = True

    def __init__(
        self, settings: DatasetSettings, data_dir: Path, target: str | None = CLASS
    ) -> None:
        super().__init__(settings, data_dir, target)
        self._files = arrow_files(settings, data_dir)
        self.stored = tuple(self._files)
        self._features: dict[str, Any] = {}  # of the training split

    def shards(self, split: str) -> list[str]:
        return self._files[split]

    def fields(self, split: str) -> tuple[list[str], list[str]]:
        self._features = features = ArrowShard(self._files[split][0], self.cache).features()
        self.image_keys = {self._image_key}
        fields = [x for x in features if x != self._image_key and x not in self._image_columns]
        declared = [x for x in fields if _kind(features[x]) == "ClassLabel"]
        lists = [x for x in fields if _kind(_item(features[x])) == "ClassLabel"]
        # The library takes the folders of train/*.jpg and test/*.jpg for classes.
        splits = [x for x in declared if {*map(str.lower, features[x].names)} <= {*SPLIT_OF_WORD}]
        declared = [x for x in declared if x not in splits]
        lists = [x for x in lists if x not in splits and "." not in x]  # not those of boxes
        return [x for x in fields if x not in splits], declared or lists

    def class_names(self) -> tuple[str, ...]:
        feature = self._features[self.label_keys[0]] if len(self.label_keys) == 1 else None
        return tuple(getattr(_item(feature), "names", ()))

    @cached_property
    def _image_key(self) -> str:
        """Return the user's column, else the usual one or the only one that holds images."""
        features = self._features
        binary = [x for x in features if "binary" in str(getattr(features[x], "dtype", ""))]
        declared = [x for x in features if _kind(features[x]) == "Image"]
        keys = declared + [x.removesuffix(".bytes") for x in binary]
        if self.settings.image_key:
            return named_field(keys, "image_key", self.settings.image_key, self.where)
        found = [key for key in keys if key.lower() in _USUAL] or declared or keys
        if not found:
            raise UserError(
                f"{self.where} has no column of images. Its columns are {', '.join(features)}.\n"
                "Choose a set of images, or for text, use recipes.seq2seq."
            )
        if len(found) > 1:
            raise UserError(
                f"{self.where} has several columns of images.\n"
                f"Set dataset.image_key to one of: {', '.join(keys)}."
            )
        return found[0]

    @property
    def _image_columns(self) -> tuple[str, str]:
        return f"{self._image_key}.bytes", f"{self._image_key}.path"

    def samples(self, shard: str, split: str, fields: Sequence[str]) -> Samples:
        arrow = ArrowShard(shard, self.cache)
        rows = arrow.remembered(f"arrow images/{self._image_key}", lambda: self._images(arrow))
        inside = np.flatnonzero(rows["size"] > 0)
        outside = np.flatnonzero((rows["offset"] == OWN_FILE) & (rows["path"] != b""))
        first = f"{self._files[split].index(shard)}:" * (len(self._files[split]) > 1)
        paths = rows["path"][inside].tolist()
        names = [
            path.rpartition(b"/")[2] or f"row {first}{row}".encode()
            for row, path in zip(inside.tolist(), paths, strict=True)
        ]
        lists = [shard_list(arrow, f"{self.where}/{split}", names, rows[inside])]
        if len(outside):
            files = [self._local(os.fsdecode(path)) for path in rows["path"][outside].tolist()]
            root = os.path.commonpath([os.path.dirname(file) for file in files])  # noqa: PTH120
            names = [os.fsencode(os.path.relpath(file, root)) for file in files]
            lists.append(shard_list(arrow, root, names, digest_paths(files, self.cache)))
            lists[-1].listing.table["offset"] = OWN_FILE
        kept = np.concatenate([inside, outside])
        cells = {field: self._cells(arrow, field)[kept].tolist() for field in fields}
        return Samples(joined(lists), cells, len(rows) - len(kept))

    def _cells(self, arrow: ArrowShard, field: str) -> np.ndarray:
        def read() -> np.ndarray:
            return np.array([cell_of(x, field, self.where) for x in arrow.values(field)], str)

        return arrow.remembered(f"arrow values/{field}", read)

    def _images(self, arrow: ArrowShard) -> np.ndarray:
        """Find each row's bytes in the file. A row without any has only a path."""
        (data, path), columns = self._image_columns, arrow.table.column_names
        column = next((x for x in (data, self._image_key) if x in columns), None)
        paths = [os.fsencode(each or "") for each in arrow.values(path)]
        places = [("offset", "<i8"), ("size", "<i8"), ("digest", "<u8")]
        rows = np.zeros(len(paths), [*places, ("path", f"S{max([1, *map(len, paths)])}")])
        rows["path"], rows["offset"] = paths, OWN_FILE
        for row, offset, size in arrow.places(column) if column else ():
            rows[row] = offset, size, content_digest(arrow.content.slice(offset, size)), paths[row]
        return rows

    def _local(self, path: str) -> str:
        """Return the file of a row that holds only its path."""
        if "://" in path:
            raise UserError(
                f"{self.where} holds only the addresses of its images, such as {path}.\n"
                "Unpack or fetch them, or store them in the set with the library's save_to_disk."
            )
        if path.startswith("/"):
            return path
        place = local_place(self.settings) or Path.cwd()
        beside = (place.parent if place.is_file() else place) / path
        return os.path.abspath(beside if beside.exists() else path)  # noqa: PTH100 (resolves ..)


def _item(feature: Any) -> Any:
    """Return what a list holds, and any other feature itself."""
    return getattr(feature, "feature", feature)


def _kind(feature: Any) -> str:
    return type(feature).__name__
