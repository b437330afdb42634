"""Normalisation layers by torch's formulas. Batch normalisation can span all replicas."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import tensorflow as tf

from framework.architectures.resnet import NORM_EPSILON, NORM_MOMENTUM
from framework.architectures.translator import Statistics
from framework.engines.tensorflow.distributed import replica_count, replica_mean, replica_sum
from framework.engines.tensorflow.models.layers import BuiltLayer

_Triple = tuple[tf.Tensor, tf.Tensor, tf.Tensor]

_statistics: ContextVar[Statistics | None] = ContextVar("statistics", default=None)


class BatchNorm(BuiltLayer):
    """torch's BatchNorm for [B,C] or [B,H,W,C], where every replica has the same shape.

    Unlike Keras's, its running variance is unbiased. With `global_bn`, the statistics are those
    of all replicas' rows. Without it each replica normalises by its own, and the running
    statistics follow the replicas' mean. With `trainable` off, it uses and keeps them.
    `scale` is where the learnt scale starts; with None, there is none.
    """

    def __init__(
        self,
        channels: int,
        global_bn: bool = True,
        shift: bool = True,
        scale: float | None = 1.0,
        dtype: str | None = None,
        epsilon: float = NORM_EPSILON,
        momentum: float = NORM_MOMENTUM,
    ) -> None:
        super().__init__(dtype)
        self.global_bn, self.epsilon, self.momentum = global_bn, epsilon, momentum
        # On a CPU the fused kernel is hardly faster, and its long sums round more.
        self.fuse = bool(tf.config.list_logical_devices("GPU"))
        zeros, ones = tf.zeros(channels), tf.ones(channels)
        self.weight = (
            None if scale is None else self.new_weight("weight", scale * ones, autocast=False)
        )
        self.bias = self.new_weight("bias", zeros, autocast=False) if shift else None
        self.running_mean = self.new_weight("running_mean", zeros, trainable=False, autocast=False)
        self.running_var = self.new_weight("running_var", ones, trainable=False, autocast=False)

    def call(self, x: tf.Tensor, training: bool = False) -> tf.Tensor:
        if not (training and self.trainable):
            centred = tf.cast(x, self.variable_dtype) - self.running_mean.value
            scale, shift = self._scale_and_shift()
            invstd = tf.math.rsqrt(self.running_var.value + self.epsilon)
            return tf.cast(centred * (scale * invstd) + shift, x.dtype)

        synced = self.global_bn and replica_count() > 1
        if self.fuse and not synced and x.shape.rank == 4 and x.dtype != tf.float64:
            y, mean, variance = self._fused(x)
        else:
            y, mean, variance = self._in_two_passes(x, synced)
        if not synced and replica_count() > 1:
            mean, variance = tf.unstack(replica_mean(tf.stack([mean, variance])))
        for running, batch in ((self.running_mean, mean), (self.running_var, variance)):
            running.value.assign_add(self.momentum * (tf.stop_gradient(batch) - running.value))
        return y

    def _scale_and_shift(self) -> tuple[tf.Tensor, tf.Tensor]:
        ones = tf.ones(self.running_var.shape, self.variable_dtype)
        scale = ones if self.weight is None else self.weight.value
        shift = tf.zeros_like(ones) if self.bias is None else self.bias.value
        return tf.convert_to_tensor(scale), tf.convert_to_tensor(shift)

    def _fused(self, x: tf.Tensor) -> _Triple:
        scale, shift = self._scale_and_shift()
        # The raw operation, because its wrapper raises epsilon to 1.001e-5.
        outputs = tf.raw_ops.FusedBatchNormV3(
            x=x,
            scale=scale,
            offset=shift,
            mean=tf.zeros([0]),
            variance=tf.zeros([0]),
            epsilon=self.epsilon,
            is_training=True,
        )
        return outputs.y, outputs.batch_mean, outputs.batch_variance

    def _in_two_passes(self, x: tf.Tensor, synced: bool) -> _Triple:
        """Return the output, mean and unbiased variance. Only `x` is kept for the gradient.

        Left to itself, TensorFlow would keep a float32 copy of every 16-bit activation.
        """
        dtype, over_replicas = self.variable_dtype, replica_sum if synced else tf.identity
        rows = tf.cast(tf.reduce_prod(tf.shape(x)[:-1]), dtype)
        count = rows * replica_count() if synced else rows

        # One pass, as E[x^2] - E[x]^2, would cancel in float32.
        wide = tf.cast(tf.stop_gradient(x), dtype)
        plain_mean = over_replicas(_channel_sums(wide)) / count
        centred = wide - plain_mean
        plain_variance = over_replicas(_channel_sums(tf.square(centred))) / count
        scale, shift = self._scale_and_shift()

        def gradients(dy: tf.Tensor, dmean: tf.Tensor, dvariance: tf.Tensor) -> list[tf.Tensor]:
            # `mean` and `variance` are outputs of `normalise`, so this can be differentiated too.
            dy = tf.cast(tf.convert_to_tensor(dy), dtype)
            with tf.control_dependencies([dy]):  # or the forward pass's copy would be used
                centred = tf.cast(x, dtype) - mean
            invstd = tf.math.rsqrt(variance + self.epsilon)
            gain = scale * invstd
            dshift, dscale = _channel_sums(dy), _channel_sums(dy * centred) * invstd
            local = tf.stack([dmean - dshift * gain, 2 * dvariance - dscale * gain * invstd])
            offset, slope = tf.unstack(over_replicas(local) / count)
            dx = tf.cast(dy * gain + (centred * slope + offset), x.dtype)
            return [dx, dscale, dshift, None, None, None]

        @tf.custom_gradient
        def normalise(*inputs: tf.Tensor) -> tuple[_Triple, Callable[..., list[tf.Tensor]]]:
            x, scale, shift, centred, mean, variance = inputs
            y = centred * (scale * tf.math.rsqrt(variance + self.epsilon)) + shift
            return (tf.cast(y, x.dtype), tf.identity(mean), tf.identity(variance)), gradients

        y, mean, variance = normalise(x, scale, shift, centred, plain_mean, plain_variance)
        return y, mean, variance * (count / tf.maximum(count - 1, 1))


def _channel_sums(x: tf.Tensor) -> tf.Tensor:
    sums = tf.reduce_sum(x, axis=0)  # rows, then pixels: short sums round less
    return tf.reduce_sum(sums, axis=[0, 1]) if x.shape.rank == 4 else sums


class LayerNorm(BuiltLayer):
    """Normalises over the last axis, in at least float32."""

    def __init__(self, width: int, epsilon: float = NORM_EPSILON) -> None:
        super().__init__()
        self.epsilon = epsilon
        self.weight = self.new_weight("weight", tf.ones(width), autocast=False)
        self.bias = self.new_weight("bias", tf.zeros(width), autocast=False)

    def call(self, x: tf.Tensor, training: bool = False) -> tf.Tensor:
        y = _standardise(tf.cast(x, self.variable_dtype), [-1], self.epsilon)
        return tf.cast(tf.nn.bias_add(y * self.weight.value, self.bias.value), x.dtype)


class InstanceNorm(BuiltLayer):
    """Normalises each channel of each image, with nothing to learn."""

    def __init__(self, channels: int) -> None:
        super().__init__()

    def call(self, x: tf.Tensor, training: bool = False) -> tf.Tensor:
        wide = tf.cast(x, self.variable_dtype)
        if (statistics := _statistics.get()) is None:
            return tf.cast(_standardise(wide, [1, 2], NORM_EPSILON), x.dtype)
        if id(self) not in statistics.moments:
            shares = tf.constant(statistics.shares(*x.shape[1:3])[..., None], wide.dtype)
            statistics.moments[id(self)] = tf.nn.weighted_moments(wide, [0, 1, 2], shares)
        mean, variance = statistics.moments[id(self)]
        return tf.cast((wide - mean) * tf.math.rsqrt(variance + NORM_EPSILON), x.dtype)


@contextmanager
def normalising_alike(statistics: Statistics | None) -> Iterator[None]:
    """Make each `InstanceNorm` use these."""
    token = _statistics.set(statistics)
    try:
        yield
    finally:
        _statistics.reset(token)


def _standardise(x: tf.Tensor, axes: list[int], epsilon: float) -> tf.Tensor:
    x -= tf.reduce_mean(x, axes, keepdims=True)
    return x * tf.math.rsqrt(tf.reduce_mean(tf.square(x), axes, keepdims=True) + epsilon)
