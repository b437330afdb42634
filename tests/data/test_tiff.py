"""Every layout of a TIFF gives the picture that was put into it."""

import io

import numpy as np
import pytest
import tifffile
from PIL import Image

from framework.data.images import decode_image, read_header
from framework.data.pixels.reading import FORMER, PixelReading
from framework.errors import UserError
from tests.data.sources.layouts import noise

BYTES = noise(20, 36, 13)
STRETCHED = BYTES.astype(np.uint16) * 257
TYPES = {  # by what each type's samples are scaled and shifted
    "u1": (1, 0),
    "i1": (1, -128),
    "u2": (16, 5),
    "i2": (12, -1024),
    "u4": (1000, 0),
    "i4": (1000, -70_000),
    "f2": (1, 0),
    "f4": (0.5, -3),
    "f8": (2**-30, 0),
}
STORAGE = [
    {},
    {"compression": "zlib", "byteorder": ">"},
    {"compression": "lzw", "tile": (16, 16)},
    {"compression": "zstd", "predictor": True, "rowsperstrip": 3, "bigtiff": True},
]


def tiff(samples, planar=False, **options):
    options = {"photometric": "minisblack", "metadata": None} | options
    if samples.ndim == 3 and samples.shape[2] == 1:
        samples = samples[..., 0]
    elif samples.ndim == 3:
        options["planarconfig"] = "separate" if planar else "contig"
        samples = np.moveaxis(samples, -1, 0) if planar else samples
    tifffile.imwrite(file := io.BytesIO(), samples, **options)
    return file.getvalue()


def decoded(data, limits=None, **reading):
    return decode_image(data, "scan.tif", PixelReading(limits, limits, **reading))


@pytest.mark.slow
@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("bands", [1, 2, 3, 4])
def test_one_to_four_bands_of_any_type_however_they_are_stored(dtype, bands):
    scale, shift = TYPES[dtype]
    samples = (BYTES[..., :bands] * float(scale) + shift).astype(dtype)
    expected = (BYTES if dtype == "u1" else STRETCHED)[..., : 3 if bands > 2 else 1]
    for photometric, own in (("minisblack", 1), ("rgb", 3))[: 1 + (bands > 2)]:
        kind = {"photometric": photometric, "extrasamples": ["unspecified"] * (bands - own)}
        for planar in (False, True):
            for storage in STORAGE:
                data = tiff(samples, planar, **kind, **storage)
                pixels = decoded(data, (shift, shift + 255 * scale))
                np.testing.assert_array_equal(pixels, expected, strict=True)
                assert read_header("scan.tif", data)[:3] == ("TIFF", (36, 20), bands == 1)


@pytest.mark.parametrize(("dtype", "bits"), [("u1", 4), ("u1", 8), ("u2", 12), ("u2", 16)])
def test_white_is_zero_is_the_same_picture(dtype, bits):
    white = 2**bits - 1
    samples = (BYTES[..., :1] // 17).astype(dtype) * (white // 15)
    data = tiff(white - samples, photometric="miniswhite", bitspersample=bits)
    pixels = decoded(data, (0, white))
    np.testing.assert_allclose(pixels / np.iinfo(dtype).max, samples / white)


@pytest.mark.parametrize("planar", [False, True])
def test_more_bands_are_asked_for(planar):
    data = tiff(STRETCHED, planar)
    with pytest.raises(UserError, match=r"(?s)scan\.tif .*13 .*dataset\.bands"):
        decoded(data)
    np.testing.assert_array_equal(decoded(data, bands=(3, 2, 12)), STRETCHED[..., [3, 2, 12]])
    np.testing.assert_array_equal(decoded(data, bands=(7,)), STRETCHED[..., 7:8])
    with pytest.raises(UserError, match=r"scan\.tif .*dataset\.bands"):
        decoded(data, bands=(13,))


@pytest.mark.parametrize("kind", ["last", "first", "imagej", "ome"])
def test_bands_that_are_spread_over_pages(kind):
    named = {kind: True, "metadata": {"axes": "CYX"}} if kind in ("imagej", "ome") else {}
    array = STRETCHED if kind == "last" else np.moveaxis(STRETCHED, -1, 0)
    tifffile.imwrite(file := io.BytesIO(), array, photometric="minisblack", **named)
    with pytest.raises(UserError, match=r"dataset\.bands"):
        decoded(file.getvalue())
    pixels = decoded(file.getvalue(), bands=(4, 0, 9))
    np.testing.assert_array_equal(pixels, STRETCHED[..., [4, 0, 9]])
    assert read_header("scan.tif", file.getvalue())[1:] == ((36, 20), False, False, True)


@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
@pytest.mark.parametrize("colours", [1, 3])
def test_only_a_declared_band_is_alpha(dtype, colours):
    white = 1 if dtype == "f4" else np.iinfo(dtype).max
    colour, alpha = BYTES[..., :colours] / 255, BYTES[..., 5:6] / 255
    blend = colour * alpha + 1 - alpha
    kinds = {"unspecified": (colour, colour), "unassalpha": (colour, blend)}
    for kind, (stored, expected) in (kinds | {"assocalpha": (colour * alpha, blend)}).items():
        samples = np.dstack([stored, alpha]) * white
        samples = (samples if dtype == "f4" else np.rint(samples)).astype(dtype)
        data = tiff(samples, photometric="rgb" if colours == 3 else 1, extrasamples=[kind])
        pixels = decoded(data, (0, white))
        step = 1 / np.iinfo(pixels.dtype).max
        np.testing.assert_allclose(pixels * step, expected, atol=1.01 * step)
    first = decoded(data, (0, white), bands=(0,))  # chosen bands are read as they are
    np.testing.assert_allclose(first * step, samples[..., :1] / white, atol=step)


@pytest.mark.parametrize(
    ("mode", "compression"),
    [
        *((mode, "tiff_lzw") for mode in ("1", "L", "P", "RGB", "CMYK", "YCbCr", "LAB")),
        *(("1", "group4"), ("RGB", "jpeg"), ("YCbCr", "jpeg"), ("L", "jpeg"), ("RGB", "packbits")),
    ],
)
def test_eight_bits_keep_the_pixels_that_pillow_gives(mode, compression):
    image = Image.fromarray(BYTES[..., :3]).convert(mode)
    image = Image.frombytes(mode, image.size, BYTES[..., :4].tobytes()) if mode == "CMYK" else image
    image.save(file := io.BytesIO(), "TIFF", compression=compression, tiffinfo={274: 6})
    expected = decode_image(file.getvalue(), "scan.tif", FORMER)
    assert expected.shape[:2] == (36, 20)
    np.testing.assert_array_equal(decoded(file.getvalue()), expected, strict=True)


def test_no_measurement_is_black():
    samples = np.array([[np.nan, 9999, 50, np.inf, -np.inf]], np.float32)
    data = tiff(samples, extratags=[(42113, "s", 0, "9999")])
    assert decoded(data, (-50, 50)).ravel().tolist() == [0, 0, 65535, 65535, 0]


@pytest.mark.parametrize(
    "data",
    [b"II*\0", tiff(STRETCHED[..., :3])[:-99], tiff(BYTES[..., 0].astype(np.complex64))],
    ids=["no page", "cut", "complex"],
)
def test_a_broken_tiff_is_named(data):
    with pytest.raises(UserError, match=r"scan\.tif"):
        decoded(data)
