"""The pre-norm Transformer, whose one embedding matrix also gives the logits."""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from framework.architectures.transformer import TransformerArchitecture, TransformerSettings
from framework.engines.lightning.cpu_tuning import Dropout, linear
from framework.engines.lightning.models import attention
from framework.engines.lightning.models.attention import Attention, KeysValues, KVCache, layer_norm
from framework.engines.lightning.models.public_text import PublicTransformer
from framework.engines.lightning.models.seeding import built
from framework.targets import locate


class Memory(NamedTuple):
    """Holds the encoder's output, as each decoder block attends to it."""

    keys_values: list[KeysValues]
    attention_mask: Tensor  # [B,1,1,S]: added to the scores; -inf at padding, else 0


class Transformer(nn.Module):
    """Calling it gives the logits [B,T,V] of each target token, given those before it."""

    def __init__(self, architecture: TransformerArchitecture) -> None:
        super().__init__()
        model, modality = architecture.model, architecture.modality
        self.width = width = model.width
        self.embedding = nn.Parameter(torch.randn(architecture.vocab_size, width) * width**-0.5)
        values = architecture.patch_values
        self.patches = attention.Dense(values, width) if modality == "image" else None
        self.target_space = nn.Parameter(torch.zeros(width)) if modality != "none" else None
        self.encoder = _Stack(model, has_cross=False) if modality != "none" else None
        self.decoder = _Stack(model, has_cross=modality != "none")

    def forward(self, inputs: Tensor, lengths: Tensor, targets: Tensor) -> Tensor:
        x = self._add_positions(self._embed(functional.pad(targets[:, :-1], (1, 0))))
        causal_mask = x.new_full((x.shape[1], x.shape[1]), -math.inf).triu(1)
        x = self.decoder(x, causal_mask, self.encode(inputs, lengths))
        return functional.linear(x, self.embedding)

    def encode(self, inputs: Tensor, lengths: Tensor) -> Memory | None:
        """Encode ids [B,S], or patches [B,S,pixels]. A language model returns None."""
        if self.encoder is None or self.target_space is None:
            return None
        x = self.patches(inputs.to(self.embedding.dtype)) if self.patches else self._embed(inputs)
        x = self._add_positions(x + self.target_space)
        padding = torch.arange(x.shape[1], device=x.device) >= lengths[:, None, None, None]
        attention_mask = x.new_zeros(padding.shape).masked_fill(padding, -math.inf)
        x = self.encoder(x, attention_mask)
        blocks: Any = self.decoder.blocks
        return Memory([block.cross.keys_values(x) for block in blocks], attention_mask)

    def step(
        self,
        tokens: Tensor,
        position: int,
        memory: Memory | None,
        caches: list[KVCache],
        attention_mask: Tensor,
    ) -> Tensor:
        """Add `tokens` [B,beams] to each block's cache, and return the next logits [B,beams,V].

        By `attention_mask` [B,1,beams,cached], each beam attends only to its own prefix.
        """
        x = self._add_positions(self._embed(tokens.reshape(-1, 1)), position)
        x = self.decoder(x.view(*tokens.shape, -1), attention_mask, memory, caches)
        return linear(x, self.embedding)

    def _embed(self, ids: Tensor) -> Tensor:
        """Look up and scale the embeddings. Id 0, with which decoding starts, gives zeros."""
        scales = (ids != 0).to(self.embedding.dtype) * self.width**0.5
        return functional.embedding(ids, self.embedding) * scales[..., None]

    def _add_positions(self, x: Tensor, first: int = 0) -> Tensor:
        half = self.width // 2
        like: dict[str, Any] = {"dtype": self.embedding.dtype, "device": x.device}
        frequencies = torch.exp(torch.arange(half, **like) * (-math.log(10_000) / (half - 1)))
        angles = torch.arange(first, first + x.shape[1], **like)[:, None] * frequencies
        return x + torch.cat([angles.sin(), angles.cos()], dim=1)


class _Block(nn.Module):
    def __init__(self, model: TransformerSettings, has_cross: bool) -> None:
        super().__init__()
        self.norm_attention, self.attention = layer_norm(model), Attention(model)
        if has_cross:
            self.norm_cross, self.cross = layer_norm(model), Attention(model)
        self.norm_feed_forward, self.feed_forward = layer_norm(model), attention.FeedForward(model)
        self.dropout = Dropout(model.dropout)

    def forward(
        self,
        x: Tensor,
        attention_mask: Tensor,
        source: tuple[KeysValues, Tensor] | None,
        cache: KVCache | None,
    ) -> Tensor:
        normed = self.norm_attention(x)
        keys_values = self.attention.keys_values(normed)
        keys_values = cache.add(keys_values) if cache else keys_values
        x = x + self.dropout(self.attention(normed, keys_values, attention_mask))
        if source:
            x = x + self.dropout(self.cross(self.norm_cross(x), *source))
        return x + self.dropout(self.feed_forward(self.norm_feed_forward(x)))


class _Stack(nn.Module):
    def __init__(self, model: TransformerSettings, has_cross: bool) -> None:
        super().__init__()
        self.dropout = Dropout(model.dropout)
        self.blocks = nn.ModuleList(_Block(model, has_cross) for _ in range(model.layers))
        self.norm = layer_norm(model)

    def forward(
        self,
        x: Tensor,
        attention_mask: Tensor,
        memory: Memory | None = None,
        caches: list[KVCache] | None = None,
    ) -> Tensor:
        x = self.dropout(x)
        for index, block in enumerate(self.blocks):
            source = (memory.keys_values[index], memory.attention_mask) if memory else None
            x = block(x, attention_mask, source, caches[index] if caches else None)
        return self.norm(x)


def build_network(
    architecture: TransformerArchitecture, seed: int, precision: str = "float32"
) -> Transformer:
    """Build a network whose weights depend on `seed` alone. Autocast is left to the caller."""
    network_class: Any = PublicTransformer
    if not architecture.public:
        network_class = locate(architecture.model._target_, "model._target_", "lightning")
    network: Transformer = built(lambda: network_class(architecture), seed, precision)
    return network
