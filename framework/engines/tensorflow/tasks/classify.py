"""Trains a classifier from labels, or distils it from a teacher's predictions."""

from typing import Any

import keras
import tensorflow as tf

from framework.config.network import Architecture
from framework.config.schema import ImageSettings
from framework.data.targets import NUMBER
from framework.engines.tensorflow.models.layers import widened
from framework.engines.tensorflow.models.network import build_network
from framework.engines.tensorflow.models.norm import BatchNorm
from framework.engines.tensorflow.optimizers.muon import Muon
from framework.engines.tensorflow.tasks.protocol import Group, Task, Tensors, Update
from framework.engines.tensorflow.weights import named_variables
from framework.evaluation.tta import further_views
from framework.workloads.classification.muon import muon_rules
from framework.workloads.classification.settings import ClassifySettings, frozen_parts
from framework.workloads.classification.teacher import load_teacher
from framework.workloads.decay import decayed_names, layer_scales, split_decay


class Classify(Task):
    def __init__(self, settings: ImageSettings, architecture: Architecture) -> None:
        assert isinstance(settings.task, ClassifySettings)
        self.settings = settings.task
        self.network = network = build_network(architecture, settings.seed, settings.precision)
        for path in frozen_parts(self.settings, architecture):
            for layer in _layers_at(network, path.split(".")[:-1]):
                layer.trainable = False
        for layer in network._flatten_layers() if self.settings.freeze_batch_norm else ():
            if isinstance(layer, BatchNorm | keras.layers.BatchNormalization):
                layer.trainable = False

        trained = named_variables(network, trainable_only=True)
        names = decayed_names(trained, network, self.settings.decayed)
        decayed, optimizer = split_decay(settings.optimizer.kind, names).in_optimizer, None
        if settings.optimizer.kind == "muon":
            rules = muon_rules(settings, trained, network.head.widths[network.selector])
            optimizer = Muon(settings.optimizer, trained, rules)
        scales = layer_scales(trained, self.settings.layer_decay)
        self.groups = {"main": Group(trained, decayed, optimizer, scales)}

    def step(self, batch: Tensors, update: Update) -> Tensors:
        return update(lambda: self._objective(batch), "main")

    def _objective(self, batch: Tensors) -> Tensors:
        logits = widened(self.network.logits(batch["image"], training=True))
        if "target" in batch:
            return self._on_targets(logits, batch)
        classes, smoothing = logits.shape[1], self.settings.label_smoothing

        def smoothed(labels: tf.Tensor) -> tf.Tensor:
            # An unlabelled row adds 0, so that the mean over replicas is the global batch's.
            hot = tf.one_hot(tf.cast(labels, tf.int32), classes, dtype=logits.dtype)
            return (1 - smoothing) * hot + smoothing * tf.reduce_mean(hot, axis=1, keepdims=True)

        targets = smoothed(batch["label"])
        if "mix_label" in batch:
            share = tf.cast(batch["mix_weight"], logits.dtype)[:, None]
            targets += share * (smoothed(batch["mix_label"]) - targets)
        return {
            "loss": _cross_entropy(logits, targets),
            "accuracy": _agreement(logits, tf.cast(batch["label"], tf.int32)),
        }

    def _on_targets(self, logits: tf.Tensor, batch: Tensors) -> Tensors:
        """Learn several labels or numbers. An unknown one, which is NaN, adds 0."""
        targets = tf.cast(batch["target"], logits.dtype)
        agrees = tf.cast(tf.cast(logits >= 0, logits.dtype) == targets, logits.dtype)
        if "mix_target" in batch:
            share = tf.cast(batch["mix_weight"], logits.dtype)[:, None]
            targets += share * (tf.cast(batch["mix_target"], logits.dtype) - targets)
        unknown = tf.math.is_nan(targets)
        known = tf.cast(~unknown, logits.dtype)
        targets = tf.where(unknown, tf.zeros_like(targets), targets)
        if self.settings.target == NUMBER:
            return {"loss": tf.reduce_mean(tf.square(logits - targets) * known)}
        targets += self.settings.label_smoothing * (0.5 - targets)
        losses = tf.nn.softplus(logits) - targets * logits
        return {"loss": tf.reduce_mean(losses * known), "label_accuracy": tf.reduce_mean(agrees)}

    def infer(self, batch: Tensors) -> Tensors:
        images = batch["image"]
        weight, views = further_views(self.settings.tta, images.shape[1])
        features = self.network.classifier_input(images)
        assert self.network.classifier is not None
        logits = weight * widened(self.network.classifier(features))
        for rows, columns, weight in views:
            view = tf.gather(tf.gather(images, rows, axis=1), columns, axis=2)
            logits += weight * widened(self.network.logits(view))
        return {"logits": logits, "features": features}


class Distill(Classify):
    def __init__(self, settings: ImageSettings, architecture: Architecture) -> None:
        super().__init__(settings, architecture)
        self._teacher, self._scale, self._shift = load_teacher(settings)

    def _teacher_logits(self, images: tf.Tensor) -> tf.Tensor:
        """Compute the teacher's logits from images that are normalised for the student."""
        images = tf.cast(images, self._teacher.variable_dtype) * self._scale + self._shift
        return widened(self._teacher.logits(images))

    def _objective(self, batch: Tensors) -> Tensors:
        temperature, teacher = self.settings.temperature, self._teacher_logits(batch["image"])
        logits = widened(self.network.logits(batch["image"], training=True))
        error = _cross_entropy(logits / temperature, tf.nn.softmax(teacher / temperature))
        return {
            "loss": temperature**2 * error,
            "teacher_agreement": _agreement(logits, tf.argmax(teacher, 1, tf.int32)),
        }

    def infer(self, batch: Tensors) -> Tensors:
        return super().infer(batch) | {"teacher_logits": self._teacher_logits(batch["image"])}


def _layers_at(node: Any, path: list[str]) -> list[keras.Layer]:
    """Return the layers at a path of attributes and list indices."""
    if not path:
        return list(node) if isinstance(node, list) else [node]
    child = node[int(path[0])] if isinstance(node, list) else getattr(node, path[0])
    return _layers_at(child, path[1:])


def _cross_entropy(logits: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
    return -tf.reduce_mean(tf.reduce_sum(targets * tf.nn.log_softmax(logits), axis=1))


def _agreement(logits: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
    return tf.reduce_mean(tf.cast(tf.argmax(logits, 1, tf.int32) == labels, logits.dtype))
