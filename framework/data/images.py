"""Decoding an image file's bytes into pixels."""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import numpy as np
import simplejpeg
from PIL import Image, UnidentifiedImageError

from framework.augment.lazy_image import LazyImage, Region
from framework.data.pixels.former import decode_as_formerly
from framework.data.pixels.heic import is_heic, open_heic, read_heic
from framework.data.pixels.jpeg import JPEG_START, PlainJpeg, plain_jpeg
from framework.data.pixels.jpeg_region import decode_region
from framework.data.pixels.pillow import is_deep, open_with_pillow, read_with_pillow
from framework.data.pixels.raster import MOST_BYTES, MOST_PIXELS, Raster, pixels_of
from framework.data.pixels.reading import PLAIN, PixelReading
from framework.data.pixels.tiff import TIFF_STARTS, open_tiff, read_tiff, shape_of
from framework.errors import UserError, unreadable

EXTENSIONS = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".avif", ".bmp", ".gif"}
    | {".tif", ".tiff", ".ppm", ".pgm", ".pbm", ".pnm", ".heic", ".heif", ".hif"}
)
DEEP_EXTENSIONS = (".png", ".tif", ".tiff", ".ppm", ".pgm", ".pnm")  # may need a value range


class Header(NamedTuple):
    format: str  # as Pillow names it; by the content, whatever the name says
    size: tuple[int, int]  # width and height
    grey: bool  # it has one band, perhaps with alpha
    plain: bool  # for certain: 8 bits, opaque, and grey or colour
    deep: bool = False  # it needs a value range


def read_image_file(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as stream:  # noqa: PTH123 (no Path on the hot path)
            if os.fstat(stream.fileno()).st_size > MOST_BYTES:
                raise unreadable(path, f"it is larger than the limit of {MOST_BYTES >> 30} GiB")
            return stream.readall()
    except OSError as error:
        raise unreadable(path, error.strerror) from error


def read_header(path: str, data: bytes | None = None) -> Header:
    """Describe an image file without decoding it. It is opened unless its `data` is given."""
    with _naming(path), open(path, "rb") if data is None else io.BytesIO(data) as stream:  # noqa: PTH123
        head = stream.read(256)
        stream.seek(0)
        if head.startswith(TIFF_STARTS):
            with open_tiff(stream) as file:
                page, (height, width, bands) = file.pages.first, shape_of(file)
                deep = page.dtype not in (np.uint8, bool)
                plain = not deep and bands in (1, 3) and not page.extrasamples
                return Header("TIFF", (width, height), bands == 1, plain, deep)
        if is_heic(head):
            heic = open_heic(stream)
            return Header("HEIF", heic.size, heic.mode[0] in "LI", not heic.has_alpha)
        image = open_with_pillow(stream)
    grey = image.mode in ("1", "L", "LA") or image.mode[0] in "IF"
    kind, deep = "JPEG" if image.format == "MPO" else str(image.format), is_deep(image)
    return Header(kind, image.size, grey, not (deep or image.has_transparency_data), deep)


def decode_image(data: bytes, name: str, reading: PixelReading = PLAIN) -> np.ndarray:
    """Return upright [H, W, 1 or 3] pixels, uint8 or uint16. Errors cite `name`."""
    return open_image(data, name, reading).pixels()


def open_image(data: bytes, name: str, reading: PixelReading = PLAIN) -> LazyImage:
    """Return an image that is decoded on demand, if its header gives its size for certain."""
    if header := plain_jpeg(data, not reading.former):
        whole = partial(_decode_jpeg, data, name, header, reading)
        in_part = header.has_end and not reading.bands
        within = partial(_decode_within, data, header, whole) if in_part else None
        return LazyImage(header.size, len(data), whole, within)
    if reading.former and not is_heic(data):
        with _naming(name):
            return LazyImage.of(decode_as_formerly(data))
    return LazyImage.of(pixels_of(decode_raster(data, name), reading, name))


def decode_raster(data: bytes, name: str) -> Raster:
    """Return the samples as they are stored, but upright."""
    with _naming(name):
        if data.startswith(TIFF_STARTS):
            raster = read_tiff(data)
        else:
            raster = read_heic(data) if is_heic(data) else read_with_pillow(data)
        if not raster.samples.size:
            raise ValueError("it has no pixels")
    return raster


def raster_unless_plain(data: bytes, name: str) -> Raster | None:
    """Decode an image, unless its header shows that it needs neither a range nor a ground."""
    plain = data.startswith(JPEG_START) or read_header(name, data).plain
    return None if plain else decode_raster(data, name)


def _decode_jpeg(data: bytes, name: str, header: PlainJpeg, reading: PixelReading) -> np.ndarray:
    try:
        pixels = simplejpeg.decode_jpeg(data, header.colours, fastdct=False, fastupsample=False)
    except ValueError:  # Pillow forgives harmless flaws, and has the last word on the others.
        with _naming(name):
            pixels = read_with_pillow(data, turned=False).samples
            if pixels.shape[:2] != header.size:
                raise ValueError("its headers disagree on its size") from None
    return pixels_of(Raster(pixels), reading, name) if reading.bands else pixels


def _decode_within(
    data: bytes, header: PlainJpeg, whole: Callable[[], np.ndarray], region: Region
) -> np.ndarray:
    pixels = decode_region(data, (*header.size, 1 if header.colours == "GRAY" else 3), region)
    return whole() if pixels is None else pixels


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the decoders raise many kinds of error on damaged input
        cause = str(getattr(error, "strerror", None) or error).strip().partition("\n")[0]
        remedy = "Replace or remove it."
        if isinstance(error, UnidentifiedImageError):
            cause = "its content is in no known image format"
        elif isinstance(error, Image.DecompressionBombError):
            cause = f"it has more pixels than the limit of {MOST_PIXELS:,}"
        elif isinstance(error, ImportError):
            remedy = f"Run: pip install {str(error.name).replace('_', '-')}"
        raise UserError(f"{name} cannot be decoded: {cause}.\n{remedy}") from error
