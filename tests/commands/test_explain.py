"""`predict explain=DIR`, against class activation maps and gradients that are taken by hand."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import framework
from framework import UserError
from framework.architectures.encoders import PUBLIC_MODELS
from framework.config.network import ModelSettings
from framework.evaluation.grad_cam import Region, heat_map_picture
from framework.workloads.encoders import explaining
from tests.commands.cases import PREPROCESSING, call, classifier, write_images, write_weights
from tests.launching import ENGINES, run

pytestmark = pytest.mark.slow

FILES = ["a.png", "b.png", "deep/c.png"]
_RECORDING = """
import sys
from unittest import mock

import numpy as np

from framework.workloads.encoders import explaining
from tests.commands.cases import call

with mock.patch.object(explaining, "heat_map_picture", wraps=explaining.heat_map_picture) as drawn:
    call("predict", *sys.argv[1:])
np.save("maps.npy", [each.args[2] for each in drawn.call_args_list])
"""


@pytest.fixture
def drawn(monkeypatch):
    """The arguments of each picture."""
    calls = []

    def recording(*arguments):
        calls.append(dict(zip(("photo", "region", "maps", "captions"), arguments, strict=True)))
        return heat_map_picture(*arguments)

    monkeypatch.setattr(explaining, "heat_map_picture", recording)
    return calls


def explain(drawn, engine, *more):
    """TensorFlow needs a process of its own, which hands the maps back in a file."""
    arguments = ("run=run", "input=in", "explain=maps", f"engine={engine}", *more)
    if engine == "lightning":
        call("predict", *arguments)
        return
    run(*arguments, command=(sys.executable, "-c", _RECORDING), cwd=Path.cwd())
    drawn += [{"maps": maps} for maps in np.load("maps.npy")]


def prepare(folder, size, model=None, **preprocessing):
    """Write weights and images. Return the torch network and its inputs."""
    architecture = replace(classifier(), image_size=size, model=model or classifier().model)
    preprocessing = PREPROCESSING | {"image_size": size} | preprocessing
    write_weights(folder / "run", "lightning", architecture, preprocessing)
    pixels = np.random.default_rng(0).integers(0, 256, (len(FILES), size, size, 3), np.uint8)
    (folder / "in/deep").mkdir(parents=True)
    for name, image in zip(FILES, pixels, strict=True):
        Image.fromarray(image).save(folder / "in" / name)
    return framework.load("run", trust_code=True), (
        torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255 - 0.5
    ) * 4


def assert_maps(drawn, expected):
    found = np.array([each["maps"] for each in drawn])
    assert found.any()
    np.testing.assert_allclose(found, expected.detach().relu(), atol=1e-4 * found.max())


@pytest.mark.typical("lightning")
@pytest.mark.parametrize("engine", ENGINES)
def test_grad_cam_of_a_pooled_linear_head_is_cam(engine, drawn, tmp_path):
    target = {"kind": "number", "mean": [0.0] * 3, "std": [1.0] * 3}  # which explains each output
    network, images = prepare(tmp_path, 24, target=target)
    explain(drawn, engine, "batch_size=2")
    maps = network.encoder.groups(network.encoder.stem(images))
    assert_maps(drawn, torch.einsum("bchw,kc->bkhw", maps, network.classifier.weight) / 9)
    assert Image.open("maps/deep/c.png.png").width > 3 * 384


@pytest.mark.typical("lightning", "timm")
@pytest.mark.parametrize("kind", [*ENGINES, "timm"])
def test_a_vit_is_explained_by_the_tokens_that_enter_its_last_attention(kind, drawn, tmp_path):
    model, engine = ModelSettings(PUBLIC_MODELS["timm"], "test_vit"), "lightning"
    if kind in ENGINES:
        chosen = ["model=vit_micro", "model.patch_size=16", "image_size=48"]
        model, engine = framework.compose("classify", chosen).model, kind
    network, images = prepare(tmp_path, 48, model)
    explain(drawn, engine)
    seen, vit = [], getattr(network.encoder, "net", network.encoder)
    vit.blocks[-1].norm1.register_forward_hook(lambda *x: seen.append(x[2]))
    (gradient,) = torch.autograd.grad(network.logits(images).amax(1).sum(), seen)
    heat = (seen[0][:, 1:] * gradient[:, 1:].mean(1, keepdim=True)).sum(2)
    assert_maps(drawn, heat.reshape(-1, 1, 3, 3))


def test_a_public_model_with_its_own_classifier(drawn, tmp_path):
    import transformers

    sizes = {"embedding_size": 4, "hidden_sizes": [4, 8], "depths": [1, 1], "layer_type": "basic"}
    torch.manual_seed(0)
    model = transformers.ResNetForImageClassification(transformers.ResNetConfig(**sizes)).eval()
    for part in (model, transformers.ViTImageProcessor(size={"height": 24, "width": 24})):
        part.save_pretrained("hub")
    images = prepare(tmp_path, 24)[1] / 2
    call("predict", "model=huggingface", "model.name=hub", "input=in", "explain=maps")
    weights = model.classifier[1].weight[model(images).logits.argmax(1)]
    maps = model.resnet(images).last_hidden_state
    assert_maps(drawn, torch.einsum("bchw,bc->bhw", maps, weights)[:, None] / 9)


SWIN = {"patch_size": 2, "embed_dim": 8, "depths": [1, 1], "num_heads": [1, 2], "window_size": 3}


@pytest.mark.parametrize(
    ("library", "name", "options", "size", "cells"),
    [
        ("timm", "swin_tiny_patch4_window7_224", SWIN, 24, 6),  # whose maps are channels-last
        ("timm", "test_convnext", {}, 64, 2),
        ("timm", "test_resnet", {}, 32, 2),  # whose last map is one cell
        ("torchvision", "squeezenet1_1", {}, 64, 3),  # which works in place
    ],
)
def test_other_public_networks(library, name, options, size, cells, drawn, tmp_path):
    prepare(tmp_path, size, ModelSettings(PUBLIC_MODELS[library], name, options=options))
    call("predict", "run=run", "input=in", "explain=maps", "trust_code=true")
    assert np.shape([each["maps"] for each in drawn]) == (3, 1, cells, cells)


def test_the_map_lies_over_the_part_of_the_photo_that_the_network_got(drawn, tmp_path):
    crop = {"_target_": "framework.augment.operations.ResizeCenterCrop", "resize": 20}
    prepare(tmp_path, 16, operations=[crop])
    Image.new("L", (200, 100), 90).save("wide.png")
    call("predict", "run=run", "input=wide.png", "explain=maps")
    assert drawn[0]["region"] == (10, 60, 80, 80) and drawn[0]["photo"].shape[:2] == (100, 200)
    heat = np.array([[0, 1], [0, 0]])
    picture = heat_map_picture(drawn[0]["photo"], Region(10, 60, 80, 80), [heat], [""]).astype(int)
    hot, cold, unseen = picture[30, 260], picture[160, 125], picture[100, 20]
    assert hot[0] > hot[2] and cold[0] < cold[2] and len(set(unseen)) == 1


def test_only_earlier_heat_maps_are_replaced(weights, tmp_path):
    write_images(tmp_path / "in", FILES)
    given = f"run={weights}", "input=in", "explain=maps"
    call("predict", *given)
    call("predict", *given)
    (mine := tmp_path / "maps/b.png.png").write_text("mine")
    with pytest.raises(UserError, match=r"b\.png\.png"):
        call("predict", *given)
    assert mine.read_text() == "mine"
    call("predict", *given, "overwrite=true")
    assert Image.open(mine).width == 384
