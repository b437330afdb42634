"""What a dataset offers before any split is chosen."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from framework.config.dataset import DatasetSettings
from framework.data.source import Source
from framework.errors import UserError

VALIDATION_NAMES = ("validation", "val", "valid", "dev")
HOLD_OUT = "a hold-out of"  # in the words for every split that is carved from the training data


class Span(NamedTuple):
    """Examples `start` to `stop - 1` of a named split."""

    split: str
    start: int
    stop: int


class NamedSplits(ABC):
    """A dataset's named splits. A subclass is built from the settings and `data_dir`."""

    def __init__(self, settings: DatasetSettings, data_dir: Path) -> None:
        self.settings = settings
        self.data_dir = data_dir

    @property
    @abstractmethod
    def names(self) -> tuple[str, ...]: ...

    @abstractmethod
    def size(self, split: str) -> int: ...

    def find(self, name: str) -> str | None:
        """The split that a user means by `name`."""
        spellings = (name, *VALIDATION_NAMES) if name in VALIDATION_NAMES else (name,)
        return next((spelling for spelling in spellings if spelling in self.names), None)

    def choices(self) -> str:
        """What `find` accepts, for a message."""
        return ", ".join(self.names)

    def default_eval(self) -> str | None:
        return self.find("validation") or self.find("test")

    def describe(self, split: str) -> str | None:
        """Words for a split whose name would not tell the user what it is."""
        return None

    def overlap(self, first: Sequence[Span], second: Sequence[Span]) -> int:
        """How many examples lie in both."""
        marked = {split: np.zeros(self.size(split), bool) for split in {x.split for x in first}}
        for split, start, stop in first:
            marked[split][start:stop] = True
        return sum(
            int(marked[x.split][x.start : x.stop].sum()) for x in second if x.split in marked
        )

    def given_folder(self) -> Path | None:
        """`dataset.path`, checked to be a local folder, if it is set."""
        path = self.settings.path
        if path is None:
            return None
        if "://" in path:
            raise UserError(
                f"dataset.path={path} is a URL, and only prepared TFDS data is read from one.\n"
                "Copy or mount the data, and give the local folder."
            )
        folder = Path(path).expanduser().absolute()
        if not folder.is_dir():
            cause = "is a file" if folder.exists() else "does not exist"
            raise UserError(f"dataset.path: {folder} {cause}.\nGive the folder of the data.")
        return folder

    def wants_holdout(self, by_default: bool) -> bool:
        """Whether to carve a validation split out of training data that comes without one."""
        if self.settings.eval_split is None:
            return by_default and self.settings.holdout > 0
        return self.settings.eval_split.partition("[")[0] in VALIDATION_NAMES


class Catalog(NamedSplits):
    """The splits of a set of images."""

    @abstractmethod
    def open(self, spans: Sequence[Span]) -> Source:
        """The spans, one after another. The training examples are opened first."""
