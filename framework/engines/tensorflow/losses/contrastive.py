"""The contrastive losses of SimCLR, MoCo v3, SupCon and CUT."""

import tensorflow as tf

from framework.engines.tensorflow.distributed import gather, replica_count, replica_index
from framework.engines.tensorflow.models.layers import unit, widened

_LARGE = 1e9  # taken from a view's logit against itself


def nt_xent(
    a: tf.Tensor, b: tf.Tensor, temperature: float, normalize: bool = True
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Return (loss, accuracy, entropy) for the projections [n,D] of two views.

    Each is a mean over this replica's n rows, against the N rows of all replicas. The loss adds
    the two directions. Accuracy and entropy are those of picking a row's b among all the b.
    """
    views_n2D = widened(tf.stack([a, b], axis=1))
    dtype = views_n2D.dtype
    if normalize:
        views_n2D = unit(views_n2D)
    a, b = tf.unstack(views_n2D / temperature, 2, axis=1)
    all_a, all_b = tf.unstack(gather(views_n2D), 2, axis=1)

    labels_n = _global_rows(a)
    self_mask_nN = tf.one_hot(labels_n, tf.shape(a)[0] * replica_count(), dtype=dtype) * _LARGE
    ab_nN = _dots(a, all_b)
    logits_a = tf.concat([ab_nN, _dots(a, all_a) - self_mask_nN], axis=1)
    logits_b = tf.concat([_dots(b, all_a), _dots(b, all_b) - self_mask_nN], axis=1)
    cross_entropy = tf.nn.sparse_softmax_cross_entropy_with_logits
    loss = tf.reduce_mean(cross_entropy(labels_n, logits_a) + cross_entropy(labels_n, logits_b))

    predictions_n = tf.argmax(ab_nN, axis=1, output_type=tf.int32)
    accuracy = tf.reduce_mean(tf.cast(tf.equal(predictions_n, labels_n), dtype))
    p_nN = tf.nn.softmax(tf.stop_gradient(ab_nN))
    entropy = -tf.reduce_mean(tf.reduce_sum(p_nN * tf.math.log(p_nN + 1e-8), axis=1))
    return loss, accuracy, entropy


def _dots(rows: tf.Tensor, columns: tf.Tensor) -> tf.Tensor:
    return tf.matmul(rows, columns, transpose_b=True)


def info_nce(
    queries_n2D: tf.Tensor, keys_n2D: tf.Tensor, temperature: float
) -> tuple[tf.Tensor, tf.Tensor]:
    """Return MoCo v3's (loss, accuracy): a query picks its image among the other view's keys.

    The loss adds the two directions, each times 2 * temperature. The keys get no gradient.
    """
    keys_2ND = tf.transpose(gather(unit(tf.stop_gradient(keys_n2D))), [1, 0, 2])[::-1]
    logits_2nN = _dots(tf.transpose(unit(queries_n2D), [1, 0, 2]), keys_2ND) / temperature
    labels_2n = tf.stack([_global_rows(queries_n2D)] * 2)
    errors_2n = tf.nn.sparse_softmax_cross_entropy_with_logits(labels_2n, logits_2nN)
    correct_2n = tf.cast(tf.argmax(logits_2nN, 2, tf.int32) == labels_2n, errors_2n.dtype)
    return 4 * temperature * tf.reduce_mean(errors_2n), tf.reduce_mean(correct_2n)


def supcon_loss(z_n2D: tf.Tensor, labels_n: tf.Tensor, temperature: float) -> tf.Tensor:
    """Return SupCon's loss, with the mean over positives outside the logarithm.

    A view's positives are its image's other view and, unless its label is -1, its class's views.
    """
    anchors_aD = tf.reshape(unit(z_n2D), [-1, z_n2D.shape[2]])
    dtype = anchors_aD.dtype
    # As floats, which every device's collectives take.
    labels_a = tf.reshape(tf.stack([tf.cast(labels_n, dtype)] * 2, axis=1), [-1])
    rows_a1 = _global_rows(anchors_aD)[:, None]
    all_AD, labels_A = tf.split(gather(tf.concat([anchors_aD, labels_a[:, None]], 1)), [-1, 1], 1)
    labels_A, rows_A = labels_A[:, 0], tf.range(tf.shape(all_AD)[0])

    itself_aA = rows_a1 == rows_A
    same_class_aA = (labels_a[:, None] == labels_A) & (labels_A >= 0)
    positives_aA = tf.cast((same_class_aA | (rows_a1 // 2 == rows_A // 2)) & ~itself_aA, dtype)
    logits_aA = _dots(anchors_aD, all_AD) / temperature - tf.cast(itself_aA, dtype) * _LARGE
    errors_a = -tf.reduce_sum(positives_aA * tf.nn.log_softmax(logits_aA), 1)
    return tf.reduce_mean(errors_a / tf.reduce_sum(positives_aA, 1))


def _global_rows(x: tf.Tensor) -> tf.Tensor:
    """Return where this replica's rows lie among those of all replicas."""
    rows = tf.shape(x)[0]
    return tf.range(rows) + replica_index() * rows


def patch_nce(queries: tf.Tensor, keys: tf.Tensor, temperature: float) -> tf.Tensor:
    """Return CUT's loss: each patch [B,P,D] picks its own among the keys of its image."""
    queries, keys = unit(queries), unit(tf.stop_gradient(keys))
    logits = tf.matmul(queries, keys, transpose_b=True) / temperature
    own = tf.reduce_sum(queries * keys, axis=2) / temperature
    return tf.reduce_mean(tf.reduce_logsumexp(logits, axis=2) - own)
