"""WebDataset tar shards, which are indexed once and then read by random access."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path, PurePosixPath

import numpy as np

from framework.config.dataset import DatasetSettings
from framework.data.sources import shard_paths
from framework.data.sources.fields import distinct, last_part
from framework.data.sources.shard_source import shard_list
from framework.data.sources.sharded import Samples, Sharded
from framework.data.sources.split_names import PLAIN_SPLITS
from framework.data.sources.tars import CLASSES, IMAGES, TarShard
from framework.data.targets import CLASS
from framework.errors import UserError, listed

_FOLDER = "folder"  # a field that holds the name of the folder in which an image lies


class WebDataset(Sharded):
    """A split is named, or is a pattern or a path of shards."""

    form = "WebDataset"

    def __init__(
        self, settings: DatasetSettings, data_dir: Path, target: str | None = CLASS
    ) -> None:
        super().__init__(settings, data_dir, target)
        self._root: Path | None = None
        self._splits: dict[str, list[str]] = {}
        if settings.path:
            self._root, self._splits = shard_paths.shards_at(settings.path, Path.cwd())
        elif settings.train_split.partition("[")[0] == "train":
            raise UserError(
                f"dataset={settings.name} needs the place of its shards.\n"
                "Add dataset.path=FOLDER, or a pattern: \"dataset.path='train-{000..015}.tar'\"."
            )
        self.stored = tuple(self._splits)

    def find(self, name: str) -> str | None:
        split = name if name in self._splits else shard_paths.SPLIT_OF_WORD.get(name.lower(), name)
        if split in self.names or split in self._splits:
            return split
        if name.lower() in shard_paths.SPLIT_OF_WORD or name.endswith("]") or not name:
            return None
        for base in filter(None, (self._root, Path.cwd())):
            if shard_paths.matches(name, base):
                root, splits = shard_paths.shards_at(name, base)
                self._root = self._root or root
                self._splits[name] = [shard for shards in splits.values() for shard in shards]
                return name
        return None

    def choices(self) -> str:
        return ", ".join([*self.names, "a pattern that matches shards"])

    def shards(self, split: str) -> list[str]:
        return self._splits[split]

    def class_names(self) -> tuple[str, ...]:
        return self._class_names

    @cached_property
    def _class_names(self) -> tuple[str, ...]:
        return distinct(shard_paths.class_names(self._root)) if self._root else ()

    def fields(self, split: str) -> tuple[list[str], list[str]]:
        shards = map(self._tar, self.shards(split))
        if (first := next((shard for shard in shards if shard.count), None)) is None:
            return [], []
        plain = [x for x in first.fields if last_part(x) not in (*IMAGES, "json")]
        fields = plain + first.json_fields()
        declared = [x for x in plain if last_part(x) in CLASSES]
        images = first.of_fields([x for x in first.fields if last_part(x) in IMAGES])
        folders = {*map(PurePosixPath, {*_folders(images)})} - {PurePosixPath()}
        are_siblings = len(folders) > 1 and len({folder.parent for folder in folders}) == 1
        are_bare = np.isin(first.members["sample"], images["sample"]).sum() == len(images)
        if are_siblings and are_bare:
            declared = [_FOLDER]
        return fields + [_FOLDER] * bool(folders), declared

    def samples(self, shard: str, split: str, fields: Sequence[str]) -> Samples:
        tar = self._tar(shard)
        images = self._images(tar)
        folders = _folders(images)
        if self.settings.labelled:
            _check_one_split(shard, {*folders})
        cells = {
            field: [folder.rpartition("/")[2] for folder in folders]
            if field == _FOLDER
            else tar.cells(field)[images["sample"]].tolist()
            for field in fields
        }
        files = shard_list(tar, shard, images["name"].tolist(), images)
        return Samples(files, cells, tar.count - len(images))

    def _tar(self, shard: str) -> TarShard:
        """An `image_key` such as `0.jpg` says that keys end at their first dot."""
        keys = (self.settings.image_key or "").split(";")
        return TarShard(shard, self.cache, not any("." in key.strip(" .") for key in keys))

    def _images(self, tar: TarShard) -> np.ndarray:
        """Return each sample's one member that is an image. A key like `jpg;png` allows either."""
        key = self.settings.image_key
        wanted = key and [each.strip(" .") for each in key.lower().split(";")]
        fields = [x for x in tar.fields if (x in wanted if wanted else last_part(x) in IMAGES)]
        if tar.count and not fields:
            raise UserError(
                f"{tar.path} holds no {key or 'image'}. Its fields are {listed(tar.fields)}.\n"
                "Name the images' field with dataset.image_key, or leave this file out."
            )
        self.image_keys.update(fields)
        images = tar.of_fields(fields)
        counts = np.bincount(images["sample"])
        if (counts > 1).any():
            names = images["name"][images["sample"] == counts.argmax()].tolist()
            raise UserError(
                f"A sample of {tar.path} has several images: {listed([*map(os.fsdecode, names)])}."
                "\nSet dataset.image_key to the one to read: all that follows its name's first dot."
            )
        return images[images["size"] > 0]


def _folders(images: np.ndarray) -> list[str]:
    return [os.fsdecode(name.rpartition(b"/")[0]) for name in images["name"].tolist()]


def _check_one_split(shard: str, folders: set[str]) -> None:
    """Refuse an archive of a whole set, whose evaluation images would be trained on."""
    words = ([x for x in folder.lower().split("/") if x in PLAIN_SPLITS] for folder in folders)
    if len(splits := sorted({PLAIN_SPLITS[found[0]] for found in words if found})) > 1:
        raise UserError(
            f"{shard} holds the folders of several splits: {listed(splits)}.\n"
            "Unpack it and use dataset=folder, or give each split shards of its own. To train on "
            "all of it without labels, set dataset.labelled=false."
        )
