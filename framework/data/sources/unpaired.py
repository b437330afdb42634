"""Folders of images in two domains: the user's own, or one of CycleGAN's published sets."""

import logging
import re
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from framework.config.dataset import DOMAINS, DatasetSettings, UnpairedSettings
from framework.config.values import applies_only
from framework.data.download import Remote, download, extract
from framework.data.sources.catalog import VALIDATION_NAMES, local_folder
from framework.data.sources.files import FileSource
from framework.data.sources.folder import Folder
from framework.data.sources.split_folders import named_splits
from framework.errors import UserError

logger = logging.getLogger(__name__)

_FOLDER_NAMES = {"train": ("train",), "validation": VALIDATION_NAMES, "test": ("test",)}
_MEMBER = re.compile(r"(?:.*/)?((?:train|val|test)[AB]/[^/\\.][^/\\]*)")
_ARCHIVES = "https://efrosgans.eecs.berkeley.edu/cyclegan/datasets"
_CHECKSUMS = {  # as TensorFlow Datasets records them
    "apple2orange": "845a191e9af8926408ea597001cd03a452e3300a1f44a79fe329b3d59f6e3eb8",
    "facades": "9a31ebf3a31b9b5cd195dd5bf62e9308e00cb94604d1019e3889ac84248695c0",
    "horse2zebra": "a74d9d392eecca9966b51287a76ca126af473d9de4f3e8fc0e9cda08fa1730a1",
    "maps": "639534f69dbf9f36bef8d6292a7698006361221f83f0285d7c9ca78afe6e8a9e",
    "monet2photo": "88f91b00fc228f97c9411fbf1880ec1d119c98f1722e4cfcfaa2fb35fac05b04",
    "summer2winter_yosemite": "167fe1726807a9d22bd106b4a6c0bd7953b688af924ac1bf967439c4961e49f9",
    "vangogh2photo": "362c3473e70be0944bda08d49d660eafdc2854df55d697835b8186d1d79caaff",
}


@dataclass
class DomainSettings(UnpairedSettings):
    """What a catalog is built from. It opens one domain, and so is built twice."""

    domain: str = "a"

    @property
    def stored_as(self) -> str:
        """Return the letter that the domain has in the data."""
        return DOMAINS[DOMAINS.index(self.domain) - self.reverse]


class NoTrainingFolder(UserError):
    """Only training needs one."""


def domain_of(settings: DatasetSettings) -> str:
    """Return the letter that the domain which is being opened has in the data."""
    if not isinstance(settings, DomainSettings):
        raise UserError(
            f"dataset={settings.name} is two sets of images, for image translation.\n"
            "For one of them, use dataset=folder with dataset.path=FOLDER."
        )
    return settings.stored_as


class Unpaired(Folder):
    """One domain's part of trainA, trainB, testA and testB, or a folder of its own."""

    settings: DomainSettings
    reads_halves = False

    def locate(self) -> tuple[Path | None, dict[str, Path]]:
        domain, settings = domain_of(self.settings), self.settings
        if not self.reads_halves:
            applies_only("dataset=paired", "dataset.side_by_side", settings.side_by_side)
        if settings.a_path is None and settings.b_path is None:
            return self.within(self.shared_folder())
        if settings.path is not None or not (settings.a_path and settings.b_path):
            raise UserError(
                "dataset.a_path and dataset.b_path go together, in place of dataset.path.\n"
                "Set both of them, or only dataset.path."
            )
        root = local_folder(f"dataset.{domain}_path", getattr(settings, f"{domain}_path"))
        return root, {"train": root} | named_splits(root)

    def shared_folder(self) -> Path:
        """Return the folder that holds both domains."""
        root = self.given_folder()
        if root is None:
            raise UserError(
                f"dataset={self.settings.name} needs your images.\n"
                "Add dataset.path=FOLDER, which holds trainA and trainB, or name two folders with "
                "dataset.a_path and dataset.b_path."
            )
        return root

    def find(self, name: str) -> str | None:
        """Resolve a split's name, or a path that A or B completes."""
        if (split := super().find(name)) in self.names:
            return split
        return next(
            (str(found) for place in self.places(name) if (found := self._own(place))), None
        )

    def choices(self) -> str:
        return ", ".join([*self.names, "a path P where PA and PB, or P/A and P/B, are folders"])

    def wants_holdout(self, by_default: bool) -> bool:
        return super().wants_holdout("test" not in self.folders)

    def within(self, root: Path) -> tuple[Path, dict[str, Path]]:
        """Return the domain's folder and those of its splits, given the folder of both."""
        folders = {}
        for split, names in _FOLDER_NAMES.items():
            if found := next(filter(None, (self._own(root / name) for name in names)), None):
                folders[split] = found
        if not folders and (own := self._own(f"{root}/")):
            return own, {"train": own} | named_splits(own)
        if "train" not in folders and self.settings.train_split.partition("[")[0] == "train":
            raise NoTrainingFolder(
                f"{root} has no folder train{self.settings.stored_as.upper()}.\n"
                "Give a dataset.path that holds trainA and trainB, or name any two folders with "
                "dataset.a_path and dataset.b_path."
            )
        return root, folders

    def _own(self, stem: Path | str) -> Path | None:
        """Return this domain's folder, spelt like trainA, train_a or train/A."""
        letters = (self.settings.stored_as.upper(), self.settings.stored_as)
        places = (Path(f"{stem}{gap}{letter}") for gap in ("", "_", "/") for letter in letters)
        return next((place for place in places if place.is_dir()), None)

    def read(self, split: str) -> FileSource:
        """Drop the extensions, so that both halves of a pair are ordered and held out alike."""
        source = super().read(split)
        return FileSource(source.files.without_extensions(), source.labels, ()).mixed()


class Published(Unpaired):
    """Downloaded once to `data_dir`, unless it lies there or `dataset.path` is given."""

    def shared_folder(self) -> Path:
        name = self.settings.name
        if given := self.given_folder():
            return given
        if name not in _CHECKSUMS:
            raise UserError(
                f"dataset.name={name} is not a published set.\n"
                f"Choose from {', '.join(_CHECKSUMS)}, or use dataset=unpaired."
            )
        if not (self.data_dir / name).is_dir():
            remote = Remote(f"{_ARCHIVES}/{name}.zip", _CHECKSUMS[name])
            download([remote], self.data_dir)
            extract(self.data_dir / remote.name, self.data_dir / name, _write_splits)
        return self.data_dir / name


def _write_splits(stream: IO[bytes], target: Path) -> None:
    """Unpack each image of a zip archive as SPLIT/NAME, without the folders above that."""
    with zipfile.ZipFile(stream) as archive:
        for member in archive.infolist():
            if found := _MEMBER.fullmatch(member.filename):
                member.filename = found[1]
                archive.extract(member, target)
