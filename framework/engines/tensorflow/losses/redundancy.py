"""The losses that keep a projection's columns apart, by statistics of the global batch."""

import tensorflow as tf

from framework.engines.tensorflow.distributed import gather
from framework.engines.tensorflow.models.layers import widened

_BARLOW_EPSILON, _VICREG_EPSILON = 1e-5, 1e-4


def barlow_twins(z_n2D: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Return (invariance, redundancy): how far the views' cross-correlation is from the identity.

    They are the sums of squares on its diagonal and off it, and equal on all replicas.
    """
    z_N2D = gather(widened(z_n2D))
    z_N2D -= tf.reduce_mean(z_N2D, 0)
    z_N2D *= tf.math.rsqrt(tf.reduce_mean(tf.square(z_N2D), 0) + _BARLOW_EPSILON)
    a, b = tf.unstack(z_N2D, 2, axis=1)
    correlation_DD = tf.matmul(a, b, transpose_a=True) / _rows(a)
    invariance = tf.reduce_sum(tf.square(1 - tf.reduce_mean(a * b, 0)))
    return invariance, _off_diagonal_squares(correlation_DD)


def vicreg(z_n2D: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Return VICReg's (invariance, variance, covariance) terms, which are equal on all replicas."""
    z_N2D = gather(widened(z_n2D))
    invariance = tf.reduce_mean(tf.square(z_N2D[:, 0] - z_N2D[:, 1]))
    centred_2ND = tf.transpose(z_N2D - tf.reduce_mean(z_N2D, 0), [1, 0, 2])
    degrees = _rows(z_N2D) - 1
    covariance_2DD = tf.matmul(centred_2ND, centred_2ND, transpose_a=True) / degrees
    deviations_2D = tf.sqrt(tf.reduce_sum(tf.square(centred_2ND), 1) / degrees + _VICREG_EPSILON)
    variance = tf.reduce_mean(tf.nn.relu(1 - deviations_2D))
    return invariance, variance, _off_diagonal_squares(covariance_2DD) / z_n2D.shape[2]


def _rows(x: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.shape(x)[0], x.dtype)


def _off_diagonal_squares(matrices: tf.Tensor) -> tf.Tensor:
    zeros = tf.zeros(tf.shape(matrices)[:-1], matrices.dtype)
    return tf.reduce_sum(tf.square(tf.linalg.set_diag(matrices, zeros)))
