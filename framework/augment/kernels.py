"""The host renderer's compiled code: from source pixels to a finished view, within the cache.

It is one file because Numba's disk cache notices changes only in the entry point's own file.
The compiler may not reorder arithmetic, so a view's bits never depend on its neighbours.
"""

import contextlib
import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy import float32 as f32
from numpy import ndarray

from framework.augment.operations import BRIGHTNESS, CONTRAST, GREY_WEIGHTS, SATURATION

_ROWS = 4  # output rows that are resampled together

_inner = njit(
    fastmath={"nnan", "nsz"}, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True
)


def _vector_filter(lanes: int, rows: int = 1) -> Any:
    """Machine code for `out[o + i] = sum(weights[w + k] * source[s + k * step + i] for k < taps)`.

    `i` runs over one vector of `lanes`. This is done for `rows` rows at once, which lie
    `out_pitch` and `pitch` apart. Left to itself, the compiler would keep the sums in memory.
    """
    vector = ir.VectorType(ir.FloatType(), lanes)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        out, o, out_pitch, source, s, pitch, step, weights, w, taps = (
            context.make_array(kind)(context, builder, value).data
            if isinstance(kind, types.Array)
            else value
            for kind, value in zip(signature.args, arguments, strict=True)
        )

        def address(array: Any, start: Any, row: int, apart: Any) -> Any:
            first = builder.gep(array, [builder.add(start, builder.mul(apart, apart.type(row)))])
            element = context.get_data_type(signature.args[0 if array is out else 3].dtype)
            return builder.bitcast(first, ir.VectorType(element, lanes).as_pointer())

        multiply_add = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{lanes}f32"
        )
        sums = [cgutils.alloca_once_value(builder, vector(None)) for _ in range(rows)]
        with cgutils.for_range(builder, taps) as loop:
            weight = builder.load(builder.gep(weights, [builder.add(w, loop.index)]))
            weight = builder.insert_element(vector(None), weight, ir.IntType(32)(0))
            everywhere = ir.VectorType(ir.IntType(32), lanes)(None)
            weight = builder.shuffle_vector(weight, weight, everywhere)
            start = builder.add(s, builder.mul(loop.index, step))
            for row, total in enumerate(sums):
                values = builder.load(address(source, start, row, pitch), align=1)
                if values.type != vector:
                    values = builder.uitofp(values, vector)
                added = builder.call(multiply_add, [weight, values, builder.load(total)])
                builder.store(added, total)
        for row, total in enumerate(sums):
            builder.store(builder.load(total), address(out, o, row, out_pitch), align=1)
        return context.get_dummy_value()

    def typer(  # type: ignore[no-untyped-def]
        context, out, o, out_pitch, source, s, pitch, step, weights, w, taps  # noqa: ANN001
    ) -> Any:  # fmt: skip
        n = types.intp
        return types.void(out, n, n, source, n, n, n, weights, n, n), generate

    return intrinsic(typer)


_filter_32, _filter_8, _filter_1 = _vector_filter(32), _vector_filter(8), _vector_filter(1)
_filter_pixels = _vector_filter(4, _ROWS)  # one pixel's channels, and a lane that is discarded


@_inner
def _filter(
    out: ndarray, o: int, source: ndarray, s: int, step: int, weights: ndarray, w: int, taps: int,
    length: int,
) -> None:  # fmt: skip
    """The filter above along `length` values. The last vector overlaps the one before it."""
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
    x = x if x > f32(0) else f32(0)
    return x if x < f32(1) else f32(1)


@_inner
def _resampling(length: int, size: int, bicubic: bool, gain: float) -> tuple[ndarray, ndarray, int]:
    """Pillow's antialiased filter: each output's first source index and its `taps` weights."""
    scale = length / size
    shrink = 1 / max(scale, 1.0)
    support = (2.0 if bicubic else 1.0) * max(scale, 1.0)
    taps = min(math.ceil(2 * support), length)
    starts, weights = np.empty(size, np.int64), np.empty(size * taps, f32)
    for i in range(size):
        centre = (i + 0.5) * scale
        starts[i] = start = min(max(int(centre - support + 0.5), 0), length - taps)
        total = 0.0
        for k in range(taps):
            x = min(abs(start + k + 0.5 - centre) * shrink, 2.0)
            near, far = (1.5 * x - 2.5) * x * x + 1, ((2.5 - 0.5 * x) * x - 4) * x + 2
            weight = (near if x < 1 else far) if bicubic else max(1 - x, 0.0)
            weights[i * taps + k] = weight
            total += weight
        for k in range(taps):
            weights[i * taps + k] *= f32(gain / total)
    return starts, weights, taps


@_inner
def _resample(
    planes: ndarray, size: int, pixels: ndarray, corner: int, stride: int, channels: int,
    height: int, width: int, flip: bool, bicubic: bool, gain: float,
) -> None:  # fmt: skip
    """The box that begins at `pixels[corner]`, unclipped: down the columns, then along the rows."""
    tops, down, down_taps = _resampling(height, size, bicubic, gain)
    lefts, along, along_taps = _resampling(width, size, bicubic, 1.0)
    length = width * channels
    pitch, out_pitch = length + 4, size * channels + 4  # with room for the discarded lanes
    tall = np.zeros(_ROWS * pitch, f32)
    done = np.empty(_ROWS * out_pitch, f32)
    for y in range(0, size, _ROWS):
        rows = min(_ROWS, size - y)
        for row in range(rows):
            s, w = corner + tops[y + row] * stride, (y + row) * down_taps
            _filter(tall, row * pitch, pixels, s, stride, down, w, down_taps, length)
        for x in range(size):
            i = size - 1 - x if flip else x
            o, s, w = x * channels, lefts[i] * channels, i * along_taps
            _filter_pixels(done, o, out_pitch, tall, s, pitch, channels, along, w, along_taps)
        for row in range(rows):
            # Unsigned indices spare the test for negative ones, which would rule out SIMD.
            s, o = max(row * out_pitch, 0), max((y + row) * size, 0)
            if channels == 3:
                for x in range(size):
                    for c in range(3):
                        planes[c, np.uint64(o + x)] = _clip(done[np.uint64(s + 3 * x + c)])
            else:
                for c in range(3):
                    for x in range(size):
                        planes[c, np.uint64(o + x)] = _clip(done[np.uint64(s + x)])


@_inner
def _affine(plane: ndarray, gain: f32, bias: f32) -> None:
    for i in range(len(plane)):
        plane[i] = _clip(plane[i] * gain + bias)


@_inner
def _mean(plane: ndarray) -> float:
    sums, whole = np.zeros(32, f32), len(plane) // 32
    for block in range(whole):
        for i in range(32):
            sums[i] += plane[32 * block + i]
    total = 0.0
    for i in range(32):
        total += sums[i]
    for i in range(32 * whole, len(plane)):
        total += plane[i]
    return total / len(plane)


@_inner
def _saturate(red: ndarray, green: ndarray, blue: ndarray, factor: f32) -> None:
    """Scaling HSV's S moves every channel away from the largest, until the smallest reaches 0."""
    for i in range(len(red)):
        r, g, b = red[i], green[i], blue[i]
        value = max(r, g, b)
        gain = min(factor, value / max(value - min(r, g, b), f32(1e-20)))
        red[i] = _clip(value - (value - r) * gain)
        green[i] = _clip(value - (value - g) * gain)
        blue[i] = _clip(value - (value - b) * gain)


@_inner
def _turn_hue(red: ndarray, green: ndarray, blue: ndarray, sixths: f32) -> None:
    for i in range(len(red)):
        r, g, b = red[i], green[i], blue[i]
        high, low = max(r, g, b), min(r, g, b)
        chroma = high - low
        lean = g - b if high == r else (b - r if high == g else r - g)
        sector = f32(0) if high == r else (f32(2) if high == g else f32(4))
        hue = sector + sixths + lean / max(chroma, f32(1e-20))
        hue += f32(6) if hue < f32(0) else (f32(-6) if hue >= f32(6) else f32(0))
        red[i] = low + chroma * _clip(abs(hue - f32(3)) - f32(1))
        green[i] = low + chroma * _clip(f32(2) - abs(hue - f32(2)))
        blue[i] = low + chroma * _clip(f32(2) - abs(hue - f32(4)))


@_inner
def _to_grey(red: ndarray, green: ndarray, blue: ndarray) -> None:
    r, g, b = GREY_WEIGHTS
    for i in range(len(red)):
        red[i] = green[i] = blue[i] = f32(r) * red[i] + f32(g) * green[i] + f32(b) * blue[i]


@_inner
def _blur(planes: ndarray, size: int, sigma: float, radius: int) -> None:
    radius = min(radius, int(5 * sigma))  # the weights beyond add up to less than 1e-5
    taps = 2 * radius + 1
    weights, total = np.empty(taps, f32), 0.0
    for k in range(taps):
        weights[k] = math.exp(-0.5 * ((k - radius) / sigma) ** 2)
        total += weights[k]
    for k in range(taps):
        weights[k] /= total
    pitch = size + radius  # neighbouring rows share the zeros between them
    padded = np.zeros(size * pitch + radius, f32)
    for c in range(3):
        plane = planes[c]
        for y in range(size):
            top, bottom = max(y - radius, 0), min(y + radius + 1, size)
            o, w = radius + y * pitch, top - y + radius
            _filter(padded, o, plane, top * size, size, weights, w, bottom - top, size)
        for y in range(size):
            _filter(
                plane, y * size, padded, y * pitch, np.int64(1), weights, np.int64(0), taps, size
            )


@_inner
def _store(out: ndarray, planes: ndarray, mean: ndarray, inverse_std: ndarray) -> None:
    red, green, blue = planes[0], planes[1], planes[2]
    r, g, b = mean[0], mean[1], mean[2]
    r_gain, g_gain, b_gain = inverse_std[0], inverse_std[1], inverse_std[2]
    for i in range(len(red)):
        out[3 * i] = (_clip(red[i]) - r) * r_gain
        out[3 * i + 1] = (_clip(green[i]) - g) * g_gain
        out[3 * i + 2] = (_clip(blue[i]) - b) * b_gain


@njit(nogil=True, fastmath={"nnan", "nsz"}, error_model="numpy")
def render_views(
    out: ndarray,  # [rows, views, size * size * 3]
    images: ndarray,  # [N, H, W, C]
    ids: ndarray,  # [rows], into `images`
    boxes: ndarray,  # [rows, views, 4]: top, left, height, width
    switches: ndarray,  # [rows, views, 7]: the colour order, then flip, jitter, grey
    amounts: ndarray,  # [rows, views, 5]: the colour amounts, then sigma
    size: int,
    gain: float,  # 1 over the source's value for white
    bicubic: bool,
    additive_brightness: bool,
    blur_radius: int,
    mean: ndarray,
    inverse_std: ndarray,
) -> None:
    count, full_height, full_width, channels = images.shape
    planes = np.empty((3, size * size), f32)
    red, green, blue = planes[0], planes[1], planes[2]
    for row in range(len(ids)):
        for view in range(boxes.shape[1]):
            box, switch, amount = boxes[row, view], switches[row, view], amounts[row, view]
            top, left, height, width = box[0], box[1], box[2], box[3]
            spare = min(top, left, full_height - top - height, full_width - left - width)
            if min(spare, height - 1, width - 1, ids[row], count - 1 - ids[row]) < 0:
                raise ValueError("A crop is empty or lies outside its image.")
            stride = full_width * channels
            corner = (ids[row] * full_height + top) * stride + left * channels
            flip = switch[4] != 0
            _resample(
                planes, size, images, corner, stride, channels, height, width, flip, bicubic, gain
            )
            for turn in range(4 if switch[5] else 0):
                adjustment = switch[turn]
                by = f32(amount[adjustment])
                if adjustment == BRIGHTNESS:
                    for c in range(3):
                        if additive_brightness:
                            _affine(planes[c], f32(1), by)
                        else:
                            _affine(planes[c], by, f32(0))
                elif adjustment == CONTRAST:
                    for c in range(3):
                        _affine(planes[c], by, f32(_mean(planes[c]) * (1 - by)))
                elif channels == 1:
                    continue  # grey has no saturation and no hue
                elif adjustment == SATURATION:
                    _saturate(red, green, blue, by)
                else:
                    _turn_hue(red, green, blue, f32(6) * by)
            if switch[6]:
                _to_grey(red, green, blue)
            if amount[4] > 0:
                _blur(planes, size, amount[4], blur_radius)
            _store(out[row, view], planes, mean, inverse_std)


# Numba caches beside this file, else in the user's cache folder. With neither, it compiles anew.
with contextlib.suppress(RuntimeError):
    render_views.enable_caching()
