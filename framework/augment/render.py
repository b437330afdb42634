"""The host renderer: applies drawn parameters to pixels, with the GIL released."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import numpy as np

from framework.augment.kernels import render_views
from framework.augment.lazy_image import LazyImage, Region
from framework.augment.operations.base import Stage
from framework.augment.operations.mixing import Blend
from framework.augment.operations.photometric import LUMA_WEIGHTS, SampleIndex
from framework.augment.policy import Policy, stage_key
from framework.rng import keys
from framework.rng.namespace import NUMPY

_WHITE = {np.dtype(np.uint8): 255, np.dtype(np.uint16): 65535, np.dtype(np.float32): 1}
_ONLY = np.zeros(1, np.int64)
_HOLE = slice(7, 11)  # of int_params

Sizes = Sequence[int] | np.ndarray  # a height and a width, each one for all rows or one for each


class Draws(NamedTuple):
    """The draws of some rows, packed as `render_views` reads them. Each is [rows, views, ...]."""

    key: np.ndarray
    int_params: np.ndarray
    float_params: np.ndarray
    boxes: np.ndarray | None  # None until the images' sizes are known

    def select(self, rows: slice, views: slice = slice(None)) -> Draws:
        return Draws._make(None if part is None else part[rows, views] for part in self)


class HostRenderer:
    """Renders one entry of a policy into the views of `out` from `first` on. Threads may share it.

    `out` is always C-contiguous [rows, views, H, W, channels].
    """

    def __init__(self, policy: Policy, first: int = 0) -> None:
        self.policy, self._own = policy, slice(first, first + (policy.views or 1))
        self._mean, std = policy.moments
        self._inverse_std = 1 / std
        if policy.dtype == np.uint8:  # adding half a level rounds
            self._mean, self._inverse_std = self._mean - 0.5 / 255, self._inverse_std * 255

    def draw(
        self, key: np.ndarray, size: Sizes | None = None, sample: SampleIndex | None = None
    ) -> Draws:
        """Draw for `key` [rows, views]; boxes too, given the images' heights and widths."""
        params, zero = self.policy.draw_photometric(NUMPY, key, sample), key * 0
        flip, upend, transpose, color, sigma, solarize, hole = params
        flags = (zero if isinstance(x, tuple) else x for x in (upend, transpose, solarize))
        int_params = np.stack([flip, color.jitter, color.grey, *(hole or [zero] * 4), *flags], -1)
        return Draws(
            key,
            np.concatenate([color.order, int_params], -1),
            np.concatenate([color.amounts, sigma[..., None]], -1),
            None if size is None else self._boxes(key, *size),
        )

    def render_stack(
        self, out: np.ndarray, images: np.ndarray, ids: np.ndarray, draws: Draws
    ) -> None:
        """Render `images[ids]` in one call, for draws that have their boxes."""
        self.render_flat(out, np.ascontiguousarray(images), _places(images, ids), draws)

    def render_flat(
        self, out: np.ndarray, pixels: np.ndarray, places: np.ndarray, draws: Draws
    ) -> None:
        """Render images of any sizes in one array, with `places` as `InPack` has them."""
        if self.policy.before:
            flat = pixels.reshape(-1)
            images = [flat[at : at + h * w * c].reshape(h, w, c) for at, h, w, c in places.tolist()]
            render_each([(self, out, draws)], [LazyImage.of(image) for image in images])
        elif self.policy.after:
            with self._canvas(out[:, self._own], draws) as (canvas, draws):
                self._run_kernel(canvas, pixels, places, draws)
        else:
            self._run_kernel(out, pixels, places, draws, self._own.start)

    @contextmanager
    def row_by_row(
        self, out: np.ndarray, sizes: np.ndarray, draws: Draws
    ) -> Iterator[tuple[Callable[[int, np.ndarray], None], np.ndarray]]:
        """Yield a function that renders a row from its image, and the boxes that it will read.

        Those are [rows, views, 4]: top, left, height and width. `out` is complete on exit.
        """
        with self._canvas(out[:, self._own], draws) as (canvas, draws):
            boxes = np.hstack([0 * sizes, sizes])[:, None]
            if not self.policy.before:
                boxes = self._boxes(draws.key, *sizes.T)
                draws = draws._replace(boxes=boxes)

            def render(row: int, image: np.ndarray) -> None:
                rows = slice(row, row + 1)
                if self.policy.before:
                    self._render_prepared(canvas[rows], image, draws.select(rows))
                else:
                    self._run_kernel(
                        canvas[rows], image, _places(image[None], _ONLY), draws.select(rows)
                    )

            yield render, boxes[..., :4]

    def _render_prepared(self, out: np.ndarray, image: np.ndarray, draws: Draws) -> None:
        for view, key in enumerate(draws.key[0]):
            at, prepared = (slice(None), slice(view, view + 1)), self._prepare(image, key)
            own = draws.select(*at)._replace(boxes=self._boxes(draws.key[at], *prepared.shape[:2]))
            self._run_kernel(out[at], prepared, _places(prepared[None], _ONLY), own)

    def _boxes(self, key: np.ndarray, height: object, width: object) -> np.ndarray:
        box = self.policy.draw_box(NUMPY, key, height, width)
        return np.stack([*box, *self.policy.draw_window(NUMPY, key, height, width)], -1)

    def _run_kernel(
        self, out: np.ndarray, pixels: np.ndarray, places: np.ndarray, draws: Draws, first: int = 0
    ) -> None:
        policy, channels = self.policy, 3 if self.policy.after else self.policy.channels
        shape = (len(places), max(out.shape[1], first + draws.key.shape[1]), *policy.size, channels)
        if out.shape != shape or not out.flags.c_contiguous:
            raise ValueError(f"Cannot render {len(places)} images into an array of {out.shape}.")
        assert draws.boxes is not None
        pixels = np.ascontiguousarray(pixels).reshape(-1)
        pixels.flags.writeable = False  # or writable images would be compiled for separately
        render_views(
            out.reshape(*out.shape[:2], -1),
            first,
            pixels,
            places,
            draws.boxes,
            draws.int_params,
            draws.float_params,
            *policy.size,
            1 / _WHITE[pixels.dtype],
            policy.padding == "reflect",
            policy.crop.interpolation == "bicubic",
            bool(policy.color and policy.color.additive_brightness),
            policy.blur_radius,
            float(policy.solarize.threshold if policy.solarize else 1),
            np.zeros(3, np.float32) if policy.after else self._mean,
            np.ones(3, np.float32) if policy.after else self._inverse_std,
        )

    def _prepare(self, image: np.ndarray, key: np.ndarray) -> np.ndarray:
        """Apply the user's operations that come before the crop."""
        image = np.broadcast_to(image, (*image.shape[:2], 3)) / np.float32(_WHITE[image.dtype])
        for operation, seed in zip(self.policy.before, self._seeds(key), strict=False):
            image = operation(image, seed, keep_size=False)
        return image

    @contextmanager
    def _canvas(self, out: np.ndarray, draws: Draws) -> Iterator[tuple[np.ndarray, Draws]]:
        """Yield the kernel's output array and draws. Apply the user's later operations on exit."""
        if not self.policy.after:
            yield out, draws
            return
        canvas = np.empty((*out.shape[:-1], 3), np.float32)
        unerased = draws.int_params.copy()
        unerased[..., _HOLE] = 0
        yield canvas, draws._replace(int_params=unerased)
        seeds = self._seeds(draws.key)
        for row, view in np.ndindex(draws.key.shape):
            image = canvas[row, view]
            own_seeds = seeds[row][view][len(self.policy.before) :]
            for operation, seed in zip(self.policy.after, own_seeds, strict=True):
                image = operation(image, seed, keep_size=True)
            if self.policy.channels == 1:
                image = np.dot(image, LUMA_WEIGHTS)[..., None]
            out[row, view] = (image - self._mean) * self._inverse_std
            top, left, height, width = draws.int_params[row, view, _HOLE]
            out[row, view, top : top + height, left : left + width] = 0

    def _seeds(self, key: np.ndarray) -> list:
        count = len(self.policy.before) + len(self.policy.after)
        return keys.words(NUMPY, stage_key(NUMPY, key, Stage.CALLABLE), count).tolist()


def render_each(
    entries: Sequence[tuple[HostRenderer, np.ndarray, Draws]], images: Sequence[LazyImage]
) -> None:
    """Decode what an image's views show, and render them while it is still in the cache."""
    sizes = np.array([image.size for image in images])
    with ExitStack() as stack:
        begun = [stack.enter_context(x.row_by_row(out, sizes, draws)) for x, out, draws in entries]
        boxes = np.concatenate([own for _, own in begun], axis=1)
        starts, stops = boxes[..., :2].min(1), (boxes[..., :2] + boxes[..., 2:]).max(1)
        regions = np.hstack([starts, stops]).tolist()
        for row, (image, region) in enumerate(zip(images, regions, strict=True)):
            pixels = image.within(Region(*region)) if image.within else image.pixels()
            for render, _ in begun:
                render(row, pixels)


def _places(images: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """Return the offset and shape of each of `images[ids]` in the flat array."""
    if images.dtype not in _WHITE or images.ndim != 4 or images.shape[3] not in (1, 3):
        raise ValueError(f"Cannot render {images.dtype} images of shape {images.shape[1:]}.")
    places = np.empty((len(ids), 4), np.int64)
    places[:, 0], places[:, 1:] = ids * math.prod(images.shape[1:]), images.shape[1:]
    return places


def blend_pairs(images: np.ndarray, blend: Blend, rows: slice) -> None:
    """Mix images [2n, H, W, C] with their partners in place, by those `rows` of the draws."""
    patches = np.stack([side[rows] for side in blend.patch], -1).tolist()
    opacities = blend.opacity[rows].tolist()
    for first in range(0, len(images), 2):
        difference = images[first + 1] - images[first]
        for row, sign in ((first, 1), (first + 1, -1)):
            top, left, height, width = patches[row]
            patch = slice(top, top + height), slice(left, left + width)
            images[row][patch] += sign * opacities[row] * difference[patch]
