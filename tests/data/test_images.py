import io
import struct
import zlib

import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, ImageOps

from framework.data import images
from framework.data.image_writing import encode_image
from framework.data.images import decode_image
from framework.data.pixels.raster import Raster
from framework.data.pixels.reading import FORMER, PixelReading
from framework.errors import UserError
from tests.data.sources.layouts import encoded, noise


def by_pillow(data, ground=None):
    image = ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGBA")
    if ground:
        image = Image.alpha_composite(Image.new("RGBA", image.size, ground), image)
    return np.asarray(image)[..., :3]


def png16(samples, colour_type, tags=None):
    """Pillow cannot write 16-bit colour."""

    def chunk(kind, body):
        checksum = struct.pack(">I", zlib.crc32(kind + body))
        return struct.pack(">I", len(body)) + kind + body + checksum

    header = struct.pack(">IIBBBBB", samples.shape[1], samples.shape[0], 16, colour_type, 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in samples))
    body = chunk(b"IDAT", rows) + (chunk(b"eXIf", tags[6:]) if tags else b"")
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + body + chunk(b"IEND", b"")


def exif(orientation, byte_order):
    tags = Image.Exif()
    tags.endian = byte_order
    tags[0x010F], tags[0x0112] = "A camera", orientation
    return tags.tobytes()


@pytest.mark.parametrize(
    "options",
    [
        {"subsampling": 0},
        {"subsampling": 1},
        {"subsampling": 2},
        {"progressive": True},
        {"exif": exif(1, "<")},
        {"exif": exif(1, ">")},
    ],
)
@pytest.mark.parametrize("shape", [(37, 53, 3), (37, 53)])
def test_an_ordinary_jpeg_has_pillows_pixels_without_pillow(monkeypatch, shape, options):
    data = encoded(noise(*shape), **options)
    expected = np.atleast_3d(Image.open(io.BytesIO(data)))
    monkeypatch.delattr(images, "read_with_pillow")
    np.testing.assert_array_equal(decode_image(data, "a.jpg"), expected, strict=True)


@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize("orientation", range(2, 9))
def test_a_jpeg_is_turned_upright(orientation, byte_order):
    data = encoded(noise(10, 16, 3), exif=exif(orientation, byte_order))
    np.testing.assert_array_equal(decode_image(data, "a.jpg"), by_pillow(data))


@pytest.mark.parametrize(
    ("colour_type", "bands", "kept"), [(0, 1, 1), (4, 2, 1), (2, 3, 3), (6, 4, 3)]
)
def test_sixteen_bits_survive(colour_type, bands, kept):
    samples = np.random.default_rng(0).integers(0, 65536, (5, 7, bands), np.uint16)
    pixels = decode_image(png16(samples, colour_type), "deep.png", FORMER)
    np.testing.assert_array_equal(pixels, samples[..., :kept], strict=True)
    alpha = samples[..., kept:] / 65535 if bands > kept else 1
    pixels = decode_image(png16(samples, colour_type), "deep.png", PixelReading(ground="black"))
    np.testing.assert_allclose(pixels, samples[..., :kept] * alpha, atol=0.51)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("stray", [b"", bytes(40)], ids=["clean", "stray bytes"])
@pytest.mark.parametrize(
    "form", ['<x tiff:Orientation="{}"/>', "<x tiff:Orientation='{}'/>", "<tiff:Orientation>{}</"]
)
def test_xmp_turns_a_jpeg_unless_exif_speaks(orientation, stray, form):
    pixels, xmp = noise(10, 16, 3), form.format(orientation).encode()
    for tags, turn in (({}, orientation), ({"exif": exif(1, "<")}, 1), ({"exif": exif(3, "<")}, 3)):
        data = encoded(pixels, xmp=xmp, **tags)[:-2] + stray + b"\xff\xd9"
        expected = by_pillow(encoded(pixels, exif=exif(turn, "<")))
        image = images.open_image(data, "a.jpg")
        assert image.size == expected.shape[:2]
        np.testing.assert_array_equal(image.pixels(), expected)
    former = decode_image(encoded(pixels, xmp=xmp)[:-2] + stray + b"\xff\xd9", "a.jpg", FORMER)
    np.testing.assert_array_equal(former, by_pillow(encoded(pixels)))


@pytest.mark.parametrize("ground", ["white", "black"])
@pytest.mark.parametrize(
    ("kind", "mode", "options"),
    [
        *(("PNG", "RGBA", {}), ("PNG", "LA", {}), ("WEBP", "RGBA", {}), ("TIFF", "PA", {})),
        *(("PNG", "P", {"transparency": bytes(range(200))}), ("GIF", "P", {"transparency": 0})),
        *(("PNG", "L", {"transparency": 0}), ("PNG", "RGB", {"transparency": (0, 0, 0)})),
    ],
)
def test_transparent_pixels_lie_on_the_ground(kind, mode, options, ground):
    samples = noise(9, 11, 4)
    samples[:3] = 0
    image = Image.fromarray(samples[..., : 4 if "A" in mode else 3]).convert(mode)
    image.save(file := io.BytesIO(), kind, **options)
    pixels = decode_image(file.getvalue(), "a", PixelReading(ground=ground))
    assert (pixels[:3] == 255 * (ground == "white")).all()
    assert np.abs(pixels.astype(int) - by_pillow(file.getvalue(), ground)).max() <= 1


@pytest.mark.parametrize(("ink", "ground"), [(0, 255), (180, 255), (255, 0)])
def test_without_a_ground_from_training_no_drawing_vanishes(ink, ground):
    drawing = np.array([[[ink, 255], [ink, 0]]], np.uint8)
    assert decode_image(encoded(drawing, "PNG"), "a").ravel().tolist() == [ink, ground]


@pytest.mark.parametrize(
    ("values", "dtype"),
    [([0, 4095], "u2"), ([0, 255], "u2"), ([-1024, 3000], "i2"), ([0, 1], "f4"), ([2, 90], "f4")],
)
def test_without_a_range_from_training_a_deep_file_has_its_own(values, dtype):
    tifffile.imwrite(file := io.BytesIO(), np.array([values], dtype))
    pixels = decode_image(file.getvalue(), "a")
    assert pixels.ravel().tolist() == [0, np.iinfo(pixels.dtype).max]


def test_a_deep_colour_ppm_keeps_its_low_byte():
    samples = np.random.default_rng(0).integers(0, 65536, (5, 7, 3), np.uint16)
    data = b"P6 7 5 65535\n" + samples.astype(">u2").tobytes()
    np.testing.assert_array_equal(decode_image(data, "a.ppm"), samples, strict=True)


def heic(samples, mode="RGB", **options):
    file = pillow_heif.from_bytes(mode, samples.shape[1::-1], samples.tobytes())
    file.save(buffer := io.BytesIO(), quality=-1, chroma=444, matrix_coefficients=0, **options)
    return buffer.getvalue()


@pytest.mark.parametrize("orientation", [1, 2, 6, 7])
def test_a_heic_is_turned_once(orientation):
    pixels, tags = noise(18, 26, 3), exif(orientation, "<")
    expected = by_pillow(encoded(pixels, "PNG", exif=tags))
    np.testing.assert_array_equal(decode_image(heic(pixels, exif=tags), "a.heic"), expected)


def test_a_heic_keeps_its_ten_bits_and_its_alpha():
    levels = noise(18, 26, 3).astype(np.uint16) // 2 + 3  # dark, and no range may stretch it
    data = heic(levels << 6, "RGB;16")
    pixels = decode_image(data, "a.heic", PixelReading(integer_range=(0, 255)))
    np.testing.assert_allclose(pixels, levels / 1023 * 65535, atol=0.51)
    written = encode_image(images.decode_raster(data, "a.heic"), "HEIF")
    assert abs(decode_image(written, "b.heic").mean() / pixels.mean() - 1) < 0.02
    samples = noise(18, 26, 4)
    expected = by_pillow(encoded(samples, "PNG"), "white")
    assert np.abs(decode_image(heic(samples, "RGBA"), "a").astype(int) - expected).max() <= 1


@pytest.mark.parametrize("orientation", range(1, 9))
def test_sixteen_bit_colour_is_turned_as_pillow_turns_eight(orientation):
    samples = np.random.default_rng(0).integers(0, 65536, (5, 7, 3), np.uint16)
    high, low = (
        by_pillow(encoded(half.astype(np.uint8), "PNG", exif=exif(orientation, "<")))
        for half in divmod(samples, 256)
    )
    files = [png16(samples, 2, exif(orientation, ">"))]
    planar = {"data": np.moveaxis(samples, -1, 0), "planarconfig": "separate"}
    for options in ({"byteorder": ">"}, {"compression": "lzw"}, planar):
        common = {"data": samples, "photometric": "rgb", "extratags": [(274, "H", 1, orientation)]}
        tifffile.imwrite(file := io.BytesIO(), **common | options)
        files.append(file.getvalue())
    for data in files:
        expected = high.astype(np.uint16) << 8 | low
        np.testing.assert_array_equal(decode_image(data, "deep"), expected, strict=True)


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
@pytest.mark.parametrize("channels", [1, 3])
def test_sixteen_bits_are_written_exactly(kind, channels):
    samples = np.random.default_rng(0).integers(0, 65536, (7, 5, channels), np.uint16)
    samples = samples.swapaxes(0, 1)  # not contiguous
    data = encode_image(Raster(samples), kind)
    np.testing.assert_array_equal(decode_image(data, "deep"), samples, strict=True)


def test_content_counts_and_not_the_name():
    pixels = noise(6, 9, 3)
    np.testing.assert_array_equal(decode_image(encoded(pixels, "PNG"), "a.JPEG"), pixels)


def test_harmless_flaws_are_forgiven():
    data = encoded(noise(16, 16, 3))
    stray_bytes = data.replace(b"\xff\xdb", b"\x00\x00\xff\xdb", 1)
    bad_tags = encoded(noise(16, 16, 3), exif=b"Exif\0\0not a table")
    for flawed in (stray_bytes, bad_tags, data + b"a trailer"):
        np.testing.assert_array_equal(decode_image(flawed, "a.jpg"), by_pillow(data))


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"\xff\xd8",
        b"<html>Not found</html>",
        encoded(noise(64, 64, 3))[:1500],
        encoded(noise(64, 64, 3), "PNG")[:1500],
        png16(noise(64, 64, 3), 2)[:1500],
        encoded(noise(8, 8, 3), "EPS"),
        heic(noise(64, 64, 3))[:1500],
    ],
    ids=["empty", "two bytes", "text", "cut JPEG", "cut PNG", "cut deep", "PostScript", "cut HEIC"],
)
def test_a_broken_file_is_named(data):
    with pytest.raises(UserError, match=r"cats/7\.jpg"):
        decode_image(data, "cats/7.jpg")


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [13_300, 60_000])
def test_a_huge_image_is_refused_by_its_header(side):
    jpeg, sizes = encoded(noise(8, 9, 3)), struct.pack(">HH", 8, 9)
    jpeg = jpeg.replace(b"\x11\x08" + sizes, b"\x11\x08" + struct.pack(">HH", side, side))
    for data in (jpeg, f"P5 {side} {side} 255 ".encode()):
        with pytest.raises(UserError, match=r"huge .* 175,000,000"):
            images.open_image(data, "huge")


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge.jpg").open("wb") as file:
        file.truncate(2**40)
    with pytest.raises(UserError, match=r"huge\.jpg .* 2 GiB"):
        images.read_image_file(str(tmp_path / "huge.jpg"))


@pytest.mark.filterwarnings("error")
def test_real_files_of_every_format_agree_with_pillow(every_format, real_photos):
    files = [*every_format, *real_photos.glob("*/*")]
    assert len(files) > 80
    for file in files:
        data = file.read_bytes()
        pixels = decode_image(data, file.name, FORMER)
        assert pixels.flags.c_contiguous and pixels.shape[2] in (1, 3), file
        image = Image.open(io.BytesIO(data))
        if image.mode.startswith("I"):
            assert pixels.dtype == np.uint16, file
            np.testing.assert_array_equal(pixels[..., 0], image, str(file))
        else:
            expected = by_pillow(data)
            high = pixels >> 8 if pixels.dtype == np.uint16 else pixels
            np.testing.assert_array_equal(
                np.broadcast_to(high, expected.shape), expected, str(file)
            )
        today = decode_image(data, file.name, PixelReading((0, 65535), ground="white"))
        if not image.has_transparency_data:
            np.testing.assert_array_equal(today, pixels, str(file), strict=True)
        else:
            gap = today / (np.iinfo(today.dtype).max / 255) - by_pillow(data, "white")
            assert np.abs(gap).max() < 2, file
