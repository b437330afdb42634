"""The functions whose source goes into the code that `recipes.export` prints.

They may use only NumPy, Pillow, `re`, and each other.
"""

import re

import numpy as np
from PIL import Image, ImageOps


def decode(path: str, xmp: bool) -> tuple[np.ndarray, bool]:
    """Return a file's upright samples, and whether their last band is alpha."""
    with Image.open(path) as file:
        image: Image.Image = file
        deep, bits = file.mode[0] in "IF", getattr(file, "tag_v2", {}).get(258, [8])
        if not deep and (max(bits) > 8 or re.search(";16[BLN]", str(file.tile))):
            raise ValueError(f"Pillow cuts {path} to 8 bits. Give its samples as an array.")
        if not xmp and file.format in ("JPEG", "MPO"):
            image = file.copy()
            image.info.pop("xmp", None)
        image = ImageOps.exif_transpose(image)
    alpha = not deep and image.has_transparency_data
    return np.asarray(image if deep else image.convert("RGBA" if alpha else "RGB")), alpha


def read(
    image: str | np.ndarray, ranges: dict, ground: str, bands: list[int] | None, xmp: bool
) -> np.ndarray:
    """Return pixels [H,W,3] from 0 to 1, from a file or from its samples [H,W] or [H,W,bands]."""
    samples, alpha = (image, False) if isinstance(image, np.ndarray) else decode(image, xmp)
    samples, kind = np.atleast_3d(samples), "float" if samples.dtype.kind == "f" else "integer"
    if not (limits := (0, 255) if samples.dtype == np.uint8 else ranges[kind]):
        raise ValueError(f"Training had no such deep file. Set READING's {kind} to [black, white].")
    colour = samples[..., bands or ([0, 1, 2] if samples.shape[2] > 2 else [0])]
    pixels = np.nan_to_num((colour.astype(float) - limits[0]) / (limits[1] - limits[0])).clip(0, 1)
    if alpha and not bands and ground != "dropped":
        opacity = samples[..., 3:] / 255
        light = ((pixels * opacity) @ [0.299, 0.587, 0.114]).sum() > 0.9 * opacity.sum()
        white = ground == "white" or (ground == "by lightness" and not light)
        pixels = pixels * opacity + white * (1 - opacity)
    return np.broadcast_to(pixels.astype(np.float32), (*pixels.shape[:2], 3))


def resize(pixels: np.ndarray, height: int, width: int, interpolation: str) -> np.ndarray:
    """Resize in floating point, so that nothing is rounded to 8 bits."""
    method = Image.Resampling[interpolation.upper()]
    planes = [Image.fromarray(x).resize((width, height), method) for x in pixels.transpose(2, 0, 1)]
    return np.dstack([np.asarray(plane) for plane in planes]).clip(0, 1)


def center_crop(pixels: np.ndarray, size: int, fraction: float, interpolation: str) -> np.ndarray:
    """Cut out a central square, and then resize it."""
    side = max(1, round(min(pixels.shape[:2]) * fraction))
    top, left = ((each - side + 1) // 2 for each in pixels.shape[:2])
    return resize(pixels[top : top + side, left : left + side], size, size, interpolation)


def native_crop(pixels: np.ndarray, size: int, interpolation: str) -> np.ndarray:
    """Cut out the centre, and resize only a side that is too short."""
    top, left = (max(0, each - size) // 2 for each in pixels.shape[:2])
    return resize(pixels[top : top + size, left : left + size], size, size, interpolation)


def resize_center_crop(
    pixels: np.ndarray,
    size: int,
    side: int,
    keep_aspect: bool,
    round_down: bool,
    interpolation: str,
) -> np.ndarray:
    """Resize the shorter side, or both, to `side`, and then cut out the centre."""
    shape = pixels.shape[:2]
    height, width = (side * each // min(shape) if keep_aspect else side for each in shape)
    top, left = ((int if round_down else round)((each - size) / 2) for each in (height, width))
    return resize(pixels, height, width, interpolation)[top : top + size, left : left + size]


def letterbox(
    pixels: np.ndarray, size: int, side: int, fill: float | list[float], interpolation: str
) -> np.ndarray:
    """Resize the longer side to `side`, and then cut or pad the centre to `size`."""
    height, width = (max(1, round(x / (max(pixels.shape[:2]) / side))) for x in pixels.shape[:2])
    top, left = (max(0, round((each - size) / 2)) for each in (height, width))
    kept = resize(pixels, height, width, interpolation)[top : top + size, left : left + size]
    top, left = ((size - each) // 2 for each in kept.shape[:2])
    square = np.full((size, size, 3), fill, np.float32)
    square[top : top + kept.shape[0], left : left + kept.shape[1]] = kept
    return square


def normalize(pixels: np.ndarray, mean: list[float], std: list[float]) -> np.ndarray:
    return ((pixels - mean) / std).astype(np.float32)
