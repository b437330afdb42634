"""Photos and image files of every format, made from what scikit-image and scikit-learn bring."""

import struct
import zlib

import imagecodecs
import numpy as np
import tifffile
from PIL import Image

from framework.data.sources.imagenet import synsets
from tests.odd_images import exif

_ADAM7 = [
    (0, 0, 8, 8),
    (0, 4, 8, 8),
    (4, 0, 8, 4),
    (0, 2, 4, 4),
    (2, 0, 4, 2),
    (0, 1, 2, 2),
    (1, 0, 2, 1),
]


def real_photos():
    from skimage import data
    from sklearn.datasets import load_sample_images

    own = data.astronaut(), data.chelsea(), data.coffee(), data.immunohistochemistry()
    more = data.stereo_motorcycle()[0], data.camera(), *load_sample_images().images
    return [*map(Image.fromarray, (*own, *more))]


def write_photos(folder):
    """Write 8 of ImageNet's class folders, each with a photo and its four quarters."""
    for synset, photo in zip(synsets(), real_photos(), strict=False):
        (folder / synset).mkdir(parents=True)
        w, h = photo.width // 2, photo.height // 2
        parts = [photo.crop((x, y, x + w, y + h)) for x in (0, w) for y in (0, h)]
        for number, image in enumerate([photo, *parts]):
            image.save(folder / synset / f"{synset}_{number}.jpg", quality=90)
    return folder


def write_formats(folder):
    photo = real_photos()[0].resize((37, 30))
    clear = photo.convert("RGBA")
    clear.putalpha(Image.linear_gradient("L").resize(photo.size))
    noise = np.random.default_rng(0).integers(0, 256, (30, 37, 4), np.uint16)
    deep = np.asarray(clear).astype(np.uint16) * 256 + noise
    grey = Image.fromarray(deep[..., 0])
    for mode, suffixes in {
        "1": "png bmp tif",
        "L": "png jpg bmp tif pgm gif",
        "P": "png gif bmp",
        "RGB": "png jpg bmp tif ppm webp",
        "CMYK": "jpg",
        "LA": "png",
        "RGBA": "png webp",
    }.items():
        for suffix in suffixes.split():
            source = clear if mode.endswith("A") else photo
            source.convert(mode).save(folder / f"{mode}.{suffix}")
    for bits in (1, 2, 4):
        photo.quantize(2**bits).save(folder / f"palette{bits}.png", bits=bits)
    for suffix in ("png", "gif"):
        photo.quantize(16).save(folder / f"keyed palette.{suffix}", transparency=3)
    photo.save(folder / "keyed colour.png", transparency=photo.getpixel((0, 0)))
    photo.save(folder / "lzw.tif", compression="tiff_lzw")
    photo.save(folder / "progressive.jpg", progressive=True)
    for suffix in ("gif", "webp"):
        photo.save(folder / f"moving.{suffix}", save_all=True, append_images=[photo.rotate(90)])
    for turn in range(1, 9):
        photo.save(folder / f"turn{turn}.jpg", exif=exif(turn))
    for suffix in ("png", "webp"):
        photo.save(folder / f"turned.{suffix}", exif=exif(6))
    for suffix in ("png", "pgm", "tif"):
        grey.save(folder / f"deep grey.{suffix}")
    tifffile.imwrite(folder / "big-endian.tif", deep[..., 0], byteorder=">", compression="zlib")
    tifffile.imwrite(folder / "deep colour.tif", deep[..., :3], photometric="rgb")
    for name, samples in {"colour": deep[..., :3], "alpha": deep}.items():
        (folder / f"deep {name}.png").write_bytes(imagecodecs.png_encode(samples.copy()))
    (folder / "interlaced.png").write_bytes(_interlaced(np.asarray(photo)))
    (folder / "deep interlaced.png").write_bytes(_interlaced(deep[..., :3].astype(">u2")))
    return folder


def _interlaced(rgb):
    """Pillow reads Adam7, but cannot write it."""

    def chunk(kind, body):
        return len(body).to_bytes(4) + kind + body + zlib.crc32(kind + body).to_bytes(4)

    rows = (row for y, x, down, across in _ADAM7 for row in rgb[y::down, x::across])
    header = struct.pack(">IIBBBBB", *rgb.shape[1::-1], 8 * rgb.itemsize, 2, 0, 0, 1)
    data = zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))
    return (
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", data) + chunk(b"IEND", b"")
    )
