import dataclasses
import functools
import io
from contextlib import nullcontext
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image, PngImagePlugin

from framework.augment.policy import build_policy
from framework.data.feed import Feed
from framework.data.images import decode_image, open_image
from framework.data.pixels.reading import FORMER, PLAIN, PixelReading
from framework.engines.tensorflow.input.decoding import decode, measure
from framework.errors import UserError
from tests.augment.reference import TOLERANCE, assert_conforms, op
from tests.data.sources.layouts import open_set
from tests.engines.tensorflow.inputs import Files, complaint, load, open_records
from tests.odd_images import cmyk_jpegs, encoded, exif, odd_files
from tests.tfds_fixtures import VERSION, offline_tfds, prepare
from tests.unpaired import noise, save

POLICY = build_policy([op("AreaCrop")], image_size=8, views=None)


READINGS = [
    PLAIN,
    FORMER,
    PixelReading((100, 4095), ground="black"),
    PixelReading(float_range=(0, 255), ground="white"),
]


@functools.cache
def traced(reading):
    def both(data):
        size, orientation = measure(data, reading)
        return size, *decode(data, orientation, reading)

    return tf.function(both, input_signature=[tf.TensorSpec((), tf.string)], autograph=False)


def graph_decode(data, reading=PLAIN):
    return traced(reading)(data)


def assert_same_picture(data, name, reading=PLAIN):
    """A CMYK JPEG and scaled 16 bits may differ by one step of rounding, and no other file."""
    size, image, white = (x.numpy() for x in graph_decode(data, reading))
    expected, lazy = decode_image(data, name, reading), open_image(data, name, reading)
    assert tuple(size) == image.shape[:2] == expected.shape[:2] == lazy.size, name
    error = np.abs(image / float(white) - expected / np.iinfo(expected.dtype).max).max()
    scaled = expected.dtype == np.uint16 and not reading.former
    assert error < 1e-9 + (Image.open(io.BytesIO(data)).mode == "CMYK") / 255 + scaled / 65535, name


@pytest.mark.parametrize("reading", READINGS)
def test_depth_and_transparency_are_read_as_on_the_host(reading):
    rng = np.random.default_rng(0)
    for bands in (1, 2, 3, 4):
        for dtype, low, high in (("u1", 0, 255), ("u1", 240, 255), ("u2", 0, 4095), ("u2", 0, 200)):
            samples = rng.integers(low, high, (9, 7, bands), dtype, endpoint=True)
            if bands % 2 == 0:
                samples[..., -1] = rng.integers(0, np.iinfo(dtype).max, (9, 7))
            assert_same_picture(imagecodecs.png_encode(samples), f"{bands} {low} {high}", reading)
    for mode, key in (("P", bytes(range(99))), ("L", 120), ("1", 0), ("RGB", (1, 2, 3))):
        assert_same_picture(encoded("PNG", mode, transparency=key), mode, reading)


@pytest.mark.parametrize("file_format", ["JPEG", "PNG"])
def test_every_orientation_is_turned_upright(file_format):
    for orientation in range(10):
        for endian in "<>":
            data = encoded(file_format, exif=exif(orientation, endian))
            assert_same_picture(data, f"{orientation}{endian}")


@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
@pytest.mark.parametrize("reading", [PLAIN, FORMER])
def test_odd_files_give_the_host_loaders_picture(reading):
    for name, data in (odd_files() | cmyk_jpegs()).items():
        assert_same_picture(data, name, reading)


def test_cmyk_has_pillows_colours_with_or_without_adobes_segment():
    for name, data in cmyk_jpegs().items():
        image = Image.open(io.BytesIO(data))
        transform = None if "without" in name else 2 if "ycck" in name else 0
        assert image.info.get("adobe_transform") == transform
        lower = np.asarray(image.convert("RGB"), int) - decode(data, tf.constant(1))[0].numpy()
        assert set(np.unique(lower)) <= {0, 1}, name


@pytest.mark.typical("[files]")
@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
@pytest.mark.parametrize("form", ["files", "records", "streamed"])
def test_odd_files_are_rendered_as_on_the_host(form, tmp_path):
    files = odd_files() | cmyk_jpegs() | {"large": encoded("JPEG", size=(2400, 3200))}
    paths = [tmp_path / f"{number}.JPEG" for number in range(len(files))]
    for path, data in zip(paths, files.values(), strict=True):
        path.write_bytes(data)
    source = Files(paths)
    if form != "files":
        kinds = offline_tfds().features
        features = kinds.FeaturesDict({"image": kinds.Image(encoding_format="jpeg")})
        prepare(tmp_path, "odd", features, {"train": [{"image": str(path)} for path in paths]})
        source = open_records(tmp_path / "odd" / VERSION, "train")
    feed = Feed.one_pass(source, POLICY, batch_size=len(files), streaming=form == "streamed")
    (graph,), (host,) = load(feed), load(dataclasses.replace(feed, streaming=False), "host")
    assert graph["id"].tolist() == host["id"].tolist() == list(range(len(files)))
    errors = np.abs(graph["image"] - host["image"]).max(axis=(1, 2, 3))
    assert errors.max() <= 1 / 255 + TOLERANCE
    assert (errors > TOLERANCE).sum() <= len(cmyk_jpegs())


def test_real_files_give_the_host_loaders_picture_or_are_refused(every_format):
    paths = every_format
    refused = set()
    for path in paths:
        try:
            for reading in READINGS:
                assert_same_picture(path.read_bytes(), path.name, reading)
        except tf.errors.InvalidArgumentError:
            refused.add(path.name)
    others = {path.name for path in paths if path.suffix not in (".jpg", ".png")}
    assert len(paths) - len(refused) > 25
    assert refused == others
    for path in paths:
        with pytest.raises(UserError, match=path.name) if path.name in refused else nullcontext():
            Feed.one_pass(Files([path]), POLICY, 1).check_loader("graph")


def test_misnamed_and_turned_files_are_cropped_as_on_the_host(tmp_path):
    files = {"a.png": encoded("JPEG", exif=exif(6)), "b.jpg": encoded("PNG", "LA")}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    feed = Feed.one_pass(Files(tmp_path / name for name in files), POLICY, batch_size=3)
    assert_conforms(load(feed), feed)


def test_the_loader_takes_the_reading_of_its_source(tmp_path):
    for number in range(4):
        save(tmp_path / f"set/{number}.png", noise(number, dtype=np.uint16) // 16)
    splits = open_set("folder", tmp_path, tmp_path / "set", value_range=[1000, 3000])
    feed = Feed.one_pass(splits.train, POLICY, batch_size=4)
    (graph,), (host,) = load(feed), load(feed, "host")
    assert np.abs(graph["image"] - host["image"]).max() <= TOLERANCE
    feed = dataclasses.replace(feed, source=splits.train.with_reading(PixelReading(bands=(1,))))
    with pytest.raises(UserError, match="loader=host"):
        load(feed)


def test_an_orientation_that_only_pillow_can_read_is_refused():
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", '<x tiff:Orientation="6"/>')
    data = encoded("PNG", pnginfo=text)
    assert decode_image(data, "xmp").shape[:2] == (27, 18)
    with pytest.raises(tf.errors.InvalidArgumentError):
        graph_decode(data)


@pytest.mark.parametrize("data", [encoded("JPEG")[:-40], None], ids=["truncated", "missing"])
def test_a_refused_file_is_named_even_when_its_whole_batch_fails(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (odd := Path("odd.jpg")).write_bytes(encoded("JPEG"))
    feed = Feed(Files([odd]), POLICY, batch_size=2, stop=1)
    message = complaint(feed, damage=lambda: odd.write_bytes(data) if data else odd.unlink())
    assert message.startswith(f"{tmp_path / 'odd.jpg'} ")
    assert "loader=graph" in message and "loader=host" in message
