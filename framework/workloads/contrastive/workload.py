"""Views of each image in, and an encoder scored by kNN, a linear probe and its rank out."""

from collections.abc import Collection
from fractions import Fraction
from typing import Any

import numpy as np

from framework.arrays import Arrays
from framework.config.network import Architecture, classifier_layer
from framework.config.schedule import Schedule
from framework.data.feed import Stream
from framework.engine_api.protocol import Runner
from framework.errors import UserError
from framework.evaluation import pictures
from framework.evaluation.collapse import collapse_findings, collapse_metrics
from framework.evaluation.figures import Picture
from framework.evaluation.findings import findings_table
from framework.evaluation.knn import knn_accuracy, nearest
from framework.evaluation.topk import label_ranks, rank_metrics
from framework.runs.weights import check_arrays
from framework.workloads.base import Evaluation
from framework.workloads.contrastive.settings import MethodSettings, PretrainSettings
from framework.workloads.encoders.settings import EncoderSettings
from framework.workloads.encoders.workload import ImageWorkload, images_of

_SHEET_PAIRS, _SHEET_QUERIES, _SHEET_NEIGHBOURS = 16, 8, 7
_UNLABELLED_SAMPLE = 5000
_PROJECTION_COLUMNS = 256  # enough for their spread, of what may be 8,192


class Pretraining(ImageWorkload):
    """Is what all methods share. A subclass says which views its batches have."""

    architecture: Architecture
    loss_spans_batch = True

    def __init__(self, settings: EncoderSettings, **views: Any) -> None:
        super().__init__(settings, **views)
        assert isinstance(settings.task, MethodSettings)
        self._task, examples = settings.task, self.split_sizes.train
        if settings.batch_size > examples:
            raise UserError(
                f"batch_size={settings.batch_size} exceeds the {examples} training "
                "examples, so a batch would hold an image twice.\n"
                f"Use batch_size={examples} or less."
            )
        self._bank = self.splits.train.sample(self._task.knn_bank)
        classes = len(self.classes) if self._task.probe else 0
        self.architecture = Architecture(
            settings.model, settings.image_size, classes, self._task.network_head()
        )
        per_epoch = Fraction(examples, settings.batch_size)
        self.schedule = Schedule.of(settings, per_epoch, self._task.extra_steps)

    def starting_weights(self, fresh: Arrays) -> Arrays | None:
        """Take `init_from`'s encoder, and its head and classifier if they are of the same kind."""
        settings, own = self.settings, self.architecture
        if not (settings.init_from and isinstance(settings, PretrainSettings)):
            return super().starting_weights(fresh)
        weights, source = settings.read_start()
        same_head = source.head == own.head
        same_input = same_head or classifier_layer(source.head) == classifier_layer(own.head) == 0
        same_classes = (weights.classes, source.num_classes) == (self.classes, own.num_classes)
        kept = {"encoder": True, "head": same_head, "classifier": same_input and same_classes}
        start = {name: x for name, x in fresh.items() if not kept[name.partition(".")[0]]}
        start |= {name: x for name, x in weights.arrays.items() if kept.get(name.partition(".")[0])}
        shapes = {name: array.shape for name, array in fresh.items()}
        check_arrays(shapes, start, f"The weights of init_from={settings.init_from}")
        return start

    def eval_feeds(self) -> dict[str, Stream]:
        if self.splits.eval is not None:
            return {"eval": self.one_pass(self.splits.eval), "bank": self.one_pass(self._bank)}
        if self.classes or self.settings.dataset.eval_split is not None:
            return {}
        # Data without labels gets no hold-out, and a rank needs none.
        return {"unlabelled": self.one_pass(self.splits.train.sample(_UNLABELLED_SAMPLE))}

    def do_without(self, keys: Collection[int]) -> None:
        super().do_without(keys)
        self._bank = self.splits.train.sample(self._task.knn_bank)

    def condense(self, name: str, batch: Arrays) -> Arrays:
        kept = {key: batch[key] for key in ("id", "mask", "label", "features")}
        if name != "bank" and "logits" in batch:
            kept["rank"] = label_ranks(batch["logits"], batch["label"])
        if name != "bank" and "projections" in batch:
            kept["projections"] = batch["projections"][:, :_PROJECTION_COLUMNS].copy()
        return kept

    def has_baseline(self) -> bool:
        return self.splits.eval is not None and len(self.classes) > 1

    def baseline(self, outputs: dict[str, Arrays]) -> dict[str, float]:
        return self._knn(outputs, "eval/knn_top1_untrained")

    def evaluate(self, outputs: dict[str, Arrays], runner: Runner, final: bool) -> Evaluation:
        embedded = outputs.get("eval") or outputs["unlabelled"]
        metrics = self._accuracies(outputs) if "eval" in outputs else {}
        metrics |= collapse_metrics(embedded["features"], embedded.get("projections"))
        if not final:
            return Evaluation(metrics)
        findings = collapse_findings(metrics, embedded["features"].shape)
        figures = [findings_table(findings)] if findings else []
        return Evaluation(metrics, [*figures, *self._pictures(outputs)])

    def _accuracies(self, outputs: dict[str, Arrays]) -> dict[str, float]:
        held_out, metrics = outputs["eval"], self._knn(outputs, "eval/knn_top1")
        if "rank" in held_out and held_out["rank"].any() and len(self.classes) > 1:
            metrics |= rank_metrics(held_out["rank"]) | {"eval/classes": len(self.classes)}
        return metrics | {"eval/count": len(held_out["id"])}

    def _knn(self, outputs: dict[str, Arrays], key: str) -> dict[str, float]:
        bank, held_out = outputs["bank"], outputs["eval"]
        labelled = (bank["label"] >= 0).any() and (held_out["label"] >= 0).any()
        if not labelled or len(self.classes) == 1:  # with one class, any encoder would score 100%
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

    def input_figures(self) -> list[Picture]:
        caption = "Training images, each as the views that the network gets."
        return [Picture("views", caption, self.view_sheet(_SHEET_PAIRS))]

    def _pictures(self, outputs: dict[str, Arrays]) -> list[Picture]:
        if self.splits.eval is None:
            return []
        bank, held_out = outputs["bank"], outputs["eval"]
        count = len(held_out["id"])
        queries = np.linspace(0, count - 1, min(count, _SHEET_QUERIES)).astype(np.int64)
        k = min(_SHEET_NEIGHBOURS, len(bank["id"]))
        found, _ = nearest(bank["features"], held_out["features"][queries], k)
        query_images = images_of(self.splits.eval, self.eval_policy, queries)
        found_images = images_of(self._bank, self.eval_policy, found.ravel())
        rows = np.concatenate(
            [query_images[:, None], found_images.reshape(*found.shape, *query_images.shape[1:])], 1
        )
        labels = held_out["label"][queries, None]
        agrees = bank["label"][found] == labels if (labels >= 0).all() else None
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
                pictures.embedding_map(held_out["features"], held_out["label"], self.classes),
            ),
        ]


class Contrastive(Pretraining):
    """Gives two views of each image."""

    def __init__(self, settings: EncoderSettings) -> None:
        super().__init__(settings, views=2)
