"""All that follows a view's crop: colour, blur, normalising, erasing and mixing.

Views are float32 [N, W, 3, H] on the way. Resampling leaves them so, arithmetic between channels
runs over contiguous memory, and one matrix transpose makes them channels-last.
"""

import functools
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

from framework.augment.operations.boxes import Box
from framework.augment.operations.mixing import Blend
from framework.augment.operations.photometric import GREY_WEIGHTS, LUMA_WEIGHTS, Color
from framework.augment.policy import PhotometricParams, Policy
from framework.data.device_augment import DeviceAugmentFeed, unpacked
from framework.data.feed import MIXED
from framework.engines.tensorflow.input.errors import Columns

_Step = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]  # views and one amount for each -> views
# Puts each view through `steps[choice]`: (choice, steps, views, amounts) -> views.
_Choose = Callable[[tf.Tensor, Sequence[_Step], tf.Tensor, tf.Tensor], tf.Tensor]


def finish(
    policy: Policy, views: tf.Tensor, photometric: PhotometricParams, choose: _Choose
) -> tf.Tensor:
    """Apply all from the colour to erasing: [N, W, 3, H] -> [N, H, W, channels]."""
    if policy.color:
        views = _distort(views, photometric.color, policy.color.additive_brightness, choose)
    if policy.blur and policy.blur.probability and policy.blur_radius:
        blur = functools.partial(_blur, radius=policy.blur_radius)
        views = choose(photometric.sigma > 0, (_keep, blur), views, photometric.sigma)
    if policy.solarize:
        solarize = functools.partial(_solarize, threshold=policy.solarize.threshold)
        views = choose(photometric.solarize, (_keep, solarize), views, photometric.sigma)
    if policy.channels == 1:
        red, green, blue = tf.split(views, 3, axis=2)
        views = green + LUMA_WEIGHTS[0] * (red - green) + LUMA_WEIGHTS[2] * (blue - green)
    if policy.normalize:
        mean, std = policy.moments[..., None]
        views = (views - mean) * (1 / std)
    matrices = tf.reshape(views, (-1, policy.size[1] * policy.channels, policy.size[0]))
    one = views.shape[0] == 1  # which goes faster without its leading axis
    matrices = (
        tf.transpose(tf.squeeze(matrices, 0)) if one else tf.linalg.matrix_transpose(matrices)
    )
    views = tf.reshape(matrices, (-1, *policy.size, policy.channels))
    return (
        tf.where(_inside(photometric.hole, policy.size), 0.0, views) if photometric.hole else views
    )


def turned(policy: Policy, views: tf.Tensor, photometric: PhotometricParams) -> tf.Tensor:
    """Apply what remains of the flips and turns, once left and right are mirrored."""
    unused = photometric.sigma
    if policy.upends:
        views = choose_by_branch(photometric.upend, (_keep, _upend), views, unused)
    if policy.transposes:
        views = choose_by_branch(photometric.transpose, (_keep, _transpose), views, unused)
    return views


def _distort(views: tf.Tensor, color: Color, additive: bool, choose: _Choose) -> tf.Tensor:
    steps = [_add if additive else _multiply, _contrast, _saturation, _hue, _keep]
    kinds = tf.where(color.jitter[:, None], color.order, 4)
    amounts = tf.gather(color.amounts, color.order, batch_dims=1)
    for turn in range(4):
        views = choose(kinds[:, turn], steps, views, amounts[:, turn])
    return choose(color.grey, (_keep, _grey), views, amounts[:, 0])


def choose_by_branch(
    choice: tf.Tensor, steps: Sequence[_Step], views: tf.Tensor, amounts: tf.Tensor
) -> tf.Tensor:
    """Compute only the step that each view chose, as suits the host."""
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


def choose_by_mask(
    choice: tf.Tensor, steps: Sequence[_Step], views: tf.Tensor, amounts: tf.Tensor
) -> tf.Tensor:
    """Compute every step for every view, so that no shape depends on a draw."""
    choice, amounts = (x[:, None, None, None] for x in (tf.cast(choice, tf.int32), amounts))
    result = views
    for index, step in enumerate(steps):
        result = tf.where(choice == index, step(views, amounts), result)
    return result


def clip(views: tf.Tensor, low: float = 0.0, high: float = 1.0) -> tf.Tensor:
    return tf.raw_ops.ClipByValue(t=views, clip_value_min=low, clip_value_max=high)


def _keep(views: tf.Tensor, _: tf.Tensor) -> tf.Tensor:
    return views


def _upend(views: tf.Tensor, _: tf.Tensor) -> tf.Tensor:
    return tf.reverse(views, [3])


def _transpose(views: tf.Tensor, _: tf.Tensor) -> tf.Tensor:
    return tf.transpose(views, (0, 3, 2, 1))


def _solarize(views: tf.Tensor, _: tf.Tensor, threshold: float) -> tf.Tensor:
    return tf.where(views < threshold, views, 1 - views)


def _add(views: tf.Tensor, amount: tf.Tensor) -> tf.Tensor:
    return clip(views + amount)


def _multiply(views: tf.Tensor, factor: tf.Tensor) -> tf.Tensor:
    return clip(views * factor)


def _contrast(views: tf.Tensor, factor: tf.Tensor) -> tf.Tensor:
    mean = tf.reduce_mean(tf.reduce_mean(views, 1, keepdims=True), 3, keepdims=True)
    return clip(views * factor + mean * (1 - factor))


def _value_and_chroma(channels: Sequence[tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]:
    value = functools.reduce(tf.maximum, channels)
    return value, tf.maximum(value - functools.reduce(tf.minimum, channels), 1e-20)


def _saturation(views: tf.Tensor, factor: tf.Tensor) -> tf.Tensor:
    """Scale HSV's S, which moves each channel away from V, until the lowest reaches 0."""
    channels = tf.split(views, 3, axis=2)
    value, chroma = _value_and_chroma(channels)
    factor = tf.minimum(value / chroma, factor)
    return tf.concat([tf.nn.relu(value - (value - x) * factor) for x in channels], axis=2)


def _hue(views: tf.Tensor, turns: tf.Tensor) -> tf.Tensor:
    red, green, blue = channels = tf.split(views, 3, axis=2)
    value, chroma = _value_and_chroma(channels)
    # From red, the hue goes half a turn either way: by yellow if green exceeds blue.
    beyond = tf.nn.relu(tf.minimum(green, blue) - red)
    from_red = tf.add_n([value - red, tf.abs(lean := green - blue), beyond, beyond]) / chroma
    hue = tf.where(lean >= 0, from_red, -from_red) + 6 * turns  # in sixths, from -6 to 6
    hue = tf.where(hue < 0, hue + 6, hue)
    shares = tf.abs(hue - 3) - 2, 1 - tf.abs(hue - 2), 1 - tf.abs(hue - 4)  # 0 at the highest
    planes = [value + chroma * clip(share, -1.0, 0.0) for share in shares]
    return tf.nn.relu(tf.concat(planes, axis=2))


def _grey(views: tf.Tensor, _: tf.Tensor) -> tf.Tensor:
    channels = tf.split(views, 3, axis=2)
    grey = tf.add_n([x * weight for x, weight in zip(channels, GREY_WEIGHTS, strict=True)])
    return tf.concat([grey] * 3, axis=2)


def _blur(views: tf.Tensor, sigma: tf.Tensor, radius: int) -> tf.Tensor:
    """Blur by two products with a band matrix, which on a CPU beat a depthwise convolution."""
    offsets, (width, _, height) = np.arange(radius + 1, dtype=np.float32), views.shape[1:]
    half = tf.exp(-0.5 * tf.square(offsets / tf.maximum(sigma[:, 0, 0], 1e-3)))  # [N, radius + 1]
    half /= 2 * tf.reduce_sum(half, axis=-1, keepdims=True) - 1

    def band(size: int) -> tf.Tensor:
        distance = np.abs(np.subtract.outer(*[np.arange(size, dtype=np.int32)] * 2))
        return tf.gather(tf.pad(half, ((0, 0), (0, size))), distance, axis=1)

    bands = {size: band(size) for size in {width, height}}
    views = bands[width] @ tf.reshape(views, (-1, width, 3 * height))
    views = tf.reshape(views, (-1, width * 3, height)) @ bands[height]
    return clip(tf.reshape(views, (-1, width, 3, height)))


def partners(column: tf.Tensor) -> tf.Tensor:
    """Return rows 1, 0, 3, 2, ... of a batch's column."""
    return tf.gather(column, np.arange(column.shape[0]) ^ 1)


def mixed_columns(batch: Columns, blend: Blend) -> Columns:
    """Return what `Mix` adds to a batch."""
    theirs = {f"mix_{name}": partners(batch[name]) for name in MIXED if name in batch}
    return theirs | {"mix_weight": tf.cast(blend.weight, tf.float32)}


def blend_pairs(images: tf.Tensor, blend: Blend) -> tf.Tensor:
    """Mix images [2n, H, W, C] with their partners."""
    opacity = tf.cast(blend.opacity, tf.float32)[:, None, None, None]
    shares = tf.where(_inside(blend.patch, images.shape[1:3]), opacity, 0.0)
    return images + shares * (partners(images) - images)


def _inside(box: Box, size: Sequence[int]) -> tf.Tensor:
    """Return a mask of the pixels that each box covers: [N, H, W, 1]."""
    y, x = (np.arange(size[axis], dtype=box.top.dtype.name) - box[axis][:, None] for axis in (0, 1))
    rows, columns = (y >= 0) & (y < box.height[:, None]), (x >= 0) & (x < box.width[:, None])
    return rows[:, :, None, None] & columns[:, None, :, None]


def finished(feed: DeviceAugmentFeed, batch: Columns) -> Columns:
    """Finish the views of `loader.finish=device`, in static shapes, which XLA compiles."""
    batch = dict(batch)
    for name, entries in feed.entries.items():
        parts = []
        for entry in entries:
            policy, drawn = entry.feed.policy, map(batch.pop, entry.params)
            params, blend = unpacked(policy, *(tf.reshape(x, (-1, x.shape[-1])) for x in drawn))
            sent = batch[name][:, entry.views] if len(entries) > 1 else batch[name]
            views = tf.cast(tf.reshape(sent, (-1, *policy.size, 3)), tf.float32) / 255
            views = finish(policy, tf.transpose(views, (0, 2, 3, 1)), params, choose_by_mask)
            if blend:
                views = blend_pairs(views, blend)
                batch |= mixed_columns(batch, blend)
            parts.append(tf.reshape(views, (-1, *policy.shape)))
        batch[name] = stacked(parts)
    return batch


def stacked(entries: Sequence[tf.Tensor]) -> tf.Tensor:
    """Join the entries' views [..., V, H, W, C] of one column."""
    return entries[0] if len(entries) == 1 else tf.concat(entries, axis=-4)
