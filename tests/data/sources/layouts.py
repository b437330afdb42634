"""Small datasets on disk, and opening them through the shipped YAML files."""

import io
import tarfile
from pathlib import Path

import numpy as np
import yaml
from PIL import Image

import conf
from framework.config.dataset import DatasetSettings
from framework.data.splits import open_splits

GROUP = Path(conf.__file__).parent / "dataset"


def open_set(choice, data_dir, path=None, target="auto", **overrides):
    """What `dataset=choice` opens, with `overrides` for keys of that group."""
    keys = yaml.safe_load((GROUP / f"{choice}.yaml").read_text())
    keys.pop("defaults", None)
    keys |= {"path": None if path is None else str(path), **overrides}
    return open_splits(DatasetSettings(**keys), Path(data_dir), target=target)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def encoded(pixels, kind="JPEG", **options):
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, kind, **options)
    return buffer.getvalue()


def write_images(root, names, first_seed=0):
    """A different small JPEG under each relative name."""
    for seed, name in enumerate(names, first_seed):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(encoded(noise(8, 12, 3, seed=seed)))
    return root


def class_files(classes, count, under=""):
    return [f"{under}{name}/{number}.jpg" for name in classes for number in range(count)]


def tar_of(members, mode="w"):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode) as archive:
        for name, data in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


def labels_by_name(source, root):
    """Each file of a folder source, relative to `root`, with its label."""
    stored = source.storage()
    names = [Path(path).relative_to(root).as_posix() for path in stored.paths]
    return dict(zip(names, stored.labels.tolist(), strict=True))
