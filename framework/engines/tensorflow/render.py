"""The graph loader's renderer: a policy's draws applied to pixels, in TensorFlow operations.

Views are float32 planes [N, 3, S, S] on the way, so that arithmetic between channels runs over
contiguous memory. Boxes and looks have the leading axes [rows, views].
"""

import functools
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

from framework.augment.operations.base import Box
from framework.augment.operations.looks import (
    BRIGHTNESS,
    CONTRAST,
    GREY_WEIGHTS,
    HUE,
    SATURATION,
    Color,
)
from framework.augment.policy import Look, Policy

_Step = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]  # views and one amount for each -> views


def render_batch(policy: Policy, images: tf.Tensor, box: Box, look: Look) -> tf.Tensor:
    """uint8 images of one size [rows, H, W, 1 or 3] -> [rows, *policy.shape], all at once."""
    rows, height, width, channels = images.shape
    size = policy.size[0]
    down = _resampling(policy, box.top, box.height, height)
    across = _resampling(policy, box.left, box.width, width, look.flip)
    planes = tf.cast(tf.transpose(images, (0, 3, 1, 2)), tf.float32)
    views = tf.matmul(down[:, :, None] * (1 / 255), planes[:, None])
    views = tf.matmul(tf.reshape(views, (rows, -1, channels * size, width)), across, adjoint_b=True)
    views = _clip(tf.reshape(views, (-1, channels, size, size)))
    if channels == 1:
        views = tf.concat([views] * 3, axis=1)
    look = tf.nest.map_structure(lambda x: tf.reshape(x, (-1, *x.shape[2:])), look)
    return tf.reshape(_finish(policy, views, look), (rows, *policy.shape))


def render_image(
    policy: Policy, image: tf.Tensor, white: tf.Tensor | float, box: Box, look: Look
) -> tf.Tensor:
    """One image [H, W, 3] with values from 0 to `white` -> `policy.shape`. Draws are [views]."""
    size, views = policy.size[0], []
    for view in range(policy.views or 1):
        top, left, height, width = (side[view] for side in box)
        crop = image[top : top + height, left : left + width]
        pixels = tf.image.resize(crop, (size, size), policy.crop.interpolation, antialias=True)
        planes = _clip(tf.transpose(pixels[None], (0, 3, 1, 2)) * (1 / white))
        own = tf.nest.map_structure(lambda x, view=view: x[view : view + 1], look)
        if policy.flip:
            planes = _choose(own.flip, (_keep, _mirror), planes, own.sigma)
        views.append(_finish(policy, planes, own))
    return tf.reshape(tf.concat(views, axis=0), policy.shape)


def _resampling(
    policy: Policy, start: tf.Tensor, length: tf.Tensor, full: int, flip: tf.Tensor | None = None
) -> tf.Tensor:
    """Pillow's antialiased filter along one axis of each box, as matrices [..., S, full]."""
    size = policy.size[0]
    start, length = (tf.cast(x, tf.float32)[..., None] for x in (start, length))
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
    return weights / tf.reduce_sum(weights, axis=-1, keepdims=True)


def _finish(policy: Policy, views: tf.Tensor, look: Look) -> tf.Tensor:
    """Colour, blur and normalisation: [N, 3, S, S] -> [N, S, S, 3]."""
    if policy.color:
        views = _distort(views, look.color, policy.color.additive_brightness)
    if policy.blur and policy.blur_radius:
        blur = functools.partial(_blur, radius=policy.blur_radius)
        views = _choose(look.sigma > 0, (_keep, blur), views, look.sigma)
    if policy.normalize:
        moments = np.array([policy.normalize.mean, policy.normalize.std], np.float32)
        mean, std = moments[..., None, None]
        views = (views - mean) * (1 / std)
    return tf.transpose(views, (0, 2, 3, 1))


def _distort(views: tf.Tensor, color: Color, additive: bool) -> tf.Tensor:
    adjustments = {
        BRIGHTNESS: _add if additive else _multiply,
        CONTRAST: _contrast,
        SATURATION: _saturation,
        HUE: _hue,
    }
    steps = [*(adjustments[kind] for kind in range(4)), _keep]
    kinds = tf.where(color.jitter[:, None], color.order, 4)
    amounts = tf.gather(color.amounts, color.order, batch_dims=1)
    for turn in range(4):
        views = _choose(kinds[:, turn], steps, views, amounts[:, turn])
    return _choose(color.grey, (_keep, _grey), views, amounts[:, 0])


def _choose(
    choice: tf.Tensor, steps: Sequence[_Step], views: tf.Tensor, amounts: tf.Tensor
) -> tf.Tensor:
    """Put each view through `steps[choice]` and no other."""
    choice = tf.cast(choice, tf.int32)
    amounts = tf.cast(amounts, tf.float32)[:, None, None, None]
    if choice.shape[0] == 1:
        branches = [functools.partial(step, views, amounts) for step in steps]
        return tf.ensure_shape(tf.switch_case(choice[0], branches), views.shape)
    groups = tf.dynamic_partition(tf.range(choice.shape[0]), choice, len(steps))
    results = [
        step(tf.gather(views, group), tf.gather(amounts, group))
        for step, group in zip(steps, groups, strict=True)
    ]
    return tf.ensure_shape(tf.dynamic_stitch(groups, results), views.shape)


def _clip(views: tf.Tensor) -> tf.Tensor:
    return tf.raw_ops.ClipByValue(t=views, clip_value_min=0.0, clip_value_max=1.0)


def _keep(views: tf.Tensor, _: tf.Tensor) -> tf.Tensor:
    return views


def _mirror(views: tf.Tensor, _: tf.Tensor) -> tf.Tensor:
    return tf.reverse(views, axis=[3])


def _add(views: tf.Tensor, amount: tf.Tensor) -> tf.Tensor:
    return _clip(views + amount)


def _multiply(views: tf.Tensor, factor: tf.Tensor) -> tf.Tensor:
    return _clip(views * factor)


def _contrast(views: tf.Tensor, factor: tf.Tensor) -> tf.Tensor:
    return _clip(views * factor + tf.reduce_mean(views, (2, 3), keepdims=True) * (1 - factor))


def _value_and_chroma(channels: Sequence[tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]:
    value = functools.reduce(tf.maximum, channels)
    return value, tf.maximum(value - functools.reduce(tf.minimum, channels), 1e-20)


def _saturation(views: tf.Tensor, factor: tf.Tensor) -> tf.Tensor:
    """Scaling HSV's S moves each channel away from V, until the lowest reaches 0."""
    channels = tf.split(views, 3, axis=1)
    value, chroma = _value_and_chroma(channels)
    factor = tf.minimum(value / chroma, factor)
    return _clip(tf.concat([value - (value - x) * factor for x in channels], axis=1))


def _hue(views: tf.Tensor, turns: tf.Tensor) -> tf.Tensor:
    red, green, blue = channels = tf.split(views, 3, axis=1)
    value, chroma = _value_and_chroma(channels)
    # From red, the hue goes half a turn either way: by yellow if green exceeds blue.
    from_red = (value - red + tf.abs(green - blue)) / chroma
    from_red += tf.nn.relu(tf.minimum(green, blue) - red) * 2 / chroma
    hue = tf.where(green >= blue, from_red, -from_red) * (1 / 6) + turns
    planes = []
    for primary in (0, 1 / 3, 2 / 3):
        away = hue - primary
        away = tf.abs(away - tf.math.rint(away))
        planes.append(value - chroma * _clip(away * 6 - 1))
    return _clip(tf.concat(planes, axis=1))


def _grey(views: tf.Tensor, _: tf.Tensor) -> tf.Tensor:
    channels = tf.split(views, 3, axis=1)
    grey = tf.add_n([x * weight for x, weight in zip(channels, GREY_WEIGHTS, strict=True)])
    return tf.concat([grey] * 3, axis=1)


def _blur(views: tf.Tensor, sigma: tf.Tensor, radius: int) -> tf.Tensor:
    """Two products with a band matrix, which on a CPU beat a depthwise convolution."""
    size = views.shape[-1]
    offsets = np.arange(radius + 1, dtype=np.float32)
    half = tf.exp(-0.5 * tf.square(offsets / sigma[:, 0]))  # [N, 1, radius + 1]
    half /= 2 * tf.reduce_sum(half, axis=-1, keepdims=True) - 1
    distance = np.abs(np.subtract.outer(*[np.arange(size, dtype=np.int32)] * 2))
    band = tf.gather(tf.pad(half, ((0, 0), (0, 0), (0, size))), distance, axis=2)
    return _clip(band @ views @ band)
