import re
from dataclasses import replace

import pytest

import framework
from framework.architectures.vit import vit_layout
from framework.config.network import VIT_FIELDS, Architecture, ModelSettings
from framework.runs.weights import PortableWeights, describe_network, read_weights, save_weights
from tests.engines.vit_cases import small


def compose(*overrides):
    return framework.compose("classify", overrides)


@pytest.mark.parametrize(("size", "patch_size"), [(8, 2), (12, 4), (32, 4), (64, 8), (224, 16)])
def test_the_patches_suit_the_images(size, patch_size):
    layout = vit_layout(small(patch_size=0).model, size)
    assert (layout.patch_size, layout.learnt_grid) == (patch_size, size // patch_size)


@pytest.mark.slow
@pytest.mark.parametrize("again", [[], ["model=vit_micro"]])
def test_init_from_keeps_the_patches_and_positions_at_another_size(again, tmp_path):
    first, file = compose("model=vit_micro"), tmp_path / "weights.safetensors"
    preprocessing = {"image_size": 12, "operations": first.augmentation.eval}
    save_weights(file, PortableWeights({}, Architecture(first.model, 12, 0), preprocessing, ()))
    assert read_weights(file).architecture.model == first.model
    second = compose(f"init_from={file}", "image_size=64", "model.drop_path=0.1", *again)
    assert second.model == replace(first.model, drop_path=0.1)
    assert second.task.layer_decay is None
    assert compose(f"init_from={file}", "task=finetune", *again).task.layer_decay == 0.75
    layout = vit_layout(second.model, 64)
    assert (layout.patch_size, layout.learnt_grid) == (4, 3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "setting"),
    [
        ("vit_micro", "model.width=0.5"),
        ("vit_micro", "model.heads=3"),
        ("vit_micro", "model.patch_size=13"),
        ("vit_micro", "model.drop_path=1.0"),
        ("vit_micro", "model.stem=cifar"),
        ("vit_micro", "+model.options.register=4"),
        ("vit_micro", "+model.options.registers=-1"),
        ("resnet18", "model.patch_size=4"),
        ("resnet18", "task.layer_decay=0.5"),
    ],
)
def test_a_setting_that_cannot_apply_is_named(model, setting):
    with pytest.raises(framework.UserError, match=re.escape(setting.lstrip("+"))):
        compose(f"model={model}", setting)


def test_pretrained_needs_a_name():
    with pytest.raises(framework.UserError, match=r"model\.name"):
        compose("model=vit_small", "model.pretrained=true")


def test_a_resnets_weights_file_has_none_of_a_vits_settings():
    stored = describe_network(Architecture(ModelSettings(depth=18), 32, 0), {}, ())
    assert stored["architecture"]["model"].keys().isdisjoint(VIT_FIELDS)
