"""What the loaders are asked to do, and the images that they do it on."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image

from framework.commands.pack import pack
from framework.commands.settings import PackSettings
from framework.config.dataset import DatasetSettings
from framework.data.source import InFiles, InMemory, Source
from framework.data.sources.arrays import ArraySource
from framework.data.sources.scanning import scan
from framework.data.splits import open_splits
from framework.errors import UserError

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
MIN_AREA, PADDING, CUTOUT = 0.08, 4, 16
LOCAL_VIEWS, LOCAL_SIZE = 8, 96

_FEWEST_PHOTOS = 1500  # so that their pack is far larger than a processor's cache


@dataclass(frozen=True)
class Work:
    """`simclr` is two views from 0 to 1. `crop` and `cifar` are one normalised view.

    `dino` is two normalised views, and `LOCAL_VIEWS` of `LOCAL_SIZE` besides.
    """

    policy: str
    size: int
    batch_size: int
    strength: float = 1.0
    blur: float = 0.0

    @property
    def views(self) -> int:
        return 2 if self.policy in ("simclr", "dino") else 1

    @property
    def jitter(self) -> tuple[float, float, float, float]:
        """Brightness, contrast, saturation and hue."""
        return 0.8 * self.strength, 0.8 * self.strength, 0.8 * self.strength, 0.2 * self.strength

    @property
    def blur_taps(self) -> int:
        return self.size // 20 * 2 + 1


@dataclass(frozen=True)
class Images:
    """A set that another process can open. Without a dataset, it is small images of noise."""

    title: str
    dataset: DatasetSettings | None
    data_dir: Path

    def source(self) -> Source:
        if self.dataset:
            return open_splits(self.dataset, self.data_dir).train
        pixels = np.random.default_rng(0).integers(0, 256, (10_000, 32, 32, 3), np.uint8)
        return ArraySource(pixels, np.zeros(len(pixels), np.int64), ["noise"])

    def items(self) -> np.ndarray | list[str]:
        """Decoded images [N, H, W, 3], or the paths of JPEG files."""
        storage = self.source().storage()
        assert isinstance(storage, InMemory | InFiles)
        return storage.images if isinstance(storage, InMemory) else list(storage.paths)

    def packed(self) -> "Images":
        assert self.dataset
        output = str(self.data_dir / "photos.pack")
        pack(PackSettings("pack", self.dataset, str(self.data_dir), output=output))
        return replace(self, dataset=replace(self.dataset, packed=output))


def small_images(data_dir: Path | None, scratch: Path) -> Images:
    if data_dir is None:
        return Images("generated stand-ins (give --data-dir for CIFAR-10)", None, scratch)
    dataset = DatasetSettings("framework.data.sources.cifar.Cifar10", "cifar10", eval_split="none")
    images = Images("CIFAR-10", dataset, data_dir.expanduser().absolute())
    images.source()  # so that it is fetched once, and a mistake shows here
    return images


def photos(folder: Path | None, scratch: Path, fewest: int = _FEWEST_PHOTOS) -> Images:
    """Links to the folder's JPEG files, repeated if there are few."""
    title = f"the JPEG files in {folder}"
    if folder is None:
        folder, title = scratch / "made", "generated stand-ins (give --photos for real ones)"
        folder.mkdir()
        rng = np.random.default_rng(0)
        for index in range(32):
            coarse = Image.fromarray(rng.integers(0, 256, (94, 125, 3), np.uint8))
            coarse.resize((500, 375)).save(folder / f"{index}.jpg", quality=90)
    found = scan(folder.absolute()) if folder.is_dir() else ()
    paths = sorted(file.path for file in found if file.path.lower().endswith((".jpg", ".jpeg")))
    if not paths:
        raise UserError(f"--photos {folder} holds no JPEG files.")
    (links := scratch / "photos").mkdir()
    for index, path in enumerate((paths * -(-fewest // len(paths)))[: 10 * fewest]):
        (links / f"{index}.jpg").symlink_to(path)
    target = "framework.data.sources.folder.Folder"
    dataset = DatasetSettings(target, "folder", str(links), eval_split="none", holdout=0)
    return Images(title, dataset, scratch)
