"""The graph loader's renderer: a policy's draws applied to pixels, in TensorFlow operations.

Draws have the leading axes [rows, views].
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from framework.augment.operations.boxes import Box
from framework.augment.operations.crops import Window
from framework.augment.policy import PhotometricParams, Policy
from framework.engines.tensorflow.input.photometric import choose_by_branch, clip, finish, turned

_KERNELS = {"bilinear": "triangle", "bicubic": "keyscubic"}


class Draws(NamedTuple):
    box: Box
    window: Window | tuple[()]  # () unless the policy is windowed: each tensor costs time per row
    photometric: PhotometricParams


def render_batch(policy: Policy, images: tf.Tensor, draws: Draws) -> tf.Tensor:
    """Render uint8 images of one size [rows, H, W, 1 or 3] to [rows, *policy.shape] at once."""
    rows, height, width, channels = images.shape
    box, window, photometric = draws
    down = _resampling(policy, 0, box, window, height)
    across = _resampling(policy, 1, box, window, width, photometric.flip)
    pixels = tf.cast(tf.reshape(images, (rows, 1, height, -1)), tf.float32)
    views = tf.matmul(pixels, down * (1 / 255), adjoint_a=True, adjoint_b=True)
    views = across @ tf.reshape(views, (rows, -1, width, channels * policy.size[0]))
    views = clip(tf.reshape(views, (-1, policy.size[1], channels, policy.size[0])))
    if channels == 1:
        views = tf.concat([views] * 3, axis=2)
    photometric = tf.nest.map_structure(lambda x: tf.reshape(x, (-1, *x.shape[2:])), photometric)
    return tf.reshape(_finished(policy, views, photometric), (rows, *policy.shape))


def render_image(
    policy: Policy, image: tf.Tensor, white: tf.Tensor | float, draws: Draws
) -> tf.Tensor:
    """Render one image [H, W, 3], from 0 to `white`, to `policy.shape`. Draws are [views]."""
    views = []
    for view in range(policy.views or 1):
        top, left, height, width = (side[view] for side in draws.box)
        crop = image[top : top + height, left : left + width]
        own = tf.nest.map_structure(lambda x, view=view: x[view : view + 1], draws.photometric)
        pixels = _resize(policy, crop, [side[view] for side in draws.window])
        if policy.flip or policy.transposes:
            pixels = tf.cond(own.flip[0], lambda x=pixels: tf.reverse(x, [0]), lambda x=pixels: x)
        pixels = tf.reshape(pixels, (1, policy.size[1], 3, policy.size[0]))
        views.append(_finished(policy, clip(pixels * (1 / white)), own))
    return tf.reshape(tf.concat(views, axis=0), policy.shape)


def _finished(policy: Policy, views: tf.Tensor, photometric: PhotometricParams) -> tf.Tensor:
    views = finish(policy, turned(policy, views, photometric), photometric, choose_by_branch)
    return tf.cast(views * 255 + 0.5, tf.uint8) if policy.dtype == np.uint8 else views


def _resize(policy: Policy, crop: tf.Tensor, window: Sequence[tf.Tensor]) -> tf.Tensor:
    """Resample one view's window of its box [H, W, 3], unclipped, to [w, 3 * h].

    TensorFlow filters down columns with vector instructions, and along rows without. So both axes
    are filtered as columns, with a transpose between.
    """
    height, width, _ = tf.unstack(tf.shape(crop))
    tall = _filter_columns(policy, 0, tf.reshape(crop, (height, -1)), window)
    return _filter_columns(policy, 1, tf.reshape(tf.transpose(tall), (width, -1)), window)


def _filter_columns(
    policy: Policy, axis: int, pixels: tf.Tensor, window: Sequence[tf.Tensor]
) -> tf.Tensor:
    """Resample [length, values] to [the view's size along `axis`, values]."""
    size, first, scaled = policy.size[axis], 0.0, float(policy.size[axis])
    if window and not policy.padding:  # the whole resized image may be far larger than the view
        first, scaled = (tf.cast(x, tf.float32) for x in window[axis::2])
    pixels = tf.raw_ops.ScaleAndTranslate(
        images=pixels[None, :, None],
        size=(size, 1),
        scale=(scaled / tf.cast(tf.shape(pixels)[0], tf.float32), 1.0),
        translation=(-first, 0.0),
        kernel_type=_KERNELS[policy.crop.interpolation],
    )
    pixels = tf.reshape(pixels, (size, -1))
    if not policy.padding:
        return pixels
    places, visible = _places(policy, axis, window)
    return tf.gather(pixels, places) * visible[:, None]


def _places(
    policy: Policy, axis: int, window: Sequence[tf.Tensor], flip: tf.Tensor | None = None
) -> tuple[tf.Tensor, tf.Tensor]:
    """Return each pixel's place in the resampled box along an axis, and a mask: 0 if black."""
    offsets = np.arange(policy.size[axis])
    if flip is not None:
        offsets = tf.where(flip[..., None], offsets[::-1], offsets)
    places, scaled = window[axis][..., None] + offsets, window[2 + axis][..., None]
    visible = (places >= 0) & (places < scaled) | (policy.padding == "reflect")
    period = tf.maximum(2 * scaled - 2, 1)
    return tf.minimum(places % period, -places % period), tf.cast(visible, tf.float32)


def _resampling(
    policy: Policy,
    axis: int,
    box: Box,
    window: Window | tuple[()],
    full: int,
    flip: tf.Tensor | None = None,
) -> tf.Tensor:
    """Return Pillow's antialiased filter along an axis of each box, as [..., size, full]."""
    start, length = (tf.cast(x, tf.float32)[..., None] for x in box[axis::2])
    size = policy.size[axis]
    if window:
        places, visible = _places(policy, axis, window, flip)
        size = tf.cast(window[2 + axis], tf.float32)[..., None]
        centers = (tf.cast(places, tf.float32) + 0.5) / size
    else:
        centers = (np.arange(size, dtype=np.float32) + 0.5) / size
        if flip is not None:
            centers = tf.where(flip[..., None], centers[::-1], centers)
    sources = np.arange(full, dtype=np.float32) + 0.5 - start
    squeeze = tf.minimum(size / length, 1.0)
    sources = tf.where((sources > 0) & (sources < length), sources * squeeze, -2.0)  # out of reach
    d = tf.abs(sources[..., None, :] - (centers * length * squeeze)[..., None])
    if policy.crop.interpolation == "bilinear":
        weights = tf.nn.relu(1 - d)
    else:  # Keys's cubic with a = -0.5, as a sum of truncated powers
        near, far = tf.nn.relu(1 - d), tf.nn.relu(2 - d)
        weights = tf.square(far) * (far - 1) * 0.5 + tf.square(near) * (1 - 2 * near)
    weights /= tf.reduce_sum(weights, axis=-1, keepdims=True)
    return weights * visible[..., None] if window else weights
