"""`dataset.skip_broken`: doing without the files that cannot be decoded.

The fingerprints stay those of the listing, and every valid training file keeps its row. So a run
that a broken file has stopped can go on with the setting, and ends as if it had always had it.
"""

import logging
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from framework.data.packs.source import PackedSource, original_of
from framework.data.source import Source
from framework.data.sources.filelist import Paths
from framework.data.sources.files import FileSource
from framework.data.sources.scanning import Skipped
from framework.data.sources.survey import survey
from framework.data.targets import own_targets, strata_of
from framework.errors import UserError, listed

logger = logging.getLogger(__name__)

GONE = -1  # the stamp of a file that a run has listed and then lost; no hash is -1


def with_stand_ins(source: FileSource, skipped: dict[str, str]) -> FileSource:
    """Replace each broken file by the next valid one of its class. `skipped` gets the causes."""
    return replaced(source, _valid_mask(source, skipped))


def replaced(source: FileSource, valid: np.ndarray) -> FileSource:
    rows, strata = np.arange(len(source)), strata_of(source)
    for stratum in np.unique(strata[~valid]):
        own = strata == stratum
        others = np.flatnonzero(valid & own if (valid & own).any() else valid)
        broken = np.flatnonzero(own & ~valid)
        rows[broken] = others[np.searchsorted(others, broken) % len(others)]
    files, targets = source.listed or source.files, own_targets(source)
    return replace(source.take(rows), listed=files, listed_targets=targets, unskipped=source)


def without_broken(source: FileSource, skipped: dict[str, str]) -> FileSource:
    """Drop the broken files, for evaluation, where no file may count twice."""
    return only(source, _valid_mask(source, skipped))


def without_stand_ins(source: Source) -> Source:
    """Drop the replacements from a training split that is to be scored."""
    if not len(stand_ins(source)):
        return source
    return narrowed(source, lambda files: files.take(np.flatnonzero(files.own_rows())))


def stand_ins(source: Source) -> np.ndarray:
    """Return the rows that hold a replacement for a broken file."""
    files = original_of(source)
    return np.flatnonzero(~files.own_rows() if isinstance(files, FileSource) else [])


def narrowed(source: Source, choose: Callable[[FileSource], FileSource]) -> Source:
    """Return some of a source's files, from its pack if it has one."""
    files = original_of(source)
    assert isinstance(files, FileSource)
    return source.serving(choose(files)) if isinstance(source, PackedSource) else choose(files)


def causes(unlisted: Skipped) -> dict[str, str]:
    """Return why a scan skipped each file."""
    return {path: f"cannot be read: {cause}" for path, cause in unlisted.unreadable.items()}


def cause_of(message: str, path: str) -> str:
    """Return an error's cause, without the file's name and the remedy."""
    return message.rpartition("\n")[0].removeprefix(f"{path} ").rstrip(".")


def warn_of(skipped: dict[str, str]) -> None:
    if skipped:
        logger.warning("Skipping %d broken file(s): %s", len(skipped), listed(sorted(skipped)))


def only(source: FileSource, mask: np.ndarray) -> FileSource:
    return replace(source.take(np.flatnonzero(mask)), unskipped=source)


def _valid_mask(source: FileSource, skipped: dict[str, str]) -> np.ndarray:
    paths = Paths(source.files)
    broken = survey(paths, source.__getitem__, "Looking for broken files", source.reading.record())
    for row, message in broken.items():
        skipped[paths[row]] = cause_of(message, paths[row])
    valid: np.ndarray = source.files.column("stamp") != GONE
    valid[list(broken)] = False
    if not valid.any():
        why = broken.get(0, f"{paths[0]} is gone.")
        raise UserError(f"None of a split's {len(source):,} files can be used.\n{why}")
    return valid
