"""Convolutions and dense layers with SimCLR's initialisers and padding.

They call TensorFlow's operations directly, since Keras's narrow float64 to float32. Given `values`,
a layer starts from those in place of a draw.
"""

from typing import Any

import keras
import tensorflow as tf

from framework.engines.tensorflow import cpu_tuning


class BuiltLayer(keras.Layer):
    """A layer that is told its sizes, as torch's are, and so has its weights from the start."""

    def __init__(self, dtype: str | None = None) -> None:
        name = type(self).__name__  # a SavedModel refuses a scope that starts with an underscore
        super().__init__(dtype=dtype, name=name[1:] if name.startswith("_") else None)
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
        self, inputs: int, outputs: int, kernel: int, stride: int = 1, values: Any = None
    ) -> None:
        super().__init__()
        self.stride, self.tuned = stride, cpu_tuning.applies()
        values = _initial_weight((kernel, kernel, inputs, outputs)) if values is None else values
        self.weight = self.new_weight("weight", values)

    def call(self, x: tf.Tensor) -> tf.Tensor:
        margins = [self.weight.shape[0] // 2] * 2
        # With a stride, "SAME" would pad an even side unevenly.
        same = self.stride == 1 or not margins[0]
        padding = "SAME" if same else [[0, 0], margins, margins, [0, 0]]
        conv2d = cpu_tuning.conv2d if self.tuned else tf.nn.conv2d
        return conv2d(x, tf.convert_to_tensor(self.weight), self.stride, padding)


class Linear(BuiltLayer):
    """A dense layer: normal weights of deviation `std`, or without it those of `Conv`."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        bias: bool = True,
        std: float | None = None,
        values: Any = None,
    ) -> None:
        super().__init__()
        values = _initial_weight((inputs, outputs), std) if values is None else values
        self.weight = self.new_weight("weight", values)
        self.bias = self.new_weight("bias", tf.zeros(outputs)) if bias else None

    def call(self, x: tf.Tensor) -> tf.Tensor:
        y = tf.matmul(x, self.weight)
        return y if self.bias is None else tf.nn.bias_add(y, self.bias)


def widened(x: tf.Tensor) -> tf.Tensor:
    """Return 16-bit floats as float32, and anything else as it is."""
    return tf.cast(x, tf.float32) if x.dtype in (tf.bfloat16, tf.float16) else x


def unit(x: tf.Tensor, axis: int = -1) -> tf.Tensor:
    """L2-normalise an axis, in at least float32."""
    return tf.math.l2_normalize(widened(x), axis, epsilon=1e-12)  # of the squared length


def _initial_weight(shape: tuple[int, ...], std: float | None = None) -> tf.Tensor:
    # Always in float32, so that a seed gives the same weights at every precision.
    if std is None:
        initializer = keras.initializers.VarianceScaling(1.0, "fan_in", "truncated_normal")
        return initializer(shape, "float32")
    return keras.initializers.RandomNormal(stddev=std)(shape, "float32")
