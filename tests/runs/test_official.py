"""Files of the official CycleGAN and pix2pix code."""

import os

import numpy as np
import pytest
import torch
from PIL import Image

import framework
from framework.commands.evaluate import evaluate
from framework.commands.predict import predict
from framework.runs.weights import read_weights
from tests import official
from tests.launching import result
from tests.unpaired import write_folders

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("make", "norm", "channels"),
    [
        (official.resnet, "early", (3, 3)),
        (official.unet, "batch", (1, 3)),
        pytest.param(official.resnet, "batch", (3, 1), marks=pytest.mark.exhaustive),
        pytest.param(official.unet, "instance", (3, 3), marks=pytest.mark.exhaustive),
        pytest.param(official.unet, "none", (3, 1), marks=pytest.mark.exhaustive),
    ],
)
def test_predict_gives_what_the_generator_does(tmp_path, make, norm, channels):
    path, is_zip = tmp_path / "latest_net_G.pth", norm != "early"
    generator = official.saved(make(norm, *channels), path, _use_new_zipfile_serialization=is_zip)
    images = write_folders(tmp_path, {"in": 1}, height=64, width=128, channels=channels[0]) / "in"
    out = predict(
        framework.compose("predict", [f"run={path}", f"input={images}", f"output={tmp_path}/out"])
    )
    given, made = (np.atleast_3d(Image.open(x / "0.png")) / 127.5 - 1 for x in (images, out))
    expected = generator(torch.tensor(given).float().permute(2, 0, 1)[None])[0].permute(1, 2, 0)
    np.testing.assert_allclose(made, expected.detach(), atol=0.51 / 127.5)


@pytest.mark.exhaustive
def test_both_generators_are_evaluated_and_trained_on(tmp_path):
    paths = [tmp_path / f"latest_net_G_{letter}.pth" for letter in "AB"]
    theirs = [official.saved(official.resnet("instance", blocks=1), path) for path in paths]
    data = write_folders(
        tmp_path / "data", dict.fromkeys(("trainA", "trainB", "testA", "testB"), 2)
    )
    chosen = ["dataset=unpaired", f"dataset.path={data}"]
    scores = evaluate(
        framework.compose(
            "evaluate",
            [f"run={paths[0]}", *chosen, "extractor.library=random", f"run_dir={tmp_path}/scores"],
        )
    )
    assert {"eval/kid_a2b", "eval/kid_b2a"} <= result(scores)["metrics"].keys()
    chosen += [f"init_from={paths[0]}", "steps=0", "hardware=cpu", f"run_dir={tmp_path}/run"]
    arrays = read_weights(framework.run(framework.compose("cyclegan", chosen)).folder).arrays
    for direction, generator in zip(("a2b", "b2a"), theirs, strict=True):
        expected = generator.model[1].weight.detach()
        np.testing.assert_array_equal(arrays[f"{direction}.down.0.conv.weight"], expected)
    assert read_weights(paths[1]).architecture.directions == ["b2a"]
    with pytest.raises(framework.UserError, match="direction=a2b"):
        predict(framework.compose("predict", [f"run={paths[1]}", f"input={data}", "direction=a2b"]))


class _Planted:
    def __reduce__(self):
        return os.mkdir, ("planted",)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"model.1.weight": _Planted()}, "no code in it is run"),
        ({f"model.{i}.weight": torch.zeros(2 - i, 3, 4, 4) for i in range(2)}, "not a ResNet"),
    ],
)
def test_other_files_are_refused(tmp_path, monkeypatch, content, message):
    monkeypatch.chdir(tmp_path)
    torch.save(content, "latest_net_D.pth")
    with pytest.raises(framework.UserError, match=message):
        read_weights("latest_net_D.pth")
    assert not (tmp_path / "planted").exists()
