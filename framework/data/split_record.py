"""A run's `splits.npz`: the digests of its examples, and which of them were held out.

| Array   | Holds                                                                  |
|---------|------------------------------------------------------------------------|
| train   | a uint64 for each training example                                     |
| eval    | likewise for evaluation, if there is any                               |
| whole   | likewise for the split that a hold-out was taken from, if one was      |
| held    | a mask of the hold-out in `whole`                                      |
| folding | a hash that all folds of one cross-validation share                    |
| grouped | whether the run kept groups apart, as those of run format 1 did not    |
| learnt  | the examples on whose labels its `init_from` was trained               |
| mixed   | the pairs of the further corpora that it trained on, `dataset.mix`     |
| select  | those of `train` that were cut from it, to choose the best step on     |

Each domain of an unpaired set has its own, as in `a.train`.
"""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from framework.config.dataset import DatasetSettings
from framework.errors import UserError, check_format
from framework.files import replacing

SPLITS_FILE = "splits.npz"
PRETRAINED = "learnt"
MIXED = "mixed"
SELECTION = "select"
_FORMAT = 1

SplitRecord = dict[str, np.ndarray]


def example_digests(examples: Any) -> np.ndarray:
    """Return the digests of a source or a corpus. Those that are not read go by place."""
    digests = examples.digests()
    return np.asarray(examples.keys() if digests is None else digests, np.uint64)


def write_record(run: Path, record: SplitRecord) -> None:
    with replacing(run / SPLITS_FILE) as partial, partial.open("wb") as file:
        np.savez(file, allow_pickle=False, format=_FORMAT, **record)


def read_record(run: str | Path, domain: str | None = None) -> SplitRecord | None:
    """Return what a run recorded, or one domain's part of it. None: it has no record."""
    path, prefix = Path(run).expanduser() / SPLITS_FILE, f"{domain}." if domain else ""
    if not path.is_file():
        return None
    try:
        with path.open("rb") as file, np.load(file) as stored:
            check_format(path, "split record", int(stored["format"]), _FORMAT)
            names = [name for name in stored if name.startswith(prefix) and name != "format"]
            return {name.removeprefix(prefix): stored[name] for name in names}
    except (OSError, EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
        raise UserError(
            f"{path} cannot be read: {error}.\nRestore it: it says what the run was trained on."
        ) from error


def record_of(dataset: DatasetSettings) -> SplitRecord | None:
    """Return the record that `dataset.from_run` names, for the dataset's own domain."""
    if dataset.from_run is None:
        return None
    record = read_record(dataset.from_run, getattr(dataset, "domain", None))
    if not record or "train" not in record:
        raise UserError(
            f"dataset.from_run={dataset.from_run} has no {SPLITS_FILE} for data of this kind.\n"
            "Give the folder of a run on this data, or leave it out."
        )
    return record


def held_as_recorded(record: SplitRecord, digests: np.ndarray, run: str | None) -> np.ndarray:
    """Find a run's hold-out among examples that may have been renamed, added to or removed."""
    if np.array_equal(digests, record["whole"]):
        return record["held"]
    held = np.isin(digests, record["whole"][record["held"]]) & ~np.isin(digests, record["train"])
    if not held.any():
        raise UserError(
            f"The data has none of the examples that the run {run} held out.\n"
            "Give the run's own data, or for other data set dataset.from_run=null."
        )
    return held


def trained_digests(run: str | Path) -> np.ndarray | None:
    """Return the distinct digests of all that a run trained on, sorted, if it recorded them."""
    record = read_record(run) or {}
    parts = [x for name, x in record.items() if name.rpartition(".")[2] in ("train", MIXED)]
    return np.unique(np.concatenate(parts)) if parts else None
