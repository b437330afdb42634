"""Generators that the official CycleGAN and pix2pix code saved, such as latest_net_G.pth."""

import re
import subprocess
import sys
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from framework.architectures.translator import (
    TranslatorArchitecture,
    TranslatorSettings,
    UnitLayout,
    generator_layout,
)
from framework.arrays import Arrays
from framework.config.dataset import DOMAINS
from framework.data.pixels.reading import PLAIN
from framework.errors import UserError

SUFFIX = ".pth"

_UNPICKLE = Path(__file__).parents[1] / "engines/lightning/unpickle.py"
_SIDE = 256  # of that code's crops
_BATCH_NORM = ("weight", "bias", "running_mean", "running_var")
_KEY = re.compile(r"(?:module\.)?((?:(?:model|conv_block|\d+)\.)+)(\w+)")


def read_generators(path: Path) -> tuple[Arrays, TranslatorArchitecture, dict[str, Any]]:
    """Return the arrays, the architecture and the preprocessing. G_A brings the G_B beside it."""
    files = {"b2a" if path.stem.endswith("G_B") else "a2b": path}
    if path.stem.endswith("G_A") and (other := path.with_stem(f"{path.stem[:-1]}B")).is_file():
        files["b2a"] = other
    layers = {direction: _layers(file) for direction, file in files.items()}
    arrays: Arrays = {}
    try:
        model, *channels = _described(next(iter(layers.values())))
        a, b = channels if "a2b" in files else channels[::-1]
        architecture = TranslatorArchitecture(model, _SIDE, _SIDE, a, b, [*files], "nothing")
        architecture.check()
        for direction, domains in architecture.routes.items():
            path, units = files[direction], _units(model, *map(architecture.channels, domains))
            arrays |= {f"{direction}.{k}": x for k, x in _renamed(layers[direction], units).items()}
    except (IndexError, KeyError, ValueError, UserError):
        raise _another_network(path) from None
    pixels = dict.fromkeys(DOMAINS, PLAIN.record())
    return arrays, architecture, {"image_size": [_SIDE] * 2, "operations": [], "pixels": pixels}


def _layers(path: Path) -> list[Arrays]:
    """Return the convolutions and BatchNorms in the order in which they run."""
    status = path.stat()
    layers: dict[str, Arrays] = {}
    for key, array in _tensors(path.resolve(), status.st_mtime_ns, status.st_size).items():
        if not (found := _KEY.fullmatch(key)) or found[2] == "filt":  # CUT's blur
            raise _another_network(path)
        layers.setdefault(found[1], {})[found[2]] = array
    names = sorted(layers, key=lambda name: [*map(int, re.findall(r"\d+", name))])
    # Early files have running statistics for instance norm, which that code drops too.
    return [layers[name] for name in names if "weight" in layers[name]]


@lru_cache(maxsize=2)
def _tensors(path: Path, *version: int) -> Arrays:
    done = subprocess.run([sys.executable, "-P", _UNPICKLE, path], capture_output=True, check=False)
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise UserError(
            f"{path} is not a torch file of tensors alone ({cause}), and no code in it is run.\n"
            "Give a generator's state_dict, such as latest_net_G.pth, or copy the file again."
        )
    return safetensors.numpy.load(done.stdout)


def _described(layers: list[Arrays]) -> tuple[TranslatorSettings, int, int]:
    """Guess the settings and the channels from the shapes. `_renamed` then checks every layer."""
    shapes = [layer["weight"].shape for layer in layers if layer["weight"].ndim == 4]
    filters, inputs, kernel, _ = shapes[0]
    norm = "batch" if len(shapes) < len(layers) else "instance" if "bias" in layers[0] else "none"
    model = TranslatorSettings(name="official", filters=filters, norm=norm)
    if kernel == 4:
        unet = replace(model, generator="unet", downsamplings=len(shapes) // 2, blocks=0)
        return unet, inputs, shapes[-1][1]
    blocks = sum(shape[0] == shape[1] for shape in shapes[1:-1]) // 2
    resnet = replace(model, blocks=blocks, downsamplings=len(shapes) // 2 - blocks - 1)
    return resnet, inputs, shapes[-1][0]


def _units(model: TranslatorSettings, inputs: int, outputs: int) -> dict[str, UnitLayout]:
    down, blocks, up = generator_layout(model, inputs, outputs)
    parts = {"down": down, **{f"blocks.{i}": block for i, block in enumerate(blocks)}, "up": up}
    return {f"{name}.{i}": unit for name, units in parts.items() for i, unit in enumerate(units)}


def _renamed(layers: list[Arrays], units: dict[str, UnitLayout]) -> Arrays:
    arrays, left = {}, layers[::-1]
    for name, unit in units.items():
        conv = left.pop()
        channels = (unit.outputs, unit.inputs)[:: -1 if unit.transposed else 1]
        fits = conv["weight"].shape == (*channels, unit.kernel, unit.kernel)
        if not fits or ("bias" in conv and not unit.bias):
            raise ValueError(name)
        arrays[f"{name}.conv.weight"] = conv["weight"]
        if unit.bias:
            arrays[f"{name}.conv.bias"] = conv.get("bias", np.zeros(unit.outputs, np.float32))
        if unit.norm == "batch":
            norm = left.pop()
            arrays |= {f"{name}.norm.{key}": norm[key] for key in _BATCH_NORM}
    if left:
        raise ValueError("layers are left over")
    return arrays


def _another_network(path: Path) -> UserError:
    return UserError(
        f"{path} is not a ResNet or U-Net generator of the official CycleGAN and pix2pix code, "
        "for one or three channels.\nGive such a file, as latest_net_G.pth is, or a run of Tandem."
    )
