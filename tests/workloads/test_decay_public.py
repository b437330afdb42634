"""Which parameters of real vision transformers a step shrinks."""

import numpy as np
import pytest

import framework
from framework.workloads.decay import decayed_names, layer_scales
from tests.launching import weights

pytestmark = pytest.mark.slow

SMALL = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}


def public_model(library, name):
    if library == "timm":
        return pytest.importorskip("timm").create_model(name)
    if library == "torchvision":
        return pytest.importorskip("torchvision").models.get_model(name)
    transformers = pytest.importorskip("transformers")
    options = {"use_relative_position_bias": True} if name == "beit" else {}
    return transformers.AutoModel.from_config(transformers.AutoConfig.for_model(name, **options))


def named_parameters(library, name):
    import torch

    with torch.device("meta"):
        model = public_model(library, name)
    return model, dict(model.named_parameters())


@pytest.mark.parametrize(
    "name",
    [
        "vit_tiny_patch16_224",
        "deit3_small_patch16_224",
        "deit_tiny_distilled_patch16_224",
        "eva02_tiny_patch14_224",
        "cait_xxs24_224",
        "convnextv2_atto",
        "resnet18",
    ],
)
def test_timms_models_decay_as_under_its_own_rule(name):
    model, parameters = named_parameters("timm", name)
    from timm.optim import param_groups_weight_decay

    listed = getattr(model, "no_weight_decay", tuple)()
    groups = param_groups_weight_decay(model, 0.1, no_weight_decay_list=listed)
    (decayed,) = ({*group["params"]} for group in groups if group["weight_decay"])
    expected = [name for name, weight in parameters.items() if weight in decayed]
    assert decayed_names(parameters, model) == decayed_names(parameters) == expected


@pytest.mark.parametrize(
    ("library", "name"),
    [
        *(("torchvision", x) for x in ("vit_b_16", "swin_v2_t", "convnext_tiny")),
        *(("huggingface", x) for x in ("vit", "deit", "beit", "dinov2_with_registers", "swinv2")),
        *(("huggingface", x) for x in ("clip_vision_model", "convnextv2")),
    ],
)
def test_models_that_list_no_exceptions_decay_only_their_layers_matrices(library, name):
    from torch import nn

    model, parameters = named_parameters(library, name)
    layers = {
        name: module
        for name, module in model.named_modules()
        if isinstance(module, nn.Linear | nn.Conv2d | nn.MultiheadAttention)
        and "cpb_mlp" not in name
        and "position_bias" not in name  # Swin v2's positions, which timm exempts too
    }
    own = {f"{x}.{leaf}" for x in layers for leaf, _ in layers[x].named_parameters(recurse=False)}
    assert set(decayed_names(parameters, model, "weights_and_biases")) == own
    assert set(decayed_names(parameters, model)) == {x for x in own if x.endswith("weight")}


@pytest.mark.typical("adamw")
@pytest.mark.parametrize(
    ("recipe", "optimizer"),
    [(recipe, x) for recipe in ("classify", "simclr") for x in ("adamw", "adam", "lars", "sgd")],
)
def test_weight_decay_leaves_the_first_step_of_a_vits_tokens_and_scales_alone(
    recipe, optimizer, tmp_path
):
    transformers = pytest.importorskip("transformers")

    transformers.Dinov2Config(**SMALL, image_size=8, patch_size=4).save_pretrained(tmp_path / "vit")
    command = [
        *("model=huggingface", f"model.name={tmp_path / 'vit'}", "model.pretrained=false"),
        *(f"optimizer={optimizer}", "optimizer.warmup_steps=0", "optimizer.lr=0.1", "steps=1"),
        *("hardware=cpu", "image_size=8", "batch_size=8", "dataset.eval_split=none"),
    ]
    runs = ([f"optimizer.weight_decay={x}", f"run_dir={tmp_path}/{x}"] for x in (0, 1))
    plain, decayed = (
        weights(framework.run(framework.compose(recipe, command + x)).folder) for x in runs
    )
    hit = {name for name in plain if not np.array_equal(plain[name], decayed[name])}
    matrices = {name for name in plain if name.endswith(".weight") and plain[name].ndim > 1}
    assert hit >= {name for name in matrices if name.startswith("encoder.")}
    assert {name for name in hit - matrices if not name.endswith(".bias")} == set()
    assert (recipe, optimizer) == ("simclr", "sgd") or hit <= matrices


@pytest.mark.parametrize(
    ("library", "name"),
    [
        *(("timm", x) for x in ("vit_tiny_patch16_224", "vit_small_patch14_reg4_dinov2")),
        *(("huggingface", x) for x in ("vit", "dinov2_with_registers", "clip_vision_model")),
        ("torchvision", "vit_b_16"),
    ],
)
def test_layer_decay_finds_the_stem_and_the_twelve_blocks_of_a_public_vit(library, name):
    names = [f"encoder.net.{each}" for each in named_parameters(library, name)[1]]
    scales = layer_scales(names, 0.5)
    found = [scales.get(each, 1) for each in names]  # in the order of the layers
    assert found == sorted(found)
    assert sorted(set(found)) == [0.5**power for power in range(13, -1, -1)]
    assert len({found.count(0.5**power) for power in range(1, 13)}) == 1


@pytest.mark.parametrize("name", ["resnet18", "efficientnet_b0", "swin_tiny_patch4_window7_224"])
def test_layer_decay_refuses_other_networks(name):
    names = [f"encoder.net.{each}" for each in named_parameters("timm", name)[1]]
    with pytest.raises(framework.UserError, match=r"task\.layer_decay"):
        layer_scales(names, 0.5)


def test_imagenets_preset_decays_everything_only_of_a_resnet_or_when_asked():
    vit = ["model=torchvision", "model.name=vit_b_16", "model.pretrained=false"]
    commands = [], vit, [*vit, "task.decayed=all"], ["experiment=classify_resnet50_v1"]
    tasks = (framework.compose("classify", ["dataset=imagenet", *x]).task for x in commands)
    assert [task.decayed for task in tasks] == ["all", "weights", "all", "all"]
