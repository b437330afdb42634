import io
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image, PngImagePlugin

from framework.augment.policy import build_policy
from framework.data.feed import Feed
from framework.data.images import decode_image
from framework.engines.tensorflow.decoding import decode, measure
from framework.errors import UserError
from tests.augment.reference import assert_conforms, op, picture
from tests.engines.tensorflow.inputs import Files, complaint, load

POLICY = build_policy([op("AreaCrop")], image_size=8, views=None)


@tf.function(input_signature=[tf.TensorSpec((), tf.string)], autograph=False)
def graph_decode(data):
    size, orientation = measure(data)
    return size, *decode(data, orientation)


def assert_same_picture(data, name):
    size, image, white = (x.numpy() for x in graph_decode(data))
    expected = decode_image(data, name)
    assert tuple(size) == image.shape[:2] == expected.shape[:2], name
    assert np.abs(image / float(white) - expected / np.iinfo(expected.dtype).max).max() < 1e-9, name


def encoded(file_format, mode="RGB", **options):
    buffer = io.BytesIO()
    Image.fromarray(picture(18, 27)).convert(mode).save(buffer, file_format, **options)
    return buffer.getvalue()


def exif(orientation, endian="<"):
    tags = Image.Exif()
    tags.endian = endian
    tags[0x010F], tags[0x0112] = "maker", orientation
    return tags.tobytes()


@pytest.mark.parametrize("file_format", ["JPEG", "PNG"])
def test_every_orientation_is_turned_upright(file_format):
    for orientation in range(10):
        for endian in "<>":
            data = encoded(file_format, exif=exif(orientation, endian))
            assert_same_picture(data, f"{orientation}{endian}")


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
def test_kinds_of_jpeg():
    plain = encoded("JPEG")
    kinds = {
        "grey": encoded("JPEG", "L"),
        "progressive": encoded("JPEG", progressive=True),
        "4:2:2": encoded("JPEG", subsampling=1),
        "rgb": encoded("JPEG", keep_rgb=True),
        "fill bytes": plain[:20] + b"\xff\xff" + plain[20:],
        "exif in a comment": encoded("JPEG", comment=exif(6)),
        "exif cut short": encoded("JPEG", exif=exif(6)[:15]),
    }
    for name, data in kinds.items():
        assert_same_picture(data, name)


def test_real_files_give_the_host_loaders_picture_or_are_refused(shared_data):
    paths = [path for path in (shared_data / "formats").glob("*/*") if path.suffix]
    refused = set()
    for path in paths:
        try:
            assert_same_picture(path.read_bytes(), path.name)
        except tf.errors.InvalidArgumentError:
            refused.add(path.name)
    others = {path.name for path in paths if path.suffix not in (".jpg", ".png")}
    assert len(paths) - len(refused) > 150
    assert refused == others | {"pil_sample_cmyk.jpg"}
    for path in paths:
        with pytest.raises(UserError, match=path.name) if path.name in refused else nullcontext():
            Feed.one_pass(Files([path]), POLICY, 1).check_loader("graph")


def test_misnamed_and_turned_files_are_cropped_as_on_the_host(tmp_path):
    files = {"a.png": encoded("JPEG", exif=exif(6)), "b.jpg": encoded("PNG", "LA")}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    feed = Feed.one_pass(Files(tmp_path / name for name in files), POLICY, batch_size=3)
    assert_conforms(load(feed), feed)


def test_an_orientation_that_only_pillow_can_read_is_refused():
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", '<x tiff:Orientation="6"/>')
    data = encoded("PNG", pnginfo=text)
    assert decode_image(data, "xmp").shape[:2] == (27, 18)
    with pytest.raises(tf.errors.InvalidArgumentError):
        graph_decode(data)


@pytest.mark.parametrize("data", [encoded("JPEG", "CMYK"), None], ids=["cmyk", "missing"])
def test_a_refused_file_is_named_even_when_its_whole_batch_fails(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (odd := Path("odd.jpg")).write_bytes(encoded("JPEG"))
    feed = Feed(Files([odd]), POLICY, batch_size=2, stop=1)
    message = complaint(feed, damage=lambda: odd.write_bytes(data) if data else odd.unlink())
    assert message.startswith(f"{tmp_path / 'odd.jpg'} cannot be decoded by loader=graph")
    assert "use loader=host" in message
