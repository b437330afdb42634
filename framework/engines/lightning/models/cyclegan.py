"""The generators and PatchGAN discriminators of CycleGAN, CUT and pix2pix."""

from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from framework.architectures import translator
from framework.architectures.resnet import NORM_EPSILON
from framework.architectures.translator import (
    Statistics,
    TranslatorArchitecture,
    TranslatorSettings,
    UnitLayout,
)
from framework.augment.operations.photometric import LUMA_WEIGHTS
from framework.config.values import check_choice
from framework.engines.lightning.distributed import replica_count
from framework.engines.lightning.models.norm import BatchNorm
from framework.engines.lightning.models.seeding import built
from framework.targets import locate


class ChannelNorm(nn.LayerNorm):
    """Normalises over the channels of each pixel."""

    def __init__(self, channels: int) -> None:
        super().__init__(channels, NORM_EPSILON)

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.movedim(1, -1)).movedim(-1, 1)


class PenaltyBatchNorm(BatchNorm):
    """Avoids torch's kernel for several GPUs, which lacks the second derivative of a penalty."""

    def forward(self, x: Tensor) -> Tensor:
        synchronized = self.training and replica_count() > 1
        return self._across_replicas(x) if synchronized else super().forward(x)


_NORMS: dict[str, Callable[[int], nn.Module]] = {
    "instance": partial(nn.InstanceNorm2d, eps=NORM_EPSILON),
    "batch": PenaltyBatchNorm,
    "layer": ChannelNorm,
    "none": nn.Identity,
}
_ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "relu": nn.ReLU,
    "leaky": partial(nn.LeakyReLU, translator.LEAK),
    "none": nn.Identity,
}


class Unit(nn.Module):
    def __init__(self, layout: UnitLayout) -> None:
        super().__init__()
        sizes = (layout.inputs, layout.outputs, layout.kernel, layout.stride, layout.padding)
        self.conv: nn.Conv2d | nn.ConvTranspose2d
        if layout.transposed:
            self.conv = nn.ConvTranspose2d(
                *sizes, output_padding=layout.kernel % 2, bias=layout.bias
            )
        else:
            self.conv = nn.Conv2d(
                *sizes, bias=layout.bias, padding_mode="reflect" if layout.reflect else "zeros"
            )
        nn.init.normal_(self.conv.weight, std=layout.std)
        if self.conv.bias is not None:
            nn.init.zeros_(self.conv.bias)
        self.norm = _NORMS[layout.norm](layout.outputs)
        self.activation = _ACTIVATIONS[layout.activation]()
        self.dropout = nn.Dropout(layout.dropout) if layout.dropout else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return self.finish(self.conv(x))

    def finish(self, convolved: Tensor) -> Tensor:
        return self.dropout(self.activation(self.norm(convolved)))


def _sequential(layouts: list[UnitLayout]) -> nn.Sequential:
    return nn.Sequential(*map(Unit, layouts))


class Generator(nn.Module):
    """Maps images [B,inputs,H,W] to images [B,outputs,H,W], both from -1 to 1."""

    def __init__(self, model: TranslatorSettings, inputs: int, outputs: int) -> None:
        super().__init__()
        layout = translator.generator_layout(model, inputs, outputs)
        self.skip, self.is_unet = model.skip, model.generator == "unet"
        self.down = _sequential(layout.down)
        self.blocks = nn.ModuleList(map(_sequential, layout.blocks))
        self.up = _sequential(layout.up)

    def forward(self, images: Tensor) -> Tensor:
        x, earlier = images, []
        for index, unit in enumerate(self.down):
            earlier += [x.relu()] if self.is_unet and index else []
            x = unit(x)
        for block in self.blocks:
            x = x + block(x)
        for unit in self.up:
            x = torch.cat([earlier.pop(), unit(x)], 1) if earlier else unit(x)
        if self.skip:
            x = x + torch.atanh(translator.SKIP_SCALE * with_channels(images, x.shape[1]))
        return torch.tanh(x)

    def features(self, images: Tensor, stages: Collection[int]) -> list[Tensor]:
        """Return the maps of these stages of a `Tap`, and compute no later one."""
        maps = zip(range(max(stages) + 1), self._stages(images), strict=False)
        return [x for stage, x in maps if stage in stages]

    def _stages(self, x: Tensor) -> Iterator[Tensor]:
        yield x
        for unit in self.down:
            assert isinstance(unit, Unit)
            yield (x := unit.conv(x))
            x = unit.finish(x)
        for block in self.blocks:
            yield (x := x + block(x))


def with_channels(images: Tensor, channels: int) -> Tensor:
    """Repeat grey, or take the luma of colours."""
    if images.shape[1] == 3 and channels == 1:
        return (images * images.new_tensor(LUMA_WEIGHTS)[:, None, None]).sum(1, keepdim=True)
    return images.expand(-1, channels, -1, -1)


class Head(nn.Module):
    """CUT's MLP, from [B,inputs,H,W] to [B,width,H,W]."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.units = _sequential(translator.head_layout(inputs, width))

    def forward(self, x: Tensor) -> Tensor:
        return self.units(x)


class Discriminator(nn.Module):
    """Maps images [B,inputs,H,W] to a logit for each patch, [B,1,h,w]."""

    def __init__(self, model: TranslatorSettings, inputs: int) -> None:
        super().__init__()
        self.units = _sequential(translator.discriminator_layout(model, inputs))

    def forward(self, images: Tensor) -> Tensor:
        return self.units(images)


class Translator(nn.Module):
    """Calling it translates. `discriminator_a` tells real images of domain A from fakes."""

    def __init__(self, architecture: TranslatorArchitecture) -> None:
        super().__init__()
        model, channels = architecture.model, architecture.channels
        generator = locate(model._target_, "model._target_", "lightning")
        self.directions = tuple(architecture.directions)
        for direction, domains in architecture.routes.items():
            setattr(self, direction, generator(model, *map(channels, domains)))
        for domain, inputs in architecture.judged.items():
            setattr(self, f"discriminator_{domain}", Discriminator(model, inputs))
        if width := architecture.projection:
            self.heads = nn.ModuleList(
                Head(tap.channels, width) for tap in translator.taps(model, channels("a"))
            )

    def forward(self, images: Tensor, direction: str = "a2b") -> Tensor:
        check_choice("direction", direction, self.directions)
        return getattr(self, direction)(images)

    def translate(
        self, images: np.ndarray, direction: str, statistics: Statistics | None = None
    ) -> np.ndarray:
        """Translate channels-last arrays, in evaluation mode."""
        weight = next(self.parameters())
        with ExitStack() as stack, torch.no_grad():
            stack.callback(self.train, self.training)
            for module in self.eval().modules():
                if statistics is not None and isinstance(module, nn.InstanceNorm2d):
                    vars(module)["forward"] = partial(_normalise_alike, module, statistics)
                    stack.callback(vars(module).pop, "forward")
            x = torch.tensor(images).to(weight).movedim(-1, 1).contiguous()
            return self(x, direction).movedim(1, -1).cpu().numpy()


def _normalise_alike(norm: nn.InstanceNorm2d, statistics: Statistics, x: Tensor) -> Tensor:
    if norm not in statistics.moments:
        shares = x.new_tensor(statistics.shares(*x.shape[2:]))[:, None]
        mean = (shares * x).sum((0, 2, 3))
        squares = (x - mean[:, None, None]).square_().mul_(shares)
        statistics.moments[norm] = mean, squares.sum((0, 2, 3))
    mean, variance = statistics.moments[norm]
    return functional.batch_norm(x, mean, variance, norm.weight, norm.bias, eps=norm.eps)


def build_network(
    architecture: TranslatorArchitecture, seed: int, precision: str = "float32"
) -> Translator:
    """Build all the networks, with weights that depend on `seed` alone."""
    return built(lambda: Translator(architecture), seed, precision)
