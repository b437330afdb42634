"""The schema of the `augmentation` group."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class AugmentationSettings:
    train: list[Any] = field(default_factory=list)  # operations, each a `_target_` and arguments
    eval: list[Any] = field(default_factory=list)
