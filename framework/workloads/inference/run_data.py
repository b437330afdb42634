"""Finding a run's data, and its record of that data, by content and from any directory."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from framework.config.dataset import DatasetSettings
from framework.data.groups import Groups
from framework.data.selection import as_trained
from framework.data.split_record import example_digests, read_record
from framework.errors import UserError
from framework.runs.derived import has_records
from framework.runs.locations import PLACE_KEYS, dataset_places, folder_of, saved_config
from framework.runs.migration import migrate
from framework.workloads.inference.settings import InferenceSettings, stored_dataset

_ACCESS = ("labels", "packed", "skip_broken")


class Data(NamedTuple):
    """A dataset's splits. Each holds a source or a corpus by domain, which is "" if it has one."""

    eval_name: str
    eval: Mapping[str, Any]
    train: Callable[[], Mapping[str, Any]]  # which may be slow to read, or empty
    groups: Callable[[], Groups] = dict  # of a folder that is scored whole


Opener = Callable[[Any, str], Data]  # of a dataset's settings and `data_dir`


class RunData:
    """The data that a command was given, and what its run recorded.

    `dataset` and `data_dir` lead to the data from here. `record` is the folder with the run's
    record of its splits, and is None for a public model or for weights without their run.
    """

    def __init__(
        self, settings: InferenceSettings, dataset: DatasetSettings, opener: Opener
    ) -> None:
        self.settings, self._opener = settings, opener
        self.dataset, self.data_dir = dataset, settings.data_dir
        self.record: Path | None = None
        self.given: dict[str, Any] = {key: getattr(dataset, key) for key in settings.dataset_keys}
        self.is_inherited = False  # the place is the run's own, and no user's choice
        self._opened: dict[str, Data] = {}
        if settings.run is None:
            return
        self._folder = folder_of(settings.run)
        self._is_run = (self._folder / "run.json").is_file()
        if self._is_run and has_records(self._folder):
            self.record = self._folder
        if (inherited := settings.inherited) and inherited._target_ == dataset._target_:
            self.given |= {k: x for k, x in asdict(dataset).items() if x != getattr(inherited, k)}
            self.is_inherited = self.given.keys().isdisjoint(PLACE_KEYS)
        if self.is_inherited:
            found, self.data_dir = self._locate()
            self.dataset = replace(found, **self.given)
        elif self._is_run and self.record is None:
            self._migrate_for_other_data()

    def open(self, dataset: DatasetSettings, data_dir: str | None = None) -> Data:
        data_dir = data_dir or self.data_dir
        if (key := repr((dataset, data_dir))) not in self._opened:
            with as_trained(dataset.from_run):
                self._opened[key] = self._opener(dataset, data_dir)
        return self._opened[key]

    def as_recorded(self, dataset: DatasetSettings) -> DatasetSettings:
        """Return the settings that divide the data as the run did, and leave nothing out."""
        record = str(self.record) if self.record else None
        return replace(dataset, from_run=record, allow_overlap=True)

    def recorded(self, *names: str) -> np.ndarray:
        """Return these arrays of the record, those of all domains in one."""
        parts = [x for key, x in self._arrays.items() if key.rpartition(".")[2] in names]
        return np.concatenate(parts) if parts else np.empty(0, np.uint64)

    def is_own(self, data: Data) -> bool:
        """Tell whether most of the data was the run's, or most of the run's data is in it."""
        if self.record is None:
            return False
        known = np.unique(self.recorded("train", "eval", "whole"))

        def mostly_shared(*splits: Mapping[str, Any]) -> bool:
            present = np.unique(digests_in(*splits))
            return 2 * np.isin(present, known).sum() >= max(1, min(len(present), len(known)))

        return mostly_shared(data.eval) or mostly_shared(data.eval, data.train())

    def is_where_it_was(self) -> bool:
        """Tell whether the data lies at the run's path: all that can be said without a record."""
        path, run = self.dataset.path, self.settings.run
        saved = saved_config(run).get("dataset") or {}
        if not (run and path and saved.get("path")):
            return False
        places = dataset_places(self._folder, saved, self.data_dir)
        return any(
            Path(x["path"]).resolve() == Path(path).expanduser().resolve() for x, _ in places
        )

    @cached_property
    def _arrays(self) -> dict[str, np.ndarray]:
        return (self.record and read_record(self.record)) or {}

    def _locate(self) -> tuple[DatasetSettings, str]:
        """Return the first place whose content is the run's."""
        problems: list[str] = []
        for dataset, data_dir in self._places():
            where = " and ".join(str(x) for key in PLACE_KEYS if (x := getattr(dataset, key, None)))
            try:
                if self._is_run and self.record is None:
                    self.record = migrate(self._folder, dataset, Path(data_dir))
                    return dataset, data_dir
                if not (where and self.record):
                    return dataset, data_dir
                if self.is_own(self.open(self.as_recorded(dataset), data_dir)):
                    return dataset, data_dir
                problems.append(f"{where} holds other data.")
            except UserError as error:
                if not where and self.given.keys().isdisjoint(_ACCESS):
                    raise
                problems.append(f"At {where or data_dir}: " + str(error).partition("\n")[0])
        stored = asdict(self.settings.inherited or self.dataset)
        keys = [key for key in PLACE_KEYS if stored.get(key)]
        named = " and ".join(f"dataset.{key}={stored[key]}" for key in keys)
        lines = [
            f"The data of {self.settings.run}, {named}, was not found.",
            *dict.fromkeys(problems),
        ]
        way = " ".join(f"dataset.{key}=PATH" for key in keys)
        raise UserError("\n".join([*lines, f"Add {way}, with its place or with other data."]))

    def _places(self) -> Iterator[tuple[DatasetSettings, str]]:
        """Yield the run's dataset at each place, also with any new way to its labels or pixels."""
        stored, settings = self._stored, self.settings
        access = {key: x for key, x in self.given.items() if key in _ACCESS and self.is_inherited}
        for paths, data_dir in dataset_places(self._folder, asdict(stored), settings.data_dir):
            data_dir = settings.data_dir if "data_dir" in settings.chosen_keys else data_dir
            yield replace(stored, **paths), data_dir
            if access:
                yield replace(stored, **paths | access), data_dir

    @cached_property
    def _stored(self) -> DatasetSettings:
        return stored_dataset(self.settings)

    def _migrate_for_other_data(self) -> None:
        """Give an old run its record, from its data, which may have moved to the given place."""
        with suppress(UserError):
            paths = {k: x for k in (*PLACE_KEYS, "labels") if (x := getattr(self.dataset, k, None))}
            here = []
            if paths and self._stored._target_ == self.dataset._target_:
                here = [(replace(self._stored, **paths, packed=None), self.data_dir)]
            for dataset, data_dir in chain(self._places(), here):
                with suppress(UserError):
                    self.record = migrate(self._folder, dataset, Path(data_dir))
                    return
        if not self.dataset.allow_overlap:
            raise UserError(
                f"{self.settings.run} is of an earlier version, which did not record its training "
                "examples, and its data could not be read as it was. So they cannot be left out.\n"
                "Evaluate it once on that data (with trust_code=true for a class of your own), or "
                "add dataset.allow_overlap=true to score every example."
            )


def digests_in(*splits: Mapping[str, Any]) -> np.ndarray:
    every: Iterable[Any] = (examples for split in splits for examples in split.values())
    return np.concatenate([np.empty(0, np.uint64), *map(example_digests, every)])
