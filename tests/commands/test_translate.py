"""`recipes.predict` and `recipes.evaluate` on a CycleGAN."""

import json
import shutil

import numpy as np
import pytest
import tifffile
import torch
from PIL import Image
from torch_fidelity import feature_extractor_inceptionv3 as inception
from torchmetrics.image.fid import _compute_fid
from torchmetrics.image.kid import poly_mmd

import framework
from framework.commands.evaluate import evaluate
from framework.commands.predict import predict
from framework.data.images import decode_image
from framework.errors import UserError
from framework.runs.weights import read_weights
from framework.workloads.translation import scores as distances
from framework.workloads.translation.images import to_bytes
from tests.launching import result
from tests.unpaired import noise, on_folder, save, write_folders

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """`same` is untrained with a skip, and so changes nothing. `grey` has a grey domain B."""
    root = tmp_path_factory.mktemp("translate")
    counts = {"trainA": 2, "trainB": 2, "testA": 9, "testB": 9}
    data = write_folders(root / "data", counts, height=8, width=8)
    for name, chosen in {
        "same": ("model.skip=true", "steps=0"),
        "grey": ("dataset.b_channels=1", "steps=0"),
        "trained": (
            "steps=3",
            "optimizer.average_decay=null",
            "optimizer.lr=0.02",
            "dataset.aligned=true",
        ),
    }.items():
        framework.run(on_folder(data, *chosen, f"run_dir={root / name}"))
    return root


def translated(run, source, output, *overrides):
    arguments = [f"run={run}", f"input={source}", f"output={output}", *overrides]
    return predict(framework.compose("predict", arguments))


def pixels(path):
    return decode_image(path.read_bytes(), str(path))


def assert_unchanged(original, copy):
    """But for the skip's hundredth, and grey becoming colour."""
    before, after = pixels(original), pixels(copy)
    assert (after.shape[:2], after.dtype) == (before.shape[:2], before.dtype), original
    with Image.open(original) as one, Image.open(copy) as other:
        assert one.format == other.format
        lossy = one.format in ("JPEG", "GIF")
    gap = np.abs(after.astype(float) - before) / np.iinfo(before.dtype).max
    assert gap.mean() < 0.03 if lossy else gap.max() < 0.0071, original


def test_names_sizes_and_depths_are_kept(runs, tmp_path):
    files = {
        "one pixel.png": noise(0, 1, 1),
        "é/odd.bmp": noise(1, 13, 7),
        "é/deep.png": noise(2, 5, 18, 3, np.uint16),
        "deep grey.png": noise(3, 9, 9, 1, np.uint16),
    }
    for name, image in files.items():
        save(tmp_path / "in" / name, image)
    out = translated(runs / "same", tmp_path / "in", tmp_path / "out")
    assert {str(p.relative_to(out)) for p in out.rglob("*") if p.is_file()} == set(files)
    for name in files:
        assert_unchanged(tmp_path / "in" / name, out / name)
    expected = 0.99 * files["é/deep.png"] + 0.005 * 65535  # so no step of the way had 8 bits
    np.testing.assert_allclose(pixels(out / "é/deep.png"), expected, atol=0.6)


def test_every_valid_format(runs, tmp_path, every_format):
    (tmp_path / "in").mkdir()
    copies = [shutil.copy(path, tmp_path / "in") for path in every_format]
    out = translated(runs / "same", tmp_path / "in", tmp_path / "out")
    assert len(copies) > 30
    # Now in colour, of which Pillow would read only 8 bits.
    (deep := tmp_path / "in/deep grey.pgm").rename(tmp_path / deep.name)
    written = (out / deep.name).read_bytes().removeprefix(b"P6\n37 30\n65535\n")
    gap = np.frombuffer(written, ">u2").reshape(30, 37, 3) - pixels(tmp_path / deep.name) * 0.99
    np.testing.assert_allclose(gap, 0.005 * 65535, atol=0.6)
    for path in (tmp_path / "in").iterdir():
        assert_unchanged(path, out / path.name)


@pytest.mark.parametrize("suffix", [".tif", ".pgm"])
@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
def test_deep_grey_files_stay_so(runs, tmp_path, suffix, dtype):
    values = noise(0, 6, 9, 1, np.uint16)[..., 0]
    image = Image.fromarray(values if dtype == np.uint16 else values / np.float32(65535))
    image.save(path := tmp_path / f"x{suffix}")
    out = translated(runs / "grey", path, tmp_path / "out")
    with Image.open(path) as before, Image.open(out / path.name) as after:
        assert (after.mode, after.size) == (before.mode, before.size)


def test_each_domain_is_translated_in_its_inputs_units(tmp_path):
    kinds = {"A": ("i2", 12, -1024), "B": ("f4", 0.25, -20)}
    for domain, (dtype, scale, shift) in kinds.items():
        for number in range(2):
            (folder := tmp_path / f"data/train{domain}").mkdir(parents=True, exist_ok=True)
            values = np.random.default_rng(number).permutation(256).reshape(16, 16)
            tifffile.imwrite(folder / f"{number}.tif", (values * scale + shift).astype(dtype))
    chosen = ("model.skip=true", "steps=0", "dataset.eval_split=none", f"run_dir={tmp_path}/run")
    run = framework.run(on_folder(tmp_path / "data", *chosen)).folder
    weights = read_weights(run)
    assert weights.reading("a").integer_range == (-1024, 2036)
    assert weights.reading("b").float_range == (-20, 43.75)
    for direction, (dtype, scale, shift) in zip(("a2b", "b2a"), kinds.values(), strict=True):
        narrow = np.arange(100, 164).reshape(8, 8)  # its own extremes must not count
        tifffile.imwrite(path := tmp_path / "x.tif", (narrow * scale + shift).astype(dtype))
        out = translated(run, path, tmp_path / direction, f"direction={direction}")
        written = tifffile.imread(out / "x.tif")
        assert written.dtype == dtype
        expected = (0.99 * narrow + 0.005 * 255) * scale + shift
        np.testing.assert_allclose(written, expected, atol=scale / 20)


@pytest.mark.parametrize(("direction", "mode"), [("a2b", "L"), ("b2a", "RGB")])
def test_a_direction_is_its_generator(runs, tmp_path, direction, mode):
    path = runs / "data/testA/0.png"
    out = translated(runs / "grey", path, tmp_path, f"direction={direction}")
    given = np.asarray(Image.open(path), np.float32) / 127.5 - 1
    if direction == "b2a":
        given = given @ np.array([[0.299], [0.587], [0.114]], np.float32)
    made = getattr(framework.load(runs / "grey"), direction)(torch.tensor(given.T[None]).mT)
    assert Image.open(out / "0.png").mode == mode
    expected = (made[0].detach().permute(1, 2, 0) + 1) * 127.5
    np.testing.assert_allclose(pixels(out / "0.png"), expected, atol=0.51)


def test_a_large_image_is_tiled_unless_it_is_resized(runs, tmp_path):
    save(path := tmp_path / "big.png", noise(0, 31, 40))
    save(wide := tmp_path / "wide.png", noise(0, 201, 300))
    assert_unchanged(
        wide, translated(runs / "same", wide, tmp_path / "w", "max_pixels=9") / wide.name
    )
    out = translated(runs / "same", path, tmp_path / "out", "max_pixels=1000", "resize=true")
    expected = np.asarray(Image.open(path).resize((8, 8)).resize((40, 31)))
    np.testing.assert_allclose(pixels(out / "big.png"), expected.astype(float), atol=3)


def test_nothing_of_the_users_is_replaced(runs, tmp_path):
    images = write_folders(tmp_path, {"in": 2}) / "in"
    for source, output in ((images, images), (images, images / "x"), (images / "0.png", images)):
        with pytest.raises(UserError, match=r"output=.*input="):
            translated(runs / "same", source, output, "overwrite=true")
    with pytest.raises(UserError, match=r"output=.*out\.csv"):
        translated(runs / "same", images, tmp_path / "out.csv")
    for _ in range(2):
        first = (translated(runs / "same", images, tmp_path / "out") / "0.png").read_bytes()
    with pytest.raises(UserError, match="overwrite=true"):
        translated(runs / "trained", images, tmp_path / "out")
    assert (tmp_path / "out/0.png").read_bytes() == first
    translated(runs / "trained", images, tmp_path / "out", "overwrite=true")
    assert (tmp_path / "out/0.png").read_bytes() != first

    (images / "broken.jpg").write_text("no image")
    with pytest.raises(UserError, match=r"broken\.jpg"):
        translated(runs / "same", images, tmp_path / "new")
    assert not (tmp_path / "new").exists()


def evaluated(run, folder, *overrides):
    evaluate(framework.compose("evaluate", [f"run={run}", f"run_dir={folder}", *overrides]))
    return json.loads((folder / "result.json").read_text())


def test_the_distances_are_torchmetrics_on_the_files_that_predict_writes(
    runs, tmp_path, monkeypatch
):
    def features(images):
        return images.reshape(-1, 4, 48).mean(2) / 64

    def of_folder(folder):
        return torch.tensor(features(np.stack([pixels(path) for path in folder.iterdir()])))

    extractor = distances._Extractor(lambda x: features(to_bytes(x)), {"name": "four means"})
    monkeypatch.setattr(distances, "_extractor", lambda *_: extractor)
    record = evaluated(runs / "trained", tmp_path / "scores", "batch_size=4")
    metrics = record["metrics"]
    for direction, (source, target) in {"a2b": "AB", "b2a": "BA"}.items():
        given, real = runs / f"data/test{source}", of_folder(runs / f"data/test{target}")
        made = translated(runs / "trained", given, tmp_path / direction, f"direction={direction}")
        for name, x in (
            (direction, of_folder(made)),
            (f"{direction}_untranslated", of_folder(given)),
        ):
            fid = _compute_fid(x.mean(0), x.T.cov(), real.mean(0), real.T.cov())
            assert metrics[f"eval/fid_{name}"] == pytest.approx(fid.item(), rel=1e-3)
            assert metrics[f"eval/kid_{name}"] == pytest.approx(poly_mmd(x, real).item(), rel=1e-3)
            assert metrics[f"eval/kid_{name}_low"] < metrics[f"eval/kid_{name}_high"]
        change = metrics[f"eval/kid_{direction}"] - metrics[f"eval/kid_{direction}_untranslated"]
        assert metrics[f"eval/kid_{direction}_change"] == pytest.approx(change)
    logged = {k: x for k, x in result(runs / "trained")["metrics"].items() if k.startswith("eval/")}
    logged = {key: x for key, x in logged.items() if "kid" not in key}  # of other features
    assert {key: metrics[key] for key in logged} == pytest.approx(logged, abs=1e-6)
    assert record["details"]["counts"] == {"a": 9, "b": 9}
    assert record["details"]["resize"]["image_size"] == [8, 8]


def test_a_training_image_is_left_out_with_its_partner(runs, tmp_path, monkeypatch):
    extractor = distances._Extractor(lambda x: x.reshape(-1, 4, 48).mean(2) / 64, {"name": "means"})
    monkeypatch.setattr(distances, "_extractor", lambda *_: extractor)
    for name in ("leaky", "clean"):
        shutil.copytree(runs / "data", name, ignore=shutil.ignore_patterns("train*"))
    shutil.copy(runs / "data/trainA/0.png", "leaky/testA/copy.png")
    save(tmp_path / "leaky/testB/copy.png", noise(999, 8, 8))
    leaky, clean = (
        evaluated(runs / "trained", tmp_path / "scores", f"dataset.path={name}")
        for name in ("leaky", "clean")
    )
    assert leaky["details"]["left_out"] == 2 and leaky["details"]["counts"] == {"a": 9, "b": 9}
    key = "eval/error_a2b"
    assert leaky["metrics"][key] == pytest.approx(clean["metrics"][key])


@pytest.mark.exhaustive
def test_inception_is_the_default_and_says_where_its_weights_go(runs, tmp_path, monkeypatch):
    def unreachable(url, progress):
        raise OSError("no network")

    monkeypatch.setattr(inception, "load_state_dict_from_url", unreachable)
    with pytest.raises(UserError, match=r"(?s)no network.*weights-inception.*checkpoints"):
        evaluated(runs / "grey", tmp_path)

    # The library's own network, but at random weights.
    monkeypatch.setattr(inception, "load_state_dict_from_url", lambda url, progress: {})
    monkeypatch.setattr(inception.FeatureExtractorInceptionV3, "load_state_dict", lambda *_: None)
    record = evaluated(runs / "grey", tmp_path, "dataset.limit=2")
    extractor = record["details"]["extractor"]
    assert (extractor["name"], extractor["features"]) == ("inception-v3-compat", 2048)
    assert {"eval/fid_b2a", "eval/kid_b2a_change"} <= record["metrics"].keys()


@pytest.mark.parametrize(
    ("override", "message"),
    [("dataset.limit=1", "testA.*testB"), ("engine=tensorflow", "engine=tensorflow")],
)
def test_what_cannot_be_scored(runs, tmp_path, override, message):
    with pytest.raises(UserError, match=message):
        evaluated(runs / "same", tmp_path, override)
