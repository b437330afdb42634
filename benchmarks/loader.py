"""Time the host loader beside torchvision's DataLoader, on the same images, policy and cores."""

import argparse
import math
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch.utils.data import DataLoader, Dataset
from torchvision.io import ImageReadMode, decode_image
from torchvision.transforms import InterpolationMode, v2

from framework.augment.policy import build_policy
from framework.config.dataset import DatasetSettings
from framework.data.feed import Feed
from framework.data.loader import host_batches
from framework.data.source import InFiles, InMemory, Source
from framework.data.sources.arrays import ArraySource
from framework.data.splits import open_splits
from framework.errors import UserError

OURS = "Tandem host loader"

Pass = Callable[[int], Iterable[Any]]  # starts a pass over that many batches


@dataclass(frozen=True)
class Workload:
    """SimCLR's policy, with the crop that both libraries have."""

    image_size: int
    batch_size: int
    strength: float
    blur: float


SMALL = Workload(image_size=32, batch_size=256, strength=0.5, blur=0.0)
LARGE = Workload(image_size=224, batch_size=32, strength=1.0, blur=0.5)


def our_loader(work: Workload, source: Source, cores: int) -> Pass:
    module = "framework.augment.operations"
    operations: list[dict] = [
        {"_target_": f"{module}.AreaCrop", "min_area": 0.08, "interpolation": "bicubic"},
        {"_target_": f"{module}.Flip"},
        {"_target_": f"{module}.ColorDistortion", "strength": work.strength},
        {"_target_": f"{module}.Blur", "probability": work.blur},
    ]
    policy = build_policy(operations, image_size=work.image_size, views=2)
    return lambda count: host_batches(Feed(source, policy, work.batch_size, count), threads=cores)


class TwoViews(Dataset):
    """Decodes once, and keeps pixels as uint8 to the end, as torchvision's guide advises."""

    def __init__(self, work: Workload, source: Source, pillow: bool) -> None:
        self.storage, self.pillow = source.storage(), pillow
        s, size = work.strength, work.image_size
        steps = [
            v2.RandomResizedCrop(size, (0.08, 1), interpolation=InterpolationMode.BICUBIC),
            v2.RandomHorizontalFlip(),
            v2.RandomApply([v2.ColorJitter(0.8 * s, 0.8 * s, 0.8 * s, 0.2 * s)], p=0.8),
            v2.RandomGrayscale(0.2),
        ]
        if pillow:
            steps.append(v2.PILToTensor())
        if work.blur:
            steps.append(v2.RandomApply([v2.GaussianBlur(size // 20 * 2 + 1)], p=work.blur))
        self.transform = v2.Compose([*steps, v2.ToDtype(torch.float32, scale=True)])

    def __getitem__(self, index: int) -> tuple[torch.Tensor, torch.Tensor, int]:
        image: Any
        if isinstance(self.storage, InMemory):
            pixels = self.storage.images[index]
            image = Image.fromarray(pixels) if self.pillow else torch.tensor(pixels).movedim(2, 0)
        else:
            assert isinstance(self.storage, InFiles)
            path = self.storage.paths[index]
            if self.pillow:
                image = Image.open(path).convert("RGB")
            else:
                image = decode_image(path, ImageReadMode.RGB)
        return self.transform(image), self.transform(image), int(self.storage.labels[index])


def their_loader(work: Workload, source: Source, cores: int, pillow: bool) -> Pass:
    order: list[int] = []
    loader = DataLoader(
        TwoViews(work, source, pillow),
        work.batch_size,
        sampler=order,
        num_workers=cores,
        persistent_workers=True,  # so that starting them is not timed
    )

    def start(count: int) -> Iterable[Any]:
        shuffled = np.random.default_rng(0).permutation(len(source))
        order[:] = np.resize(shuffled, count * work.batch_size).tolist()
        return loader

    return start


def compare(
    work: Workload, source: Source, cores: int, seconds: float, repeats: int
) -> dict[str, list[float]]:
    """Each loader's images a second. Whole passes are timed, so that no prefetched work is free."""
    loaders = {
        OURS: our_loader(work, source, cores),
        "torchvision, tensors": their_loader(work, source, cores, pillow=False),
        "torchvision, Pillow images": their_loader(work, source, cores, pillow=True),
    }

    def duration(name: str, count: int) -> float:
        began = time.perf_counter()
        for _ in loaders[name](count):
            pass
        return time.perf_counter() - began

    counts = {}
    for name in loaders:
        duration(name, cores)  # compiles, or starts the workers
        counts[name] = cores * math.ceil(seconds / duration(name, cores))
    rates: dict[str, list[float]] = {name: [] for name in loaders}
    for _ in range(repeats):
        for name, count in counts.items():
            rates[name].append(count * work.batch_size / duration(name, count))
    return rates


def show(title: str, rates: dict[str, list[float]]) -> None:
    medians = {name: statistics.median(values) for name, values in rates.items()}
    print(f"\n{title}")
    for name, values in rates.items():
        spread = f"({min(values):,.0f} to {max(values):,.0f})"
        print(f"  {name:28}{medians[name]:10,.0f} images/s  {spread}")
    ratio = medians.pop(OURS) / max(medians.values())
    print(f"  {ratio:.1f} times the faster torchvision set-up", flush=True)


def small_images(data_dir: Path | None) -> tuple[Source, str]:
    if data_dir is None:
        pixels = np.random.default_rng(0).integers(0, 256, (10_000, 32, 32, 3), np.uint8)
        source = ArraySource(pixels, np.zeros(len(pixels), np.int64), ["noise"])
        return source, "generated stand-ins (give --data-dir for CIFAR-10)"
    settings = DatasetSettings("framework.data.sources.cifar.Cifar10", "cifar10")
    return open_splits(settings, data_dir).train, "CIFAR-10"


def photos(folder: Path | None, scratch: Path) -> tuple[Source, str]:
    name = f"the photos in {folder}"
    if folder is None:
        folder, name = scratch, "generated stand-ins (give --photos for real ones)"
        rng = np.random.default_rng(0)
        for index in range(32):
            coarse = Image.fromarray(rng.integers(0, 256, (94, 125, 3), np.uint8))
            coarse.resize((500, 375)).save(scratch / f"{index}.jpg", quality=90)
    settings = DatasetSettings(
        "framework.data.sources.folder.Folder", "folder", str(folder), eval_split="none", holdout=0
    )
    return open_splits(settings, scratch).train, name


def confine(cores: int | None) -> int:
    """Keep this process and its workers to that many cores, where the system allows it."""
    can_pin = hasattr(os, "sched_setaffinity")
    allowed = sorted(os.sched_getaffinity(0)) if can_pin else list(range(os.cpu_count() or 1))
    if cores is not None and not 1 <= cores <= len(allowed):
        raise UserError(f"--cores must be from 1 to {len(allowed)} on this machine.")
    if can_pin:
        os.sched_setaffinity(0, allowed[:cores])
    return cores or len(allowed)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.loader", description=__doc__)
    parser.add_argument(
        "--data-dir",
        type=Path,
        default=os.environ.get("TANDEM_DATA_DIR"),
        help="holds CIFAR-10, or receives it (default: $TANDEM_DATA_DIR)",
    )
    parser.add_argument("--photos", type=Path, help="a folder of JPEG files")
    parser.add_argument("--cores", type=int, help="default: all")
    parser.add_argument("--seconds", type=float, default=2.0, help="the length of one timing")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    if options.repeats < 1 or not options.seconds > 0:
        parser.error("--repeats and --seconds must be above 0.")
    with tempfile.TemporaryDirectory() as scratch:
        try:
            cores = confine(options.cores)
            sets = [
                (SMALL, "memory", *small_images(options.data_dir)),
                (LARGE, "JPEG", *photos(options.photos, Path(scratch))),
            ]
            print(f"Cores: {cores}. Medians of {options.repeats} interleaved timings.")
            for work, origin, source, name in sets:
                rates = compare(work, source, cores, options.seconds, options.repeats)
                show(f"Two views at {work.image_size} px from {origin}: {name}", rates)
        except UserError as error:
            print(error, file=sys.stderr)
            sys.exit(2)


if __name__ == "__main__":
    main()
