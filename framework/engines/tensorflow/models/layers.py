"""Convolutions and dense layers with SimCLR's initialisers and padding.

They call TensorFlow's operations directly, since Keras's narrow float64 to float32.
"""

from typing import Any

import keras
import tensorflow as tf


class BuiltLayer(keras.Layer):
    """A layer that is told its sizes, as torch's are, and so has its weights from the start."""

    def __init__(self, dtype: str | None = None) -> None:
        super().__init__(dtype=dtype)
        self.built = True

    def new_weight(self, name: str, values: tf.Tensor, **options: Any) -> keras.Variable:
        """Add a weight that starts at `values`, of which each replica updates its own copy."""
        return self.add_weight(
            name=name,
            shape=tuple(values.shape),
            initializer=lambda shape, dtype: tf.cast(values, dtype),
            aggregation="none",
            **options,
        )


class Conv(BuiltLayer):
    """A convolution without bias, padded by (kernel - 1) / 2 zeros on each side."""

    def __init__(
        self, inputs: int, outputs: int, kernel: int, stride: int = 1, dtype: str | None = None
    ) -> None:
        super().__init__(dtype)
        self.stride, self.margin = stride, kernel // 2
        self.weight = self.new_weight("weight", _draw((kernel, kernel, inputs, outputs)))

    def call(self, x: tf.Tensor) -> tf.Tensor:
        if self.stride == 1 or self.margin == 0:
            return tf.nn.conv2d(x, self.weight, self.stride, "SAME")
        # With a stride, "SAME" would pad an even side unevenly.
        margins = [self.margin, self.margin]
        return tf.nn.conv2d(x, self.weight, self.stride, [[0, 0], margins, margins, [0, 0]])


class Linear(BuiltLayer):
    """A dense layer: normal weights of deviation `std`, or without it those of `Conv`."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        bias: bool = True,
        std: float | None = None,
        dtype: str | None = None,
    ) -> None:
        super().__init__(dtype)
        self.weight = self.new_weight("weight", _draw((inputs, outputs), std))
        self.bias = self.new_weight("bias", tf.zeros(outputs)) if bias else None

    def call(self, x: tf.Tensor) -> tf.Tensor:
        y = tf.matmul(x, self.weight)
        return y if self.bias is None else tf.nn.bias_add(y, self.bias)


def _draw(shape: tuple[int, ...], std: float | None = None) -> tf.Tensor:
    # Always in float32, so that a seed gives the same weights at every precision.
    if std is None:
        initializer = keras.initializers.VarianceScaling(1.0, "fan_in", "truncated_normal")
        return initializer(shape, "float32")
    return keras.initializers.RandomNormal(stddev=std)(shape, "float32")
