"""Two views of each image in, and an encoder scored by kNN and a linear probe out."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from framework.augment.policy import build_policy
from framework.config.network import Architecture
from framework.config.schema import Settings, SimCLRSettings
from framework.data.feed import Feed
from framework.errors import UserError
from framework.evaluation import pictures
from framework.evaluation.knn import knn_accuracy, nearest
from framework.evaluation.pictures import Picture
from framework.evaluation.topk import top_k_accuracy

if TYPE_CHECKING:
    from framework.data.splits import Splits
    from framework.engines.protocol import Arrays

_SHEET_PAIRS, _SHEET_QUERIES, _SHEET_NEIGHBOURS = 16, 8, 7


class Contrastive:
    def __init__(self, settings: Settings, splits: Splits) -> None:
        assert isinstance(settings.task, SimCLRSettings)
        self._settings, self._task, self._splits = settings, settings.task, splits
        if settings.batch_size > len(splits.train):
            raise UserError(
                f"batch_size={settings.batch_size} exceeds the {len(splits.train)} training "
                "examples, so images would be their own negatives.\n"
                f"Use batch_size={len(splits.train)} or less."
            )
        size, augmentation = settings.image_size, settings.augmentation
        self._views = build_policy(augmentation.train, image_size=size, views=2)
        self._plain = build_policy(
            augmentation.eval, image_size=size, views=None, setting="augmentation.eval"
        )
        self._bank = splits.train.sample(self._task.knn_bank)
        classes = len(splits.train.classes) if self._task.probe else 0
        self.architecture = Architecture(settings.model, size, classes, self._task.head)
        self.preprocessing: dict[str, Any] = {"image_size": size, "operations": augmentation.eval}

    def train_feed(self, start: int, stop: int) -> Feed:
        settings = self._settings
        return Feed(
            self._splits.train,
            self._views,
            settings.batch_size,
            stop=stop,
            start=start,
            seed=settings.seed,
            streaming=bool(settings.dataset.streaming),
        )

    def eval_feeds(self) -> dict[str, Feed]:
        if self._splits.eval is None:
            return {}
        batch_size, streaming = self._settings.batch_size, bool(self._settings.dataset.streaming)
        return {
            name: Feed.one_pass(source, self._plain, batch_size, streaming)
            for name, source in (("eval", self._splits.eval), ("bank", self._bank))
        }

    def has_baseline(self) -> bool:
        return self._splits.eval is not None and bool(self._splits.train.classes)

    def baseline(self, outputs: dict[str, Arrays]) -> dict[str, float]:
        return self._knn(outputs, "eval/knn_top1_untrained")

    def score(self, outputs: dict[str, Arrays]) -> dict[str, float]:
        held_out = outputs["eval"]
        metrics = self._knn(outputs, "eval/knn_top1")
        labelled = held_out["label"] >= 0
        if "logits" in held_out and labelled.any():
            logits, labels = held_out["logits"][labelled], held_out["label"][labelled]
            metrics |= {f"eval/top{k}": top_k_accuracy(logits, labels, k) for k in (1, 5)}
        return metrics | {"eval/count": len(held_out["id"])}

    def _knn(self, outputs: dict[str, Arrays], key: str) -> dict[str, float]:
        bank, held_out = outputs["bank"], outputs["eval"]
        if not ((bank["label"] >= 0).any() and (held_out["label"] >= 0).any()):
            return {}
        accuracy = knn_accuracy(
            bank["features"],
            bank["label"],
            held_out["features"],
            held_out["label"],
            k=self._task.knn_k,
            temperature=self._task.knn_temperature,
        )
        return {key: accuracy}

    def input_pictures(self) -> list[Picture]:
        feed = self.train_feed(0, 1)
        count = min(_SHEET_PAIRS, feed.batch_size)
        if feed.streaming:  # random access to the whole split would index every shard
            feed = replace(feed, source=feed.source.sample(count), streaming=False)
        views = _first_images(replace(feed, batch_size=count))
        caption = "Training images, each as the two views that the network gets."
        return [Picture("views", caption, pictures.view_sheet(views))]

    def output_pictures(self, outputs: dict[str, Arrays]) -> list[Picture]:
        bank, held_out, feeds = outputs["bank"], outputs["eval"], self.eval_feeds()
        count = len(held_out["id"])
        queries = np.linspace(0, count - 1, min(count, _SHEET_QUERIES)).astype(np.int64)
        k = min(_SHEET_NEIGHBOURS, len(bank["id"]))
        found, _ = nearest(bank["features"], held_out["features"][queries], k)
        query_images = _images_of(feeds["eval"], queries)
        found_images = _images_of(feeds["bank"], found.ravel())
        rows = np.concatenate(
            [query_images[:, None], found_images.reshape(*found.shape, *query_images.shape[1:])], 1
        )
        labels = held_out["label"][queries, None]
        agrees = bank["label"][found] == labels if (labels >= 0).all() else None
        classes = self._splits.train.classes
        return [
            Picture(
                "neighbours",
                "Evaluation images (left) and the training images nearest to them. "
                "With labels, green marks the same class and a red cross another.",
                pictures.neighbour_sheet(rows, agrees),
            ),
            Picture(
                "embeddings",
                "A 2-D map of the encoder's features on the evaluation split.",
                pictures.embedding_map(held_out["features"], held_out["label"], classes),
            ),
        ]


def _images_of(feed: Feed, ids: np.ndarray) -> np.ndarray:
    """Some examples of an ordered feed. At a batch size of 1, a step is an example."""
    singles = (replace(feed, batch_size=1, start=index, stop=index + 1) for index in ids.tolist())
    return np.concatenate([_first_images(single) for single in singles])


def _first_images(feed: Feed) -> np.ndarray:
    from framework.data.loader import host_batches

    (batch,) = host_batches(feed, threads=1)
    return feed.policy.to_display(batch["image"])
