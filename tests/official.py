"""Generators as the official CycleGAN and pix2pix code lays them out in a file."""

from functools import partial

import torch
from torch import nn

_NORMS = {
    "instance": nn.InstanceNorm2d,
    "early": partial(nn.InstanceNorm2d, track_running_stats=True),
    "batch": nn.BatchNorm2d,
    "none": nn.Identity,
}


class _Holder(nn.Module):
    def __init__(self, name, layers, join=lambda x, y: y):
        super().__init__()
        self.add_module(name, nn.Sequential(*layers))
        self.join = join

    def forward(self, x):
        return self.join(x, next(self.children())(x))


def resnet(norm, inputs=3, outputs=3, width=4, blocks=9):
    made, bias, inner = _NORMS[norm], norm in ("instance", "early"), 4 * width

    def padded(*sizes, bias=bias):
        return [nn.ReflectionPad2d(sizes[2] // 2), nn.Conv2d(*sizes, bias=bias)]

    layers = [*padded(inputs, width, 7), made(width), nn.ReLU()]
    for n in (width, 2 * width):
        layers += [nn.Conv2d(n, 2 * n, 3, 2, 1, bias=bias), made(2 * n), nn.ReLU()]
    for _ in range(blocks):
        branch = [*padded(inner, inner, 3), made(inner), nn.ReLU()]
        layers += [
            _Holder("conv_block", [*branch, *padded(inner, inner, 3), made(inner)], torch.add)
        ]
    for n in (2 * width, width):
        layers += [nn.ConvTranspose2d(2 * n, n, 3, 2, 1, 1, bias=bias), made(n), nn.ReLU()]
    return _Holder("model", [*layers, *padded(width, outputs, 7, bias=True), nn.Tanh()])


def unet(norm, inputs=3, outputs=3, width=2, depth=6):
    made, bias = _NORMS[norm], norm == "instance"
    widths, inside = [width * min(2**level, 8) for level in range(depth)], []
    for wide, narrow in zip(widths[:0:-1], widths[-2::-1], strict=True):
        down = [nn.LeakyReLU(0.2, inplace=True), nn.Conv2d(narrow, wide, 4, 2, 1, bias=bias)]
        up = nn.ConvTranspose2d(wide * (1 + len(inside)), narrow, 4, 2, 1, bias=bias)
        layers = [*down, *([made(wide), *inside] if inside else []), nn.ReLU(), up, made(narrow)]
        inside = [_Holder("model", layers, lambda x, y: torch.cat([x, y], 1))]
    last = [nn.ReLU(), nn.ConvTranspose2d(2 * width, outputs, 4, 2, 1), nn.Tanh()]
    outer = _Holder("model", [nn.Conv2d(inputs, width, 4, 2, 1, bias=bias), *inside, *last])
    whole = nn.Module()
    whole.model, whole.forward = outer, outer.forward
    return whole


def saved(generator, path, **options):
    """Write the file, and return the generator as that code tests with it, but for dropout."""
    for name, buffer in generator.named_buffers():
        if "running" in name:
            buffer.uniform_(0.5, 1)
    torch.save(generator.state_dict(), path, **options)
    is_batch = any(isinstance(each, nn.BatchNorm2d) for each in generator.modules())
    return generator.train(not is_batch)
