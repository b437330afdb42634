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
    streaming: bool | None = None  # unset: true for TFRecord shards on a TPU
    options: dict[str, Any] = field(default_factory=dict)  # keyword arguments for `_target_`
