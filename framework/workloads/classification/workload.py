"""One view of each image in, and a classifier with its scores out."""

import logging
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from framework.arrays import Arrays
from framework.augment.operations import ZoomCrop
from framework.config.network import Architecture, HeadSettings, classifier_layer, head_depth
from framework.config.schedule import Schedule
from framework.config.values import applies_only, require, typed
from framework.data.feed import Feed, Stream
from framework.data.source import Source
from framework.data.subsets import balanced_subset
from framework.data.targets import AUTO, CLASS, NUMBER, own_targets, targets_of
from framework.engine_api.protocol import Runner
from framework.errors import UserError
from framework.evaluation import pictures
from framework.evaluation.figures import Figure, Picture
from framework.evaluation.findings import findings_table
from framework.evaluation.target import Target
from framework.evaluation.tta import further_views
from framework.runs.weights import check_arrays, weights_digest
from framework.workloads.base import FORWARD_SHARE, Evaluation
from framework.workloads.classification import balance
from framework.workloads.classification.learning_rate import with_learning_rate
from framework.workloads.classification.probe import fit_classifier
from framework.workloads.classification.settings import (
    WHOLE_ENCODER,
    ClassifierSettings,
    ClassifySettings,
)
from framework.workloads.classification.teacher import read_teacher
from framework.workloads.encoders.scoring import kept_of, scored
from framework.workloads.encoders.workload import ImageWorkload, examples_of

logger = logging.getLogger(__name__)

_SHEET_IMAGES = 24
_FITTED_EXAMPLES = 50_000
_QUICK_PROBE = 10**7  # examples times outputs, beyond which a fit may take longer than training
_NO_HEAD = HeadSettings(mode="none")
_NO_PROBE = (
    "task.fit_classifier needs a linear classifier, and its input as `features` among the outputs "
    "of the task's infer"
)


class Classification(ImageWorkload):
    settings: ClassifierSettings
    architecture: Architecture

    def __init__(self, settings: ClassifierSettings) -> None:
        assert isinstance(settings.task, ClassifySettings)
        self._task = task = settings.task
        super().__init__(settings, views=None, train_size=task.train_size)
        if not task.reads_labels:
            self.classes = read_teacher(settings).classes
        else:
            self._check_labelled()
        train = balanced_subset(self.splits.train, task.label_fraction)
        self.splits = replace(self.splits, train=train)
        self.split_sizes = self.split_sizes._replace(train=len(train))
        self.architecture = Architecture(
            settings.model, settings.image_size, len(self.classes), self._head()
        )
        self._target = self._target_of(train)
        self.preprocessing |= self._target.record()
        if self._target.kind == NUMBER and not task.zoom_numbers:
            self._show_whole_images()
        if task.tta != "none":
            self.preprocessing["tta"] = task.tta
        if len(train) < task.smoothing_from * len(self.classes):
            # A probe already fits so few, and Adam would amplify the noise about the soft target.
            task = replace(task, label_smoothing=0.0)
        self._task = task = replace(task, target=self._target.kind, balance=self._balance())
        self.settings = settings = with_learning_rate(replace(self.settings, task=task), self._tell)
        self._pool = None if task.balance == "none" else balance.pool_of(train, task.balance)
        epoch = len(train if self._pool is None else self._pool)
        if self._pool is not None:
            self._tell(
                f"task.balance={task.balance} repeats the smaller classes, so an epoch has "
                f"{epoch:,} images"
            )
        self.schedule = Schedule.of(
            settings, Fraction(epoch, settings.batch_size), fewest=settings.min_steps
        )
        is_slow = min(len(train), _FITTED_EXAMPLES) * len(self.classes) > _QUICK_PROBE
        self._fits = task.fit_classifier and not (is_slow and self.schedule.steps)
        if task.fit_classifier and not self._fits:
            self._tell(f"With {len(self.classes):,} outputs, the classifier is not fitted first")

    def _show_whole_images(self) -> None:
        """A part of an image has another count, area or extent than the whole."""
        if isinstance(crop := self.train_policy.crop, ZoomCrop):
            self.train_policy = replace(self.train_policy, crop=replace(crop, probability=0))

    def _tell(self, line: str) -> None:
        self.understood = [*self.understood, line]

    def _check_labelled(self) -> None:
        if len(self.classes) >= (2 if self.splits.target == CLASS else 1):
            return
        wanted = "two or more classes" if self.splits.target == CLASS else "labels or numbers"
        raise UserError(
            f"task={self._task.name} needs {wanted}, and the training split of "
            f"dataset={self.settings.dataset.name} has {len(self.classes)}.\n"
            "Put each class's images in a folder of its own, or set dataset.label_key. Without "
            "labels, use recipes.simclr, or task=distill. The data was understood as:\n"
            + "\n".join(self.understood)
        )

    def _target_of(self, train: Source) -> Target:
        if self.splits.target != NUMBER:
            return Target(self.splits.target)
        numbers = np.asarray(own_targets(balance.as_listed(train)), np.float64)
        varies = np.nan_to_num(np.fmax.reduce(numbers) - np.fmin.reduce(numbers)) > 0
        if not varies.all():
            raise UserError(
                f"All training examples have the same {self.classes[varies.argmin()]}, or none.\n"
                "Choose columns that vary, with dataset.label_key."
            )
        mean, std = (tuple(x(numbers, 0).tolist()) for x in (np.nanmean, np.nanstd))
        return Target(NUMBER, mean, std)

    def _balance(self) -> str:
        method, streams = self._task.balance, self.settings.dataset.streaming
        if method == AUTO:
            return "none" if streams else balance.chosen_method(self.splits.train)
        if streams or self._target.kind == NUMBER:
            scope = "classes and labels that are not streamed"
            applies_only(scope, "task.balance", method, "none")
        return method

    def _head(self) -> HeadSettings:
        """Return the projection head of `init_from`, if the classifier reads any of its layers."""
        run, layer = self.network_source(), self._task.projection_layer
        head = self.settings.read_encoder("init_from", run)[1].head if run else _NO_HEAD
        depth = head_depth(head)
        if layer is None:
            layer = classifier_layer(head)
        source = f"init_from={run}" if run else "a run without init_from"
        wanted = f"at most {depth}: the projection head of {source} has {depth} layers"
        require(layer <= depth, "task.projection_layer", layer, wanted)
        return replace(head, selector=layer) if layer else _NO_HEAD

    def weights_identity(self) -> dict[str, Any]:
        teacher = self._task.teacher  # its weights count, not its path
        digest = {"task.teacher": weights_digest(teacher)} if teacher else {}
        return super().weights_identity() | digest

    def starting_weights(self, fresh: Arrays) -> Arrays | None:
        """Load `init_from`'s encoder. A classifier that the task does not keep starts at zero."""
        run, task = self.settings.init_from, self._task
        zeros = {k: np.zeros_like(x) for k, x in fresh.items() if k.startswith("classifier.")}
        if not run:
            start = super().starting_weights(fresh) or fresh
            if not task.expects_pretrained:
                return start
            if not self.settings.model.pretrained:
                logger.warning("There is no init_from=RUN, so the encoder starts untrained.")
            return start | zeros
        weights, source = self.settings.read_encoder("init_from", run, self.settings.checkpoint)
        selector = classifier_layer(source.head)
        alike = weights.classes == self.classes and selector == self.architecture.head.selector
        alike &= Target.of(weights.preprocessing) == self._target
        parts = ["encoder.", "head."] if self.architecture.head.selector else ["encoder."]
        if task.keeps_classifier and alike and source.num_classes:
            parts, zeros = [*parts, "classifier."], {}
        start = {key: x for key, x in weights.arrays.items() if key.startswith(tuple(parts))}
        shapes = {key: x.shape for key, x in fresh.items()}
        check_arrays(shapes, start | zeros, f"The weights of init_from={run}")
        return start | zeros

    def train_feed(self, start: int, stop: int) -> Feed:
        feed = super().train_feed(start, stop)
        return replace(feed, targets=self._learnt_targets(feed.source), pool=self._pool)

    def _learnt_targets(self, source: Source) -> np.ndarray | None:
        """Return the labels, or the numbers in standard units. There are none for classes."""
        targets, target = targets_of(source), self._target
        if targets is None or target.kind != NUMBER:
            return targets
        return ((targets - np.array(target.mean)) / target.std).astype(np.float32)

    def eval_feeds(self) -> dict[str, Stream]:
        if not (source := self.splits.eval):
            return {}
        return {"eval": replace(self.one_pass(source), targets=self._learnt_targets(source))}

    def forward_share(self) -> float:
        views = 1 + len(further_views(self._task.tta, self.settings.image_size)[1])
        return views * (1 if self._task.freeze == WHOLE_ENCODER else FORWARD_SHARE)

    def fitting_feeds(self) -> dict[str, Stream]:
        if not self._fits:
            return {}
        return {"fitting": self.one_pass(self.splits.train.sample(_FITTED_EXAMPLES))}

    def fitted_weights(self, outputs: dict[str, Arrays], weights: Arrays) -> Arrays:
        """Fit the classifier as a probe, which weighs the examples as the epochs will."""
        bank, kind = outputs["fitting"], self._target.kind
        linear, features = weights.get("classifier.weight"), bank.get("features")
        if linear is None or features is None or features.shape[1:] != linear.shape[1:]:
            if not self.schedule.steps:
                raise UserError(f"{_NO_PROBE}.\nTo train the classifier instead, add epochs=20.")
            logger.warning("%s, so the classifier is only trained.", _NO_PROBE)
            return {}
        if features.dtype.itemsize < 4:  # sums of 16 bits would overflow, or lose their digits
            features = features.astype(np.float32)
        targets = self._learnt_targets(self.splits.train.sample(_FITTED_EXAMPLES))
        truth, method = bank["label"] if targets is None else targets, self._task.balance
        counts = np.ones(len(truth)) if method == "none" else balance.repeats(truth, method)
        has_bias = "classifier.bias" in weights
        fitted = fit_classifier(kind, features, truth, len(self.classes), counts, has_bias)
        named = zip(("classifier.weight", "classifier.bias"), fitted, strict=True)
        return {name: x.astype(weights[name].dtype) for name, x in named if name in weights}

    def condense(self, name: str, batch: Arrays) -> Arrays:
        if name == "fitting":
            return {key: x for key, x in batch.items() if not key.endswith("logits")}
        kept = {key: batch[key] for key in ("id", "mask")}
        kept |= kept_of(self._target, batch["logits"], self._own_labels[batch["label"]])
        if "teacher_logits" in batch:
            kept["agrees"] = kept["predicted"] == batch["teacher_logits"].argmax(1)
        return kept

    def evaluate(self, outputs: dict[str, Arrays], runner: Runner, final: bool) -> Evaluation:
        held_out, source = outputs["eval"], self.splits.eval
        assert source is not None
        result = scored(self._target, self._scored_classes, held_out, source)
        metrics, figures = result.metrics(), list[Figure]()
        if final and metrics:
            added, findings = result.verdict()
            metrics |= added
            examples = examples_of(source, self.eval_policy)
            figures = [*result.figures(examples), findings_table(findings)]
        if "agrees" in held_out:
            metrics["eval/teacher_agreement"] = float(held_out["agrees"].mean())
        return Evaluation(metrics | {"eval/count": len(held_out["id"])}, figures)

    @cached_property
    def _scored_classes(self) -> tuple[str, ...]:
        """Return the model's classes, and then those of the data that its teacher lacks."""
        assert self.splits.eval is not None
        known = set(self.classes)
        return (*self.classes, *(name for name in self.splits.eval.classes if name not in known))

    @cached_property
    def _own_labels(self) -> np.ndarray:
        """Map each label, and -1, to `_scored_classes`. If no class is the model's, none counts."""
        assert self.splits.eval is not None
        if (names := self.splits.eval.classes) == self.classes:
            return np.append(np.arange(len(names)), -1)
        places = {name: index for index, name in enumerate(self._scored_classes)}
        labels = np.array([*map(places.get, names), -1])
        return labels if {*names} & {*self.classes} else np.full_like(labels, -1)

    def input_figures(self) -> list[Figure]:
        images = self.first_training_images(_SHEET_IMAGES)
        caption = "Training images, as the network gets them."
        return [Picture("inputs", caption, pictures.view_sheet(images[:, None]))]

    def advice(self, folder: Path) -> list[str]:
        run = typed("run", folder)
        return [f"To classify images: python -m recipes.predict {run} input=FOLDER output=FILE.csv"]
