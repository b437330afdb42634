"""A 3x3 convolution by Winograd's F(4x4, 3x3), which needs a quarter of the multiplications.

torch's CPU kernels do not use it. Axes: P the 36 points of a transformed 6x6 tile, T the tiles of
some images, I and O the input and output channels.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

_STRIDE, _TILE = 4, 6
_POINTS = (0, 1, -1, 2, -1 / 2)  # and infinity; these round less than 0, 1, -1, 2, -2
_TILES_AT_ONCE = 512  # so that the intermediate results stay in the cache


def _evaluation(terms: int) -> np.ndarray:
    """Return the matrix from a polynomial's coefficients to its values at the points."""
    return np.vstack([np.vander(_POINTS, terms, increasing=True), np.eye(terms)[-1]])


# Each acts on both axes of a flattened tile.
_FOR_INPUT, _FOR_WEIGHT, _FOR_OUTPUT = (
    np.kron(matrix, matrix)
    for matrix in (np.linalg.inv(_evaluation(_TILE)).T, _evaluation(3), _evaluation(_STRIDE).T)
)


def convolve(x: Tensor, weight: Tensor) -> Tensor:
    """Return `conv2d(x, weight, padding=1)`, channels-last, for [B,I,H,W] and [O,I,3,3]."""
    weight_PIO = _transform(_FOR_WEIGHT, weight.permute(2, 3, 1, 0).flatten(0, 1))
    return _Convolution.apply(x.permute(0, 2, 3, 1), weight_PIO).permute(0, 3, 1, 2)


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight_PIO: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight_PIO)
        y = x.new_empty((*x.shape[:3], weight_PIO.shape[2]))
        for x_part, y_part in zip(_parts(x), _parts(y), strict=True):
            x_PTI = _transform(_FOR_INPUT, _tiles(x_part, _TILE))
            _untile(_transform(_FOR_OUTPUT, x_PTI @ weight_PIO), y_part)
        return y

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        x, weight_PIO = ctx.saved_tensors
        if torch.is_grad_enabled():
            return _differentiable_gradients(x, weight_PIO, dy)
        dx, dweight_PIO = x.new_empty(x.shape), torch.zeros_like(weight_PIO)
        for x_part, dx_part, dy_part in zip(_parts(x), _parts(dx), _parts(dy), strict=True):
            dy_PTO = _transform(_FOR_OUTPUT.T, _tiles(dy_part, _STRIDE))
            dweight_PIO.baddbmm_(_transform(_FOR_INPUT, _tiles(x_part, _TILE)).mT, dy_PTO)
            if ctx.needs_input_grad[0]:
                _untile(_transform(_FOR_INPUT.T, dy_PTO @ weight_PIO.mT), dx_part)
        return dx if ctx.needs_input_grad[0] else None, dweight_PIO


def _differentiable_gradients(
    x: Tensor, weight_PIO: Tensor, dy: Tensor
) -> tuple[Tensor | None, ...]:
    """Go through torch's own convolution, which has a second derivative."""
    weight = _transform(np.linalg.pinv(_FOR_WEIGHT), weight_PIO).unflatten(0, (3, 3))
    y = functional.conv2d(x.permute(0, 3, 1, 2), weight.permute(3, 2, 0, 1), padding=1)
    inputs = [each for each in (x, weight_PIO) if each.requires_grad]
    gradients = iter(torch.autograd.grad(y.permute(0, 2, 3, 1), inputs, dy, create_graph=True))
    return tuple(next(gradients) if each.requires_grad else None for each in (x, weight_PIO))


def _transform(matrix: np.ndarray, x: Tensor) -> Tensor:
    """Multiply axis 0 of x by the matrix."""
    return (x.new_tensor(matrix) @ x.flatten(1)).unflatten(1, x.shape[1:])


def _grid(images: Tensor) -> tuple[int, int]:
    return -(-images.shape[1] // _STRIDE), -(-images.shape[2] // _STRIDE)


def _parts(images: Tensor) -> tuple[Tensor, ...]:
    rows, columns = _grid(images)
    return images.split(max(1, _TILES_AT_ONCE // (rows * columns)))


def _tiles(images: Tensor, side: int) -> Tensor:
    """Cut [B,H,W,C] into [side * side, T, C]. Tiles of 6 overlap, and reach past the edges."""
    (rows, columns), margin = _grid(images), (side - _STRIDE) // 2
    below, right = rows * _STRIDE - images.shape[1], columns * _STRIDE - images.shape[2]
    padded = functional.pad(images, (0, 0, margin, right + margin, margin, below + margin))
    return _windows(padded, side).reshape(side * side, -1, images.shape[3])


def _untile(tiles: Tensor, images: Tensor) -> None:
    """Write the transpose of `_tiles` into `images`: overlaps add up."""
    (rows, columns), (count, height, width, channels) = _grid(images), images.shape
    side = round(len(tiles) ** 0.5)
    margin = (side - _STRIDE) // 2
    shape = (count, rows * _STRIDE + 2 * margin, columns * _STRIDE + 2 * margin, channels)
    padded = images.new_zeros(shape) if margin else images.new_empty(shape)
    windows = _windows(padded, side)
    tiles = tiles.view(windows.shape)
    windows[:_STRIDE, :_STRIDE] = tiles[:_STRIDE, :_STRIDE]
    if margin:  # in pieces that do not overlap themselves
        own, shared = slice(_STRIDE), slice(_STRIDE, None)
        for piece in ((own, shared), (shared, own), (shared, shared)):
            windows[piece].add_(tiles[piece])
    images.copy_(padded[:, margin : margin + height, margin : margin + width])


def _windows(padded: Tensor, side: int) -> Tensor:
    """Return a view [side, side, B, rows, columns, C]."""
    return padded.unfold(1, side, _STRIDE).unfold(2, side, _STRIDE).permute(4, 5, 0, 1, 2, 3)
