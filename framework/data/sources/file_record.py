"""A run's `files.npz`: its splits as they were listed, so that it can go on without some files.

A file that has gone keeps its row, its label and its digest. So the order and the fingerprints
stay the run's, and `dataset.skip_broken` treats it as any other broken file.
"""

import json
import os
import zipfile
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from framework.data.fingerprints import content_digest
from framework.data.images import decode_image, read_image_file
from framework.data.sources.filelist import FileList
from framework.data.sources.files import FileSource
from framework.data.sources.lost_files import are_too_many, file_keys
from framework.data.sources.skipping import GONE, cause_of
from framework.data.targets import joined_targets
from framework.errors import UserError, check_format
from framework.files import replacing

FILES_FILE = "files.npz"
_FORMAT = 1

Listed = Mapping[str, FileSource]  # by split, before any file was skipped


def write_files(run: Path, listed: Listed, lost: Collection[int]) -> None:
    """`lost` has the keys of the files that the run has done without."""
    arrays: dict[str, Any] = {"format": _FORMAT, "lost": np.fromiter(lost, np.uint64)}
    for name, source in listed.items():
        source.digests()
        listing = source.files.listing
        folders = [(os.path.relpath(root, _base(source)), sub) for root, sub in listing.folders]
        table = listing.table[source.files.rows]
        table["stamp"] = GONE
        parts = {"table": table, "labels": source.labels, "folders": json.dumps(folders)}
        parts["text"] = np.frombuffer(listing.text, np.uint8)
        if source.targets is not None:
            parts["targets"] = source.targets
        arrays |= {f"{name}.{key}": array for key, array in parts.items()}
    with replacing(run / FILES_FILE) as partial, partial.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, **arrays)


def as_listed(run: str | None, present: Listed, prefix: str, skipped: dict[str, str]) -> Listed:
    """Return a run's own splits, if the `present` ones differ from them only by a few losses.

    Otherwise the data is other data, and is returned as it is. `skipped` gets the losses' causes.
    """
    arrays = _read(Path(run).expanduser() / FILES_FILE) if run else {}
    names = {key.rpartition(".")[0] for key in arrays if key.startswith(prefix)} - {""}
    if names != {prefix + name for name in present}:
        return present
    targets = joined_targets([*present.values()])
    widths = {
        x.shape[1] if x is not None else 0 for x in (targets, arrays.get(f"{prefix}train.targets"))
    }
    if len(widths) > 1:
        return present
    recorded = {name: _files(arrays, prefix + name, source) for name, source in present.items()}
    here = FileList.joined(source.files for source in present.values())
    then = FileList.joined(recorded.values())
    keys_here, keys_then = file_keys(here), file_keys(then)
    gone = then[np.isin(keys_then, keys_here, invert=True)]
    new = here[np.isin(keys_here, keys_then, invert=True)]
    if not gone or len(new) > len(gone) or are_too_many(len(gone), len(then)):
        return present
    known = np.isin(file_keys(gone), arrays["lost"])
    causes = {
        file.path: _cause(file.path, digest, was_lost, present["train"])
        for file, digest, was_lost in zip(gone, gone.digests().tolist(), known, strict=True)
    }
    if not all(causes.values()) or any(file.path not in causes for file in new):
        return present
    skipped |= causes

    every = FileList.joined([here, gone])
    labels = np.concatenate([source.labels for source in present.values()])
    keys = file_keys(every)
    order = np.argsort(keys, kind="stable")
    restored = {}
    for name, source in present.items():
        rows = order[keys.searchsorted(file_keys(recorded[name]), sorter=order)]
        is_here, now = rows < len(here), rows.clip(max=len(here) - 1)
        own = np.where(is_here, labels[now], arrays[f"{prefix}{name}.labels"])
        restored[name] = replace(source, files=every[rows], labels=own)
        if targets is not None:
            recalled = arrays[f"{prefix}{name}.targets"]
            restored[name].targets = np.where(is_here[:, None], targets[now], recalled)
    return restored


def _cause(path: str, digest: int, was_lost: bool, like: FileSource) -> str:
    """Say why a listed file is missed. One that was edited or is only unused is no loss."""
    try:
        decode_image(data := read_image_file(path), path, like.reading)
    except UserError as error:
        return cause_of(str(error), path)
    return "has changed since the start" if was_lost and content_digest(data) != digest else ""


def _files(arrays: Mapping[str, np.ndarray], name: str, like: FileSource) -> FileList:
    folders = [
        (os.path.normpath(Path(_base(like), root)), subpath)
        for root, subpath in json.loads(str(arrays[f"{name}.folders"]))
    ]
    text, table = arrays[f"{name}.text"].tobytes(), arrays[f"{name}.table"]
    return FileList(replace(like.files.listing, folders=folders, text=text, table=table))


def _base(source: FileSource) -> str:
    return source.root if Path(source.root).is_absolute() else os.sep


def _read(path: Path) -> dict[str, np.ndarray]:
    if not path.is_file():
        return {}
    try:
        with path.open("rb") as file, np.load(file) as stored:
            check_format(path, "file record", int(stored["format"]), _FORMAT)
            return dict(stored)
    except (OSError, EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
        raise UserError(
            f"{path} cannot be read: {error}.\nRestore it, or remove it if the data is unchanged."
        ) from error
