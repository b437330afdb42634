"""The graph loader's renderer: a policy's draws applied to pixels, in TensorFlow operations.

Views are float32 planes [N, 3, H, W] on the way, so that arithmetic between channels runs over
contiguous memory. Draws have the leading axes [rows, views].
"""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from framework.augment.operations.base import Box
from framework.augment.operations.crops import Window
from framework.augment.operations.looks import (
    BRIGHTNESS,
    CONTRAST,
    GREY_WEIGHTS,
    HUE,
    LUMA_WEIGHTS,
    SATURATION,
    Color,
)
from framework.augment.operations.mixing import Blend
from framework.augment.policy import Look, Policy

_Step = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]  # views and one amount for each -> views
_KERNELS = {"bilinear": "triangle", "bicubic": "keyscubic"}


class Draws(NamedTuple):
    box: Box
    window: Window | tuple[()]  # () unless the policy is windowed: each tensor costs time per row
    look: Look


def render_batch(policy: Policy, images: tf.Tensor, draws: Draws) -> tf.Tensor:
    """uint8 images of one size [rows, H, W, 1 or 3] -> [rows, *policy.shape], all at once."""
    rows, height, width, channels = images.shape
    box, window, look = draws
    down = _resampling(policy, 0, box, window, height)
    across = _resampling(policy, 1, box, window, width, look.flip)
    planes = tf.cast(tf.transpose(images, (0, 3, 1, 2)), tf.float32)
    views = tf.matmul(down[:, :, None] * (1 / 255), planes[:, None])
    views = tf.reshape(views, (rows, -1, channels * policy.size[0], width))
    views = tf.matmul(views, across, adjoint_b=True)
    views = _clip(tf.reshape(views, (-1, channels, *policy.size)))
    if channels == 1:
        views = tf.concat([views] * 3, axis=1)
    look = tf.nest.map_structure(lambda x: tf.reshape(x, (-1, *x.shape[2:])), look)
    return tf.reshape(_finish(policy, views, look), (rows, *policy.shape))


def render_image(
    policy: Policy, image: tf.Tensor, white: tf.Tensor | float, draws: Draws
) -> tf.Tensor:
    """One image [H, W, 3] with values from 0 to `white` -> `policy.shape`. Draws are [views]."""
    views = []
    for view in range(policy.views or 1):
        top, left, height, width = (side[view] for side in draws.box)
        crop = image[top : top + height, left : left + width]
        pixels = _resize(policy, crop, [side[view] for side in draws.window])
        planes = _clip(tf.transpose(pixels[None], (0, 3, 1, 2)) * (1 / white))
        own = tf.nest.map_structure(lambda x, view=view: x[view : view + 1], draws.look)
        if policy.flip:
            planes = _choose(own.flip, (_keep, _mirror), planes, own.sigma)
        views.append(_finish(policy, planes, own))
    return tf.reshape(tf.concat(views, axis=0), policy.shape)


def partners(column: tf.Tensor) -> tf.Tensor:
    """Rows 1, 0, 3, 2, ... of a batch's column."""
    return tf.gather(column, np.arange(column.shape[0]) ^ 1)


def blend_pairs(images: tf.Tensor, blend: Blend) -> tf.Tensor:
    """Mix images [2n, H, W, C] with their partners."""
    opacity = tf.cast(blend.opacity, tf.float32)[:, None, None, None]
    shares = tf.where(_inside(blend.patch, images.shape[1:3]), opacity, 0.0)
    return images + shares * (partners(images) - images)


def _inside(box: Box, size: Sequence[int]) -> tf.Tensor:
    """Which pixels each box covers: [N, H, W, 1]."""
    y, x = (np.arange(size[axis]) - box[axis][:, None] for axis in (0, 1))
    rows, columns = (y >= 0) & (y < box.height[:, None]), (x >= 0) & (x < box.width[:, None])
    return rows[:, :, None, None] & columns[:, None, :, None]


def _resize(policy: Policy, crop: tf.Tensor, window: Sequence[tf.Tensor]) -> tf.Tensor:
    """One view's window of its box [H, W, 3], unclipped."""
    if window and not policy.padding:  # the whole resized image may be far larger than the view
        top_left, scaled = tf.split(tf.cast(tf.stack(window), tf.float32), 2)
        pixels = tf.raw_ops.ScaleAndTranslate(
            images=crop[None],
            size=policy.size,
            scale=scaled / tf.cast(tf.shape(crop)[:2], tf.float32),
            translation=-top_left,
            kernel_type=_KERNELS[policy.crop.interpolation],
        )
        return tf.reshape(pixels, (*policy.size, 3))
    pixels = tf.image.resize(crop, policy.size, policy.crop.interpolation, antialias=True)
    if window:
        (y, rows), (x, columns) = (_places(policy, axis, window) for axis in (0, 1))
        pixels = tf.gather(tf.gather(pixels, y), x, axis=1) * (rows[:, None] * columns)[..., None]
    return pixels


def _places(
    policy: Policy, axis: int, window: Sequence[tf.Tensor], flip: tf.Tensor | None = None
) -> tuple[tf.Tensor, tf.Tensor]:
    """For each pixel along an axis of the view, its place in the resampled box, and 0 if black."""
    offsets = np.arange(policy.size[axis])
    if flip is not None:
        offsets = tf.where(flip[..., None], offsets[::-1], offsets)
    places, scaled = window[axis][..., None] + offsets, window[2 + axis][..., None]
    shown = (places >= 0) & (places < scaled) | (policy.padding == "reflect")
    period = tf.maximum(2 * scaled - 2, 1)
    return tf.minimum(places % period, -places % period), tf.cast(shown, tf.float32)


def _resampling(
    policy: Policy,
    axis: int,
    box: Box,
    window: Window | tuple[()],
    full: int,
    flip: tf.Tensor | None = None,
) -> tf.Tensor:
    """Pillow's antialiased filter along one axis of each box, as matrices [..., size, full]."""
    start, length = (tf.cast(x, tf.float32)[..., None] for x in box[axis::2])
    size = policy.size[axis]
    if window:
        places, shown = _places(policy, axis, window, flip)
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
    return weights * shown[..., None] if window else weights


def _finish(policy: Policy, views: tf.Tensor, look: Look) -> tf.Tensor:
    """Colour, blur, normalisation and erasing: [N, 3, H, W] -> [N, H, W, channels]."""
    if policy.color:
        views = _distort(views, look.color, policy.color.additive_brightness)
    if policy.blur and policy.blur_radius:
        blur = functools.partial(_blur, radius=policy.blur_radius)
        views = _choose(look.sigma > 0, (_keep, blur), views, look.sigma)
    if policy.channels == 1:
        red, green, blue = tf.split(views, 3, axis=1)
        views = green + LUMA_WEIGHTS[0] * (red - green) + LUMA_WEIGHTS[2] * (blue - green)
    if policy.normalize:
        mean, std = policy.moments[..., None, None]
        views = (views - mean) * (1 / std)
    views = tf.transpose(views, (0, 2, 3, 1))
    return tf.where(_inside(look.hole, policy.size), 0.0, views) if look.hole else views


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
    offsets = np.arange(radius + 1, dtype=np.float32)
    half = tf.exp(-0.5 * tf.square(offsets / sigma[:, 0]))  # [N, 1, radius + 1]
    half /= 2 * tf.reduce_sum(half, axis=-1, keepdims=True) - 1

    def band(size: int) -> tf.Tensor:
        distance = np.abs(np.subtract.outer(*[np.arange(size, dtype=np.int32)] * 2))
        return tf.gather(tf.pad(half, ((0, 0), (0, 0), (0, size))), distance, axis=2)

    bands = {size: band(size) for size in set(views.shape[2:])}
    return _clip(bands[views.shape[2]] @ views @ bands[views.shape[3]])
