"""What the workloads over one labelled or unlabelled image source share."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from framework.architectures.encoders import abilities
from framework.arrays import Arrays
from framework.augment.policy import Policy, build_policy
from framework.augment.views import check_views, displayed_views, training_policy
from framework.config.schema import ImageSettings
from framework.data.feed import Feed, Shard
from framework.data.packs.source import original_of
from framework.data.source import InFiles, InMemory, InPack, Source
from framework.data.sources.files import FileSource
from framework.data.sources.lost_files import without_losses
from framework.data.splits import open_splits
from framework.errors import UserError
from framework.evaluation.pictures import view_sheet
from framework.evaluation.scored import Examples
from framework.runs.lineage import describe_exposure, pretrained_digests
from framework.workloads.base import SplitSizes, Workload
from framework.workloads.encoders.audit import audit_images
from framework.workloads.encoders.pixels import (
    pixel_identity,
    pixel_preprocessing,
    pixel_record,
    starting_readings,
)


class ImageWorkload(Workload):
    settings: ImageSettings
    audit = staticmethod(audit_images)

    def __init__(
        self,
        settings: ImageSettings,
        views: int | None,
        train_size: int | None = None,
        *,
        extra_views: Collection[str] = (),
        side_multiple: int = 1,
        patches: int = 0,
    ) -> None:
        """A training batch has so many `views` in `image`, and may have the columns `extra_views`.

        Their sides are multiples of `side_multiple`. With `patches`, it has `patch_order` too.
        """
        size, augmentation = settings.image_size, settings.augmentation
        policy = training_policy(augmentation, train_size or size, views, side_multiple)
        check_views(policy, settings.task.name, views, extra_views)
        _check_sizes(settings.model, policy)
        self.train_policy = replace(policy, patches=patches)
        data_dir, starts_from = Path(settings.data_dir), starting_readings(settings)
        self.splits = splits = open_splits(
            settings.dataset,
            data_dir,
            starts_from=starts_from,
            pretrained=pretrained_digests(settings),
            target=settings.task.learnt_target(),
        )
        self.derived = pixel_record({"": splits.reading})
        self.split_record = splits.record
        self.understood = [*splits.understood, *describe_exposure(settings, splits.record)]
        if settings.dataset.streaming is None:
            graph_on_tpu = settings.hardware.name == "tpu" and settings.loader.name != "host"
            streaming = graph_on_tpu and _in_records(splits.train)
            settings = replace(settings, dataset=replace(settings.dataset, streaming=streaming))
        self.settings = settings
        self.classes, self.skipped = splits.train.classes, splits.skipped
        self.listed_files = splits.listed
        self.reads_files = isinstance(splits.train, FileSource)
        self.split_sizes = SplitSizes(len(splits.train), len(splits.eval or ()), splits.eval_name)
        self.eval_policy = build_policy(
            augmentation.eval, image_size=size, views=None, setting="augmentation.eval"
        )
        self.preprocessing = {"image_size": size, "operations": augmentation.eval}
        self.preprocessing |= pixel_preprocessing({"": splits.reading})

    def identity(self) -> dict[str, Any]:
        settings, splits = self.settings, self.splits
        views = settings.augmentation.views
        return {
            "image_size": settings.image_size,
            "augmentation.train": settings.augmentation.train,
            "augmentation.eval": settings.augmentation.eval,
            **({"augmentation.views": views} if views else {}),
            "dataset (training data)": splits.train.fingerprint,
            "dataset (evaluation data)": splits.eval.fingerprint if splits.eval else None,
            "dataset.streaming": settings.dataset.streaming,
        } | pixel_identity(settings, {"": splits.reading})

    def train_feed(self, start: int, stop: int) -> Feed:
        settings = self.settings
        return Feed(
            self.splits.train,
            self.train_policy,
            settings.batch_size,
            stop=stop,
            start=start,
            seed=settings.seed,
            streaming=bool(settings.dataset.streaming),
        )

    def sources(self) -> dict[str, Source]:
        train, held = self.splits.train, self.splits.eval
        return {"train": train} | ({"eval": held} if held else {})

    def do_without(self, keys: Collection[int]) -> None:
        kept = {
            k: without_losses(x, keys, training=k == "train") for k, x in self.sources().items()
        }
        self.splits = replace(self.splits, train=kept["train"], eval=kept.get("eval"))
        self.split_sizes = self.split_sizes._replace(eval=len(self.splits.eval or ()))

    def starting_weights(self, fresh: Arrays) -> Arrays | None:
        fit = abilities(self.settings.model).fit_weights
        if self.settings.init_from or fit is None:
            return super().starting_weights(fresh)
        return fresh | fit(self._sample)

    def _sample(self, count: int) -> Iterator[np.ndarray]:
        feed = Feed.one_pass(self.splits.train.sample(count), self.eval_policy, 100)
        for batch in feed.batches(Shard(), threads=1, prefetch=0):
            yield batch["image"][batch["mask"]]

    def one_pass(self, source: Source) -> Feed:
        settings = self.settings
        micro_batch = settings.batch_size // settings.micro_batches
        return Feed.one_pass(
            source, self.eval_policy, micro_batch, bool(settings.dataset.streaming)
        )

    def first_training_images(self, most: int) -> np.ndarray:
        """Return them as the network gets them, but uint8 and not normalised."""
        return _first_images(self._first_rows(most))

    def view_sheet(self, most: int) -> np.ndarray:
        """Draw the first training images, each as all of its views."""
        feed = self._first_rows(most)
        (batch,) = feed.batches(Shard(), threads=1, prefetch=0)
        return view_sheet(displayed_views(feed.policy, batch))

    def _first_rows(self, most: int) -> Feed:
        feed = self.train_feed(0, 1)
        count = min(most, feed.batch_size)
        if feed.streaming:  # random access to the whole split would index every shard
            feed = replace(feed, source=feed.source.sample(count), streaming=False)
        return replace(feed, batch_size=count)


def images_of(source: Source, policy: Policy, ids: np.ndarray) -> np.ndarray:
    """Render some examples as an evaluation pass does, but uint8 and not normalised."""
    feed = Feed.one_pass(source, policy, batch_size=1)  # so a step is an example
    return np.concatenate([_first_images(feed.between(i, i + 1)) for i in ids.tolist()])


def examples_of(source: Source, policy: Policy) -> Examples:
    def files(rows: np.ndarray) -> list[str]:
        own = original_of(source)
        return [own.files[row].name if isinstance(own, FileSource) else "" for row in rows.tolist()]

    return Examples(lambda rows: images_of(source, policy, rows), files)


def _first_images(feed: Feed) -> np.ndarray:
    (batch,) = feed.batches(Shard(), threads=1, prefetch=0)
    return feed.policy.to_display(batch["image"])


def _check_sizes(model: Any, policy: Policy) -> None:
    for entry in policy.others:
        try:
            abilities(model).layout(model, entry.size[0])
        except UserError as error:
            raise UserError(
                f"model={model.name} cannot take the views called {entry.name}, of "
                f"{entry.size[0]} px.\nSet their size, as with augmentation.local_size."
            ) from error


def _in_records(source: Source) -> bool:
    return not isinstance(source.storage(), InMemory | InFiles | InPack | None)
