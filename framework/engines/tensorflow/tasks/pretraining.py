"""What the self-supervised tasks share: heads, the online probe and weight decay."""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import keras
import tensorflow as tf

from framework.architectures.heads import MLPLayout, first_weights
from framework.config.network import Architecture
from framework.config.schema import TaskSettings
from framework.engines.tensorflow.models.heads import MLP
from framework.engines.tensorflow.models.network import build_network
from framework.engines.tensorflow.models.seeding import seeded
from framework.engines.tensorflow.tasks.protocol import Group, Task, Tensors, Update
from framework.engines.tensorflow.weights import export_weights, import_weights, named_variables
from framework.workloads.decay import Decay, LearningRateScale, plan_decay
from framework.workloads.encoders.settings import EncoderSettings


class Pretraining(Task):
    """A subclass adds its heads, and writes `embed` and `criterion`.

    If its loss compares the images of a batch, it subclasses `ContrastiveTask` too.
    """

    settings: TaskSettings
    extras: dict[str, keras.Layer]
    projector: Any = None  # whose output is watched for collapse
    can_accumulate = True

    def __init__(self, settings: EncoderSettings, architecture: Architecture) -> None:
        self.run, self.settings, self.extras = settings, settings.task, {}
        self.network = build_network(architecture, settings.seed, settings.precision)
        self.width: int = self.network.encoder.out_features
        self.trained = named_variables(self.network, trainable_only=True)
        self._makers: dict[str, Callable[[], keras.Layer]] = {}

    @abstractmethod
    def embed(self, batch: Tensors) -> Tensors:
        """Return what `criterion` needs, with a row for each image, and the probe's `logits`."""

    @abstractmethod
    def criterion(self, embeddings: Tensors, batch: Tensors) -> tuple[tf.Tensor, Tensors]:
        """Return the method's own loss, and what to log."""

    def add_head(self, name: str, make: Callable[[], keras.Layer]) -> keras.Layer:
        """Make a layer with its first weights, and have it trained and saved."""
        self._makers[name] = make
        head = self.extras[name] = self._new_head(name)
        self._train(name, head)
        return head

    def add_mlp(self, name: str, layout: MLPLayout) -> MLP:
        return self.add_head(name, partial(MLP, layout, self.run.model.global_bn))

    def _new_head(self, name: str) -> keras.Layer:
        with seeded(self.run.seed, self.run.precision):
            head = self._makers[name]()
        import_weights(head, first_weights(export_weights(head), self.run.seed, name))
        return head

    def _train(self, prefix: str, layer: keras.Layer) -> None:
        own = named_variables(layer, trainable_only=True)
        self.trained |= {f"{prefix}.{name}": variable for name, variable in own.items()}

    @cached_property
    def decay(self) -> Decay:
        return plan_decay(self.run.optimizer.kind, self.trained, self.network)

    @cached_property
    def groups(self) -> dict[str, Group]:  # type: ignore[override]
        return {"main": Group(dict(self.trained), self.decay.in_optimizer, None, self.lr_scale())}

    def lr_scale(self) -> LearningRateScale:
        return 1.0

    def probe(self, features_nVD: tf.Tensor) -> Tensors:
        """Return the linear probe's `logits`, if there is one. Their gradient stops at it."""
        if (classifier := self.network.classifier) is None:
            return {}
        return {"logits": each_view(classifier, tf.stop_gradient(features_nVD))}

    def step(self, batch: Tensors, update: Update) -> Tensors:
        return update(lambda: self.loss(self.embed(batch), batch), "main")

    def loss(self, embeddings: Tensors, batch: Tensors) -> Tensors:
        loss, metrics = self.criterion(embeddings, batch)
        if "logits" in embeddings:
            # An unlabelled row adds 0, so that the mean over replicas is the global batch's.
            _, views, classes = embeddings["logits"].shape
            labels = tf.cast(tf.reshape(tf.stack([batch["label"]] * views, axis=1), [-1]), tf.int32)
            logits = tf.reshape(tf.cast(embeddings["logits"], loss.dtype), [-1, classes])
            targets = tf.one_hot(labels, classes, dtype=loss.dtype)
            errors = -tf.reduce_sum(targets * tf.nn.log_softmax(logits), axis=1)
            correct = tf.argmax(logits, axis=1, output_type=tf.int32) == labels
            metrics["probe_loss"] = tf.reduce_mean(errors)
            metrics["probe_accuracy"] = tf.reduce_mean(tf.cast(correct, loss.dtype))
            loss += metrics["probe_loss"]
        if self.decay.in_loss and (weight_decay := self.run.optimizer.weight_decay):
            halved_squares = [tf.nn.l2_loss(self.trained[name]) for name in self.decay.in_loss]
            metrics["weight_decay"] = weight_decay * tf.reduce_sum(tf.stack(halved_squares))
            loss += metrics["weight_decay"]
        return {"loss": loss} | metrics

    def infer(self, batch: Tensors) -> Tensors:
        features, projections, logits = self.network.outputs(batch["image"], training=False)
        outputs = {"features": features} | ({} if logits is None else {"logits": logits})
        if self.projector is not None:
            return outputs | {"projections": self.projector(features, training=False)}
        return outputs | ({"projections": projections} if self.network.head.blocks else {})


def each_view(layer: keras.Layer, views: tf.Tensor, **options: Any) -> tf.Tensor:
    """Map [n,V,...] to [n,V,D] in one pass, so that BatchNorm sees all views."""
    outputs = layer(tf.reshape(views, [-1, *views.shape[2:]]), **options)
    return tf.reshape(outputs, [-1, views.shape[1], outputs.shape[1]])
