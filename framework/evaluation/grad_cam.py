"""Grad-CAM (Selvaraju et al., 2017): which parts of an image raise one output of a network."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from framework.evaluation.pictures import INK, short_name

_SIDE = 384  # the longer one of a panel
_GAP, _CAPTION = 8, 22
_OPACITY = 0.45
_PASSING = ("Dropout", "Identity", "Softmax")  # in a transformer, these hold attention, not maps


class LayerOutput(NamedTuple):
    """A layer's feature maps [B,H,W,C] or tokens [B,T,C], and an output's gradient for them."""

    number: int  # among the layers that give maps or tokens, in the order in which they finish
    kind: str  # the name of the layer's class
    values: np.ndarray
    gradient: np.ndarray


class Region(NamedTuple):
    top: float
    left: float
    height: float
    width: float


def last_spatial_layer(layers: Sequence[LayerOutput]) -> LayerOutput | None:
    """Return the last square map of several cells that the output depends on.

    A ViT that reads its class token ignores its final patch tokens. It is explained by the
    normalised tokens that enter its last attention.
    """
    last_tokens = next((x for x in reversed(layers) if x.values.ndim == 3), None)
    for layer in reversed(layers):
        if layer.values.ndim == 3:
            eligible = layer is last_tokens or "norm" in layer.kind.lower()
        else:
            eligible = not any(word in layer.kind for word in _PASSING)
        gradient = _on_grid(layer.gradient)
        if eligible and gradient.shape[1] == gradient.shape[2] > 1 and gradient.any():
            return layer
    return None


def grad_cam(layer: LayerOutput) -> np.ndarray:
    """Return heat maps [B,H,W]: the channels, weighted by their mean gradients, where positive."""
    weights = _on_grid(layer.gradient).mean((1, 2))
    return np.asarray(np.einsum("bhwc,bc->bhw", _on_grid(layer.values), weights).clip(0))


def _on_grid(array: np.ndarray) -> np.ndarray:
    """Lay patch tokens out as a square, without the class and register tokens before them."""
    if array.ndim == 4:
        return array
    count, tokens, width = array.shape
    side = math.isqrt(tokens)
    return array[:, tokens - side * side :].reshape(count, side, side, width)


def heat_map_picture(
    photo: np.ndarray, region: Region, maps: Sequence[np.ndarray], captions: Sequence[str]
) -> np.ndarray:
    """Lay each map over `region` of a copy of the photo, uint8 or uint16, and fade the rest."""
    from matplotlib import colormaps, get_data_path

    scale = _SIDE / max(photo.shape[:2])
    height, width = (max(1, round(side * scale)) for side in photo.shape[:2])
    pixels = photo if photo.dtype == np.uint8 else (photo >> 8).astype(np.uint8)
    image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels).convert("RGB")
    image = image.resize((width, height), Image.Resampling.BICUBIC)
    faded = image.convert("L").point(lambda level: 170 + level // 3)
    top, left, rows, columns = (round(side * scale) for side in region)
    seen = image.crop((left, top, left + max(1, columns), top + max(1, rows)))

    font = ImageFont.truetype(f"{get_data_path()}/fonts/ttf/DejaVuSans.ttf", 13)
    sheet = Image.new("RGB", (len(maps) * (width + _GAP) - _GAP, height + _CAPTION), "white")
    for number, (heat, caption) in enumerate(zip(maps, captions, strict=True)):
        cells = Image.fromarray((heat / (heat.max() or 1)).astype(np.float32))
        smooth = np.asarray(cells.resize(seen.size, Image.Resampling.BILINEAR))
        colours = Image.fromarray(colormaps["turbo"](smooth, bytes=True)[..., :3])
        panel = Image.new("RGB", (width, sheet.height), "white")
        panel.paste(faded)
        panel.paste(Image.blend(seen, colours, _OPACITY), (left, top))
        ImageDraw.Draw(panel).text((2, height + 3), short_name(caption, width // 7 + 1), INK, font)
        sheet.paste(panel, (number * (width + _GAP), 0))
    return np.asarray(sheet)
