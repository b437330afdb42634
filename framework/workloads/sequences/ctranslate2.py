"""Tandem's Transformer in CTranslate2's format."""

from pathlib import Path
from typing import Any

import numpy as np

from framework.architectures.transformer import LAYER_NORM_EPSILON, TransformerSettings
from framework.arrays import Arrays
from framework.data.text.sequences import Codec
from framework.data.text.vocabulary import EOS, PAD

_POSITIONS = 1024  # beyond the longest input of training


def write_transformer(
    arrays: Arrays, model: TransformerSettings, codec: Codec, quantization: str, folder: Path
) -> None:
    from ctranslate2.specs import TransformerSpec

    arrays = {name: array.astype(np.float32) for name, array in arrays.items()}
    spec = TransformerSpec.from_config(model.layers, model.heads, pre_norm=True)
    encoder, decoder = spec.encoder, spec.decoder
    encoder.embeddings[0].weight = decoder.embeddings.weight = arrays["embedding"]
    decoder.projection.weight, decoder.start_from_zero_embedding = arrays["embedding"], True
    positions = _sinusoids(codec.max_length + _POSITIONS, model.width)
    encoder.position_encodings.encodings = positions + arrays["target_space"]
    decoder.position_encodings.encodings = positions

    def set_norm(norm: Any, name: str) -> None:
        norm.gamma, norm.beta = arrays[f"{name}.weight"], arrays[f"{name}.bias"]

    def set_attention(attention: Any, block: str, name: str, *fused: str) -> None:
        set_norm(attention.layer_norm, f"{block}.norm_{name}")
        for linear, parts in zip(attention.linear, (*fused, "out"), strict=True):
            linear.weight = np.vstack([arrays[f"{block}.{name}.{x}.weight"] for x in parts.split()])

    for side, stack in (("encoder", encoder), ("decoder", decoder)):
        set_norm(stack.layer_norm, f"{side}.norm")
        for index, layer in enumerate(stack.layer):
            block = f"{side}.blocks.{index}"
            set_attention(layer.self_attention, block, "attention", "query key value")
            if side == "decoder":
                set_attention(layer.attention, block, "cross", "query", "key value")
            set_norm(layer.ffn.layer_norm, f"{block}.norm_feed_forward")
            for linear, name in ((layer.ffn.linear_0, "inner"), (layer.ffn.linear_1, "outer")):
                linear.weight = arrays[f"{block}.feed_forward.{name}.weight"]
                linear.bias = arrays[f"{block}.feed_forward.{name}.bias"]

    names, config = codec.vocabulary.names(), spec.config
    config.bos_token = config.decoder_start_token = names[PAD]
    config.eos_token, config.unk_token = names[EOS], "<unk>" if "<unk>" in names else names[PAD]
    config.add_source_eos, config.layer_norm_epsilon = True, LAYER_NORM_EPSILON
    spec.register_source_vocabulary(names)
    spec.register_target_vocabulary(names)
    spec.validate()
    spec.optimize(quantization)
    spec.save(str(folder))


def _sinusoids(count: int, width: int) -> np.ndarray:
    angles = np.outer(np.arange(count), np.geomspace(1, 1e-4, width // 2))
    return np.hstack([np.sin(angles), np.cos(angles)]).astype(np.float32)
