"""Tandem's Transformer, and public ones, in CTranslate2's format."""

from pathlib import Path
from typing import Any

import numpy as np

from framework.architectures.transformer import LAYER_NORM_EPSILON, TransformerSettings
from framework.arrays import Arrays
from framework.data.text.sequences import Codec
from framework.data.text.vocabulary import EOS, PAD

# Without VNNI, a CPU adds two products in 16 bits, which weights of a full 8 bits overflow.
_LARGEST_WEIGHT = 63
_UNEVEN = 8  # a norm's largest gain over its median; T5's is 60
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
    _quantize(spec, quantization).validate()
    spec.optimize()
    spec.save(str(folder))


def convert_public(source: str, quantization: str, folder: Path) -> None:
    """Convert the folder that transformers has saved."""
    from ctranslate2.converters import TransformersConverter

    class Converter(TransformersConverter):
        def _load(self) -> Any:
            spec = super()._load()
            if quantization == "int8" and hasattr(spec.decoder, "layer_norm"):
                _even_out(spec.decoder.layer_norm, spec.decoder.projection)
            return _quantize(spec, quantization)

    Converter(source).convert(str(folder), force=True)


def _even_out(norm: Any, linear: Any) -> None:
    """Move half of a norm's uneven gains into the next layer, as SmoothQuant does.

    A row of activations has one scale, so its few large channels would leave the others few levels.
    """
    gains = np.abs(_array(norm.gamma))
    if gains.max() > _UNEVEN * np.median(gains):
        moved = np.sqrt(gains.clip(1e-2))
        norm.gamma, linear.weight = _array(norm.gamma) / moved, _array(linear.weight) * moved
        if hasattr(norm, "beta"):
            norm.beta = _array(norm.beta) / moved


def _array(value: Any) -> np.ndarray:
    return np.asarray(value.detach() if hasattr(value, "detach") else value)


def _quantize(spec: Any, quantization: str) -> Any:
    """Round each matrix of a layer and those within it, with a scale for each row."""
    from ctranslate2.specs import LayerSpec

    if quantization != "int8" or not isinstance(spec, LayerSpec):
        return spec
    for member in vars(spec).values():
        for each in member if isinstance(member, list) else [member]:
            _quantize(each, quantization)
    if hasattr(spec, "weight_scale"):
        weight = _array(spec.weight)
        spec.weight_scale = _LARGEST_WEIGHT / np.abs(weight).max(1).clip(1e-30)
        spec.weight = np.rint(weight * spec.weight_scale[:, None]).astype(np.int8)
    return spec


def _sinusoids(count: int, width: int) -> np.ndarray:
    angles = np.outer(np.arange(count), np.geomspace(1, 1e-4, width // 2))
    return np.hstack([np.sin(angles), np.cos(angles)]).astype(np.float32)
