"""Small sources, and running the input factory the way that a strategy would."""

from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from framework.config.dataset import DatasetSettings
from framework.config.schema import LoaderSettings
from framework.data.images import decode_image
from framework.data.source import Example, InFiles
from framework.data.splits import open_splits
from framework.engines.tensorflow.input_factory import explain, make_input_fn
from tests.augment.reference import Pictures, picture


class Files:
    """Image files that are labelled with their indices."""

    def __init__(self, paths):
        self.paths = [str(path) for path in paths]

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, index):
        path = self.paths[index]
        return Example(decode_image(Path(path).read_bytes(), path), index)

    def storage(self):
        return InFiles(self.paths, np.arange(len(self)))


def write_pngs(images, folder):
    paths = [folder / f"{index}.png" for index in range(len(images))]
    for path, image in zip(paths, images, strict=True):
        path.write_bytes(tf.io.encode_png(image).numpy())
    return Files(paths)


def small_pictures(count):
    return Pictures([picture(6, 7, seed=seed) for seed in range(count)], in_memory=True)


def open_records(folder, split):
    """A split of the prepared TFDS set in `folder`."""
    target = "framework.data.sources.tfds.Tfds"
    settings = DatasetSettings(target, "any", str(folder), train_split=split, eval_split="none")
    return open_splits(settings, Path(folder).parent).train


def dataset(feed, name="graph", context=None, threads=2, **settings):
    return make_input_fn(feed, LoaderSettings(name=name, threads=threads, **settings))(context)


def load(feed, name="graph", context=None, **settings):
    return list(dataset(feed, name, context, **settings).as_numpy_iterator())


def column(batches, key):
    return np.concatenate([batch[key] for batch in batches])


def complaint(feed, name="graph", damage=lambda: None):
    """The message for the user, from a feed that fails once it has passed its checks."""
    batches = dataset(feed, name)
    damage()
    with pytest.raises(tf.errors.OpError) as caught:
        list(batches)
    error = explain(caught.value)
    assert error is not None, caught.value.message
    return str(error)
