"""torchvision, lightly and albumentations in a `DataLoader`, and kornia on whole batches."""

import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import simplejpeg
import torch
from PIL import Image
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, RandomSampler

from benchmarks.work import (
    CUTOUT,
    LOCAL_SIZE,
    LOCAL_VIEWS,
    MEAN,
    MIN_AREA,
    PADDING,
    STD,
    Images,
    Work,
)

_ENDLESS = 10**8


class _Views(Dataset):
    """Each image is decoded once for all its views."""

    def __init__(self, images: Images, views: Callable[[Any], list[Any]]) -> None:
        self.items, self.views = images.items(), views

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: int) -> list[Any]:
        return self.views(self.items[index])


def _loaded(work: Work, dataset: _Views, cores: int) -> DataLoader:
    """On one core a worker would only add copying."""
    sampler = RandomSampler(dataset, replacement=True, num_samples=_ENDLESS)
    workers = cores if cores > 1 else 0
    return DataLoader(dataset, work.batch_size, sampler=sampler, num_workers=workers)


def _first_views(loader: DataLoader) -> Iterator[Tensor]:
    """The first view stands for the batch."""
    return (views[0] for views in loader)


def _as_pillow(item: Any) -> Image.Image:
    return Image.open(item).convert("RGB") if isinstance(item, str) else Image.fromarray(item)


def torchvision(work: Work, images: Images, cores: int, pillow: bool) -> Iterator[Tensor]:
    """v2 transforms, on uint8 until the end, as its guide advises."""
    from torchvision.io import ImageReadMode, decode_image
    from torchvision.transforms import InterpolationMode, v2

    kind = InterpolationMode.BICUBIC if work.policy == "simclr" else InterpolationMode.BILINEAR
    crop = v2.RandomResizedCrop(work.size, (MIN_AREA, 1), interpolation=kind)
    steps = [v2.RandomCrop(work.size, PADDING) if work.policy == "cifar" else crop]
    steps.append(v2.RandomHorizontalFlip())
    if work.policy == "simclr":
        steps += [v2.RandomApply([v2.ColorJitter(*work.jitter)], 0.8), v2.RandomGrayscale(0.2)]
    steps += [v2.PILToTensor()] * pillow
    steps += [v2.RandomApply([v2.GaussianBlur(work.blur_taps)], work.blur)] * bool(work.blur)
    steps.append(v2.ToDtype(torch.float32, scale=True))
    steps += [v2.Normalize(MEAN, STD, inplace=True)] * (work.policy != "simclr")
    if work.policy == "cifar":
        area = (CUTOUT / work.size) ** 2
        steps.append(v2.RandomErasing(1.0, (area, area), (1, 1), inplace=True))
    transform = v2.Compose(steps)

    def views(item: Any) -> list[Tensor]:
        image: Any
        if pillow:
            image = _as_pillow(item)
        elif isinstance(item, str):
            image = decode_image(item, ImageReadMode.RGB)
        else:
            image = torch.tensor(item).movedim(2, 0)
        return [transform(image) for _ in range(work.views)]

    return _first_views(_loaded(work, _Views(images, views), cores))


def lightly(work: Work, images: Images, cores: int) -> Iterator[Tensor]:
    return _first_views(lightly_views(work, images, cores))


def lightly_views(work: Work, images: Images, cores: int) -> DataLoader:
    from lightly.transforms import DINOTransform, SimCLRTransform

    if work.policy == "dino":
        transform = DINOTransform(work.size, local_crop_size=LOCAL_SIZE, n_local_views=LOCAL_VIEWS)
    else:
        transform = SimCLRTransform(
            work.size, cj_strength=work.strength, gaussian_blur=work.blur, normalize=None
        )
    return _loaded(work, _Views(images, lambda item: transform(_as_pillow(item))), cores)


def albumentations(work: Work, images: Images, cores: int) -> Iterator[Tensor]:
    """Its guide's advice: crop first, stay in uint8, a fast decoder, and no threads in OpenCV."""
    import albumentations as a
    import cv2

    cv2.setNumThreads(0)
    kind = cv2.INTER_CUBIC if work.policy == "simclr" else cv2.INTER_LINEAR
    size, hole = (work.size, work.size), (CUTOUT, CUTOUT)
    steps = [a.RandomResizedCrop(size, (MIN_AREA, 1), interpolation=kind), a.HorizontalFlip()]
    if work.policy == "cifar":
        steps[:1] = [a.Pad(PADDING), a.RandomCrop(*size)]
    if work.policy == "simclr":
        taps = (work.blur_taps, work.blur_taps)
        steps += [a.ColorJitter(*work.jitter, p=0.8), a.ToGray(p=0.2)]
        steps += [a.GaussianBlur(taps, (0.1, 2.0), p=work.blur)] * bool(work.blur)
    steps.append(a.ToFloat() if work.policy == "simclr" else a.Normalize(MEAN, STD))
    steps += [a.CoarseDropout((1, 1), hole, hole, p=1.0)] * (work.policy == "cifar")
    transform = a.Compose(steps)

    def views(item: Any) -> list[np.ndarray]:
        image = simplejpeg.decode_jpeg(Path(item).read_bytes()) if isinstance(item, str) else item
        return [transform(image=image)["image"] for _ in range(work.views)]

    return _first_views(_loaded(work, _Views(images, views), cores))


def kornia(work: Work, images: Images, cores: int, device: str = "cpu") -> Iterator[Tensor]:
    """For SimCLR on a set that lies on the device."""
    from kornia import augmentation as k

    size = (work.size, work.size)
    transform = torch.nn.Sequential(
        k.RandomResizedCrop(size, (MIN_AREA, 1), resample="bicubic", cropping_mode="resample"),
        k.RandomHorizontalFlip(),
        k.ColorJitter(*work.jitter, p=0.8),
        k.RandomGrayscale(p=0.2),
    )
    stored = torch.tensor(images.items(), device=device).movedim(3, 1).contiguous()
    for _ in itertools.count():
        batch = stored[torch.randint(len(stored), (work.batch_size,), device=device)] / 255
        with torch.inference_mode():
            views = [transform(batch) for _ in range(work.views)]
        yield views[0]
