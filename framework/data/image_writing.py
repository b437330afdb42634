"""Encoding pixels in the format and at the depth of another image file."""

import io
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from framework.data.images import decode_image
from framework.errors import UserError

_OPTIONS: dict[str, dict[str, Any]] = {  # Pillow's, for each format that can be decoded
    "JPEG": {"quality": 95, "subsampling": 0},
    "PNG": {},
    "WEBP": {"lossless": True},
    "AVIF": {"quality": 95},
    "BMP": {},
    "GIF": {},
    "TIFF": {"compression": "tiff_adobe_deflate"},
    "PPM": {},
}


class Header(NamedTuple):
    format: str  # by the content, whatever the name says
    size: tuple[int, int]  # width and height, as stored
    floating: bool


def read_header(path: str) -> Header:
    Image.init()
    try:
        with Image.open(path, formats=[name for name in _OPTIONS if name in Image.OPEN]) as image:
            name = image.format if image.format in _OPTIONS else "JPEG"  # a camera's MPO
            return Header(str(name), image.size, image.mode == "F")
    except PermissionError as error:
        raise UserError(f"{path} cannot be read.\nCheck its permissions.") from error
    except Exception:
        decode_image(Path(path).read_bytes(), path)  # which fails too, and explains
        raise


def encode_image(values: np.ndarray, like: Header, dtype: np.dtype) -> bytes:
    """`values` are [H, W, 1 or 3] from 0 to 1, and `dtype` is that of the file's decoded pixels."""
    values, buffer = values.clip(0, 1), io.BytesIO()
    height, width, channels = values.shape
    grey = channels == 1
    if like.floating:
        pixels = values.astype(np.float32)
    else:
        pixels = np.rint(values * np.iinfo(dtype).max).astype(dtype)
    plain = pixels[..., 0] if grey else pixels

    # Pillow writes colour with 8 bits only.
    if pixels.dtype == np.uint8 or (like.floating and grey):
        Image.fromarray(plain).save(buffer, like.format, **_OPTIONS[like.format])
    elif like.format == "PNG":
        import png

        writer = png.Writer(width, height, greyscale=grey, bitdepth=16)
        writer.write_packed(buffer, (row.tobytes() for row in pixels.astype(">u2")))
    elif like.format == "PPM":
        magic, white, stored = ("P5" if grey else "P6", 65535, pixels.astype(">u2"))
        if like.floating:  # PFM, whose rows run upwards
            magic, white, stored = "PF", -1, pixels[::-1].astype("<f4")
        buffer.write(f"{magic}\n{width} {height}\n{white}\n".encode() + stored.tobytes())
    else:
        import tifffile

        tifffile.imwrite(buffer, plain, photometric="minisblack" if grey else "rgb")
    return buffer.getvalue()
