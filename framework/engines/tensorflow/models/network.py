"""An encoder with its projection head and linear classifier."""

from itertools import pairwise

import keras
import tensorflow as tf

from framework.architectures.resnet import HEAD_STD, head_widths
from framework.config.network import Architecture, HeadSettings
from framework.engines.tensorflow.models.encoders import build_encoder
from framework.engines.tensorflow.models.layers import BuiltLayer, Linear
from framework.engines.tensorflow.models.norm import BatchNorm
from framework.engines.tensorflow.models.seeding import seeded


class ProjectionHead(BuiltLayer):
    """Maps features to the list [features, layer 1, ..., projection], whose widths are `widths`."""

    def __init__(self, head: HeadSettings, in_features: int, global_bn: bool = True) -> None:
        super().__init__()
        self.widths = head_widths(head, in_features)
        self.blocks = [
            _HeadLayer(inputs, outputs, global_bn, hidden=index < len(self.widths) - 2)
            for index, (inputs, outputs) in enumerate(pairwise(self.widths))
        ]

    def call(self, features: tf.Tensor, training: bool = False) -> list[tf.Tensor]:
        activations = [features]
        for block in self.blocks:
            activations.append(block(activations[-1], training=training))
        return activations


class _HeadLayer(BuiltLayer):
    def __init__(self, inputs: int, outputs: int, global_bn: bool, hidden: bool) -> None:
        super().__init__()
        self.hidden = hidden
        self.linear = Linear(inputs, outputs, bias=False, std=HEAD_STD)
        self.norm = BatchNorm(outputs, global_bn, shift=hidden)

    def call(self, x: tf.Tensor, training: bool = False) -> tf.Tensor:
        x = self.norm(self.linear(x), training=training)
        return tf.nn.relu(x) if self.hidden else x


class Network(keras.Model):
    """Calling it turns images [B,H,W,3] into the encoder's features [B,D]."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        model, classes = architecture.model, architecture.num_classes
        self.selector = architecture.head.selector
        self.encoder = build_encoder(model, architecture.image_size, self.dtype_policy.name)
        self.head = ProjectionHead(architecture.head, self.encoder.out_features, model.global_bn)
        width = self.head.widths[self.selector]
        self.classifier = self._new_classifier(width, classes) if classes else None
        self.built = True

    def _new_classifier(self, width: int, classes: int) -> keras.Layer:
        """An encoder may bring its own, from a method `make_classifier(width, classes)`."""
        make = getattr(self.encoder, "make_classifier", None)
        own = make(width, classes) if make else None
        return Linear(width, classes, std=HEAD_STD) if own is None else own

    def call(self, images: tf.Tensor, training: bool = False) -> tf.Tensor:
        return self.encoder(images, training=training)

    def logits(self, images: tf.Tensor, training: bool = False) -> tf.Tensor:
        """Return the logits [B,classes], whose gradient reaches the encoder."""
        if self.classifier is None:
            raise ValueError("This network has no classifier.")
        return self.classifier(self.classifier_input(images, training))

    def classifier_input(self, images: tf.Tensor, training: bool = False) -> tf.Tensor:
        x = self.encoder(images, training=training and self.encoder.trainable)
        for block in self.head.blocks[: self.selector % len(self.head.widths)]:
            x = block(x, training=training)
        return x

    def outputs(
        self, images: tf.Tensor, training: bool = False
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor | None]:
        """Return (features, projection, logits). The logits' gradient stops at the classifier."""
        activations = self.head(self.encoder(images, training=training), training=training)
        selected = tf.stop_gradient(activations[self.selector])
        logits = None if self.classifier is None else self.classifier(selected)
        return activations[0], activations[-1], logits


def build_network(architecture: Architecture, seed: int, precision: str = "float32") -> Network:
    """Build a network whose weights depend on `seed` alone, in the caller's strategy scope.

    With a 16-bit precision the weights are float32, and the outputs have 16 bits.
    """
    with seeded(seed, precision):
        return Network(architecture)
