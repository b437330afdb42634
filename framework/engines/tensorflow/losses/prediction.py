"""The losses of predicting a target that gets no gradient."""

import numpy as np
import tensorflow as tf

from framework.engines.tensorflow.distributed import gather
from framework.engines.tensorflow.models.layers import unit, widened
from framework.evaluation.reconstruction import PATCH_EPSILON


def normalized_error(predictions: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
    """Return the mean squared distance of L2-normalised vectors [...,D]: 2 - 2 * their cosine."""
    errors = tf.square(unit(predictions) - unit(tf.stop_gradient(targets)))
    return tf.reduce_mean(tf.reduce_sum(errors, -1))


def dino_loss(
    student_nVK: tf.Tensor,
    teacher_nGK: tf.Tensor,
    center_K: tf.Tensor,
    student_temperature: float,
    teacher_temperature: float | tf.Tensor,
) -> tuple[tf.Tensor, tf.Tensor]:
    """Return (loss, the teacher's entropy), from logits. The teacher saw the first G of V views.

    The loss is the mean cross-entropy over the pairs of different views.
    """
    centred_nGK = widened(tf.stop_gradient(teacher_nGK)) - center_K
    log_p_nGK = tf.nn.log_softmax(centred_nGK / teacher_temperature)
    log_q_nVK = tf.nn.log_softmax(widened(student_nVK) / student_temperature)
    p_nGK = tf.exp(log_p_nGK)
    cross_entropy_GV = -tf.reduce_mean(tf.matmul(p_nGK, log_q_nVK, transpose_b=True), 0)
    different_GV = 1 - np.eye(*cross_entropy_GV.shape)
    loss = tf.reduce_sum(cross_entropy_GV * different_GV) / different_GV.sum()
    return loss, -tf.reduce_mean(tf.reduce_sum(p_nGK * log_p_nGK, 2))


def sinkhorn_center(
    teacher_nGK: tf.Tensor, temperature: float | tf.Tensor, rounds: int
) -> tf.Tensor:
    """Return the centre with which the global batch uses all prototypes alike, as in DINOv2."""
    teacher_NK = tf.reshape(widened(tf.stop_gradient(teacher_nGK)), [-1, teacher_nGK.shape[2]])
    logits_NK = balanced_NK = teacher_NK / temperature
    for _ in range(rounds):
        center_K = tf.reduce_logsumexp(gather(tf.reduce_logsumexp(balanced_NK, 0, True)), 0)
        balanced_NK = logits_NK - tf.reduce_logsumexp(logits_NK - center_K, 1, True)
    return temperature * center_K


def patch_error(predicted: tf.Tensor, patches: tf.Tensor, normalize: bool) -> tf.Tensor:
    """Return MAE's mean squared error on patches [...,values], each standardised if `normalize`."""
    predicted = widened(predicted)
    patches = tf.cast(patches, predicted.dtype)
    if normalize:
        patches -= tf.reduce_mean(patches, -1, keepdims=True)
        variance = tf.reduce_sum(tf.square(patches), -1, keepdims=True) / (patches.shape[-1] - 1)
        patches *= tf.math.rsqrt(variance + PATCH_EPSILON)
    return tf.reduce_mean(tf.square(predicted - patches))
