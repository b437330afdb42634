"""The Vision Transformer, which takes images of any size."""

from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional

from framework.architectures.vit import NORM_EPSILON, TOKEN_STD, BlockLayout, ViTLayout, vit_layout
from framework.architectures.vit_published import read_published
from framework.config.network import ModelSettings
from framework.engines.lightning.models.attention import Dense
from framework.engines.lightning.weights import import_weights


class ViT(nn.Module):
    """Calling it turns images [B,3,H,W] into their class tokens [B,width]."""

    def __init__(self, model: ModelSettings, image_size: int) -> None:
        super().__init__()
        published = read_published(model) if model.pretrained else None
        self.layout = layout = vit_layout(published.model if published else model, image_size)
        self.out_features = layout.width
        self.stem = _Stem(layout)
        self.blocks = nn.ModuleList(map(Block, layout.blocks))
        self.norm = layer_norm(layout.width, layout.epsilon)
        if published:
            import_weights(self, published.encoder)

    def forward(self, images: Tensor) -> Tensor:
        return self._encode(self.stem(images), first=1)[:, 0]

    def tokens(self, images: Tensor, keep: Tensor | None = None) -> Tensor:
        """Return [B,prefix+K,width]. Given the indices `keep` [B,K], it sees only those patches."""
        return self._encode(self.stem(images, keep))

    def _encode(self, x: Tensor, first: int | None = None) -> Tensor:
        *others, last = self.blocks
        for block in others:
            x = block(x)
        return self.norm(last(x, first))


class Block(nn.Module):
    """Pre-norm attention and MLP on [B,T,width]. With `first`, it gives only so many tokens."""

    def __init__(self, layout: BlockLayout) -> None:
        super().__init__()
        self.norm1, self.attn = layer_norm(layout.width, layout.epsilon), _Attention(layout)
        self.norm2, self.mlp = layer_norm(layout.width, layout.epsilon), _Mlp(layout)
        self.ls1, self.ls2 = _Residual(layout), _Residual(layout)

    def forward(self, x: Tensor, first: int | None = None) -> Tensor:
        x = self.ls1(x[:, :first], self.attn(self.norm1(x), first))
        return self.ls2(x, self.mlp(self.norm2(x)))


def dense(inputs: int, outputs: int) -> nn.Linear:
    return Dense(inputs, outputs)


def layer_norm(width: int, epsilon: float = NORM_EPSILON) -> nn.LayerNorm:
    return nn.LayerNorm(width, epsilon)


def patchify(images: Tensor, patch_size: int) -> Tensor:
    """Cut [B,3,H,W] into whole patches [B,N,values], each ordered by row, column and channel."""
    rows, columns = (side // patch_size for side in images.shape[2:])
    x = images[:, :, : rows * patch_size, : columns * patch_size]
    x = x.unflatten(3, (columns, patch_size)).unflatten(2, (rows, patch_size))
    return x.permute(0, 2, 4, 3, 5, 1).flatten(3).flatten(1, 2)


class _Stem(nn.Module):
    """Embeds the patches, adds their positions, and puts the class token and registers first."""

    def __init__(self, layout: ViTLayout) -> None:
        super().__init__()
        self.layout, width, size = layout, layout.width, layout.patch_size
        matrix = dense(3 * size**2, width).weight.detach()
        self.weight = nn.Parameter(matrix.view(width, 3, size, size))
        self.bias = nn.Parameter(torch.zeros(width))
        self.pos_embed = nn.Parameter(torch.tensor(layout.initial_positions()))
        self.cls_token = nn.Parameter(TOKEN_STD * torch.randn(1, 1, width))
        registers = TOKEN_STD * torch.randn(1, layout.registers, width)
        self.reg_token = nn.Parameter(registers) if layout.registers else None

    def forward(self, images: Tensor, keep: Tensor | None = None) -> Tensor:
        patches = patchify(images, self.layout.patch_size)
        positions = self._positions(*map(self.layout.grid, images.shape[2:]))
        if keep is not None:
            patches = patches.take_along_dim(keep.long()[..., None], 1)
            positions = functional.embedding(keep, positions)  # its gradient sums in a fixed order
        x = functional.linear(patches, self.weight.permute(0, 2, 3, 1).flatten(1), self.bias)
        prefix = self.cls_token + self.pos_embed[:, :1]
        if self.reg_token is not None:
            prefix = torch.cat([prefix, self.reg_token], 1)
        return torch.cat([prefix.expand(x.shape[0], -1, -1), x.to(prefix.dtype) + positions], 1)

    def _positions(self, rows: int, columns: int) -> Tensor:
        table, learnt = self.pos_embed[0, 1:], self.layout.learnt_grid
        if rows == columns == learnt:
            return table
        matrix = _interpolation if torch.compiler.is_compiling() else _kept_interpolation
        down, across = (matrix(self.layout, x, table.device, table.dtype) for x in (rows, columns))
        return (across @ (down @ table.view(learnt, -1)).view(rows, learnt, -1)).flatten(0, 1)


def _interpolation(
    layout: ViTLayout, grid: int, device: torch.device, dtype: torch.dtype
) -> Tensor:
    return torch.from_numpy(layout.interpolation(grid)).to(device, dtype)


# An upload would make the host wait in every step. Training may use what inference has kept.
_kept_interpolation = cache(torch.inference_mode(False)(_interpolation))


class _Attention(nn.Module):
    def __init__(self, layout: BlockLayout) -> None:
        super().__init__()
        self.heads = layout.heads
        self.qkv = dense(layout.width, 3 * layout.width)
        self.proj = dense(layout.width, layout.width)

    def forward(self, x: Tensor, first: int | None) -> Tensor:
        parts = self.qkv(x).unflatten(2, (3, self.heads, -1)).unbind(2)
        queries, keys, values = (part.transpose(1, 2) for part in parts)  # [B,heads,T,width/heads]
        context = functional.scaled_dot_product_attention(queries[:, :, :first], keys, values)
        return self.proj(context.transpose(1, 2).flatten(2))


class _Mlp(nn.Module):
    def __init__(self, layout: BlockLayout) -> None:
        super().__init__()
        self.fc1, self.fc2 = dense(layout.width, layout.hidden), dense(layout.hidden, layout.width)

    def forward(self, x: Tensor) -> Tensor:
        return self.fc2(functional.gelu(self.fc1(x)))


class _Residual(nn.Module):
    """Adds a branch, after LayerScale and stochastic depth, which drops it for whole images."""

    def __init__(self, layout: BlockLayout) -> None:
        super().__init__()
        scales = torch.full((layout.width,), float(layout.layer_scale))
        self.weight = nn.Parameter(scales) if layout.layer_scale else None
        self.dropout = nn.Dropout(layout.drop_path)

    def forward(self, x: Tensor, branch: Tensor) -> Tensor:
        if self.weight is not None:
            branch = branch * self.weight
        if self.training and self.dropout.p:
            branch = branch * self.dropout(x.new_ones(x.shape[0], 1, 1))
        return x + branch
