"""Small folders of unpaired images, and the settings of small CycleGANs."""

import imagecodecs
import numpy as np
from PIL import Image

import framework
from tests.recipes.cases.cyclegan import NETWORKS


def noise(seed, height=12, width=12, channels=3, dtype=np.uint8):
    rng = np.random.default_rng(seed)
    return rng.integers(0, np.iinfo(dtype).max, (height, width, channels), dtype, endpoint=True)


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    channels = pixels.shape[2]
    if pixels.dtype == np.uint16:
        path.write_bytes(imagecodecs.png_encode(np.ascontiguousarray(pixels)))
    else:
        Image.fromarray(pixels[..., 0] if channels == 1 else pixels).save(path)


def write_folders(root, counts, suffix=".png", **kind):
    """So many images, all different, in each of the named folders."""
    for place, (folder, count) in enumerate(counts.items()):
        for index in range(count):
            save(root / folder / f"{index}{suffix}", noise((place, index), **kind))
    return root


def on_folder(root, *overrides):
    small = (
        "family=unpaired",
        "model=cyclegan_tiny",
        *NETWORKS,
        "image_size=8",
        "batch_size=2",
        "hardware=cpu",
    )
    data = ("dataset=unpaired", *([f"dataset.path={root}"] if root else []))
    return framework.compose("cyclegan", [*data, *small, *overrides])
