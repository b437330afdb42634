"""Batch normalisation by torch's formulas, which can span all replicas."""

import tensorflow as tf

from framework.config.layout import NORM_EPSILON, NORM_MOMENTUM
from framework.engines.tensorflow.distributed import replica_count, replica_sum
from framework.engines.tensorflow.models.layers import BuiltLayer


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
            return tf.cast(self._scaled(centred, self.running_var.value), x.dtype)

        spanning = self.global_bn and replica_count() > 1
        if self.fuse and not spanning and x.shape.rank == 4 and x.dtype != tf.float64:
            y, mean, variance = self._fused(x)
        else:
            y, mean, variance = self._in_two_passes(x, spanning)
        if not spanning and replica_count() > 1:
            mean, variance = tf.unstack(_replica_mean(tf.stack([mean, variance])))
        for running, batch in ((self.running_mean, mean), (self.running_var, variance)):
            running.value.assign_add(self.momentum * (tf.stop_gradient(batch) - running.value))
        return y

    def _fused(self, x: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        # The raw operation, because its wrapper raises epsilon to 1.001e-5.
        outputs = tf.raw_ops.FusedBatchNormV3(
            x=x,
            scale=tf.ones(x.shape[-1]) if self.weight is None else self.weight.value,
            offset=tf.zeros(x.shape[-1]) if self.bias is None else self.bias.value,
            mean=tf.zeros([0]),
            variance=tf.zeros([0]),
            epsilon=self.epsilon,
            is_training=True,
        )
        return outputs.y, outputs.batch_mean, outputs.batch_variance

    def _in_two_passes(
        self, x: tf.Tensor, spanning: bool
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        def average(values: tf.Tensor) -> tf.Tensor:
            local = tf.reduce_mean(values, axis=0)  # rows, then pixels: short sums round less
            if x.shape.rank == 4:
                local = tf.reduce_mean(local, axis=[0, 1])
            return _replica_mean(local) if spanning else local

        # One pass, as E[x^2] - E[x]^2, would cancel in float32.
        wide = tf.cast(x, self.variable_dtype)
        mean = average(wide)
        centred = wide - mean
        variance = average(tf.square(centred))
        rows = tf.cast(tf.reduce_prod(tf.shape(x)[:-1]), wide.dtype)
        count = rows * replica_count() if spanning else rows
        unbiased = variance * (count / tf.maximum(count - 1, 1))
        return tf.cast(self._scaled(centred, variance), x.dtype), mean, unbiased

    def _scaled(self, centred: tf.Tensor, variance: tf.Tensor) -> tf.Tensor:
        scale = tf.math.rsqrt(variance + self.epsilon)
        y = centred * (scale if self.weight is None else self.weight.value * scale)
        return y if self.bias is None else y + self.bias.value


def _replica_mean(x: tf.Tensor) -> tf.Tensor:
    return replica_sum(x) / replica_count()
