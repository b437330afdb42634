"""Reading a published ViT, of timm or Hugging Face, with neither library and without torch."""

import hashlib
import json
import math
import os
import re
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy

from framework.architectures.pretrained import PretrainedConfig
from framework.architectures.vit import NORM_EPSILON, ViTOptions, changed_options, vit_options
from framework.architectures.vit_names import from_hugging_face, from_timm
from framework.arrays import Arrays
from framework.config.network import ModelSettings
from framework.errors import UserError, install_hint
from framework.offline import stay_offline

_WEIGHTS = "model.safetensors"
_SIZES = {  # depth, width and heads
    "tiny": (12, 192, 3),
    "small": (12, 384, 6),
    "base": (12, 768, 12),
    "large": (24, 1024, 16),
}
# timm's configuration holds only a name, and other names stand for other layers or activations.
_TIMM_NAME = re.compile(rf"(?:vit|deit3?)_({'|'.join(_SIZES)})_patch\d+_(?:\d+|(?:reg4_)?dinov2)")
_TIMM_ARGUMENTS = {
    *("img_size", "patch_size", "embed_dim", "depth", "num_heads", "mlp_ratio", "init_values"),
    *("reg_tokens", "no_embed_class", "num_classes", "dynamic_img_size", "drop_path_rate"),
}
_TIMM_LAYERS = {"global_pool": "token", "in_chans": 3}
_HUGGING_FACE_TYPES = ("vit", "dinov2", "dinov2_with_registers")
_HUGGING_FACE_LAYERS = {
    "hidden_act": "gelu",
    "qkv_bias": True,
    "use_swiglu_ffn": False,
    "num_channels": 3,
}
_PILLOW_BILINEAR = 2


class _Contents(NamedTuple):
    arrays: Arrays  # under our names, with any classifier's
    heads: int
    epsilon: float
    antialias: bool
    config: PretrainedConfig


@dataclass(frozen=True)
class PublishedViT:
    model: ModelSettings  # with all that the weights decide filled in
    encoder: Arrays
    classifier: Arrays  # its weight and bias; empty unless one reads the class token
    config: PretrainedConfig


def is_published_name(name: str) -> bool:
    """Tell whether it names a repository, a folder or one of timm's ViTs, and not just a run."""
    return bool(re.search(r"/|_patch\d+_", name)) or Path(name, _WEIGHTS).is_file()


def read_published(model: ModelSettings) -> PublishedViT:
    """Read the weights that `model.name` names, and refuse settings that do not fit them."""
    if not is_published_name(model.name):
        raise UserError(
            f"model.name={model.name} does not say which published weights to start from.\n"
            "Name a repository or a folder, such as model.name=facebook/dinov2-small."
        )
    try:
        config = json.loads(_fetch(model.name, "config.json").read_bytes())
        read = _read_timm if "pretrained_cfg" in config else _read_hugging_face
        contents = read(model.name, config)
        found = _described(model, contents)
    except (LookupError, OSError, TypeError, ValueError, safetensors.SafetensorError) as error:
        raise UserError(
            f"model.name={model.name} cannot be read as a ViT ({type(error).__name__}: {error}).\n"
            "Check its files. On Lightning, model=timm and model=huggingface load other networks."
        ) from error
    _check_fit(model, found)
    encoder = {k: x for k, x in contents.arrays.items() if not k.startswith("classifier.")}
    classifier = {k: x for k, x in contents.arrays.items() if k not in encoder}
    reads_token = classifier and classifier["classifier.weight"].shape[1] == found.width
    return PublishedViT(found, encoder, classifier if reads_token else {}, contents.config)


def _described(model: ModelSettings, contents: _Contents) -> ModelSettings:
    arrays = contents.arrays
    width, _, _, patch_size = arrays["stem.weight"].shape
    options = ViTOptions(
        mlp_ratio=len(arrays["blocks.0.mlp.fc1.bias"]) / width,
        layer_scale=float("blocks.0.ls1.weight" in arrays),
        registers=arrays["stem.reg_token"].shape[1] if "stem.reg_token" in arrays else 0,
        epsilon=contents.epsilon,
        grid=math.isqrt(arrays["stem.pos_embed"].shape[1] - 1),
        antialias=contents.antialias,
    )
    with _fetch(model.name, _WEIGHTS).open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()[:16]
    return replace(
        model,
        depth=sum(name.endswith(".norm1.weight") for name in arrays),
        width=float(width),
        heads=contents.heads,
        patch_size=patch_size,
        options=changed_options(options),
        pretrained=True,
        digest=f"sha256-{digest}",
    )


def _check_fit(model: ModelSettings, found: ModelSettings) -> None:
    sizes = found.depth, int(found.width), found.heads
    if (model.depth, model.width, model.heads) != sizes:
        shipped = {_SIZES[size]: f"model=vit_{size}" for size in ("tiny", "small", "base")}
        spelt = "model.depth={} model.width={:g} model.heads={}".format
        raise UserError(
            f"model.name={model.name} does not have "
            f"{spelt(model.depth, model.width, model.heads)}.\n"
            f"Use {shipped.get(sizes, spelt(*sizes))}."
        )
    ours, theirs = asdict(vit_options(model)), asdict(vit_options(found))
    pairs = {f"options.{key}": (ours[key], theirs[key]) for key in model.options or ()}
    pairs["patch_size"] = model.patch_size or found.patch_size, found.patch_size
    for key, (chosen, published) in pairs.items():
        if chosen != published:
            raise UserError(
                f"model.{key}={chosen} does not fit model.name={model.name}, which has {published}."
                "\nLeave it out."
            )
    if model.digest not in (None, found.digest):
        raise UserError(
            f"The weights of model.name={model.name} are not those of model.digest={model.digest}."
            "\nRestore them, or start a new run without model.digest."
        )


def _read_timm(name: str, config: dict[str, Any]) -> _Contents:
    known, arguments = _TIMM_NAME.fullmatch(config["architecture"]), config.get("model_args", {})
    if not known:
        raise _other_network(name, "timm", f"architecture={config['architecture']}")
    for key, value in [("global_pool", config.get("global_pool", "token")), *arguments.items()]:
        if key not in _TIMM_ARGUMENTS and (key, value) not in _TIMM_LAYERS.items():
            raise _other_network(name, "timm", f"{key}={value}")
    arrays, steps = safetensors.numpy.load_file(_fetch(name, _WEIGHTS)), config["pretrained_cfg"]
    size = min(steps["input_size"][1:])
    sides = np.broadcast_to(arguments.get("img_size", steps["input_size"][1:]), 2)
    if sides[0] != sides[1]:
        raise _other_network(name, "timm", f"img_size={sides.tolist()}")
    grid = int(sides[0]) // arrays["patch_embed.proj.weight"].shape[-1]
    labels = config.get("label_names") or ()
    published = PretrainedConfig(
        size,
        math.floor(size / (steps.get("crop_pct") or 0.875)),
        steps.get("crop_mode") != "squash",
        "bilinear" if steps["interpolation"] == "bilinear" else "bicubic",
        tuple(steps["mean"]),
        tuple(steps["std"]),
        _in_order(labels) if isinstance(labels, dict) else tuple(labels),
        letterbox=steps.get("crop_mode") == "border",
    )
    heads = arguments.get("num_heads", _SIZES[known[1]][2])
    return _Contents(from_timm(arrays, grid**2), heads, NORM_EPSILON, True, published)


def _read_hugging_face(name: str, config: dict[str, Any]) -> _Contents:
    if (kind := config.get("model_type")) not in _HUGGING_FACE_TYPES:
        raise _other_network(name, "huggingface", f"model_type={kind}")
    for key, usual in _HUGGING_FACE_LAYERS.items():
        if config.get(key, usual) != usual:
            raise _other_network(name, "huggingface", f"{key}={config[key]}")
    steps = json.loads(_fetch(name, "preprocessor_config.json").read_bytes())
    crops, size = steps.get("do_center_crop"), steps["size"]
    keep_aspect = bool(size.get("shortest_edge") if isinstance(size, dict) else kind != "vit")
    normalizes = steps.get("do_normalize", True)
    published = PretrainedConfig(
        _side(steps["crop_size"] if crops else size),
        _side(size),
        keep_aspect,
        "bilinear" if steps.get("resample", _PILLOW_BILINEAR) == _PILLOW_BILINEAR else "bicubic",
        tuple(steps["image_mean"]) if normalizes else (0, 0, 0),
        tuple(steps["image_std"]) if normalizes else (1, 1, 1),
        _in_order(config.get("id2label") or {}),
        round_down=True,
    )
    arrays = from_hugging_face(safetensors.numpy.load_file(_fetch(name, _WEIGHTS)), kind)
    epsilon = config.get("layer_norm_eps", 1e-12 if kind == "vit" else NORM_EPSILON)
    antialias = kind == "dinov2_with_registers"
    return _Contents(arrays, config["num_attention_heads"], epsilon, antialias, published)


def _side(size: int | dict[str, int]) -> int:
    return size.get("shortest_edge") or size["height"] if isinstance(size, dict) else size


def _in_order(labels: dict[str, str]) -> tuple[str, ...]:
    return tuple(str(labels[index]) for index in sorted(labels, key=int))


def _other_network(name: str, library: str, trait: str) -> UserError:
    return UserError(
        f"model.name={name} has {trait}, which Tandem's own ViT does not.\n"
        f"Use model={library}, on Lightning."
    )


def _fetch(name: str, file: str) -> Path:
    """Return a file of a folder, or of a repository on the hub by way of the hub's cache."""
    if (folder := Path(os.path.expanduser(name))).is_dir():  # noqa: PTH111 (Path's may raise)
        return folder / file
    stay_offline()
    try:
        from huggingface_hub import hf_hub_download
    except ImportError as error:
        raise UserError(
            f"model.name={name} is no folder, and a download needs huggingface_hub.\n"
            + install_hint("huggingface")
        ) from error
    repository = name.removeprefix("hf-hub:")
    try:
        return Path(hf_hub_download(repository if "/" in name else f"timm/{name}", file))
    except Exception as error:  # the hub's HTTP client has many kinds of its own
        cause = str(error).strip().partition("\n")[0]
        raise UserError(
            f"model.name={name} is no folder, and its {file} cannot be downloaded: {cause}\n"
            "Check the name. One of timm's ends in a tag, as vit_small_patch16_224.dino does."
        ) from error
