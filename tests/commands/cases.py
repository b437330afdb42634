"""Calling the commands in this process, on weights that need no training."""

import csv
import pkgutil

import numpy as np
from PIL import Image

import framework
from framework.architectures.translator import TranslatorArchitecture
from framework.config.network import Architecture, HeadSettings, ModelSettings
from framework.engine_api.loading import load_engine
from framework.runs.weights import PortableWeights, save_weights

CLASSES = ("=ant", "bee", "cow")
NORMALIZE = {"_target_": "framework.augment.operations.Normalize", "mean": 0.5, "std": 0.25}
PREPROCESSING = {"image_size": 8, "operations": [NORMALIZE]}


def call(recipe, *overrides):
    settings = framework.compose(recipe, [str(each) for each in overrides])
    module = "decode.command" if recipe == "decode" else recipe
    return pkgutil.resolve_name(f"framework.commands.{module}:{recipe}")(settings)


def rows_of(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def classifier(classes=3):
    model = ModelSettings(name="tiny", depth=10, width=0.0625)
    return Architecture(model, 8, classes, HeadSettings(mode="none"))


def generators():
    """From grey to RGB, and back."""
    model = framework.compose("cyclegan", ["model.filters=4", "model.blocks=1"]).model
    return TranslatorArchitecture(model, 32, 32, a_channels=1, b_channels=3)


def write_weights(folder, engine, architecture, preprocessing=PREPROCESSING, classes=CLASSES):
    """Every array is moved off its start, where a block's last scale would hide the block."""
    loaded = load_engine(engine)
    fresh = loaded.export_weights(loaded.build_network(architecture, 0))
    generator = np.random.default_rng(0)
    arrays = {
        k: x + generator.uniform(-0.2, 0.2, x.shape).astype(x.dtype) for k, x in fresh.items()
    }
    weights = PortableWeights(arrays, architecture, preprocessing, classes)
    save_weights(folder / "weights.safetensors", weights)
    return folder


def write_images(folder, names):
    """8 px of noise in each file. Returns them as `PREPROCESSING` should leave them."""
    pixels = np.random.default_rng(1).integers(0, 256, (len(names), 8, 8, 3), np.uint8)
    for name, image in zip(names, pixels, strict=True):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / name)
    return ((pixels / 255 - 0.5) / 0.25).astype(np.float32)
