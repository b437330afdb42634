"""The array functions of the sample order and the draws, as TensorFlow operations."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from framework.rng.namespace import Array, ArrayNamespace


def _integers(x: Any) -> Array:
    return tf.cast(x, tf.int64) if tf.is_tensor(x) else tf.constant(np.asarray(x, np.int64))


def _reals(x: Any) -> Array:
    return tf.cast(x, tf.float64) if tf.is_tensor(x) else tf.constant(np.asarray(x, np.float64))


def _if_all(condition: Array, then: Array, otherwise: Callable[[], Array]) -> Array:
    return tf.cond(tf.reduce_all(condition), lambda: then, otherwise)


TENSORFLOW = ArrayNamespace(
    integers=_integers,
    reals=_reals,
    bitwise_and=tf.bitwise.bitwise_and,
    bitwise_xor=tf.bitwise.bitwise_xor,
    right_shift=tf.bitwise.right_shift,
    minimum=tf.minimum,
    maximum=tf.maximum,
    where=tf.where,
    round=tf.math.rint,
    sqrt=tf.sqrt,
    exp=tf.exp,
    smallest=lambda x: tf.reduce_min(x, axis=-1),
    sort=tf.sort,
    take=lambda table, index: tf.gather(_integers(table), index),
    if_all=_if_all,
    condensed=lambda x: x,
)
