"""The models of timm, torchvision and Hugging Face, by name, as encoders.

Each is built as `Encoder(model, image_size)`. With `classify=True` it keeps its published
classifier, and `outputs(images)` gives the features and the logits.
"""

import difflib
import inspect
import math
from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn

from framework.architectures.encoders import library_of
from framework.architectures.libraries import explain_load_errors
from framework.architectures.pretrained import PretrainedConfig
from framework.config.network import ModelSettings
from framework.data.sources.imagenet import synsets
from framework.engines.lightning.models.encoders import EncoderAdapter, pooled
from framework.errors import UserError

_PILLOW_BILINEAR = 2
_UNCROPPED_FROM = 384  # ConvNeXt's image processor squashes the whole image from this size up
# Their published weights were trained so, and the training-only heads are of no use here.
_INCEPTION = {"aux_logits": False, "transform_input": True}
_RANDOM_POOLERS = ("vit", "deit")  # checkpoints of these mostly hold no pooling layer


class Timm(EncoderAdapter):
    def __init__(self, model: ModelSettings, image_size: int, classify: bool = False) -> None:
        with explain_load_errors(library_of(model), model.name) as timm:
            name, options = self.arguments(timm, model, image_size, classify)
            net = timm.create_model(name, model.pretrained, **options)
        super().__init__(net, model, image_size)

    @staticmethod
    def arguments(
        timm: Any, model: ModelSettings, image_size: int, classify: bool
    ) -> tuple[str, dict[str, Any]]:
        """Return the name and the options for `create_model`."""
        options: dict[str, Any] = {} if classify else {"num_classes": 0}
        if _timm_config(timm, model).get("fixed_input_size"):
            options["img_size"] = image_size
        return _timm_name(model), options | (model.options or {})

    def activations(self, images: Tensor) -> Tensor:
        net: Any = self.net
        return net.forward_head(net.forward_features(images), pre_logits=True)

    def outputs(self, images: Tensor) -> tuple[Tensor, Tensor | None]:
        net: Any = self.net
        maps = net.forward_features(images)
        logits = net.forward_head(maps) if net.num_classes else None
        return pooled(net.forward_head(maps, pre_logits=True)), logits

    @staticmethod
    def describe(timm: Any, model: ModelSettings) -> PretrainedConfig:
        config = _timm_config(timm, model)
        size, share = min(config["input_size"][1:]), config.get("crop_pct") or 0.875
        side, mode = math.floor(size / share), config.get("crop_mode")
        classes = _timm_classes(timm, config)
        interpolation = "bilinear" if config["interpolation"] == "bilinear" else "bicubic"
        mean, std = config["mean"], config["std"]
        return PretrainedConfig(
            size,
            side,
            mode != "squash",
            interpolation,
            mean,
            std,
            *classes,
            letterbox=mode == "border",
        )


def _timm_name(model: ModelSettings) -> str:
    """Add the prefix that timm wants before the name of a repository that is not its own."""
    name = model.name.removeprefix("timm/")
    return f"hf-hub:{name}" if "/" in name and ":" not in name else name


def _timm_config(timm: Any, model: ModelSettings) -> dict[str, Any]:
    name = _timm_name(model)
    if ":" in name:
        return dict(timm.create_model(name).pretrained_cfg)
    if not timm.is_model(name):
        raise _unknown(model, [*timm.list_models(), *timm.list_pretrained()])
    return dict((timm.get_pretrained_cfg(name) or timm.models.PretrainedCfg()).to_dict())


def _timm_classes(timm: Any, config: dict[str, Any]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    count = config.get("num_classes") or 0
    if names := config.get("label_names"):
        by_index = names if isinstance(names, dict) else dict(enumerate(names))
        named = {int(index): str(name) for index, name in by_index.items()}
        return tuple(named.get(index, str(index)) for index in range(count)), ()
    if subset := timm.data.infer_imagenet_subset(config):
        imagenet = timm.data.ImageNetInfo(subset)
        return tuple(imagenet.label_names()), tuple(imagenet.label_descriptions())
    return tuple(map(str, range(count))), ()


class HeadlessEncoder(EncoderAdapter):
    """Wraps a network whose last layer has been taken off, and keeps that layer to classify."""

    def __init__(
        self, net: nn.Module, last: nn.Module | None, model: ModelSettings, image_size: int
    ) -> None:
        super().__init__(net, model, image_size)
        self.last: Any = last

    def outputs(self, images: Tensor) -> tuple[Tensor, Tensor | None]:
        activations = self.activations(images)
        return pooled(activations), None if self.last is None else pooled(self.last(activations))


class Torchvision(HeadlessEncoder):
    """`model.name` is `resnet50`, or with its weights `resnet50.IMAGENET1K_V1`."""

    def __init__(self, model: ModelSettings, image_size: int, classify: bool = False) -> None:
        with explain_load_errors(library_of(model), model.name) as torchvision:
            name, options = self.arguments(torchvision, model, image_size)
            weights = options.pop("weights") if name.startswith("vit_") else None
            net = torchvision.models.get_model(name, **options)
            if weights is not None:  # torchvision itself loads a ViT's only at their own size
                weights = torchvision.models.get_model_weights(name).verify(weights)
                state = weights.get_state_dict(check_hash=True)
                fit = torchvision.models.vision_transformer.interpolate_embeddings
                net.load_state_dict(fit(net.image_size, net.patch_size, state))
        for auxiliary in ("AuxLogits", "aux1", "aux2"):
            if hasattr(net, auxiliary):
                setattr(net, auxiliary, None)
                net.aux_logits = False
        net, last, _ = without_classifier(net)
        super().__init__(net, last if classify else None, model, image_size)

    @staticmethod
    def arguments(
        torchvision: Any, model: ModelSettings, image_size: int
    ) -> tuple[str, dict[str, Any]]:
        """Return the name and the options for `get_model`."""
        name, weights = _torchvision_weights(torchvision, model)
        options: dict[str, Any] = {"weights": weights if model.pretrained else None}
        if name.startswith("vit_"):
            options["image_size"] = image_size
        if name in ("googlenet", "inception_v3") and not model.pretrained:
            options |= _INCEPTION | {"init_weights": True}
        return name, options | (model.options or {})

    @staticmethod
    def describe(torchvision: Any, model: ModelSettings) -> PretrainedConfig:
        _, weights = _torchvision_weights(torchvision, model)
        steps = weights.transforms()
        (size,), (side,) = steps.crop_size, steps.resize_size
        classes = _imagenet_or(weights.meta["categories"])
        interpolation = steps.interpolation.value
        return PretrainedConfig(size, side, True, interpolation, steps.mean, steps.std, *classes)


def without_classifier(net: Any) -> tuple[nn.Module, nn.Module, str]:
    """Take a torchvision model's last layer off. Return the rest, that layer, and its path."""
    linears = [pair for pair in net.named_modules() if type(pair[1]) is nn.Linear]
    if not linears:  # SqueezeNet classifies by a convolution
        return net.features, net.classifier, "classifier"
    path, last = linears[-1]
    net.set_submodule(path, nn.Identity())
    return net, last, path


def _torchvision_weights(torchvision: Any, model: ModelSettings) -> tuple[str, Any]:
    name, _, tag = model.name.partition(".")
    if name not in (names := torchvision.models.list_models(torchvision.models)):
        raise _unknown(model, names)
    choices = torchvision.models.get_model_weights(name).__members__
    if (tag := tag.upper() or "DEFAULT") not in choices:
        raise UserError(
            f"model.name={model.name}: torchvision has no such weights.\n"
            f"After {name} and a dot, write one of {', '.join(choices)}."
        )
    return name, choices[tag]


class HuggingFace(HeadlessEncoder):
    """`model.name` is a repository or a folder. Code that comes with a model is never run."""

    def __init__(self, model: ModelSettings, image_size: int, classify: bool = False) -> None:
        with explain_load_errors(library_of(model), model.name) as transformers:
            config = _hub_config(transformers, model)
            classifier = _has_classifier(config)
            auto = transformers.AutoModelForImageClassification
            options: dict[str, Any] = {"dtype": "float32", "trust_remote_code": False}
            if not classifier:
                auto = transformers.AutoModel
                if config.model_type in _RANDOM_POOLERS:
                    options["add_pooling_layer"] = False
            if model.pretrained:
                net = auto.from_pretrained(model.name, config=config, **options)
            else:
                net = auto.from_config(config, **options)
        net, last = getattr(net, "vision_model", net) if not classifier else net, None
        if net.main_input_name != "pixel_values":
            raise _not_for_images(model)
        if classifier:
            last, net.classifier = net.classifier, nn.Identity()
        for part in net.modules():
            if isinstance(token := getattr(part, "mask_token", None), nn.Parameter):
                del part.mask_token  # it gets no gradient, which DDP would wait for
                part.register_buffer("mask_token", token.detach())
        super().__init__(net, last if classify else None, model, image_size)

    def activations(self, images: Tensor) -> Tensor:
        net: Any = self.net
        size = getattr(getattr(net.config, "vision_config", net.config), "image_size", None)
        # Many transformers refuse another size than their own, unless they are told to adapt.
        adapts = "interpolate_pos_encoding" in inspect.signature(net.forward).parameters
        resized = adapts and images.shape[2:] != (size, size)
        outputs = net(pixel_values=images, **{"interpolate_pos_encoding": True} if resized else {})
        for key in ("logits", "pooler_output"):
            if outputs.get(key) is not None:
                return outputs[key]
        hidden = outputs["last_hidden_state"]
        return hidden[:, 0] if hidden.ndim == 3 else hidden  # a transformer's class token

    @staticmethod
    def describe(transformers: Any, model: ModelSettings) -> PretrainedConfig:
        config = _hub_config(transformers, model)
        if not any(hasattr(config, key) for key in ("num_channels", "vision_config")):
            raise _not_for_images(model)
        steps = transformers.AutoImageProcessor.from_pretrained(model.name, trust_remote_code=False)
        aspect = bool(steps.size.get("shortest_edge"))
        size = side = steps.size["shortest_edge" if aspect else "height"]
        if share := getattr(steps, "crop_pct", None):
            side, aspect = (int(size / share), True) if size < _UNCROPPED_FROM else (size, False)
        elif getattr(steps, "do_center_crop", False):
            size = steps.crop_size["height"]
        interpolation = "bilinear" if steps.resample == _PILLOW_BILINEAR else "bicubic"
        mean, std = (
            (steps.image_mean, steps.image_std) if steps.do_normalize else ((0, 0, 0), (1, 1, 1))
        )
        names = [config.id2label[label] for label in range(config.num_labels)]
        classes = _imagenet_or(names if _has_classifier(config) else [])
        return PretrainedConfig(
            size, side, aspect, interpolation, mean, std, *classes, round_down=True
        )


def _hub_config(transformers: Any, model: ModelSettings) -> Any:
    transformers.logging.disable_progress_bar()
    config = transformers.AutoConfig.from_pretrained(model.name, trust_remote_code=False)
    for key, value in (model.options or {}).items():
        if not hasattr(config, key):
            raise UserError(
                f"model.options.{key} is not in the configuration of {model.name}.\n"
                "Its config.json lists the keys."
            )
        setattr(config, key, value)
    return config


def _has_classifier(config: Any) -> bool:
    return any(name.endswith("ForImageClassification") for name in config.architectures or ())


def _not_for_images(model: ModelSettings) -> UserError:
    return UserError(
        f"model.name={model.name} does not take images.\n"
        "Name an image model, such as facebook/dinov2-small. recipes.decode runs text models."
    )


_ENCODERS: dict[str | None, Any] = {
    "timm": Timm,
    "torchvision": Torchvision,
    "huggingface": HuggingFace,
}


def describe(model: ModelSettings) -> PretrainedConfig:
    with explain_load_errors(library_of(model), model.name) as library:
        published: PretrainedConfig = _ENCODERS[library_of(model)].describe(library, model)
    return published


def build_published(
    model: ModelSettings, published: PretrainedConfig, image_size: int | None = None
) -> nn.Module:
    """Build the model as its authors released it, with its classifier if it has one."""
    encoder = _ENCODERS[library_of(model)]
    return encoder(
        model, image_size or published.image_size, classify=bool(published.classes)
    ).eval()


def _imagenet_or(names: Sequence[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Name ImageNet's classes by synset, as its folders do, since its words are not unique."""
    if len(names) == len(synsets()) and names[0].startswith("tench"):
        return synsets(), tuple(names)
    return tuple(names), ()


def _unknown(model: ModelSettings, names: list[str]) -> UserError:
    close = difflib.get_close_matches(model.name, names, n=3)
    hint = f"Did you mean {' or '.join(close)}?" if close else "Its list_models() has the names."
    return UserError(f"{library_of(model)} has no model.name={model.name}.\n{hint}")
