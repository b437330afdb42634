"""Writes TFDS sets, and records what TFDS itself reads from them. Run as a subprocess."""

import hashlib
import json
import sys
from pathlib import Path

import numpy as np

from tests.data.sources.layouts import noise
from tests.tfds_fixtures import VERSION, offline_tfds, prepare, prepare_photos

SLICES = ("train", "validation", "train[:10%]", "train[7:30]", "train[-25%:]+validation[:3]")
DEEP = np.arange(20, dtype=np.uint16).reshape(4, 5, 1) * 3000


def main(photos, target):
    tfds = offline_tfds()
    prepare_photos(photos, target, "tfrecord", 4, "photos")
    prepare_photos(photos, target, "array_record", 3, "arrays")
    features = {
        "view": {
            "left": tfds.features.Image(),
            "deep": tfds.features.Image(shape=(None, None, 1), dtype=np.uint16),
        },
        "coarse": tfds.features.ClassLabel(names=["in", "out"]),
        "fine": tfds.features.ClassLabel(num_classes=400),
        "weight": np.float32,
    }
    view = {"left": noise(4, 5, 3), "deep": DEEP}
    examples = [{"view": view, "coarse": -1, "fine": 300, "weight": 0.5}]
    prepare(target, "nested", tfds.features.FeaturesDict(features), {"train": examples}, shards=1)

    builder = tfds.builder_from_directory(Path(target) / "photos" / VERSION)
    options = {
        "decoders": {"image": tfds.decode.SkipDecoding()},
        "read_config": tfds.ReadConfig(interleave_cycle_length=1),
    }
    read = {
        split: [
            (hashlib.sha256(example["image"]).hexdigest(), int(example["label"]))
            for example in builder.as_dataset(split, **options).as_numpy_iterator()
        ]
        for split in SLICES
    }
    (Path(target) / "reference.json").write_text(json.dumps(read))


if __name__ == "__main__":
    main(*sys.argv[1:])
