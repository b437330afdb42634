"""Tandem's loaders, and the floor beneath any loader."""

import itertools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import simplejpeg

from benchmarks.contender import tick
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
from framework.augment.policy import Policy, build_policy
from framework.augment.views import training_policy
from framework.cli.compose import compose
from framework.config.schema import LoaderSettings
from framework.data.device_augment import training_stream
from framework.data.feed import Feed, Shard
from framework.engine_api.loading import load_engine

_ENDLESS = 10**8


def feed_of(work: Work, images: Images) -> Feed:
    return Feed(images.source(), _policy(work), work.batch_size, _ENDLESS)


def _policy(work: Work) -> Policy:
    if work.policy == "dino":
        local = [f"augmentation.local_views={LOCAL_VIEWS}", f"augmentation.local_size={LOCAL_SIZE}"]
        settings = compose("simclr", ["augmentation=dino", *local]).augmentation
        return training_policy(settings, work.size, work.views)
    normalize: tuple[str, dict[str, Any]] = ("Normalize", {"mean": MEAN, "std": STD})
    policies: dict[str, list[tuple[str, dict[str, Any]]]] = {
        "simclr": [
            ("AreaCrop", {"min_area": MIN_AREA, "interpolation": "bicubic"}),
            ("Flip", {}),
            ("ColorDistortion", {"strength": work.strength}),
            ("Blur", {"probability": work.blur}),
        ],
        "crop": [("AreaCrop", {"min_area": MIN_AREA}), ("Flip", {}), normalize],
        "cifar": [
            ("PadCrop", {"padding": PADDING}),
            ("Flip", {}),
            normalize,
            ("Cutout", {"size": CUTOUT}),
        ],
    }
    operations = [
        {"_target_": f"framework.augment.operations.{name}", **arguments}
        for name, arguments in policies[work.policy]
    ]
    return build_policy(operations, image_size=work.size, views=work.views)


def host(
    work: Work, images: Images, cores: int, finish: str = "host", cache: bool | None = False
) -> Iterator[np.ndarray]:
    """With the cache, the first epoch is not counted."""
    settings = LoaderSettings(finish=finish, cache=cache)
    feed = training_stream(feed_of(work, images), settings)
    batches = (batch["image"] for batch in feed.batches(Shard(), cores, settings.prefetch))
    return itertools.islice(
        batches, 0 if cache is False else feed.examples // work.batch_size, None
    )


def processes(work: Work, images: Images, cores: int) -> Iterator[np.ndarray]:
    """A process for each core, with one loader thread each."""
    for _ in range(cores - 1):
        if not os.fork():
            for batch in host(work, images, 1):
                tick(len(batch))
    return host(work, images, 1)


def graph(work: Work, images: Images, cores: int, finish: str = "host") -> Iterator[Any]:
    engine, settings = load_engine("tensorflow"), LoaderSettings("graph", cores, finish=finish)
    input_fn = engine.input_fn(training_stream(feed_of(work, images), settings), settings)
    return (batch["image"] for batch in input_fn())


def decoding_alone(work: Work, images: Images, cores: int) -> Iterator[list[np.ndarray]]:
    """libjpeg-turbo's accurate decoding of whole files, on one core."""
    for path in itertools.cycle(images.items()):
        yield [simplejpeg.decode_jpeg(Path(path).read_bytes())]
