"""Says which parameters get weight decay, and how their learning rates are scaled."""

import re
from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from framework.errors import UserError

LearningRateScale = float | Mapping[str, float]  # for all parameters, or by parameter or module

# Learnt tokens and positions, under the names that timm, torchvision and Hugging Face give them.
_TOKENS_AND_POSITIONS = re.compile(
    r"(token|(\b|_)pos(ition(al)?)?(\b|_)|_rel\b|attention_biases)\w*$"
    r"|\bpos(ition(al)?)?_?emb\w*\.(weight|embeddings)$|cpb_mlp|position_bias"
)
# The same libraries' names for a ViT's numbered blocks, and for what comes before them.
_BLOCK = re.compile(r"encoder\.(?:[a-z_]+\.)*(?:blocks\.|layers?\.|encoder_layer_)(\d+)\.")
_STEM = re.compile(
    r"\.(stem|patch_embed|embeddings|conv_proj|norm_pre|pre_layrnorm|\w+_token|pos_embed\w*)(\.|$)"
)


class Decay(NamedTuple):
    in_optimizer: list[str]  # under LARS, only these are adapted too
    in_loss: list[str]  # these add weight_decay * |w|^2 / 2


class ParameterGroup(NamedTuple):
    names: list[str]
    decays: bool
    lr_scale: float


def decayed_names(
    parameters: Mapping[str, Any], network: Any = None, decayed: str = "weights"
) -> list[str]:
    """Return the `weights`, the `weights_and_biases` or `all` of the parameters.

    The first two leave out normalisation layers, other scales such as LayerScale's, tokens,
    positions, and what a module of `network` exempts.
    """

    def decays(name: str) -> bool:
        leaf, shape = name.rpartition(".")[2], tuple(parameters[name].shape)
        if _is_norm(name, parameters) or _is_exempt(network, name):
            return False
        if _TOKENS_AND_POSITIONS.search(name):
            return False
        if "bias" in leaf:
            return decayed == "weights_and_biases"
        # A scale may have axes of length 1, to broadcast. So may a layer with one output.
        return sum(size > 1 or "weight" in leaf for size in shape) > 1

    return [name for name in parameters if decayed == "all" or decays(name)]


def plan_decay(optimizer: str, parameters: Mapping[str, Any], network: Any = None) -> Decay:
    """Divide the decay between the optimiser and the loss, as the SimCLR reference code does."""
    if optimizer == "sgd":
        return Decay([], decayed_names(parameters, network, "weights_and_biases"))
    return split_decay(optimizer, decayed_names(parameters, network))


def split_decay(optimizer: str, names: list[str]) -> Decay:
    """Keep the classifier from LARS, which would adapt whatever it decays."""
    left = [name for name in names if optimizer == "lars" and name.startswith("classifier.")]
    return Decay([name for name in names if name not in left], left)


def parameter_groups(
    names: Collection[str], decayed: Collection[str], lr_scale: LearningRateScale
) -> list[ParameterGroup]:
    """Group the parameters that are treated alike. The longest key of `lr_scale` wins."""
    by_key, default = (lr_scale, 1.0) if isinstance(lr_scale, Mapping) else ({}, lr_scale)
    scales = dict.fromkeys(names, default)
    for key in sorted(by_key, key=len):
        if not (covered := [name for name in names if _covers(key, name)]):
            raise UserError(f"lr_scale names {key}, which is no parameter or module of its Group.")
        scales |= dict.fromkeys(covered, by_key[key])
    groups: dict[tuple[bool, float], list[str]] = {}
    for name, scale in scales.items():
        groups.setdefault((name in decayed, scale), []).append(name)
    return [ParameterGroup(groups[key], *key) for key in sorted(groups, reverse=True)]


def layer_scales(names: Collection[str], layer_decay: float | None) -> LearningRateScale:
    """Scale a ViT's learning rates by one more factor for each block down, and for the stem.

    As in BEiT and MAE, the last block gets `layer_decay`, and whatever follows it 1.
    """
    encoder = [name for name in names if name.startswith("encoder.")]
    if layer_decay is None or layer_decay == 1 or not encoder:
        return 1.0
    levels = {name: int(found[1]) + 1 for name in encoder if (found := _BLOCK.match(name))}
    inner = " ".join(_BLOCK.sub(".", name) for name in levels)
    if not re.search("attn|attention", inner) or re.search(r"\.blocks\.\d", inner):
        raise UserError(
            f"task.layer_decay={layer_decay} needs a ViT, whose blocks lie in one list.\n"
            "Leave it out with this model."
        )
    top = max(levels.values()) + 1
    levels = {name: 0 for name in encoder if _STEM.search(name)} | levels
    return {name: layer_decay ** (top - level) for name, level in levels.items()}


def _is_norm(name: str, parameters: Mapping[str, Any]) -> bool:
    """Tell whether its layer is called `norm…`, or scales by its weight, as timm's `bn1` does."""
    layer = name.rpartition(".")[0]
    weight, bias = (parameters.get(f"{layer}.{leaf}") for leaf in ("weight", "bias"))
    scales = weight is not None and (
        len(weight.shape) == 1 or (bias is not None and bias.shape == weight.shape)
    )
    return scales or layer.rpartition(".")[2].startswith("norm")


def _is_exempt(module: Any, name: str) -> bool:
    """Ask each module on the way to the parameter for its `no_weight_decay()`, as timm has."""
    if any(_covers(key, name) for key in getattr(module, "no_weight_decay", tuple)()):
        return True
    child, _, rest = name.partition(".")
    return bool(rest) and _is_exempt(getattr(module, child, None), rest)


def _covers(key: str, name: str) -> bool:
    return fnmatchcase(name, key) or name.startswith(f"{key}.")
