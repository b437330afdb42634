"""The value range, the ground and the bands that a training split is read with."""

import shutil

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

import framework
from framework.commands.pack import pack
from framework.data.images import decode_image
from framework.data.packs.layout import read_pack
from framework.data.pixels import clipping, finding
from framework.data.pixels.reading import FORMER, PLAIN, PixelReading, stored_reading
from framework.data.sources.files import FileSource
from framework.data.splits import open_splits
from framework.errors import UserError
from framework.training.job import identify, prepare
from tests.data.sources.layouts import encoded, noise, open_set, tar_of
from tests.data.sources.sharded_sets import write_tar
from tests.data.sources.shards import write_shards

pytestmark = pytest.mark.slow

PICTURES = [noise(24, 24, seed=seed) for seed in range(8)]


def write(root, arrays, under=""):
    """Two classes of TIFFs, or of PNGs if they have alpha."""
    for number, array in enumerate(arrays):
        (folder := root / under / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        if array.ndim == 3 and array.shape[2] in (2, 4):
            (folder / f"{number}.png").write_bytes(imagecodecs.png_encode(array))
        else:
            tifffile.imwrite(folder / f"{number}.tif", array, photometric="minisblack")
    return root


def scaled(dtype, scale, shift=0):
    return [(picture * float(scale) + shift).astype(dtype) for picture in PICTURES]


def marked(arrays, value, count):
    for array in arrays:
        array.flat[:count] = value
    return arrays


def drawings(ink):
    return [np.dstack([picture * 0 + ink, (picture > 200) * np.uint8(255)]) for picture in PICTURES]


def opened(tmp_path, arrays, **settings):
    root = write(tmp_path / "set", arrays)
    return open_set("folder", tmp_path, root, **{"eval_split": "none"} | settings)


class Own:
    def __init__(self, path):
        self.images = np.load(path)

    def __len__(self):
        return len(self.images)

    def __getitem__(self, index):
        return self.images[index], index % 2


@pytest.mark.parametrize(
    ("arrays", "expected"),
    [
        (scaled("u2", 16), (0, 4095)),
        (scaled("u2", 4, 3), (0, 1023)),
        (scaled("u2", 257), (0, 65535)),
        (scaled("u2", 1), (0, 255)),
        (scaled("u2", 8, 29_000), (29_000, 31_040)),  # a thermal camera
        (scaled("i2", 12, -1024), (-1024, 2036)),
        (scaled("f4", 1 / 255), (0, 1)),
        (scaled("f4", 1), (0, 255)),
        (scaled("f4", 2**-4, -8), (-8, 7.9375)),
        (scaled("f8", 2**-40), (0, 255 * 2**-40)),
        (marked(scaled("u2", 16), 65535, 1), (0, 4095)),  # a hot pixel
        (marked(scaled("u2", 16), 65535, 2), (0, 4095)),  # a rare marker
        (marked(scaled("u2", 16), 51_000, 1), (0, 4095)),
        (marked(scaled("u2", 0.2), 4000, 2), (0, 4095)),  # a small bright object
        (marked(scaled("u2", 8, 29_000), 0, 1), (29_000, 31_040)),  # a dead pixel
        ([x[:, :1] for x in marked(scaled("u2", 16), 4095, 1)], (0, 4095)),
        (marked(scaled("u2", 16), 65535, 100), (0, 65535)),
        (marked(scaled("f4", 2, -100), -9999, 300), (-100, 410)),
        (marked(scaled("i2", 1, 0), -1000, 300), (-1000, 255)),
        (marked(scaled("f4", 2, -100), np.nan, 300), (-100, 410)),
        ([np.full((4, 4), x, "i2") for x in (-5, 5)], (-5, 5)),
    ],
)
def test_the_range_is_found_and_said(arrays, expected, tmp_path):
    splits = opened(tmp_path, arrays)
    assert (splits.reading.integer_range or splits.reading.float_range) == expected
    assert "{:.7g} to {:.7g}".format(*expected) in splits.understood[-1]
    for file, (image, _) in zip(splits.train.files, splits.train, strict=True):
        stored = np.nan_to_num(tifffile.imread(file.path).astype(float), nan=expected[0])
        step = 1 / np.iinfo(image.dtype).max
        np.testing.assert_allclose(
            image[..., 0] * step, np.interp(stored, expected, (0, 1)), atol=0.51 * step
        )


def test_floats_from_0_to_1_beside_integers_keep_their_own_range(tmp_path):
    reading = opened(tmp_path, scaled("u2", 16)[:4] + scaled("f4", 1 / 255)[4:]).reading
    assert (reading.integer_range, reading.float_range) == ((0, 4095), (0, 1))


@pytest.mark.parametrize(("ink", "ground"), [(0, 255), (100, 255), (160, 0), (255, 0)])
def test_the_ground_contrasts_with_the_ink(ink, ground, tmp_path):
    splits = opened(tmp_path, drawings(ink))
    assert all({*np.unique(image)} == {ink, ground} for image, _ in splits.train)
    assert ("black" if ground == 0 else "white") in splits.understood[-1]


def test_evaluation_is_read_as_training_is(tmp_path):
    write(tmp_path / "set", scaled("u2", 16), "train")
    write(tmp_path / "set", scaled("u2", 1), "val")
    splits = open_set("folder", tmp_path, tmp_path / "set")
    assert max(image.max() for image, _ in splits.eval) == round(255 / 4095 * 65535)


def test_a_large_set_is_sampled_and_remembered_by_content(tmp_path, monkeypatch):
    monkeypatch.setattr(finding, "_FEWEST_REMEMBERED", 1)
    monkeypatch.setattr(finding, "SAMPLED", 4)
    first = opened(tmp_path, scaled("i2", 3, -100)).reading
    copy = shutil.copytree(tmp_path / "set", tmp_path / "copy")
    assert open_set("folder", tmp_path / "other", copy, eval_split="none").reading == first
    monkeypatch.delattr(finding, "_find")
    assert open_set("folder", tmp_path, copy, eval_split="none").reading == first


def test_bands_are_asked_for_at_the_start_even_with_skip_broken(tmp_path):
    cubes = [noise(16, 16, 13, seed=seed) for seed in range(4)]
    with pytest.raises(UserError, match=r"(?s)13 bands.*dataset\.bands"):
        opened(tmp_path, cubes, skip_broken=True)
    train = opened(tmp_path, cubes, skip_broken=True, bands=[12, 0, 5]).train
    for file, (image, _) in zip(train.files, train, strict=True):
        np.testing.assert_array_equal(image, cubes[int(file.name[2])][..., [12, 0, 5]])


@pytest.mark.parametrize(
    "settings",
    [
        *({"value_range": x} for x in ([5, 5], [0], [0, float("inf")])),
        *({"bands": x} for x in ([0, 1], [-1], [], [2])),
    ],
    ids=str,
)
def test_mistaken_settings_are_named(settings, tmp_path):
    with pytest.raises(UserError, match=rf"dataset\.{next(iter(settings))}"):
        opened(tmp_path, PICTURES, **settings)


def test_shards_and_a_class_of_ones_own_are_read_as_files_are(tmp_path):
    def pictures(source):
        return sorted(image.tobytes() for image, _ in source)

    arrays = scaled("u2", 16)
    files = opened(tmp_path, arrays).train
    write_shards(tmp_path / "shards", [(encoded(x, "PNG"), 0) for x in arrays])
    records = open_set("tfds", tmp_path, tmp_path / "shards", name="photos", eval_split="none")
    assert pictures(records.train.take(np.arange(8))) == pictures(files)
    samples = [{"__key__": str(n), "png": encoded(x, "PNG")} for n, x in enumerate(arrays)]
    tar = write_tar(tmp_path / "set.tar", samples)
    assert pictures(open_set("webdataset", tmp_path, tar).train) == pictures(files)
    four = np.stack([*[arrays] * 3, np.zeros_like(arrays)], -1)  # whose last band is no alpha
    for images, bands in ((arrays, None), (four, [1]), (np.moveaxis(four, -1, 1), [2])):
        np.save(tmp_path / "own.npy", images)
        own = {"_target_": f"{__name__}.Own", "eval_split": "none", "bands": bands}
        assert pictures(open_set("digits", tmp_path, tmp_path / "own.npy", **own).train) == (
            pictures(files)
        )


class Drawings:
    def __len__(self):
        return 8

    def __getitem__(self, index):
        return Image.fromarray(drawings(0)[index]), index % 2


def test_a_classs_transparent_drawings_are_no_copies_of_each_other(tmp_path):
    splits = open_set("digits", tmp_path, _target_=f"{__name__}.Drawings", eval_split="none")
    assert splits.reading.ground == "white" and len({*splits.train.digests()}) == 8


def classify(root, *overrides):
    data = ["dataset=folder", f"dataset.path={root}", "dataset.eval_split=none"]
    return framework.compose("classify", [*data, "image_size=8", "batch_size=2", *overrides])


def test_the_hash_covers_any_reading_but_the_plain_one(tmp_path):
    def pixel_keys(arrays, name, *overrides):
        identity = identify(prepare(classify(write(tmp_path / name, arrays), *overrides)))
        return {k: x for k, x in identity.items() if "pixels" in k or "range" in k}

    assert pixel_keys(PICTURES, "plain") == pixel_keys(scaled("f4", 1 / 255), "unit") == {}
    assert pixel_keys(drawings(0), "ink") == {"dataset (pixels)": {"ground": "white"}}
    assert pixel_keys(scaled("u2", 16), "deep") == {
        "dataset (pixels)": {"integer_range": [0, 4095]}
    }
    assert pixel_keys([], "deep", "dataset.value_range=[0,65535]")["dataset.value_range"]


def test_a_pack_keeps_its_reading_for_any_slice(tmp_path):
    arrays = [array + 9 * number for number, array in enumerate(scaled("i2", 3, -100))]
    chosen = ["dataset=folder", f"dataset.path={write(tmp_path / 'set', arrays)}"]
    chosen.append("dataset.eval_split=none")
    packed = pack(framework.compose("pack", [*chosen, f"output={tmp_path / 'pack'}"]))
    whole = open_splits(classify(tmp_path / "set").dataset, tmp_path)
    assert read_pack(packed).readings == {"train": whole.reading}
    part = classify(tmp_path / "set", f"dataset.packed={packed}", "dataset.limit=2")
    assert open_splits(part.dataset, tmp_path).reading == whole.reading
    other = classify(tmp_path / "set", f"dataset.packed={packed}", "dataset.value_range=[0,9]")
    with pytest.raises(UserError, match=r"dataset\.packed=null"):
        open_splits(other.dataset, tmp_path)


@pytest.mark.parametrize(
    ("theirs", "expected"),
    [((-50, 5000), (-50, 5000)), ((0, 65535), (0, 4095)), ((0, 1023), (0, 4095))],
)
def test_a_starting_models_range_is_kept_for_values_of_its_kind(theirs, expected, tmp_path):
    dataset = classify(write(tmp_path / "set", scaled("u2", 16))).dataset
    splits = open_splits(dataset, tmp_path, starts_from=lambda _: PixelReading(theirs))
    assert splits.reading.integer_range == expected


def test_a_starting_models_bands_are_kept_only_for_more_than_three(tmp_path):
    for count, expected in ((13, (2, 1, 0)), (3, None)):
        cubes = [noise(16, 16, count, seed=seed) for seed in range(4)]
        dataset = classify(write(tmp_path / str(count), cubes)).dataset
        splits = open_splits(dataset, tmp_path, starts_from=lambda _: PixelReading(bands=(2, 1, 0)))
        assert splits.reading.bands == expected


def test_a_stored_reading_reads_back():
    for reading in (PLAIN, FORMER, PixelReading((0, 9), (-1.5, 2), "black", (3, 2, 1))):
        assert stored_reading({"pixels": reading.record()}, None, "weights") == reading
        assert stored_reading({"pixels": {"b": reading.record()}}, "b", "weights") == reading
    assert stored_reading({}, "a", "weights") == FORMER
    with pytest.raises(UserError, match="weights"):
        stored_reading({"pixels": PLAIN.record() | {"gamma": 2}}, None, "weights")


def stored_as(form, tmp_path, arrays):
    """Open the arrays as PNG files, as a tar shard or as a class of one's own."""
    if form == "class":
        np.save(tmp_path / "own.npy", arrays)
        own = {"_target_": f"{__name__}.Own", "eval_split": "none"}
        return open_set("digits", tmp_path, tmp_path / "own.npy", **own)
    files = {f"{n}.png": encoded(x, "PNG") for n, x in enumerate(arrays)}
    if form == "tar":
        (tmp_path / "set.tar").write_bytes(tar_of(files))
        return open_set("webdataset", tmp_path, tmp_path / "set.tar")
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    return open_set("folder", tmp_path, tmp_path, eval_split="none")


@pytest.mark.parametrize("odd", range(4))
@pytest.mark.parametrize(
    ("form", "usual"),
    [("files", "u1"), ("files", "u2"), ("tar", "u1"), ("tar", "u2"), ("class", "u2")],
)
def test_the_range_covers_an_image_outside_the_sample(form, usual, odd, tmp_path, monkeypatch):
    monkeypatch.setattr(finding, "SAMPLED", 1)
    arrays = scaled(usual, 1)[:4]
    arrays[odd] = scaled("u2", 16)[odd]
    assert stored_as(form, tmp_path, arrays).reading.integer_range == (0, 4095)


def test_a_stray_image_darkens_no_others_and_is_named(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(clipping, "_reported", {})
    arrays = [noise(8, 8, seed=seed) * np.uint16(4) for seed in range(400)]
    arrays[7], arrays[8] = arrays[7] * 64, arrays[8] * 4
    splits = stored_as("files", tmp_path, arrays)
    assert splits.reading.integer_range == (0, 4095)
    for _ in range(2):
        list(splits.train)
    assert ["/7.png " in message for message in caplog.messages] == [True]


def test_clipping_is_said_again_only_where_it_is_far_worse(monkeypatch, caplog):
    monkeypatch.setattr(clipping, "_reported", {})
    for count in (0, 1, 2, 400, 500):
        data = encoded(marked(scaled("u2", 16), 5000, count)[0], "PNG")
        decode_image(data, f"{count}.png", PixelReading((0, 4095)))
    assert [message.split()[0] for message in caplog.messages] == ["1.png", "400.png"]


def test_twelve_bits_give_the_batches_of_eight(tmp_path):
    forms = {"eight": PICTURES, "twelve": scaled("u2", 4095 / 255, 0.5)}
    settings = (classify(write(tmp_path / name, x), "steps=4") for name, x in forms.items())
    for eight, twelve in zip(*map(framework.batches, settings), strict=True):
        np.testing.assert_allclose(twelve["image"], eight["image"], atol=1 / 255 / 0.224)


def test_a_later_start_opens_no_image(tmp_path, monkeypatch):
    monkeypatch.setattr(finding, "_FEWEST_REMEMBERED", 1)
    monkeypatch.setattr(finding, "SAMPLED", 2)
    assert opened(tmp_path, PICTURES).reading == PLAIN
    for method in ("read", "is_deep"):
        monkeypatch.delattr(FileSource, method)
    assert open_set("folder", tmp_path, tmp_path / "set", eval_split="none").reading == PLAIN
