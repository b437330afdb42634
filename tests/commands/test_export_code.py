"""The code that `export` prints gives what `predict` does."""

import shutil
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
import torchvision
from omegaconf import OmegaConf
from PIL import Image

import framework
from framework.architectures.encoders import PUBLIC_MODELS
from framework.architectures.pretrained import PretrainedConfig
from framework.augment.policy import build_policy
from framework.config.network import Architecture, HeadSettings, ModelSettings
from framework.data.feed import Feed, Shard
from framework.data.images import decode_image
from framework.data.pixels.reading import FORMER, PLAIN, PixelReading
from framework.workloads.encoders.export_code import export_code
from framework.workloads.inference import standalone
from framework.workloads.inference.inputs import image_files
from framework.workloads.inference.preprocessing import spelt_out
from framework.workloads.inference.script import joined, reading_code
from tests.commands.cases import NORMALIZE, call, classifier, generators, rows_of, write_weights
from tests.commands.standalone import answers_of, printed_code, write_photos
from tests.launching import ROOT, run

NAMES = ('"""; raise SystemExit #', "{path}\\", "é\n'")  # which must stay text
CROP = {"_target_": "framework.augment.operations.ResizeCenterCrop"}
PHOTOS = {"image_size": 16, "operations": [CROP, NORMALIZE], "pixels": PLAIN.record()}
NUMBER = {"target": {"kind": "number", "mean": [-40.0, 300.0, 0.5], "std": [3.0, 10.0, 0.1]}}


def evaluation_lists():
    """Those of every shipped policy, and of each kind of public model."""
    found = []
    for path in sorted((ROOT / "conf/augmentation").rglob("*.yaml")):
        config = OmegaConf.create({"augmentation": OmegaConf.load(path)})
        found += [
            {"image_size": size, "operations": OmegaConf.to_object(config.augmentation.eval)}
            for size in (16, 37)
            if "eval" in config.augmentation
        ]
    assert len(found) > 20
    timm = PretrainedConfig(16, 19, True, "bicubic", (0.4, 0.5, 0.6), (0.2, 0.3, 0.4))
    changes = [{"keep_aspect": False}, {"round_down": True}, {"letterbox": True}, {}]
    changes.append({"interpolation": "bilinear", "letterbox": True, "resize": 16})
    found += [replace(timm, **x).preprocessing(size) for x in changes for size in (None, 37)]
    return [each | {"pixels": PLAIN.record()} for each in {repr(x): x for x in found}.values()]


def tandems_inputs(folder, preprocessing):
    source, size = image_files(folder), preprocessing["image_size"]
    policy = build_policy(preprocessing["operations"], image_size=size, views=None)
    (batch,) = Feed.one_pass(source, policy, len(source)).batches(Shard(), 1, 0)
    return batch["image"]


def write_classifier(folder, preprocessing, classes=3):
    architecture = replace(classifier(classes), image_size=preprocessing["image_size"])
    return write_weights(folder, "lightning", architecture, preprocessing, NAMES)


def assert_predicts_alike(folder, answers, kind="class"):
    given = f"run={folder}", "input=photos"
    rows = rows_of(call("predict", *given, f"probabilities={kind != 'number'}"))
    expected = [[*map(float, [*row.values()][-3:])] for row in rows]
    if kind == "number":
        found = [[each[name] for name in NAMES] for each in answers["predict"]]
        np.testing.assert_allclose(found, expected, atol=5e-3)
        return
    labels, probabilities = zip(*answers["predict"], strict=True)
    np.testing.assert_allclose(probabilities, expected, atol=5e-4)
    assert np.ptp(expected, axis=0).max() > 2e-3  # so the photos make a difference
    if kind == "class":
        assert list(labels) == [row["label"] for row in rows]
    else:
        assert [";".join(each) for each in labels] == [row["labels"] for row in rows]


@pytest.mark.slow
@pytest.mark.parametrize("preprocessing", evaluation_lists())
def test_the_code_and_the_metadata_prepare_photos_as_tandem_does(preprocessing, tmp_path):
    files, whole = write_photos(tmp_path / "photos"), spelt_out(preprocessing, PLAIN)
    code, caveats = export_code(whole, PLAIN, None)
    exec(code, names := dict(vars(standalone)))
    expected = tandems_inputs("photos", preprocessing)
    found = np.stack([names["prepare"](file) for file in files])
    np.testing.assert_allclose(found[:-1], expected[:-1], atol=1e-4)
    np.testing.assert_allclose(found[-1], expected[-1], atol=0.02)  # Tandem rounds the blend
    np.testing.assert_allclose(tandems_inputs("photos", whole), expected, atol=1e-6)
    assert not caveats


@pytest.mark.parametrize(
    "reading",
    [
        PixelReading((100.0, 4095.0), (-1.0, 3.0), "black"),
        PixelReading(None, (0.0, 3000.0), "white"),
        PixelReading((0.0, 4095.0), (0.0, 1.0), bands=(0,)),
        FORMER,
    ],
)
def test_the_code_reads_deep_and_transparent_files_as_tandem_does(reading, tmp_path):
    files, generator = write_photos(tmp_path / "photos"), np.random.default_rng(0)
    Image.fromarray(generator.integers(0, 5000, (9, 7), np.uint16)).save("deep.png")
    Image.fromarray(generator.random((9, 7), np.float32)).save("float.tif")
    Image.open(files[0]).save("xmp.jpg", xmp=b'<x tiff:Orientation="8"/>')
    exec(joined(reading_code(reading)), names := dict(vars(standalone)))
    for file in [*files, *(tmp_path / x for x in ("deep.png", "float.tif", "xmp.jpg"))]:
        pixels = decode_image(file.read_bytes(), file.name, reading)
        white, found = np.iinfo(pixels.dtype).max, names["read"](file, **names["READING"])
        np.testing.assert_allclose(*np.broadcast_arrays(found * white, pixels), atol=0.51)


def test_the_code_refuses_files_that_it_would_misread(tmp_path):
    import tifffile

    samples = np.arange(60, dtype=np.uint16).reshape(4, 5, 3) * 50
    tifffile.imwrite("colour.tif", samples)
    tifffile.imwrite("grey.tif", samples[..., 0])
    given = {"ground": "white", "bands": [2, 1, 0], "xmp": True}
    with pytest.raises(ValueError, match=r"colour\.tif"):
        standalone.read("colour.tif", {"integer": (0, 4095)}, **given)
    with pytest.raises(ValueError, match="integer"):
        standalone.read("grey.tif", {"integer": None}, **given)
    found = standalone.read(samples, {"integer": (0, 4095)}, **given)
    np.testing.assert_allclose(found, samples[..., ::-1] / 4095, atol=1e-6)


@pytest.mark.typical("onnx")
@pytest.mark.slow
@pytest.mark.parametrize(
    ("file_format", "chosen"),
    [
        ("torch", "all"),
        ("onnx", "targets"),
        ("saved_model", "targets"),
        pytest.param("onnx", "all", marks=pytest.mark.exhaustive),
    ],
)
def test_the_printed_code_gets_predicts_answers(file_format, chosen, tmp_path):
    files = write_photos(tmp_path / "photos")
    cases = [PHOTOS | NUMBER | {"tta": "flip"}, PHOTOS | {"tta": "flip_shift"}]
    if chosen == "all":
        cases.append(PHOTOS | {"target": {"kind": "multilabel"}})
        by_steps = {
            str([step["_target_"] for step in each["operations"] if "mean" not in step]): each
            for each in evaluation_lists()
        }
        cases += by_steps.values()
    folders = [write_classifier(tmp_path / f"{n}", x) for n, x in enumerate(cases)]
    programs = [
        printed_code(f"run={x}", f"format={file_format}", f"""output='{x}/a "{{b}}" é'""")
        for x in folders
    ]
    for folder, case, answers in zip(folders, cases, answers_of(programs, files), strict=True):
        assert_predicts_alike(folder, answers, case.get("target", {}).get("kind", "class"))


@pytest.mark.exhaustive
@pytest.mark.slow
def test_the_printed_code_embeds_and_translates(tmp_path):
    files = write_photos(tmp_path / "photos")
    write_classifier(tmp_path / "encoder", PHOTOS, classes=0)
    write_weights(tmp_path / "gan", "lightning", generators(), PHOTOS | {"image_size": [32, 32]})
    (tmp_path / "lossless").mkdir()
    for file in files[:-1]:
        Image.open(file).save(f"lossless/{file.stem}.png", exif=Image.open(file).getexif())
    given = [["run=encoder"], ["run=gan", "direction=a2b"], ["run=gan", "direction=b2a"]]
    programs = [printed_code(*each, "format=torch") for each in given]
    embedded, *translated = answers_of(programs, sorted((tmp_path / "lossless").iterdir()))
    expected = np.load(call("predict", "run=encoder", "input=lossless"))["embeddings"]
    np.testing.assert_allclose(embedded["embed"], expected, atol=1e-4)
    for overrides, answers in zip(given[1:], translated, strict=True):
        written = sorted(call("predict", *overrides, "input=lossless").iterdir())
        for file, found in zip(written, answers["translate"], strict=True):
            np.testing.assert_allclose(found * 255, np.atleast_3d(Image.open(file)), atol=0.6)


@pytest.mark.slow
def test_the_saved_code_moves_with_the_export_and_replaces_no_edit(tmp_path, caplog):
    files, given = write_photos(tmp_path / "photos"), ("run=run", "output=out/m.onnx")
    write_classifier(tmp_path / "run", PHOTOS)
    call("export", *given)
    shutil.move("out", "moved")
    command = sys.executable, "-I", "-X", "utf8", "moved/use_m_onnx.py"
    (row,) = rows_of(call("predict", "run=run", f"input={files[0]}"))
    assert run(files[0], cwd=tmp_path, command=command).stdout == f"{files[0]}\t{row['label']}\n"
    (mine := tmp_path / "use_m_pt.py").write_text("mine")
    call("export", "run=run", "format=torch", "output=m.pt", "overwrite=true")
    assert mine.read_text() == "mine" and "use_m_pt.py" in caplog.text


@pytest.mark.parametrize("target", ["mine.sharpen", "framework.augment.operations.Flip"])
def test_the_code_stops_at_a_step_that_it_lacks(target, tmp_path):
    files, given = write_photos(tmp_path / "photos"), {"operations": [{"_target_": target}]}
    code, (caveat,) = export_code(spelt_out(PHOTOS | given, PLAIN), PLAIN, None)
    exec(code, names := dict(vars(standalone)))
    with pytest.raises(NotImplementedError, match=target):
        names["prepare"](files[0])
    assert target in caveat


def write_public(folder, library, name):
    if library:
        model = ModelSettings(PUBLIC_MODELS[library], name)
    else:
        model = framework.compose("classify", [f"model={name}"]).model
    return write_weights(folder, "lightning", Architecture(model, 16, 3, HeadSettings()), PHOTOS)


@pytest.mark.slow
def test_a_resnet_drops_into_its_library_and_a_detector(tmp_path):
    path = call(
        "export", f"run={write_public(tmp_path, 'torchvision', 'resnet18')}", "format=backbone"
    )
    state, ours, images = torch.load(path), framework.load(tmp_path), torch.rand(2, 3, 64, 64)
    resnet = torchvision.models.resnet18().eval()
    resnet.fc = torch.nn.Identity()
    assert state.keys() == resnet.state_dict().keys()
    resnet.load_state_dict(state)
    torch.testing.assert_close(resnet(images), ours(images))
    make = torchvision.models.detection.backbone_utils.resnet_fpn_backbone
    body = make(backbone_name="resnet18", weights=None).body
    body.load_state_dict(state)
    images = images.double()  # its frozen BatchNorm rounds otherwise
    torch.testing.assert_close(body.double()(images)["3"].mean((2, 3)), ours.double()(images))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("library", "name"),
    [
        ("timm", "test_resnet"),
        ("timm", "test_vit"),
        (None, "vit_micro"),
        ("torchvision", "mobilenet_v3_small"),
        ("torchvision", "shufflenet_v2_x0_5"),
    ],
)
def test_the_printed_code_loads_a_backbone_strictly(library, name, tmp_path):
    files = write_photos(tmp_path / "photos")[:-1]
    write_public(tmp_path / "run", library, name)
    exec(printed_code("run=run", "format=backbone"), names := {"__name__": "printed"})
    expected = np.load(call("predict", "run=run", "input=photos", "output=o.npz"))["embeddings"]
    found = [names["embed"](file) for file in files]
    np.testing.assert_allclose(found, expected[:-1], atol=1e-4 * np.abs(expected).max())
