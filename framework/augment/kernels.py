"""The host renderer's compiled code: from source pixels to a finished view, within the cache.

A view's bits never depend on its neighbours, or on where it lies in memory.
"""

import contextlib
import inspect
import math
import zlib

import numpy as np
from numba import njit
from numpy import float32 as f32
from numpy import ndarray

from framework.augment import simd
from framework.augment.operations import photometric

_ROWS = 8  # output rows that are resampled together
_SLOTS = 64  # filters that are kept for each axis: small images need the same few again and again

Filter = tuple[ndarray, ndarray, int]  # each output's first source index, its weights, their number

_inner = njit(  # type: ignore[call-overload]
    fastmath={"nnan", "nsz"}, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True
)
_max, _min = simd.extreme("llvm.maxnum.f32"), simd.extreme("llvm.minnum.f32")
_split_rgb, _split_grey = simd.vector_split(3), simd.vector_split(1)
_filter_32, _filter_8, _filter_1 = map(simd.vector_filter, (32, 8, 1))
_filter_pixels = simd.vector_filter(4, _ROWS)  # one pixel's channels, and a lane that is discarded


@_inner
def _filter(
    out: ndarray, o: int, source: ndarray, s: int, step: int, weights: ndarray, w: int, taps: int,
    length: int,
) -> None:  # fmt: skip
    """Filter `length` values. The last vector overlaps the one before it."""
    if length >= 32:
        for block in range((length + 31) // 32):
            i = min(32 * block, length - 32)
            _filter_32(out, o + i, 0, source, s + i, 0, step, weights, w, taps)
    elif length >= 8:
        for block in range((length + 7) // 8):
            i = min(8 * block, length - 8)
            _filter_8(out, o + i, 0, source, s + i, 0, step, weights, w, taps)
    else:
        for i in range(length):
            _filter_1(out, o + i, 0, source, s + i, 0, step, weights, w, taps)


@_inner
def _clip(x: f32) -> f32:
    return _min(_max(x, f32(0)), f32(1))


@_inner
def _resampling(
    length: int, scaled: int, first: int, size: int, reflect: bool, bicubic: bool, gain: float
) -> Filter:
    """Build Pillow's antialiased filter from `length` to `scaled` pixels: `size` from `first`."""
    scale = length / scaled
    shrink = 1 / max(scale, 1.0)
    support = 0.5 if length == scaled else (2.0 if bicubic else 1.0) * max(scale, 1.0)
    taps = min(math.ceil(2 * support), length)
    starts, weights = np.empty(size, np.int64), np.empty(size * taps, f32)
    for i in range(size):
        place, factor = first + i, gain
        if not 0 <= place < scaled:
            period = max(2 * scaled - 2, 1)
            place, factor = min(place % period, -place % period), gain if reflect else 0.0
        centre = (place + 0.5) * scale
        starts[i] = start = min(max(int(centre - support + 0.5), 0), length - taps)
        total = 0.0
        for k in range(taps):
            x = min(abs(start + k + 0.5 - centre) * shrink, 2.0)
            near, far = (1.5 * x - 2.5) * x * x + 1, ((2.5 - 0.5 * x) * x - 4) * x + 2
            weight = (near if x < 1 else far) if bicubic else max(1 - x, 0.0)
            weights[i * taps + k] = weight
            total += weight
        for k in range(taps):
            weights[i * taps + k] *= f32(factor / total)
    return starts, weights, taps


@_inner
def _resample(
    planes: ndarray, out_height: int, size: int, pixels: ndarray, corner: int, stride: int,
    channels: int, width: int, flip: bool, upend: bool, columns: Filter, rows: Filter,
) -> None:  # fmt: skip
    """Resample the box at `pixels[corner]`, unclipped: down the columns, then along the rows."""
    (tops, down, down_taps), (lefts, along, along_taps) = columns, rows
    length = width * channels
    pitch, out_pitch = length + 4, (size + 8) * channels  # with room for the discarded lanes
    tall = np.zeros(_ROWS * pitch, f32)
    done = np.zeros(_ROWS * out_pitch, f32)
    for y in range(0, out_height, _ROWS):
        count = min(_ROWS, out_height - y)
        for row in range(count):
            j = out_height - 1 - y - row if upend else y + row
            s, w = corner + tops[j] * stride, j * down_taps
            _filter(tall, row * pitch, pixels, s, stride, down, w, down_taps, length)
        for x in range(size):
            i = size - 1 - x if flip else x
            o, s, w = x * channels, lefts[i] * channels, i * along_taps
            _filter_pixels(done, o, out_pitch, tall, s, pitch, channels, along, w, along_taps)
        for row in range(count):
            for block in range((size + 7) // 8):
                o, s = (y + row) * size + 8 * block, row * out_pitch + 8 * block * channels
                if channels == 3:
                    _split_rgb(planes, o, planes.shape[1], done, s)
                else:
                    _split_grey(planes, o, planes.shape[1], done, s)


@_inner
def _transpose(plane: ndarray, size: int) -> None:
    for y in range(size):
        for x in range(y):
            a, b = np.uint64(y * size + x), np.uint64(x * size + y)  # no check for a negative index
            plane[a], plane[b] = plane[b], plane[a]


@_inner
def _affine(plane: ndarray, gain: f32, bias: f32) -> None:
    for i in range(len(plane)):
        plane[i] = _clip(plane[i] * gain + bias)


@njit(fastmath={"nnan", "nsz", "reassoc"}, no_cpython_wrapper=True, no_cfunc_wrapper=True)  # type: ignore[call-overload]
def _sum(values: ndarray) -> f32:
    """Sum in vector lanes, and so in an order that depends on the length alone."""
    total = f32(0)
    for i in range(len(values)):
        total += values[i]
    return total


@_inner
def _mean(plane: ndarray) -> float:
    total = 0.0
    for first in range(0, len(plane), 4096):  # few enough for float32
        total += _sum(plane[first : first + 4096])
    return total / len(plane)


@_inner
def _saturate(red: ndarray, green: ndarray, blue: ndarray, factor: f32) -> None:
    """Scaling HSV's S moves every channel away from the largest, until the smallest reaches 0."""
    for i in range(len(red)):
        r, g, b = red[i], green[i], blue[i]
        value = _max(r, _max(g, b))
        gain = _min(factor, value / _max(value - _min(r, _min(g, b)), f32(1e-20)))
        red[i] = _clip(value - (value - r) * gain)
        green[i] = _clip(value - (value - g) * gain)
        blue[i] = _clip(value - (value - b) * gain)


@_inner
def _turn_hue(red: ndarray, green: ndarray, blue: ndarray, sixths: f32) -> None:
    """A sixth of a turn is counted as one chroma, which spares a division."""
    for i in range(len(red)):
        r, g, b = red[i], green[i], blue[i]
        lesser = _min(g, b)
        high, low = _max(r, _max(g, b)), _min(r, lesser)
        chroma = high - low
        # From red, the hue goes half a turn either way: by yellow if green exceeds blue.
        from_red = high - r + abs(g - b) + f32(2) * (lesser - low)
        hue = (from_red if g >= b else -from_red) + sixths * chroma
        hue += f32(6) * chroma if hue < f32(0) else f32(0)
        red[i] = _min(_max(low - chroma + abs(hue - f32(3) * chroma), low), high)
        green[i] = _min(_max(high + chroma - abs(hue - f32(2) * chroma), low), high)
        blue[i] = _min(_max(high + chroma - abs(hue - f32(4) * chroma), low), high)


@_inner
def _to_grey(red: ndarray, green: ndarray, blue: ndarray) -> None:
    r, g, b = photometric.GREY_WEIGHTS
    for i in range(len(red)):
        red[i] = green[i] = blue[i] = f32(r) * red[i] + f32(g) * green[i] + f32(b) * blue[i]


@_inner
def _blur(planes: ndarray, height: int, size: int, sigma: float, radius: int) -> None:
    radius = min(radius, int(5 * sigma))  # the weights beyond add up to less than 1e-5
    taps = 2 * radius + 1
    weights, total = np.empty(taps, f32), 0.0
    for k in range(taps):
        weights[k] = math.exp(-0.5 * ((k - radius) / sigma) ** 2)
        total += weights[k]
    for k in range(taps):
        weights[k] /= total
    pitch = size + radius  # neighbouring rows share the zeros between them
    padded = np.zeros(height * pitch + radius, f32)
    for c in range(3):
        plane = planes[c]
        for y in range(height):
            top, bottom = max(y - radius, 0), min(y + radius + 1, height)
            o, w = radius + y * pitch, top - y + radius
            _filter(padded, o, plane, top * size, size, weights, w, bottom - top, size)
        for y in range(height):
            _filter(
                plane, y * size, padded, y * pitch, np.int64(1), weights, np.int64(0), taps, size
            )


@_inner
def _solarize(plane: ndarray, threshold: f32) -> None:
    for i in range(len(plane)):
        value = _clip(plane[i])
        plane[i] = value if value < threshold else f32(1) - value


@_inner
def _store(
    out: ndarray, red: ndarray, green: ndarray, blue: ndarray, mean: ndarray, inverse_std: ndarray
) -> None:
    r, g, b = mean[0], mean[1], mean[2]
    r_gain, g_gain, b_gain = inverse_std[0], inverse_std[1], inverse_std[2]
    for i in range(len(red)):
        out[3 * i] = (_clip(red[i]) - r) * r_gain
        out[3 * i + 1] = (_clip(green[i]) - g) * g_gain
        out[3 * i + 2] = (_clip(blue[i]) - b) * b_gain


@_inner
def _store_grey(
    out: ndarray, red: ndarray, green: ndarray, blue: ndarray, mean: f32, inverse_std: f32
) -> None:
    r, _, b = photometric.LUMA_WEIGHTS
    for i in range(len(red)):
        grey = green[i] + f32(r) * (red[i] - green[i]) + f32(b) * (blue[i] - green[i])
        out[i] = (_clip(grey) - mean) * inverse_std


@_inner
def _erase(out: ndarray, hole: ndarray, width: int, channels: int) -> None:
    for y in range(hole[0], hole[0] + hole[2]):
        first = (y * width + hole[1]) * channels
        for i in range(first, first + hole[3] * channels):
            out[i] = 0


@njit(nogil=True, fastmath={"nnan", "nsz"}, error_model="numpy")
def render_views(
    out: ndarray,  # [rows, views, height * width * len(mean)]; uint8 cuts fractions off
    first_view: int,  # of `out`, which may hold other views than those that are drawn here
    pixels: ndarray,  # flat
    places: ndarray,  # [rows, 4]: each image's first index in `pixels`, height, width and channels
    boxes: ndarray,  # [rows, views, 8]: the box, then the window
    # [rows, views, 14]: the colour order, flip, jitter, grey, the hole, upend, transpose, solarize
    int_params: ndarray,
    float_params: ndarray,  # [rows, views, 5]: the colour amounts, then sigma
    out_height: int,
    out_width: int,
    gain: float,  # 1 over the source's value for white
    reflect: bool,
    bicubic: bool,
    additive_brightness: bool,
    blur_radius: int,
    solarize_from: float,
    mean: ndarray,
    inverse_std: ndarray,
) -> None:
    area = out_height * out_width
    planes = np.empty((3, area + 24), f32)  # a row's last vector may reach past its end
    red, green, blue = rgb = planes[0, :area], planes[1, :area], planes[2, :area]
    filters = [(np.empty(0, np.int64), np.empty(0, f32), 0)] * (2 * _SLOTS)
    made_for = [(0, 0, 0)] * (2 * _SLOTS)
    for row in range(len(places)):
        first, full_height, full_width, channels = places[row]
        stride = full_width * channels
        beyond = len(pixels) - first - full_height * stride
        if first < 0 or beyond < 0 or abs(channels - 2) != 1:
            raise ValueError("An image lies outside its array.")
        for view in range(boxes.shape[1]):
            box, ints, amount = boxes[row, view], int_params[row, view], float_params[row, view]
            top, left, height, width = box[0], box[1], box[2], box[3]
            spare = min(top, left, full_height - top - height, full_width - left - width)
            shortest = min(height, width, box[6], box[7])
            if min(spare, shortest - 1) < 0:
                raise ValueError("A crop is empty or lies outside its image.")
            corner = first + top * stride + left * channels
            slots = (height + box[4]) % _SLOTS, (width + box[5]) % _SLOTS + _SLOTS
            for axis, slot in enumerate(slots):
                wanted = length, scaled, start = box[2 + axis], box[6 + axis], box[4 + axis]
                if made_for[slot] != wanted:
                    size, factor = (out_width, 1.0) if axis else (out_height, gain)
                    filters[slot] = _resampling(
                        length, scaled, start, size, reflect, bicubic, factor
                    )
                    made_for[slot] = wanted
            _resample(
                planes, out_height, out_width, pixels, corner, stride, channels, width,
                ints[4] != 0, ints[11] != 0, filters[slots[0]], filters[slots[1]],
            )  # fmt: skip
            if ints[12] and out_height == out_width:
                for plane in rgb:
                    _transpose(plane, out_width)
            if ints[5] or ints[6] or amount[4] > 0 or len(mean) == 1:  # else `_store` clips
                for plane in rgb:
                    _affine(plane, f32(1), f32(0))
            for turn in range(4 if ints[5] else 0):
                adjustment = ints[turn]
                by = f32(amount[adjustment])
                if adjustment == photometric.BRIGHTNESS:
                    times, plus = (f32(1), by) if additive_brightness else (by, f32(0))
                    for plane in rgb:
                        _affine(plane, times, plus)
                elif adjustment == photometric.CONTRAST:
                    for plane in rgb:
                        _affine(plane, by, f32(_mean(plane) * (1 - by)))
                elif channels == 1:
                    continue  # grey has no saturation and no hue
                elif adjustment == photometric.SATURATION:
                    _saturate(red, green, blue, by)
                else:
                    _turn_hue(red, green, blue, f32(6) * by)
            if ints[6]:
                _to_grey(red, green, blue)
            if amount[4] > 0:
                _blur(planes, out_height, out_width, amount[4], blur_radius)
            if ints[13]:
                for plane in rgb:
                    _solarize(plane, f32(solarize_from))
            finished = out[row, first_view + view]
            if len(mean) == 3:
                _store(finished, red, green, blue, mean, inverse_std)
            else:
                _store_grey(finished, red, green, blue, mean[0], inverse_std[0])
            if ints[9]:
                _erase(finished, ints[7:], out_width, len(mean))


# Numba caches beside this file, else in the user's cache folder; with neither, it compiles anew.
# It notices changes in this file only, so what else is compiled in goes into the entry's name.
with contextlib.suppress(RuntimeError, OSError):
    _imported = inspect.getsource(simd) + inspect.getsource(photometric)
    render_views.py_func.__qualname__ += f"_{zlib.crc32(_imported.encode()):x}"
    render_views.enable_caching()
