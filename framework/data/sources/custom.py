"""A user's own class, with only `__len__` and `__getitem__`, as a full dataset."""

from __future__ import annotations

import inspect
import logging
import operator
import threading
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from tqdm import tqdm

from framework.config.dataset import DatasetSettings
from framework.data.images import from_unit_range, pixels_of
from framework.data.source import Example
from framework.data.sources.catalog import Catalog, Span
from framework.data.sources.keys import fingerprint_of, held_out, mixed_order
from framework.errors import UserError

logger = logging.getLogger(__name__)

_FINGERPRINTED = 32  # examples whose pixels stand for a split


def _as_pixels(image: Any) -> np.ndarray:
    if isinstance(image, Image.Image):
        return pixels_of(image)
    pixels = np.asarray(image)
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    if pixels.ndim == 3 and pixels.shape[2] > 4 and pixels.shape[0] in (1, 3):
        pixels = pixels.transpose(1, 2, 0)
    if pixels.ndim != 3 or pixels.shape[2] > 4 or not pixels.size:
        raise ValueError(f"its image is a {type(image).__name__} of shape {np.shape(image)}")
    pixels = pixels[..., : 3 if pixels.shape[2] >= 3 else 1]
    if pixels.dtype.kind in "fb":
        pixels = from_unit_range(pixels)
    elif pixels.dtype not in (np.uint8, np.uint16):
        if pixels.dtype.kind not in "iu" or pixels.min() < 0 or pixels.max() > 255:
            raise ValueError(f"its {pixels.dtype} pixels are not numbers from 0 to 255")
        pixels = pixels.astype(np.uint8)
    return np.array(pixels, order="C")


class _Reader:
    """One instance of the user's class, whose examples are checked and put in our form."""

    def __init__(self, dataset: Any, title: str) -> None:
        self.dataset = dataset
        self.title = title
        # A class that seeks in one open file would hand threads each other's examples.
        self._guard = nullcontext() if getattr(dataset, "thread_safe", False) else threading.Lock()

    def read(self, index: int) -> tuple[np.ndarray, int | str]:
        with self._guard:
            item = self.dataset[index]
            try:
                if isinstance(item, dict):
                    item = item["image"], item.get("label")
                image, label = item if isinstance(item, tuple | list) else (item, None)
                if not isinstance(label, str):
                    label = -1 if label is None else operator.index(label)
                return _as_pixels(image), label
            except (KeyError, TypeError, ValueError) as error:
                raise UserError(
                    f"{self.title}[{index}] is not an example: {error}.\n"
                    "Return an image or (image, label): a Pillow image or an [H, W, C] array "
                    "(uint8, uint16, or floats from 0 to 1), and an integer or a class name."
                ) from error

    @cached_property
    def labels(self) -> list[int | str]:
        count = len(self.dataset)
        if not count or self.read(0)[1] == -1:
            return [-1] * count
        for attribute in ("labels", "targets"):
            given = np.asarray(getattr(self.dataset, attribute, ()))
            if given.shape == (count,) and given[0] == self.read(0)[1]:
                return list(given.tolist())
        indices = tqdm(range(count), f"Reading the labels of {self.title}", delay=2, leave=False)
        return [self.read(index)[1] for index in indices]

    @cached_property
    def fingerprint(self) -> str:
        if hasattr(self.dataset, "fingerprint"):
            return str(self.dataset.fingerprint)
        count = len(self.dataset)
        indices = range(0, count, max(1, count // _FINGERPRINTED))
        first, second = (fingerprint_of(*(self.read(i)[0] for i in indices)) for _ in range(2))
        if first == second:
            return first
        logger.warning(
            "%s returns other pixels each time, so runs on it cannot be repeated exactly. "
            "Leave random changes to the augmentation.",
            self.title,
        )
        return "random"


class CustomSource:
    """Chosen examples of one or more instances."""

    def __init__(
        self, rows: Sequence[tuple[_Reader, int]], labels: np.ndarray, classes: Sequence[str]
    ) -> None:
        self.rows = rows
        self.labels = labels
        self.classes = tuple(classes)

    @cached_property
    def fingerprint(self) -> str:
        readers = dict.fromkeys(reader for reader, _ in self.rows)
        indices = [index for _, index in self.rows]
        return fingerprint_of([r.fingerprint for r in readers], indices, self.labels, self.classes)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> Example:
        reader, row = self.rows[index]
        return Example(reader.read(row)[0], int(self.labels[index]))

    def storage(self) -> None:
        return None

    def sample(self, count: int) -> CustomSource:
        return self.part(0, count)

    def part(self, start: int, stop: int) -> CustomSource:
        """A stretch of an order that mixes the classes, put back in the user's order."""
        return self.take(np.sort(mixed_order(range(len(self)), self.labels)[start:stop]))

    def take(self, rows: np.ndarray) -> CustomSource:
        chosen = [self.rows[row] for row in rows.tolist()]
        return CustomSource(chosen, self.labels[rows], self.classes)


class Custom(Catalog):
    """Builds `target` with `dataset.options`, and with `path` and `split` if it takes them."""

    def __init__(
        self, settings: DatasetSettings, data_dir: Path, target: Callable[..., Any]
    ) -> None:
        super().__init__(settings, data_dir)
        if not callable(target):
            raise UserError(
                f"dataset._target_={settings._target_} is not a class.\n"
                "Name a class that has __len__ and __getitem__."
            )
        self._target = target
        self._signature = inspect.signature(target)
        self._takes_split = "split" in self._signature.parameters.keys() - settings.options.keys()
        self._sources: dict[str, CustomSource] = {}
        self._classes: tuple[str, ...] | None = None
        self._carved = False

    @property
    def names(self) -> tuple[str, ...]:
        return ("train", "validation") if self._carved else ("train",)

    def find(self, name: str) -> str | None:
        if self._takes_split and not self._carved and name.replace("-", "_").isidentifier():
            return name
        return super().find(name)

    def default_eval(self) -> str | None:
        if not self._takes_split:
            return super().default_eval()
        for split in ("validation", "val", "test"):
            try:
                if self.size(split):
                    return split
            except _NoSuchSplit as error:
                logger.info("%s", str(error).partition("\n")[0])
        return None

    def describe(self, split: str) -> str | None:
        if split == "validation" and self._carved:
            return f"a hold-out of {self.settings.holdout * 100:g}% of the examples"
        return None

    def size(self, split: str) -> int:
        if split not in self._sources:
            whole = self._sources[split] = self._read(split)
            if not self._takes_split and self.wants_holdout(bool(whole.classes)):
                held = held_out(range(len(whole)), self.settings.holdout)
                self._carved = bool(held.any() and not held.all())
                if self._carved:
                    self._sources[split] = whole.take(np.flatnonzero(~held))
                    self._sources["validation"] = whole.take(np.flatnonzero(held))
        return len(self._sources[split])

    def open(self, spans: Sequence[Span]) -> CustomSource:
        parts = [self._sources[span.split].part(span.start, span.stop) for span in spans]
        rows = [row for part in parts for row in part.rows]
        return CustomSource(rows, np.concatenate([part.labels for part in parts]), parts[0].classes)

    def _build(self, split: str) -> Any:
        name, arguments = self.settings._target_, dict(self.settings.options)
        if self.settings.path is not None:
            arguments["path"] = self.settings.path
        if self._takes_split:
            arguments["split"] = split
        try:
            self._signature.bind(**arguments)
        except TypeError as error:
            raise UserError(
                f"{name} cannot be built: {error}.\n"
                "It is given dataset.options, and dataset.path as `path` if that is set."
            ) from error
        try:
            dataset = self._target(**arguments)
        except (LookupError, ValueError, FileNotFoundError, AssertionError) as error:
            if not self._takes_split or self._classes is None:
                raise
            raise _NoSuchSplit(
                f"{name} refused the split {split}: {error!r}.\nChoose another dataset.eval_split."
            ) from error
        if not (hasattr(dataset, "__len__") and hasattr(dataset, "__getitem__")):
            raise UserError(
                f"dataset._target_={name} gives no random access.\n"
                "Give the class both __len__ and __getitem__."
            )
        return dataset

    def _read(self, split: str) -> CustomSource:
        reader = _Reader(self._build(split), self.settings._target_)
        if self._classes is None:
            self._classes = _classes_of(reader)
        label_of: dict[int | str, int] = {label: label for label in range(-1, len(self._classes))}
        label_of |= {name: label for label, name in enumerate(self._classes)}
        for index, label in enumerate(reader.labels):
            if self._classes and label not in label_of:
                raise UserError(
                    f"{reader.title}[{index}] of the split {split} has the label {label!r}, which "
                    f"is not one of the {len(self._classes)} training classes.\n"
                    "Correct it, or list every class in an attribute `classes`."
                )
        labels = np.array([label_of.get(label, -1) for label in reader.labels], np.int64)
        return CustomSource([(reader, row) for row in range(len(labels))], labels, self._classes)


class _NoSuchSplit(UserError):
    pass


def _classes_of(reader: _Reader) -> tuple[str, ...]:
    labels = set(reader.labels) - {-1}
    declared = getattr(reader.dataset, "classes", None)
    if labels and declared is not None:
        return tuple(str(name) for name in declared)
    if any(isinstance(label, str) for label in labels):
        return tuple(sorted(str(label) for label in labels))
    return tuple(str(label) for label in range(max(map(int, labels), default=-1) + 1))
