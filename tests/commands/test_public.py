"""Models from timm, torchvision and Hugging Face, against those libraries' own pipelines."""

import shutil

import numpy as np
import pytest
import timm
import torch
import torchvision
from huggingface_hub import hf_hub_download
from PIL import Image

import framework
from framework import UserError
from framework.architectures.encoders import PUBLIC_MODELS
from framework.augment.policy import build_policy
from framework.config.network import Architecture, HeadSettings, ModelSettings
from framework.data.sources.imagenet import synsets
from framework.engines.lightning.models import public
from framework.engines.lightning.models.network import build_network
from framework.engines.lightning.models.norm import BatchNorm
from framework.engines.lightning.models.public import describe
from framework.runs.identity import folder_name
from framework.runs.weights import read_weights, save_weights
from framework.training.job import identify, prepare
from tests.commands.cases import call, rows_of, write_images, write_weights
from tests.launching import result

RESNET = ("model=timm", "model.name=resnet18.a1_in1k")
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def timms_resnet():
    try:
        hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
    except Exception as error:
        pytest.skip(f"needs timm/resnet18.a1_in1k from the Hugging Face hub: {error}")
    return timm.create_model("resnet18.a1_in1k", pretrained=True).eval()


def settings_of(library, name, **options):
    return ModelSettings(PUBLIC_MODELS[library], name, options=options)


def test_photos_get_timms_own_predictions(timms_resnet, real_photos, tmp_path):
    shutil.copytree(real_photos, tmp_path / "set/val", ignore=shutil.ignore_patterns("*_[1-4].jpg"))
    cat = tmp_path / "set/val/n01443537"  # a cat, so that one of the three classes of cats is right
    for synset in ("n02123045", "n02123159", "n02124075"):
        shutil.copytree(cat, cat.with_name(synset))
    data = "dataset=imagenet", "dataset.path=set"
    folder = call("evaluate", *RESNET, *data)
    rows = rows_of(folder / "predictions.csv")
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(timms_resnet))
    photos = [Image.open(tmp_path / "set/val" / row["file"]).convert("RGB") for row in rows]
    with torch.no_grad():
        labels = timms_resnet(torch.stack([*map(transform, photos)])).argmax(1)
    assert [row["label"] for row in rows] == [synsets()[label] for label in labels]
    right = [row["file"].startswith(row["label"]) for row in rows]
    assert len(rows) == 11 and result(folder)["metrics"]["eval/top1"] == np.mean(right) > 0
    goldfish = rows_of(call("examples", *RESNET, *data, "label=goldfish") / "examples.csv")
    assert [row["file"][:9] for row in goldfish] == ["n01443537"]


def test_a_flat_imagenet_val_alone_takes_its_label_file(timms_resnet, tmp_path):
    write_images(tmp_path / "set/val", ["ILSVRC2012_val_00000001.JPEG"])
    labels = "ImageId,PredictionString\nILSVRC2012_val_00000001,n01751748 1 1 2 2\n"
    (tmp_path / "set/LOC_val_solution.csv").write_text(labels)
    folder = call("evaluate", *RESNET, "dataset=imagenet", "dataset.path=set")
    assert rows_of(folder / "predictions.csv")[0]["truth"] == "n01751748"


def test_training_starts_from_the_published_weights_and_preprocessing(timms_resnet):
    settings = framework.compose("simclr", RESNET)
    crop, normalize = settings.augmentation.eval
    assert (settings.image_size, crop["resize"], crop["interpolation"]) == (224, 235, "bicubic")
    assert settings.augmentation.train[-1] == normalize and normalize["mean"][0] == 0.485
    assert framework.compose("classify", [*RESNET, "image_size=64"]).image_size == 64
    assert framework.compose("simclr", [*RESNET, "model.pretrained=false"]).image_size == 12
    network = build_network(Architecture(settings.model, 32, 0), seed=0).eval()
    images = torch.randn(2, 3, 32, 32)
    expected = timms_resnet.forward_features(images).mean((2, 3))
    torch.testing.assert_close(network(images), expected)


def test_the_name_reaches_the_hash_and_the_folder():
    names = []
    for name in ("resnet18", "resnet34"):
        overrides = ["model=timm", f"model.name={name}", "model.pretrained=false"]
        job = prepare(framework.compose("simclr", overrides))
        names.append(folder_name(job.settings, identify(job)).split("-"))
    assert [name[1] for name in names] == ["resnet18", "resnet34"] and names[0][2] != names[1][2]


def test_simclr_trains_a_timm_encoder_that_loads_again(tmp_path):
    model = ["model=timm", "model.name=test_efficientnet", "model.pretrained=false"]
    sizes = ["image_size=32", "steps=2", "batch_size=8", "dataset.limit=16", "hardware=cpu"]
    done = framework.run(framework.compose("simclr", [*model, *sizes]))
    network = framework.load(done.folder)
    assert done.status == "finished" and network.encoder.net.bn1.running_mean.any()


def test_swapped_norms_compute_what_timms_do_in_training():
    torch.manual_seed(0)
    theirs = timm.create_model("test_efficientnet", num_classes=0, bn_eps=1e-3, bn_momentum=0.3)
    torch.manual_seed(0)
    ours = public.Timm(settings_of("timm", "test_efficientnet", bn_eps=1e-3, bn_momentum=0.3), 32)
    assert isinstance(ours.net.bn1, BatchNorm)
    assert not any(isinstance(each, torch.nn.BatchNorm2d) for each in ours.modules())
    images = torch.randn(4, 3, 32, 32)
    torch.testing.assert_close(ours(images), theirs(images))
    for name, tensor in ours.net.state_dict().items():
        torch.testing.assert_close(tensor, theirs.state_dict()[name])


def test_a_transformer_is_built_for_the_image_size():
    assert public.Timm(settings_of("timm", "test_vit"), 32)(torch.rand(1, 3, 32, 32)).shape == (
        1,
        64,
    )


@pytest.mark.parametrize("name", ["shufflenet_v2_x0_5", "squeezenet1_1", "mobilenet_v3_small"])
def test_torchvision_models_split_into_features_and_logits(name):
    torch.manual_seed(0)
    theirs = torchvision.models.get_model(name)
    torch.manual_seed(0)
    ours = public.Torchvision(settings_of("torchvision", name), 32, classify=True)
    images, outputs = torch.randn(4, 3, 32, 32), []
    for function in (theirs, ours.outputs):
        torch.manual_seed(1)  # for dropout: untrained, the outputs vanish in evaluation mode
        outputs.append(function(images))
    torch.testing.assert_close(outputs[1][1], outputs[0])
    assert outputs[1][0].shape == (4, ours.out_features) and ours.out_features != 1000


def test_torchvisions_weights_bring_their_own_resize():
    first, second = (
        describe(settings_of("torchvision", f"resnet50.IMAGENET1K_V{n}")) for n in "12"
    )
    assert (first.resize, second.resize, second.classes) == (256, 232, synsets())
    build_policy(second.preprocessing(100)["operations"], image_size=100, views=None)


@pytest.mark.parametrize("family", ["ViT", "ConvNext", "Dinov2"])
def test_hugging_face_models_match_their_own_pipeline(family, tmp_path):
    import transformers

    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "patch_size": 4}
    processor = transformers.ViTImageProcessor(size={"height": 16, "width": 16})
    if family == "ConvNext":
        sizes = {"hidden_sizes": [4, 8], "depths": [1, 1], "num_stages": 2}
        processor = transformers.ConvNextImageProcessor(size={"shortest_edge": 16})
    elif family == "Dinov2":
        processor = transformers.BitImageProcessor(size={"shortest_edge": 20}, crop_size=16)
    config = getattr(transformers, f"{family}Config")(
        image_size=16, id2label={0: "no", 1: "yes"}, initializer_range=0.3, **sizes
    )
    kind = "Model" if family == "Dinov2" else "ForImageClassification"
    torch.manual_seed(0)
    model = getattr(transformers, family + kind)(config).eval()
    for part in (model, processor):
        part.save_pretrained("hub")
    pixels = np.random.default_rng(0).integers(60, 200, (6, 9, 3), np.uint8)
    photo = Image.fromarray(pixels).resize((60, 40), Image.Resampling.BICUBIC)
    photo.save("photo.png")
    with torch.no_grad():
        expected = model(**processor(photo, return_tensors="pt"))
    path = call("predict", "model=huggingface", "model.name=hub", "input=photo.png")
    if family == "Dinov2":  # their resize rounds to 8 bits, and ours does not
        np.testing.assert_allclose(np.load(path)["embeddings"], expected.pooler_output, atol=0.02)
    else:
        (row,), probabilities = rows_of(path), expected.logits.softmax(1)[0]
        assert row["label"] == config.id2label[int(probabilities.argmax())]
        assert float(row["probability"]) == pytest.approx(float(probabilities.max()), abs=0.01)


def test_a_hugging_face_vit_takes_another_size_in_commands_and_in_training(tmp_path):
    import transformers

    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "patch_size": 4}
    config = transformers.ViTConfig(image_size=16, initializer_range=0.3, **sizes)
    model = transformers.ViTModel(config, add_pooling_layer=False).eval()
    for part in (model, transformers.ViTImageProcessor(size={"height": 16, "width": 16})):
        part.save_pretrained("hub")
    images = torch.from_numpy(write_images(tmp_path, ["a.png"]) / 2).permute(0, 3, 1, 2)
    expected = model(images, interpolate_pos_encoding=True).last_hidden_state[:, 0].detach()
    given = ["model=huggingface", "model.name=hub", "image_size=8"]
    found = np.load(call("predict", *given, "input=a.png"))["embeddings"]
    np.testing.assert_allclose(found, expected, atol=1e-5)
    network = build_network(Architecture(framework.compose("classify", given).model, 8, 0), 0)
    torch.testing.assert_close(network.eval()(images), expected)


def test_torchvisions_published_vit_takes_another_size(monkeypatch):
    vits = torchvision.models.vision_transformer
    build = vits._vision_transformer
    sizes = {"num_layers": 1, "num_heads": 2, "hidden_dim": 8, "mlp_dim": 8}
    monkeypatch.setattr(vits, "_vision_transformer", lambda **given: build(**given | sizes))
    state = vits.vit_b_32().state_dict()
    monkeypatch.setattr(vits.ViT_B_32_Weights, "get_state_dict", lambda *_, **__: state.copy())
    model = ModelSettings(PUBLIC_MODELS["torchvision"], "vit_b_32", pretrained=True)
    own, halved = (public.Torchvision(model, size).net for size in (224, 128))
    positions = state["encoder.pos_embedding"]
    torch.testing.assert_close(own.encoder.pos_embedding, positions)
    # The class token, and the first and the last patch, keep their positions.
    torch.testing.assert_close(
        halved.encoder.pos_embedding[:, [0, 1, 16]], positions[:, [0, 1, 49]]
    )
    torch.testing.assert_close(halved.conv_proj.weight, state["conv_proj.weight"])


def convolutions(width):
    return torch.nn.Sequential(torch.nn.Conv2d(3, width, 3), torch.nn.BatchNorm2d(width))


def test_any_module_is_an_encoder_and_loading_it_needs_trust(tmp_path):
    overrides = ["model=custom", f"model._target_={__name__}.convolutions"]
    model = framework.compose("classify", [*overrides, "+model.options.width=5"]).model
    write_weights(tmp_path, "lightning", Architecture(model, 8, 3, HeadSettings(mode="none")))
    with pytest.raises(UserError, match="trust_code"):
        framework.load(tmp_path)
    network, images = framework.load(tmp_path, trust_code=True), torch.rand(2, 3, 8, 8)
    assert isinstance(network.encoder.net[1], BatchNorm)
    torch.testing.assert_close(network(images), network.encoder.net(images).mean((2, 3)))


def test_saved_options_that_are_text_need_trust(weights, tmp_path):
    saved = read_weights(weights)
    saved.architecture.model = settings_of("timm", "resnet18", checkpoint_path="other.pt")
    save_weights(tmp_path / "theirs", saved)
    with pytest.raises(UserError, match="checkpoint_path"):
        framework.load(tmp_path / "theirs")


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["model=timm", "model.name=resnet81"], "(?s)resnet81.*resnet18"),
        (["model=timm", "model.name=resnet18.nothing"], r"resnet18\.nothing"),
        (["model=torchvision", "model.name=resnet50.V3"], "IMAGENET1K_V2"),
        (["model=timm", "model.name=resnet18", "model.width=2"], "model.width"),
        (["model=timm", "model.name=resnet18", "engine=tensorflow"], "engine=lightning"),
        (["model.pretrained=true"], "model.pretrained=true"),
        (["model=custom", f"model._target_={__name__}.convolutions"], "'width'"),
        (["model=custom", "model._target_=torch.nn.Tanh", "+model.options.a=1"], "model.options"),
        ([f"model._target_={__name__}.convolutions"], "model=custom"),
        (
            ["model=custom", "model._target_=fractions.Fraction"],
            "model._target_=fractions.Fraction",
        ),
        (["model=custom", "model._target_=torch.nn.GLU"], "image_size"),
    ],
)
def test_mistakes(overrides, message):
    with pytest.raises(UserError, match=message):
        build_network(Architecture(framework.compose("simclr", overrides).model, 9, 0), 0)
