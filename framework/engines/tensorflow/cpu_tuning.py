"""Faster forms of TensorFlow's operations, for layers that are built to run on a CPU.

docs/results.md has their gains. One that gains less than 10% of a step does not belong here.
"""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

ENABLED = True  # tests turn it off, to take a GPU's path

_FEW_PIXELS = 16


def applies() -> bool:
    return ENABLED and not any(map(tf.config.list_logical_devices, ("GPU", "TPU")))


def conv2d(x: tf.Tensor, weight: tf.Tensor, stride: int, padding: Any) -> tf.Tensor:
    """Convolve, and on a small map take the input's gradient as a forward convolution.

    TensorFlow's kernel for that gradient takes one image at a time. `padding` is half the kernel.
    """
    pixels = x.shape[1:3].num_elements()
    if weight.shape[0] == 1 or pixels is None or pixels > _FEW_PIXELS:
        return tf.nn.conv2d(x, weight, stride, padding)

    @tf.custom_gradient
    def convolve(x: tf.Tensor, weight: tf.Tensor) -> tuple[tf.Tensor, Callable[..., Any]]:
        def gradients(dy: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            _, rows, columns, channels = dy.shape
            gap, strides = [0, stride - 1], [1, stride, stride, 1]
            dilated = tf.pad(dy[:, :, None, :, None], [[0, 0], [0, 0], gap, [0, 0], gap, [0, 0]])
            dilated = tf.reshape(dilated, [-1, rows * stride, columns * stride, channels])
            flipped = tf.transpose(tf.reverse(weight, [0, 1]), [0, 1, 3, 2])
            dx = tf.nn.conv2d(dilated[:, : x.shape[1], : x.shape[2]], flipped, 1, "SAME")
            return dx, tf.compat.v1.nn.conv2d_backprop_filter(x, weight.shape, dy, strides, padding)

        return tf.nn.conv2d(x, weight, stride, padding), gradients

    return convolve(x, weight)
