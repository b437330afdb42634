"""What each image encoder can do. Other code asks `abilities`, and knows no encoder by name."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from framework.architectures.airbench import airbench_widths, fit_whitening
from framework.architectures.resnet import resnet_layout
from framework.architectures.vit import vit_layout
from framework.architectures.vit_names import to_timm
from framework.config.network import VIT_FIELDS, ModelSettings, NetworkSettings
from framework.config.values import applies_only, require
from framework.errors import UserError
from framework.targets import for_any_engine, locate

# Gives up to so many training images, as they are evaluated, in batches [B,H,W,3].
ImageSample = Callable[[int], Iterable[np.ndarray]]

PUBLIC_MODELS = {  # library: the encoder that takes its models by name
    "timm": "framework.engines.lightning.models.public.Timm",
    "torchvision": "framework.engines.lightning.models.public.Torchvision",
    "huggingface": "framework.engines.lightning.models.public.HuggingFace",
}


class Backbone(NamedTuple):
    """An encoder as a model of timm or torchvision, without a classifier."""

    model: ModelSettings  # which names it, as `model=timm` or `model=torchvision` does
    arrays: dict[str, np.ndarray]  # under that library's names


def _own_backbone(model: ModelSettings, size: int, arrays: dict[str, np.ndarray]) -> Backbone:
    return Backbone(model, {name.removeprefix("net."): x for name, x in arrays.items()})


def _vit_backbone(model: ModelSettings, size: int, arrays: dict[str, np.ndarray]) -> Backbone:
    options, named = to_timm(vit_layout(model, size), size, arrays)
    name = "vit_base_patch16_224"  # the options replace all of its sizes
    return Backbone(ModelSettings(PUBLIC_MODELS["timm"], name, options=options), named)


@dataclass(frozen=True)
class Abilities:
    shipped: bool = True  # it is made from (model, image_size)
    library: str | None = None  # which knows it by `model.name`, and has its published weights
    has_groups: bool = False  # a `stem` and `groups` of blocks, which can be frozen one by one
    has_tokens: bool = False  # a ViT: `tokens(images, keep)` at any size, a `stem` and `blocks`
    suits_muon: bool = False
    # Lays out the layers for an image size, and raises `UserError` if it cannot.
    layout: Callable[[ModelSettings, int], object] = lambda model, image_size: None
    # Computes the initial weights that depend on the data.
    fit_weights: Callable[[ImageSample], dict[str, np.ndarray]] | None = None
    # Turns (model, image_size, the encoder's weights) into the same network of a public library.
    backbone: Callable[[ModelSettings, int, dict[str, np.ndarray]], Backbone] | None = None


_ENCODERS = {
    ModelSettings._target_: Abilities(has_groups=True, layout=resnet_layout),
    "framework.engines.{engine}.models.airbench.Airbench": Abilities(
        has_groups=True, suits_muon=True, layout=airbench_widths, fit_weights=fit_whitening
    ),
    "framework.engines.{engine}.models.vit.ViT": Abilities(
        has_tokens=True, layout=vit_layout, backbone=_vit_backbone
    ),
    **{
        for_any_engine(target): Abilities(
            library=name, backbone=None if name == "huggingface" else _own_backbone
        )
        for name, target in PUBLIC_MODELS.items()
    },
}


def abilities(model: NetworkSettings) -> Abilities:
    """Look the encoder up. Nothing is assumed of a user's own."""
    return _ENCODERS.get(for_any_engine(model._target_), Abilities(shipped=False))


def library_of(model: NetworkSettings) -> str | None:
    """Return the library that knows the model by `model.name`; None for any other network."""
    return abilities(model).library


def first_groups(model: ModelSettings, count: int) -> list[str]:
    """Name the encoder's modules in so many of its four groups. A ViT's are its quarters."""
    if abilities(model).has_tokens:
        return [f"blocks.{index}" for index in range(model.depth * count // 4)]
    return [f"groups.{index}" for index in range(count)]


def is_plain(model: ModelSettings) -> bool:
    """Tell whether `_target_` knows nothing of Tandem, and is called with `model.options` alone."""
    return model.options is not None and not abilities(model).shipped


def make_encoder(model: ModelSettings, engine: str, base: type, /, *args: Any, **named: Any) -> Any:
    """Call what `model._target_` names, which must make a `base`. A plain one gets its options."""
    check_encoder(model, engine)
    target, encoder = locate(model._target_, "model._target_", engine), None
    try:
        if not inspect.isclass(target) or issubclass(target, base):
            encoder = target(**model.options or {}) if is_plain(model) else target(*args, **named)
    except TypeError as error:
        if "argument" not in str(error):
            raise  # a fault inside it, whose traceback its author needs
        fix = (
            "Give its arguments as +model.options.NAME=VALUE."
            if is_plain(model)
            else "For one that does not take (model, image_size), add model=custom."
        )
        raise UserError(
            f"model._target_={model._target_} cannot be made: {error}.\n{fix}"
        ) from error
    if not isinstance(encoder, base):
        raise UserError(
            f"model._target_={model._target_} does not make a network of engine={engine}.\n"
            "A torch module needs engine=lightning, and a Keras model engine=tensorflow."
        )
    return encoder


def check_encoder(model: ModelSettings, engine: str) -> None:
    """Refuse a `model` group that asks of its encoder what it cannot do."""
    model.check()
    if abilities(model).has_tokens:
        return  # its layout checks the rest
    for key in VIT_FIELDS if abilities(model).shipped else ():
        scope = "Tandem's own ViTs, such as model=vit_small"
        applies_only(scope, f"model.{key}", getattr(model, key), getattr(ModelSettings, key))
    if library_of(model):
        _check_public(model, engine)
    elif model.pretrained:
        raise UserError(
            f"model.pretrained=true, but {model._target_} has no published weights.\n"
            "Use a ViT or model=timm, torchvision or huggingface with a model.name, "
            "or init_from=RUN."
        )
    elif model.options and not is_plain(model):
        raise UserError(f"model={model.name} takes no model.options. Remove them.")


def _check_public(model: ModelSettings, engine: str) -> None:
    if engine != "lightning":
        raise UserError(
            f"The {library_of(model)} model {model.name} is a torch module, so engine={engine} "
            "cannot run it.\nUse engine=lightning."
        )
    require(bool(model.name.strip()), "model.name", repr(model.name), "the model's name")
    for key in ("depth", "width", "stem", "sk_ratio", "se_ratio"):
        if getattr(model, key) != getattr(ModelSettings, key):
            raise UserError(
                f"model.{key} shapes Tandem's own ResNets, and would not change {model.name}.\n"
                "Leave it out. The library's own arguments go in +model.options.NAME=VALUE."
            )
