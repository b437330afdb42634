"""Telling from its segments whether libjpeg-turbo alone can decode a JPEG."""

import re
import struct
from typing import NamedTuple

from framework.data.pixels.raster import MOST_PIXELS

JPEG_START = b"\xff\xd8"
ORIENTATION = 0x0112  # the tag, in EXIF and TIFF
XMP_SEGMENT = b"http://ns.adobe.com/xap/1.0/\0"
XMP_ORIENTATION = r"""tiff:Orientation(?:\s*=\s*["']|>)\s*([2-8])"""

_JPEG_END = b"\xff\xd9"
_XMP_ORIENTATION = re.compile(XMP_ORIENTATION.encode())
_FRAMES = (0xC0, 0xC1, 0xC2)  # baseline, extended, progressive
_METADATA, _SCAN = 0xE1, 0xDA
_COLOURS = {1: "GRAY", 3: "RGB"}


class PlainJpeg(NamedTuple):
    colours: str  # as libjpeg-turbo names them
    size: tuple[int, int]
    has_end: bool = False  # as a file that was cut short has not


def plain_jpeg(data: bytes, xmp: bool = True) -> PlainJpeg | None:
    """Return the header of an upright grey or RGB JPEG, and None for any other file.

    simplejpeg reads no EXIF. Pillow does, in 200 microseconds under the GIL, against 12 here: a
    quarter of the time that decoding 256 x 256 pixels takes.
    """
    if not data.startswith(JPEG_START):
        return None
    at, header = 2, None
    try:
        while data[at] == 0xFF:
            marker, end = data[at + 1], at + 2 + (data[at + 2] << 8 | data[at + 3])
            if marker == _SCAN:
                return header and header._replace(has_end=data.rfind(_JPEG_END) > at)
            if marker in _FRAMES:
                height, width, components = struct.unpack_from(">HHB", data, at + 5)
                if header or not (0 < height * width <= MOST_PIXELS and components in _COLOURS):
                    return None
                header = PlainJpeg(_COLOURS[components], (height, width))
            elif marker == _METADATA and _is_turned(data, at + 4, end, xmp):
                return None
            at = end
    except (IndexError, struct.error):
        pass
    return None


def xmp_orientation(packet: bytes | str) -> int:
    found = _XMP_ORIENTATION.search(packet.encode() if isinstance(packet, str) else packet)
    return int(found[1]) if found else 1


def _is_turned(data: bytes, segment: int, end: int, xmp: bool) -> bool:
    if not data.startswith(b"Exif\0\0", segment):
        is_xmp = xmp and data.startswith(XMP_SEGMENT, segment)
        return is_xmp and bool(_XMP_ORIENTATION.search(data, segment, end))
    tiff = segment + 6
    order = "<" if data.startswith(b"II", tiff) else ">"
    table = tiff + struct.unpack_from(f"{order}I", data, tiff + 4)[0]
    for entry in range(struct.unpack_from(f"{order}H", data, table)[0]):
        tag, _, _, value = struct.unpack_from(f"{order}HHIH", data, table + 2 + 12 * entry)
        if tag == ORIENTATION:
            return bool(value != 1)
    return False
