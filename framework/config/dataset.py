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
    image_key: str | None = None  # tfds: the feature to read, where there are several
    label_key: str | None = None  # tfds: likewise; `none` reads no label
    packed: str | None = None  # take the pixels from this file, which recipes.pack wrote
