"""The heads that self-supervised methods train beside the network."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from framework.architectures.heads import DecoderLayout, MLPLayout
from framework.engines.lightning.distributed import replica_mean
from framework.engines.lightning.models.layers import unit, widened
from framework.engines.lightning.models.norm import BatchNorm
from framework.engines.lightning.models.vit import Block, dense, layer_norm


class MLP(nn.Module):
    """A projector or a predictor, on [...,D]."""

    def __init__(self, layout: MLPLayout, global_bn: bool) -> None:
        super().__init__()
        widths, self.batch_norm = layout.widths, layout.batch_norm
        self.dense = nn.ModuleList(nn.Linear(*x, not self.batch_norm) for x in pairwise(widths))
        self.norms = nn.ModuleList(BatchNorm(x, global_bn) for x in widths[1:-1] if self.batch_norm)
        plain = BatchNorm(widths[-1], global_bn, shift=False, scale=None)
        self.last_norm = plain if layout.standardised else nn.Identity()

    def forward(self, inputs: Tensor) -> Tensor:
        x = inputs.flatten(0, -2)
        *hidden, last = self.dense
        for index, layer in enumerate(hidden):
            x = self.norms[index](layer(x)).relu() if self.batch_norm else functional.gelu(layer(x))
        return self.last_norm(last(x)).unflatten(0, inputs.shape[:-1])


class Prototypes(nn.Module):
    """DINO's last layer: the cosines of its input [...,D] with so many learnt directions."""

    def __init__(self, width: int, count: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(count, width))

    def forward(self, x: Tensor, frozen: bool = False) -> Tensor:
        # Frozen, they get a gradient of 0 and not none: the optimiser then acts as TensorFlow's.
        weight = self.weight.detach() + 0 * self.weight if frozen else self.weight
        return functional.linear(unit(x), unit(weight))


class Center(nn.Module):
    """Holds a moving average of the global batch's mean logits, which moves once in a step."""

    value: Tensor
    pending: Tensor  # the sum of this step's means so far, one for each micro-batch

    def __init__(self, width: int, momentum: float, micro_batches: int) -> None:
        super().__init__()
        self.momentum, self.micro_batches = momentum, micro_batches
        self.register_buffer("value", torch.zeros(width))
        self.register_buffer("pending", torch.zeros(width))

    def observe(self, logits_nVK: Tensor) -> None:
        self.pending += replica_mean(widened(logits_nVK.detach()).mean((0, 1)))

    def move(self) -> None:
        self.value.lerp_(self.pending / self.micro_batches, 1 - self.momentum)
        self.pending.zero_()


class MaskedDecoder(nn.Module):
    """MAE's decoder. Attention ignores the order of tokens, so they are never put back in it."""

    positions: Tensor

    def __init__(self, layout: DecoderLayout) -> None:
        super().__init__()
        width = layout.block.width
        self.embed = dense(layout.inputs, width)
        self.mask_token = nn.Parameter(torch.zeros(1, 1, width))
        self.register_buffer("positions", torch.tensor(layout.positions()), persistent=False)
        self.blocks = nn.ModuleList(Block(layout.block) for _ in range(layout.depth))
        self.norm, self.predict = layer_norm(width), dense(width, layout.outputs)

    def forward(self, tokens: Tensor, visible: Tensor, hidden: Tensor) -> Tensor:
        """Predict the patches `hidden` [B,H] from the prefix tokens and those of `visible`."""
        seen = widened(self.embed(tokens))
        prefix = tokens.shape[1] - visible.shape[1]
        seen = seen + functional.pad(self.positions[visible], (0, 0, prefix, 0))
        x = torch.cat([self.mask_token + self.positions[hidden], seen], 1)
        *others, last = self.blocks
        for block in others:
            x = block(x)
        return self.predict(self.norm(last(x, first=hidden.shape[1])))
