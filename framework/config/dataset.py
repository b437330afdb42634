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
    """Every dataset."""

    _target_: str = MISSING  # the class that reads it
    # For the run folder's name; a TFDS set as `name[/config][:version]`; a set on the Hugging Face
    # hub as `OWNER/NAME[@REVISION]`.
    name: str = MISSING
    # Its folder, which is then not downloaded. Also a pattern for webdataset, and a URL for tfds.
    path: AnyPath | None = None
    # A name, a slice or a sum, as in `train[:20%]+train[40%:]`; for folders, also a path.
    train_split: AnyPath = "train"
    # unset: validation, else test, else a hold-out; `none` evaluates nothing.
    eval_split: AnyPath | None = None
    limit: Count | None = None  # use at most so many examples of each split, evenly spaced
    streaming: bool | None = None  # unset: true for TFRecord shards on a TPU
    options: dict[str, Any] = field(default_factory=dict)  # keyword arguments for `_target_`
    holdout: float = 0.1  # the share kept for evaluation where the data has no split for it
    labelled: bool = True  # false ignores class folders and all other labels
    # A folder's table of labels, sought here, in `path` and in each split. Unset: one is looked
    # for; `none` reads none.
    labels: LocalPath | None = None
    # Of tables and text that are neither UTF-8 nor marked as UTF-16, such as cp1252.
    encoding: str | None = None
    # The column, member or feature with the image, among several; `'jpg;png'` takes either member,
    # and `view/left` a nested feature.
    image_key: str | None = None
    # Likewise for the label: a heading, a number from 1, a list of those, or `none`. In tar shards
    # also `json.KEY` or `folder`.
    label_key: Any = None
    skip_broken: bool = False  # image files: do without those that cannot be decoded
    # Black and white in files deeper than 8 bits, which spares decoding all to find them.
    value_range: list[float] | None = None
    # One or three of a file's bands, counted from 0, read without alpha.
    bands: list[int] | None = None
    packed: LocalPath | None = None  # take the pixels from this file, which recipes.pack wrote
    # A column whose equal values stay on one side. Unset: those headed patient, subject,
    # participant, lesion or video, or like case_id, study_id and speaker_id; `none`: no column.
    group_key: str | None = None
    # A regular expression whose first group, or whole match, is the group. It must fit each file's
    # name or, if it has a slash, its path in the split.
    group_pattern: str | None = None
    folds: Annotated[int, Range(2, 1000)] | None = None  # cross-validate on the training split
    fold: Index = 0  # the one of `folds` that is held out
    # Also score examples whose copy or group is in training, as published figures do.
    allow_overlap: bool = False
    # Use the hold-out, vocabulary and reading of pixels that this run recorded. Examples added
    # since count as training data.
    from_run: LocalPath | None = None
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
    """Two domains of images, A and B."""

    a_path: str | None = None  # with b_path, in place of path: a folder for each domain
    b_path: str | None = None  # likewise
    a_channels: Channels | None = None  # unset: 1 if all its training images are stored as grey
    b_channels: Channels | None = None  # likewise
    a_value_range: list[float] | None = None  # for one domain, in place of value_range
    b_value_range: list[float] | None = None  # likewise
    a_bands: list[int] | None = None  # likewise, in place of bands
    b_bands: list[int] | None = None  # likewise
    aligned: bool = False  # evaluation images of the same name are each other's true translation
    reverse: bool = False  # A and B trade places
    # paired: each file holds A at the left and B; unset: if each is two squares. `loader=graph`
    # cannot read such files.
    side_by_side: bool | None = None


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
    """A further corpus.

    With neither `path` nor `name`, it is other splits of the dataset.
    """

    path: LocalPath | None = None  # as for dataset=parallel
    name: Annotated[str, OneOf("multi30k")] | None = None  # a published corpus
    # Its pairs for each of the dataset's own; with 0 it is only scored.
    weight: Annotated[float, Range(0, 1000)] = 1.0
    tag: str = ""  # a word before each of its inputs, as for back-translated pairs
    source: str | None = None  # unset: the dataset's
    target: str | None = None  # likewise
    encoding: str | None = None  # as for a dataset
    train_split: str = "train"  # likewise
    eval_split: str | None = None  # unset: its validation split, if it has one


@dataclass
class ProblemSettings(DatasetSettings):
    """Text."""

    holdout: Annotated[float, Range(0, 0.99)] = DatasetSettings.holdout  # of the distinct inputs
    # The inputs' file suffix, heading, column number, language or key, such as en.
    source: str | None = None
    target: str | None = None  # likewise
    # One for both sides, learnt from training. sentencepiece: BPE without normalisation, which
    # spells unseen characters in bytes. bytes: each plus 2. symbols: the commonest words between
    # spaces.
    vocabulary: Annotated[str, OneOf("sentencepiece", "bytes", "symbols")] = "sentencepiece"
    vocab_size: Annotated[int, Range(4, 1_000_000)] = 8000  # at most; bytes has 258
    # Generated problems: for training; validation and test have 500 others each.
    examples: Annotated[int, Range(1, 10_000_000)] = 20_000
    length: Annotated[int, Range(1, 1000)] = 10  # generated problems: the most symbols or digits
    # By name, further corpora, as in `+dataset.mix.general.path=FOLDER`.
    mix: dict[str, Any] = field(default_factory=dict)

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
