import json

import numpy as np
import onnxruntime
import pytest
import torch

import framework
from framework import RunError, UserError
from framework.commands.export import _writing_folder
from framework.engines.lightning import export
from framework.runs.weights import read_weights
from tests.commands.cases import CLASSES, NORMALIZE, call, generators, write_weights

pytestmark = pytest.mark.slow


def test_onnx_holds_the_classifier_with_its_preprocessing(weights, tmp_path):
    path = call("export", f"run={weights}", "format=onnx", "output=m.onnx")
    session = onnxruntime.InferenceSession(path)
    notes = session.get_modelmeta().custom_metadata_map
    assert json.loads(notes["classes"]) == list(CLASSES)
    preprocessing = json.loads(notes["preprocessing"])
    assert preprocessing["operations"] == [
        {"_target_": "framework.augment.operations.Resize", "interpolation": "bicubic"},
        NORMALIZE | {"mean": [0.5] * 3, "std": [0.25] * 3},
    ]
    assert (preprocessing["tta"], preprocessing["target"]) == ("none", {"kind": "class"})
    assert preprocessing.keys() >= {"image_size", "pixels", "decoding"}
    assert session.get_inputs()[0].shape == ["batch", 3, 8, 8]
    images = torch.randn(5, 3, 8, 8)
    features, _, logits = framework.load(weights).outputs(images)
    for found, x in zip(
        session.run(None, {"image": images.numpy()}), (logits, features), strict=True
    ):
        np.testing.assert_allclose(found, x.detach(), atol=1e-4)
    assert {each.name for each in tmp_path.iterdir()} == {"m.onnx", "use_m_onnx.py"}
    assert b"site-packages" not in path.read_bytes()


def test_a_generator_takes_other_sizes(tmp_path):
    write_weights(tmp_path / "gan", "lightning", generators())
    session = onnxruntime.InferenceSession(call("export", "run=gan", "direction=b2a"))
    images = torch.rand(1, 3, 20, 44)
    (found,) = session.run(["translated"], {"image": images.numpy()})
    np.testing.assert_allclose(found, framework.load("gan")(images, "b2a").detach(), atol=1e-4)
    assert found.shape == (1, 1, 20, 44)


def test_torchs_file_has_the_portable_weights(pretrained):
    path = call("export", f"run={pretrained.folder}", "format=torch", "output=m.pth")
    state = {name: x.numpy() for name, x in torch.load(path)["state_dict"].items()}
    np.testing.assert_equal(state, read_weights(pretrained.folder).arrays)


def test_an_export_that_differs_is_not_kept(weights, tmp_path, monkeypatch):
    def careless(subject, path):
        path.write_text("new")
        return lambda x: {"logits": np.zeros((len(x), 3)), "features": np.zeros((len(x), 32))}

    monkeypatch.setitem(export.WRITERS, "onnx", careless)
    (tmp_path / "m.onnx").write_text("earlier")
    with pytest.raises(RunError, match="logits"):
        call("export", f"run={weights}", "output=m.onnx", "overwrite=true")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["format=tflite"], "format=tflite"),
        (["engine=tensorflow"], "engine=tensorflow"),
        (["output=m.pt"], "output=m.pt.*format=onnx"),
        (["format=torch", "output=weights.safetensors"], "output=weights.safetensors"),
        (["format=saved_model", "output=mine"], "output=.*mine"),
        (["direction=b2a"], "direction"),
        (["format=backbone"], "(?s)format=backbone.*model=torchvision"),
        (["format=backbone", "run=null", "model=timm", "model.name=resnet18"], "run=RUN"),
    ],
)
def test_mistakes(weights, tmp_path, overrides, message):
    (tmp_path / "mine/variables").mkdir(parents=True)
    with pytest.raises(UserError, match=message):
        call("export", f"run={weights}", *overrides)


def test_a_file_that_was_added_to_a_saved_model_is_not_lost(tmp_path):
    extra = tmp_path / "saved/assets.extra"
    extra.mkdir(parents=True)
    for name in ("tandem.json", "tf_serving_warmup_requests"):
        (extra / name).touch()
    with pytest.raises(UserError, match=r"output=.*saved"), _writing_folder(extra.parent):
        pass
    assert len(list(extra.iterdir())) == 2


def test_overwrite_puts_a_saved_model_beside_other_files(weights, tmp_path):
    (mine := tmp_path / "saved/variables/mine.txt").parent.mkdir(parents=True)
    mine.write_text("mine")
    (tmp_path / "saved/saved_model.pb").write_text("old")
    settings = framework.compose("export", [f"run={weights}", "overwrite=true"])
    with _writing_folder(tmp_path / "saved", settings) as new:
        new.mkdir()
        (new / "saved_model.pb").write_text("new")
    assert [mine.read_text(), (tmp_path / "saved/saved_model.pb").read_text()] == ["mine", "new"]
