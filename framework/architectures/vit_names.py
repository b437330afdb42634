"""A ViT's weights under timm's and Hugging Face's names, and under ours."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from framework.architectures.vit import NORM_EPSILON, ViTLayout
from framework.arrays import Arrays

_TIMM = {  # a part of our name: timm's
    "stem.weight": "patch_embed.proj.weight",
    "stem.bias": "patch_embed.proj.bias",
    "stem.pos_embed": "pos_embed",
    "stem.cls_token": "cls_token",
    "stem.reg_token": "reg_token",
    "ls1.weight": "ls1.gamma",
    "ls2.weight": "ls2.gamma",
    "classifier": "head",
}
_HUGGING_FACE = {  # a part of the name in its files: ours
    "embeddings.patch_embeddings.projection": "stem",
    "embeddings.position_embeddings": "stem.pos_embed",
    "embeddings.cls_token": "stem.cls_token",
    "embeddings.register_tokens": "stem.reg_token",
    "encoder.layer": "blocks",
    "attention.attention": "attn",
    "attention.output.dense": "attn.proj",
    "intermediate.dense": "mlp.fc1",
    "output.dense": "mlp.fc2",
    "layernorm_before": "norm1",
    "layernorm_after": "norm2",
    "layernorm": "norm",
    "layer_scale1.lambda1": "ls1.weight",
    "layer_scale2.lambda1": "ls2.weight",
}
_UNUSED = ("embeddings.mask_token", "pooler.")


def to_timm(layout: ViTLayout, image_size: int, arrays: Arrays) -> tuple[dict[str, Any], Arrays]:
    """Return the arguments of timm's VisionTransformer for images of this size, and its weights."""
    block, learnt, width = layout.blocks[0], layout.learnt_grid, layout.width
    options: dict[str, Any] = {"img_size": image_size, "patch_size": layout.patch_size}
    options |= {"embed_dim": width, "depth": len(layout.blocks), "num_heads": block.heads}
    if image_size % layout.patch_size == 0:  # timm then takes other multiples of it too
        options["dynamic_img_size"] = True
    if block.hidden != 4 * width:
        options["mlp_ratio"] = (block.hidden + 0.5) / width  # timm rounds the product down
    if block.layer_scale:
        options["init_values"] = block.layer_scale
    named = _renamed(arrays, _TIMM)
    first, table = np.split(named["pos_embed"], [1], axis=1)
    matrix = layout.interpolation(layout.grid(image_size)).astype(table.dtype)
    table = matrix @ np.tensordot(matrix, table.reshape(learnt, learnt, width), 1)
    table = table.reshape(1, -1, width)
    if layout.registers:  # timm gives positions to all of the first tokens, or to none
        options |= {"reg_tokens": layout.registers, "no_embed_class": True}
        named |= {"cls_token": named["cls_token"] + first, "pos_embed": table}
    else:
        named["pos_embed"] = np.concatenate([first, table], axis=1)
    if layout.epsilon != NORM_EPSILON:
        named = _rescaled(named, (NORM_EPSILON / layout.epsilon) ** 0.5)
    return options, named


def _rescaled(named: Arrays, factor: float) -> Arrays:
    """Scale the residual stream, which is as if each LayerNorm's epsilon were `factor**2` smaller.

    No plain argument of timm's sets the epsilon.
    """
    writes = re.compile(r"_token$|^pos_embed$|\.(proj|fc2)\.")
    return {name: x * factor if writes.search(name) else x for name, x in named.items()}


def from_timm(arrays: Arrays, patches: int) -> Arrays:
    """Rename the weights of a ViT with so many patches. A classifier's are under `classifier`."""
    named = _renamed(arrays, {theirs: ours for ours, theirs in _TIMM.items()})
    prefix, table = np.split(named["stem.pos_embed"], [-patches], axis=1)
    if prefix.shape[1] > 1:  # the registers have positions too
        named["stem.reg_token"] = named["stem.reg_token"] + prefix[:, 1:]
    first = prefix[:, :1] if prefix.size else np.zeros_like(table[:, :1])
    return named | {"stem.pos_embed": np.concatenate([first, table], axis=1)}


def from_hugging_face(arrays: Arrays, model_type: str) -> Arrays:
    """Rename the weights, and join each block's queries, keys and values."""
    bare = {name.removeprefix(f"{model_type}."): x for name, x in arrays.items()}
    used = {name: x for name, x in bare.items() if not name.startswith(_UNUSED) and x.size}
    named = _renamed(used, _HUGGING_FACE)
    for name in [name for name in named if ".query." in name]:
        parts = [named.pop(name.replace("query", part)) for part in ("query", "key", "value")]
        named[name.replace("query", "qkv")] = np.concatenate(parts)
    return named


def _renamed(arrays: Arrays, names: Mapping[str, str]) -> Arrays:
    pattern = re.compile(rf"\b({'|'.join(map(re.escape, names))})\b")
    return {pattern.sub(lambda found: names[found[0]], name): x for name, x in arrays.items()}
