"""SimCLR from end to end: Tandem's recipe, and the loop that lightly's guide describes.

Both train torchvision's ResNet-18 with a head of two layers, by SGD, and read no labels.
"""

from collections.abc import Iterator
from typing import Any

import torch

import framework
from benchmarks.contender import tick
from benchmarks.loaders.torch_peers import lightly_views
from benchmarks.steps.recipe import settings_of, watching
from benchmarks.work import Images, Work


def ours(work: Work, images: Images, cores: int) -> None:
    settings = settings_of(
        *("simclr", "lightning", "model=resnet18", "model.stem=imagenet", "optimizer=sgd"),
        *("task.head.mode=nonlinear", "task.head.layers=2", f"image_size={work.size}"),
        f"augmentation={'simclr' if work.blur else 'simclr_cifar_area'}",
        *(f"batch_size={work.batch_size}", "optimizer.lr=0.01", "task.probe=false"),
    )
    settings.dataset, settings.data_dir = images.dataset or settings.dataset, str(images.data_dir)
    with watching(lambda steps, _: tick(steps * work.batch_size)):
        framework.run(settings)


def lightly(work: Work, images: Images, cores: int) -> Iterator[torch.Tensor]:
    from lightly.loss import NTXentLoss
    from lightly.models.modules import SimCLRProjectionHead
    from torchvision.models import resnet18

    network: Any = resnet18()
    network.fc = SimCLRProjectionHead(512, 512, 128)
    optimizer, criterion = torch.optim.SGD(network.parameters(), 0.01), NTXentLoss()
    for first, second in lightly_views(work, images, cores):
        optimizer.zero_grad()
        criterion(network(first), network(second)).backward()
        optimizer.step()
        yield first
