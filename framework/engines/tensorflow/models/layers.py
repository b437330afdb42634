"""Convolutions and dense layers with SimCLR's initialisers and padding.

They call TensorFlow's operations directly, since Keras's narrow float64 to float32.
"""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

_FEW_PIXELS = 16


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
        self,
        inputs: int,
        outputs: int,
        kernel: int,
        stride: int = 1,
        dtype: str | None = None,
        values: tf.Tensor | None = None,  # to start from, in place of a draw
    ) -> None:
        super().__init__(dtype)
        self.stride = stride
        self.on_cpu = not any(map(tf.config.list_logical_devices, ("GPU", "TPU")))
        values = _draw((kernel, kernel, inputs, outputs)) if values is None else values
        self.weight = self.new_weight("weight", values)

    def call(self, x: tf.Tensor) -> tf.Tensor:
        weight = tf.convert_to_tensor(self.weight)
        pixels = x.shape[1:3].num_elements()
        if self.on_cpu and weight.shape[0] > 1 and pixels is not None and pixels <= _FEW_PIXELS:
            return _convolve_small(x, weight, self.stride)
        return _convolve(x, weight, self.stride)


def _padding(weight: tf.Tensor, stride: int) -> str | list[list[int]]:
    margins = [weight.shape[0] // 2] * 2
    # With a stride, "SAME" would pad an even side unevenly.
    return "SAME" if stride == 1 or not margins[0] else [[0, 0], margins, margins, [0, 0]]


def _convolve(x: tf.Tensor, weight: tf.Tensor, stride: int) -> tf.Tensor:
    return tf.nn.conv2d(x, weight, stride, _padding(weight, stride))


def _convolve_small(x: tf.Tensor, weight: tf.Tensor, stride: int) -> tf.Tensor:
    """`_convolve`, with the input's gradient computed as a forward convolution.

    TensorFlow's CPU kernel for that gradient takes one image at a time, which on a 2x2 map is
    about nine times slower.
    """

    @tf.custom_gradient
    def convolve(x: tf.Tensor, weight: tf.Tensor) -> tuple[tf.Tensor, Callable[..., Any]]:
        def gradients(dy: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            _, rows, columns, channels = dy.shape
            gap = [0, stride - 1]
            spaced = tf.pad(dy[:, :, None, :, None], [[0, 0], [0, 0], gap, [0, 0], gap, [0, 0]])
            spaced = tf.reshape(spaced, [-1, rows * stride, columns * stride, channels])
            flipped = tf.transpose(tf.reverse(weight, [0, 1]), [0, 1, 3, 2])
            dx = _convolve(spaced[:, : x.shape[1], : x.shape[2]], flipped, 1)
            strides, padding = [1, stride, stride, 1], _padding(weight, stride)
            return dx, tf.compat.v1.nn.conv2d_backprop_filter(x, weight.shape, dy, strides, padding)

        return _convolve(x, weight, stride), gradients

    return convolve(x, weight)


class Linear(BuiltLayer):
    """A dense layer: normal weights of deviation `std`, or without it those of `Conv`."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        bias: bool = True,
        std: float | None = None,
        dtype: str | None = None,
        values: tf.Tensor | None = None,  # to start from, in place of a draw
    ) -> None:
        super().__init__(dtype)
        values = _draw((inputs, outputs), std) if values is None else values
        self.weight = self.new_weight("weight", values)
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
