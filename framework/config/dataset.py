"""The schemas of the `dataset` group."""

import math
import re
from dataclasses import dataclass, field, fields
from typing import Annotated, Any

from omegaconf import MISSING

from framework.config.bounds import (
    AnyPath,
    Count,
    Index,
    Invalid,
    LocalPath,
    OneOf,
    Range,
    check_fields,
    parse,
)
from framework.config.values import applies_only, not_allowed, require
from framework.errors import UserError

DOMAINS = ("a", "b")

Channels = Annotated[int, OneOf(1, 3)]
PixelSettings = tuple[tuple[float, float] | None, tuple[int, ...] | None]  # a range, and bands

_PIXEL_KEYS = ("value_range", "bands")


@dataclass
class DatasetSettings:
    _target_: str = MISSING
    name: str = MISSING
    path: AnyPath | None = None
    train_split: AnyPath = "train"
    eval_split: AnyPath | None = None  # unset: the validation split, else the test split
    limit: Count | None = None  # use at most so many examples of each split, evenly spaced
    streaming: bool | None = None  # unset: true for TFRecord shards on a TPU
    options: dict[str, Any] = field(default_factory=dict)  # keyword arguments for `_target_`
    holdout: float = 0.1  # the share kept for evaluation where the data has no split for it
    labelled: bool = True  # folder: false ignores the names of the subfolders
    labels: LocalPath | None = None  # folder: a CSV file that gives each image's class
    encoding: str | None = None  # of tables and text that are not Unicode, such as cp1252
    image_key: str | None = None  # the TFDS feature or the column of `labels`, among several
    label_key: Any = None  # likewise, or a list of columns; for TFDS, `none` reads no label
    skip_broken: bool = False  # image files: do without those that cannot be decoded
    value_range: list[float] | None = None  # black and white in files deeper than 8 bits
    bands: list[int] | None = None  # one or three of a file's bands, counted from 0
    packed: LocalPath | None = None  # take the pixels from this file, which recipes.pack wrote
    # A column whose equal values stay on one side. Unset: one like patient_id; `none`: no column.
    group_key: str | None = None
    group_pattern: str | None = None  # a regular expression that finds the group in a file's name
    folds: Annotated[int, Range(2, 1000)] | None = None  # cross-validate on the training split
    fold: Index = 0  # the one of `folds` that is held out
    allow_overlap: bool = False  # also score examples whose copy or group is in training
    from_run: LocalPath | None = None  # use what this run recorded, such as its hold-out
    config: str | None = None  # huggingface: one of the set's configs, such as de-en


def label_keys(dataset: DatasetSettings) -> list[str]:
    """Return the columns that `dataset.label_key` names, of which there may be none."""
    if (given := dataset.label_key) is None:
        return []
    keys = given if isinstance(given, list | tuple) else [given]
    are_names = all(isinstance(key, str | int | float) for key in keys)
    wanted = "a column, or a list of different ones: [defective,cracked]"
    require(
        are_names and 0 < len(keys) == len({*map(str, keys)}), "dataset.label_key", given, wanted
    )
    return [*map(str, keys)]


def check_holdout(dataset: DatasetSettings) -> None:
    """Refuse settings that describe no hold-out."""
    require(0 <= dataset.holdout < 1, "dataset.holdout", dataset.holdout, "from 0 to below 1")
    if dataset.folds is None:
        applies_only("cross-validation with dataset.folds", "dataset.fold", dataset.fold, 0)
    else:
        wanted = f"from 0 to {dataset.folds - 1}, with dataset.folds={dataset.folds}"
        require(0 <= dataset.fold < dataset.folds, "dataset.fold", dataset.fold, wanted)
    try:
        re.compile(dataset.group_pattern or "")
    except re.error as error:
        wanted = f"a regular expression ({error})"
        raise not_allowed("dataset.group_pattern", dataset.group_pattern, wanted) from error


def pixel_settings(dataset: DatasetSettings) -> PixelSettings:
    """Return the value range and the bands that are set. A domain's own come first."""
    own = f"{getattr(dataset, 'domain', '')}_"
    keys = [own + x if getattr(dataset, own + x, None) is not None else x for x in _PIXEL_KEYS]
    return checked_pixels(*((f"dataset.{key}", getattr(dataset, key)) for key in keys))


def checked_pixels(value_range: tuple[str, Any], bands: tuple[str, Any]) -> PixelSettings:
    """Check the two settings, each given with its name."""
    limits, chosen = value_range[1], bands[1]
    if limits is not None:
        holds = len(limits) == 2 and -math.inf < limits[0] < limits[1] < math.inf
        require(holds, *value_range, "the values of black and of white, the lower first: [0,4095]")
    if chosen is not None:
        holds = len(chosen) in (1, 3) and min(chosen) >= 0
        require(holds, *bands, "one or three bands, counted from 0: [3,2,1]")
    return limits and (float(limits[0]), float(limits[1])), chosen and tuple(chosen)


@dataclass
class UnpairedSettings(DatasetSettings):
    """Two sets of images, which are called the domains A and B."""

    a_path: str | None = None  # with b_path, in place of path: a folder for each domain
    b_path: str | None = None
    a_channels: Channels | None = None  # unset: 1 if the images are stored as grey
    b_channels: Channels | None = None
    a_value_range: list[float] | None = None  # for one domain, in place of value_range
    b_value_range: list[float] | None = None
    a_bands: list[int] | None = None  # likewise
    b_bands: list[int] | None = None
    aligned: bool = False  # evaluation images of the same name are each other's true translation
    reverse: bool = False  # A and B trade places
    side_by_side: bool | None = None  # paired: each file holds A and B; unset: if it looks so


def check_unpaired(dataset: DatasetSettings) -> UnpairedSettings:
    """Refuse a `dataset` group that does not describe two domains."""
    if not isinstance(dataset, UnpairedSettings):
        raise UserError(
            f"dataset={dataset.name} is one set of images, and a translation needs two.\n"
            "Use dataset=unpaired (for pix2pix, dataset=paired) with dataset.path, or with "
            "dataset.a_path and dataset.b_path."
        )
    check_fields(dataset, "dataset")
    wanted = "false: two domains are read by random access"
    require(not dataset.streaming, "dataset.streaming", "true", wanted)
    return dataset


@dataclass
class MixedCorpus:
    """A further corpus. With neither `path` nor `name`, it is other splits of the dataset."""

    path: LocalPath | None = None  # as for dataset=parallel
    name: Annotated[str, OneOf("multi30k")] | None = None
    weight: Annotated[float, Range(0, 1000)] = 1.0  # its pairs for each of the dataset's own
    tag: str = ""  # goes before each of its inputs
    source: str | None = None  # unset: the dataset's
    target: str | None = None
    encoding: str | None = None
    train_split: str = "train"
    eval_split: str | None = None  # unset: its validation split, if it has one


@dataclass
class ProblemSettings(DatasetSettings):
    holdout: Annotated[float, Range(0, 0.99)] = DatasetSettings.holdout
    source: str | None = None  # a file suffix, a column or a key, such as en
    target: str | None = None
    # symbols: the words between spaces
    vocabulary: Annotated[str, OneOf("sentencepiece", "bytes", "symbols")] = "sentencepiece"
    vocab_size: Annotated[int, Range(4, 1_000_000)] = 8000  # at most; bytes has 258
    examples: Annotated[int, Range(1, 10_000_000)] = 20_000  # generated problems: for training
    length: Annotated[int, Range(1, 1000)] = 10  # generated problems: the most symbols or digits
    mix: dict[str, Any] = field(default_factory=dict)  # by name, the keys of a `MixedCorpus`

    def mixed(self) -> dict[str, MixedCorpus]:
        corpora = {}
        for name, values in self.mix.items():
            require(name.isidentifier(), "dataset.mix", name, "names of letters, digits and _")
            try:
                corpora[name] = parse(MixedCorpus, values)
            except Invalid as error:
                keys = ", ".join(each.name for each in fields(MixedCorpus))
                allowed = f"one of the keys {keys}" if error.kind == "unknown" else error.allowed
                raise not_allowed(f"dataset.mix.{name}.{error.key}", error.value, allowed) from None
        return corpora

    def check(self) -> None:
        check_fields(self, "dataset")
        self.mixed()
        for key in ("packed", "labels", "skip_broken", "streaming", *_PIXEL_KEYS):
            applies_only("datasets of images", f"dataset.{key}", getattr(self, key) or None)
