"""The schema of the `dataset` group."""

from dataclasses import dataclass, field
from typing import Any

from omegaconf import MISSING


@dataclass
class DatasetSettings:
    _target_: str = MISSING
    name: str = MISSING
    path: str | None = None
    train_split: str = "train"
    eval_split: str | None = None  # unset: the validation split, else the test split
    limit: int | None = None  # use at most so many examples of each split, evenly spaced
    streaming: bool | None = None  # unset: true for TFRecord shards on a TPU
    options: dict[str, Any] = field(default_factory=dict)  # keyword arguments for `_target_`
    holdout: float = 0.1  # the share kept for evaluation where the data has no split for it
    labelled: bool = True  # folder: false ignores the names of the subfolders
    labels: str | None = None  # folder: a CSV file that gives each image's class
    image_key: str | None = None  # the TFDS feature or the column of `labels`, among several
    label_key: str | None = None  # likewise; for TFDS, `none` reads no label
    skip_broken: bool = False  # image files: do without those that cannot be decoded
    packed: str | None = None  # take the pixels from this file, which recipes.pack wrote
