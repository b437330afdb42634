"""What a dataset offers before any split is chosen."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from framework.config.dataset import DatasetSettings, check_holdout
from framework.config.values import applies_only
from framework.data.fingerprints import combined
from framework.data.groups import Groups, refuse_groups
from framework.data.sources.carving import Carving, by_rule, carve
from framework.data.sources.split_names import VALIDATION_NAMES
from framework.data.split_record import SplitRecord, example_digests, record_of
from framework.data.text.lines import codec_of
from framework.errors import UserError

HOLD_OUT = "a hold-out of"  # in the words for every split that is carved from the training data


class Span(NamedTuple):
    """Examples `start` to `stop - 1` of a named split."""

    split: str
    start: int
    stop: int


class NamedSplits(ABC):
    """A dataset's named splits. A subclass is built from the settings and `data_dir`."""

    stored: tuple[str, ...] = ("train",)  # the splits that come with the data
    unit = "examples"
    holds_out_by_default = False
    takes_config = False

    def __init__(self, settings: DatasetSettings, data_dir: Path) -> None:
        check_holdout(settings)
        codec_of(settings.encoding)
        if not self.takes_config:
            applies_only("dataset=huggingface", "dataset.config", settings.config)
        self.settings = settings
        self.data_dir = data_dir
        self.peers: Sequence[NamedSplits] = (self,)  # the domains that are divided together
        self.loaded: dict[str, Any] = {}  # by split
        self.record: SplitRecord = {}  # for a run's folder, once the splits have been opened
        self.recorded = record_of(settings)  # by `dataset.from_run`
        self.carving: Carving | None = None
        self._uncut: dict[str, Any] = {}
        self._must_hold_out = False

    @cached_property
    def carved(self) -> bool:
        """Say whether part of the training split is held out, under the name `carved_name`."""
        return "train" in self.stored and self.wants_holdout(self.holds_out_by_default)

    @property
    def carved_name(self) -> str:
        return "holdout" if self.has_validation() else "validation"

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.stored, self.carved_name) if self.carved else self.stored

    @abstractmethod
    def open(self, spans: Sequence[Span]) -> Any:
        """Return the spans, one after another. The training examples are opened first."""

    @abstractmethod
    def read(self, split: str) -> Any:
        """Return all of a stored split's examples."""

    def uncut(self, split: str) -> Any:
        """Return a stored split, with any hold-out still in it."""
        if split not in self._uncut:
            self._uncut[split] = self.read(split)
        return self._uncut[split]

    def whole(self, split: str) -> Any:
        """Return all of a split's examples, which are read when first needed."""
        if split not in self.loaded:
            stored = "train" if self.carved and split == self.carved_name else split
            whole = self.uncut(stored)
            if self.carves(stored, whole) and (carving := carve(self, stored)):
                self.carved, self.carving = True, carving
                self.record |= {"whole": example_digests(whole), "held": carving.held}
                for name, mask in ((stored, ~carving.held), (self.carved_name, carving.held)):
                    self.loaded[name] = self.part(whole, np.flatnonzero(mask))
            else:
                self.loaded[stored] = whole
        return self.loaded[split]

    def size(self, split: str) -> int:
        return len(self.whole(split))

    def find(self, name: str) -> str | None:
        """Return the split that a user means by `name`."""
        spellings = (name, *VALIDATION_NAMES) if name in VALIDATION_NAMES else (name,)
        return next((spelling for spelling in spellings if spelling in self.names), None)

    def choices(self) -> str:
        """List what `find` accepts, for a message."""
        return ", ".join(self.names)

    def default_eval(self) -> str | None:
        return self.carved_name if self.carved else self.find("validation") or self.find("test")

    def describe(self, split: str) -> str | None:
        """Describe a split whose name would not tell the user what it is."""
        if self.carving and self.find(split) == self.carved_name:
            return f"{HOLD_OUT} {self.carving.describe(self)}"
        return None

    def understood(self) -> list[str]:
        """Say how the opened splits were read, for a run's first lines: layout, columns, losses."""
        return []

    def given_folder(self) -> Path | None:
        """Return `dataset.path`, checked to be a local folder, if it is set."""
        path = self.settings.path
        return None if path is None else local_folder("dataset.path", path)

    def has_validation(self) -> bool:
        return any(name in self.stored for name in VALIDATION_NAMES)

    def wants_holdout(self, by_default: bool) -> bool:
        """Say whether to hold out part of the training split."""
        settings = self.settings
        if self.recorded is not None:
            return "held" in self.recorded
        if settings.eval_split is None:
            wanted = by_default and settings.holdout > 0
        else:
            wanted = settings.eval_split.partition("[")[0] in VALIDATION_NAMES
        return bool(settings.folds) or self._must_hold_out or (wanted and not self.has_validation())

    def hold_out_instead(self) -> bool:
        """Give up the evaluation split for a hold-out, unless the user or a run chose it."""
        chosen = self.settings.eval_split or self.settings.train_split != "train"
        if chosen or self.carved or self.recorded is not None or "train" not in self.loaded:
            return False
        self.carved = self._must_hold_out = True
        self.loaded.clear()
        return True

    def carves(self, split: str, whole: Any) -> bool:
        """Say whether a hold-out is taken from this stored split."""
        return self.carved and split == "train"

    def part(self, whole: Any, rows: np.ndarray) -> Any:
        """Return one side of the split that a hold-out is taken from."""
        return whole.take(rows)

    def groups(self, examples: Any) -> Groups:
        """Return the groups, which must each stay on one side."""
        refuse_groups(self.settings)
        return {}

    def copies(self, examples: Any) -> np.ndarray:
        """Return for each example a number that its copies share."""
        return example_digests(examples)

    def ties(self, examples: Any) -> np.ndarray:
        """Return what else a hold-out keeps together: for two domains, the halves of a pair."""
        return self.pair_keys(examples) if len(self.peers) > 1 else np.zeros(len(examples), "u8")

    def pair_keys(self, examples: Any) -> np.ndarray:
        """Return for each example the number that its partner in the other domain would have."""
        return combined(np.arange(len(examples)))

    def example_name(self, examples: Any, row: int, role: str) -> str:
        return f"{role} example {row}"

    def choose_held(self, split: str) -> Carving:
        return by_rule(self, split)


class Catalog(NamedSplits):
    """The splits of a set of images, each of which opens as a `Source`."""

    takes_target = False  # as a third argument, which `open_splits` describes


def makes_catalog(target: Any) -> bool:
    """Tell a `Catalog`, or a function that returns one, from a user's class of examples."""
    made = getattr(target, "__annotations__", {}).get("return", target)
    return isinstance(made, type) and issubclass(made, Catalog)


def local_folder(setting: str, path: str) -> Path:
    """Return the folder that a setting names, which must exist on this machine."""
    if "://" in path:
        raise UserError(
            f"{setting}={path} is a URL, and only prepared TFDS data is read from one.\n"
            "Copy or mount the data, and give the local folder."
        )
    folder = Path(os.path.expanduser(path)).absolute()  # noqa: PTH111 (Path's raises for ~nobody)
    if not folder.is_dir():
        cause = "is a file" if folder.exists() else "does not exist"
        raise UserError(f"{setting}: {folder} {cause}.\nGive the folder of the data.")
    return folder
