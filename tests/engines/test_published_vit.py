"""Tandem's ViT with the weights that timm and transformers have saved, against those libraries."""

import json
import shutil
import sys
from importlib.util import find_spec

import numpy as np
import pytest
import torch

import framework
from framework.architectures.encoders import PUBLIC_MODELS
from framework.architectures.vit_published import read_published
from framework.config.network import ModelSettings
from framework.engines.lightning.models import public
from framework.engines.lightning.models.network import build_network
from framework.runs.identity import settings_identity
from framework.runs.loading import build_trained
from framework.workloads.inference.published import published_weights
from tests.commands.cases import call, write_images
from tests.engines import vit_cases
from tests.engines.vit_cases import SIZES, images, pretrained
from tests.launching import result, run, weights

timm = pytest.importorskip("timm")
transformers = pytest.importorskip("transformers")
pytestmark = pytest.mark.slow

HUGGING_FACE = {
    "vit": ("ViTForImageClassification", {"intermediate_size": 24, "num_labels": 3}),
    "pooled": ("ViTModel", {"intermediate_size": 64}),
    "dinov2": ("Dinov2Model", {}),
    "registers": ("Dinov2WithRegistersModel", {"num_register_tokens": 2}),
}
TIMM = {
    "timm": ("vit_tiny_patch16_224", {"num_classes": 3}),
    "timm_registers": ("vit_tiny_patch16_224", {"reg_tokens": 2}),
    "deit3": ("deit3_small_patch16_224", {}),
    "timm_dinov2": ("vit_small_patch14_reg4_dinov2", {}),
}
NAMES = [*HUGGING_FACE, *TIMM]
SMALL = ("model=vit_tiny", "model.depth=2", "model.width=16", "model.heads=2")


def shaken(net):
    for weight in net.parameters():
        weight.data += 0.2 * torch.randn_like(weight)
    return net.eval()


def save_hugging_face(folder, kind, options):
    build = getattr(transformers, kind)
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    net = shaken(build(build.config_class(image_size=20, patch_size=4, **sizes, **options)))
    net.save_pretrained(folder)
    if kind.startswith("ViT"):  # in the form of google/vit-base-patch16-224
        steps = {"image_processor_type": "ViTImageProcessor", "size": 20}
    else:
        steps = {"image_processor_type": "BitImageProcessor", "size": {"shortest_edge": 24}}
        steps |= {"do_center_crop": True, "crop_size": {"height": 20, "width": 20}, "resample": 3}
    steps |= {"image_mean": [0.4, 0.5, 0.6], "image_std": [0.3, 0.2, 0.1]}
    (folder / "preprocessor_config.json").write_text(json.dumps(steps))
    asked = {"interpolate_pos_encoding": True} if kind.startswith("ViT") else {}
    return net, lambda x: net.base_model(x, **asked).last_hidden_state


def save_timm(folder, name, options):
    sizes = {"img_size": 20, "patch_size": 4, "embed_dim": 16, "depth": 2, "num_heads": 2}
    options = sizes | {"dynamic_img_size": True} | options
    net = timm.create_model(name, pretrained_cfg_overlay={"input_size": (3, 20, 20)}, **options)
    timm.models._hub.save_for_hf(shaken(net), folder, model_args=options, safe_serialization=True)
    return net, net.forward_features


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("published")


@pytest.fixture(scope="module", autouse=True)
def theirs(root):
    """Each library's network, and its function from images to tokens."""
    torch.manual_seed(0)
    saved = {name: save_hugging_face(root / name, *x) for name, x in HUGGING_FACE.items()}
    return saved | {name: save_timm(root / name, *x) for name, x in TIMM.items()}


@pytest.fixture(scope="module")
def from_tensorflow(root, theirs):
    if not find_spec("tensorflow"):
        pytest.skip("needs the tensorflow extra")
    command = (sys.executable, "-m", vit_cases.__name__)
    run(*(root / name for name in NAMES), cwd=root, command=command, warm="tensorflow")
    return {name: np.load(root / name / "tokens.npz") for name in NAMES}


def batch(size):
    return torch.tensor(images(*size)).permute(0, 3, 1, 2).float()


def compose(folder, *overrides):
    return framework.compose("classify", [*SMALL, f"model.name={folder}", *overrides])


@pytest.mark.parametrize("size", SIZES, ids=str)
@pytest.mark.parametrize("name", NAMES)
def test_lightning_gives_the_librarys_tokens(root, theirs, name, size):
    vit, expected = build_network(pretrained(root / name), 0).encoder, theirs[name][1](batch(size))
    torch.testing.assert_close(vit.tokens(batch(size)), expected, rtol=0, atol=1e-5)
    torch.testing.assert_close(vit(batch(size)), expected[:, 0], rtol=0, atol=1e-5)


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", NAMES)
def test_tensorflow_gives_the_librarys_tokens(root, theirs, from_tensorflow, name):
    found = from_tensorflow[name]
    for size in SIZES:
        expected = theirs[name][1](batch(size)).detach()
        np.testing.assert_allclose(found[f"tokens {size}"], expected, rtol=0, atol=1e-5)
        np.testing.assert_allclose(found[f"features {size}"], expected[:, 0], rtol=0, atol=1e-5)
    vit, keep = build_network(pretrained(root / name), 0).encoder, torch.tensor(vit_cases.KEEP)
    kept = vit.tokens(batch(SIZES[-1]), keep).detach()
    np.testing.assert_allclose(found["kept"], kept, rtol=0, atol=1e-5)


@pytest.mark.parametrize("name", ["vit", "dinov2", "timm"])
def test_the_preprocessing_is_what_the_library_reports(root, name):
    library, prefix = ("timm", "local-dir:") if name in TIMM else ("huggingface", "")
    expected = public.describe(ModelSettings(PUBLIC_MODELS[library], f"{prefix}{root / name}"))
    settings = compose(root / name)
    assert settings.image_size == 20
    assert settings.augmentation.eval == expected.preprocessing()["operations"]
    assert compose(root / name, "image_size=32").image_size == 32


@pytest.mark.parametrize("name", ["vit", "timm"])
def test_without_a_run_it_keeps_its_classifier(root, theirs, name):
    portable, x = published_weights(pretrained(root / name).model, None), batch(SIZES[0])
    expected = theirs[name][0](x)
    logits = build_trained(portable, "lightning").logits(x)
    torch.testing.assert_close(logits, getattr(expected, "logits", expected), rtol=0, atol=1e-5)
    assert len(portable.classes) == 3


def test_predict_and_evaluate_take_it_by_name(root, theirs, tmp_path):
    shared = (*SMALL, f"model.name={root / 'vit'}", "image_size=8", f"run_dir={tmp_path}/out")
    x = write_images(tmp_path / "images", ["a.png", "b.png"]) * 0.25 + 0.5
    x = torch.tensor((x - [0.4, 0.5, 0.6]) / [0.3, 0.2, 0.1]).permute(0, 3, 1, 2).float()
    path = call("predict", *shared, f"input={tmp_path}/images", f"output={tmp_path}/found.npz")
    expected = theirs["vit"][1](x)[:, 0].detach()
    np.testing.assert_allclose(np.load(path)["embeddings"], expected, atol=1e-4)
    folder = call("evaluate", *shared, "dataset=digits", "probe.examples=200", "cache_dir=null")
    assert result(folder)["metrics"]["eval/knn_top1"] > 0.2


def test_a_run_starts_from_them_and_its_own_weights_need_them_no_more(root, tmp_path):
    folder = shutil.copytree(root / "dinov2", tmp_path / "dinov2")
    short = ("steps=2", "dataset.eval_split=none", "dataset.train_split='train[:64]'")
    first = framework.run(compose(folder, "task=linear_eval", *short, f"run_dir={tmp_path}/a"))
    expected = read_published(pretrained(folder).model).encoder
    shutil.rmtree(folder)
    again = ("task=linear_eval", f"init_from={first.folder}", "image_size=12", *short)
    second = framework.run(framework.compose("classify", [*again, f"run_dir={tmp_path}/b"]))
    for name, array in expected.items():
        np.testing.assert_array_equal(weights(second.folder)[f"encoder.{name}"], array)


def test_the_hash_follows_the_weights_and_not_their_place(root, tmp_path):
    copy = shutil.copytree(root / "dinov2", tmp_path / "copy")
    before = compose(copy)
    assert settings_identity(before) == settings_identity(compose(root / "dinov2"))
    save_hugging_face(copy, *HUGGING_FACE["dinov2"])
    assert settings_identity(before) != settings_identity(compose(copy))
    with pytest.raises(framework.UserError, match=r"model\.digest"):
        read_published(before.model)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("model.heads=4", "model.depth=2 model.width=16 model.heads=2"),
        ("model.patch_size=2", "model.patch_size=2"),
        ("+model.options.registers=1", "model.options.registers=1"),
        ("image_size=3", "model.patch_size=4"),
    ],
)
def test_a_setting_that_does_not_fit_is_refused(root, override, message):
    with pytest.raises(framework.UserError, match=message):
        compose(root / "dinov2", override)


@pytest.mark.parametrize(
    ("name", "key", "value"),
    [
        ("dinov2", "hidden_act", "quick_gelu"),
        ("dinov2", "model_type", "swin"),
        ("timm", "architecture", "vit_base_patch16_clip_224"),
        ("timm", "global_pool", "avg"),
    ],
)
def test_another_network_is_refused(root, tmp_path, name, key, value):
    config = shutil.copytree(root / name, tmp_path / name) / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {key: value}))
    with pytest.raises(framework.UserError, match=f"{key}={value}"):
        compose(config.parent)


@pytest.mark.parametrize("file", ["config.json", "model.safetensors", "preprocessor_config.json"])
def test_a_truncated_file_is_refused(root, tmp_path, file):
    path = shutil.copytree(root / "dinov2", tmp_path / "cut") / file
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(framework.UserError, match=r"model\.name"):
        compose(path.parent)
