"""Keeping the two halves of each pair in the same row of their domains."""

from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np

from framework.data.packs.source import original_of
from framework.data.source import Source
from framework.data.sources.filelist import FileList
from framework.data.sources.files import FileSource
from framework.data.sources.skipping import narrowed, only, replaced
from framework.errors import UserError, listed

ByDomain = Mapping[str, Source]


def have_equal_names(domains: ByDomain) -> bool:
    files = files_of(domains)
    return bool(files) and np.array_equal(_names(files[0]), _names(files[1]))


def check_pairs(domains: ByDomain, need: str) -> None:
    """Refuse domains whose rows are not each other's partners. `need` begins the message."""
    a, b = map(len, domains.values())
    cause = f"A has {a} and B has {b}" if a != b else None
    if files := files_of(domains):
        lists = [each.listed or each.files for each in files]
        counts = [Counter(file.name for file in each) for each in lists]
        if alone := _alone(lists):
            cause = f"only one domain has {listed(alone)}"
        elif twice := sorted({name for each in counts for name in each if each[name] > 1}):
            if not _differ_in_extension(lists):
                return
            cause = f"several files are called {listed(twice)}"
    if cause:
        raise UserError(
            f"{need}, but {cause}.\nGive both halves of each pair one name, which no other has. "
            "For images that are no pairs, use recipes.cyclegan with dataset.aligned=false."
        )


def in_pairs(train: ByDomain, skipped: Collection[str]) -> dict[str, Source]:
    """Check a training split. Where one half is skipped, another pair stands in for both."""
    if skipped and (files := files_of(train)):
        lone = set(_alone([each.listed or each.files for each in files]))
        stems = [Path(path).with_suffix("").as_posix() for path in skipped]
        if lost := {name for name in lone if any(x.endswith(f"/{name}") for x in stems)}:
            train = {
                domain: narrowed(source, lambda x: only(x, _is_not_among(x, lost)))
                for domain, source in train.items()
            }
    check_pairs(train, "pix2pix needs the training images in pairs")
    whole = np.all([each.own_rows() for each in files_of(train)], axis=0)
    if whole.all():
        return dict(train)
    if not whole.any():
        raise UserError("Every pair of training images has a broken half.\nReplace those files.")
    return {name: narrowed(x, lambda files: replaced(files, whole)) for name, x in train.items()}


def files_of(domains: ByDomain) -> list[FileSource]:
    """Return both domains' files, or nothing for other data."""
    files = [x for x in map(original_of, domains.values()) if isinstance(x, FileSource)]
    return files if len(files) == len(domains) else []


def _names(source: FileSource) -> np.ndarray:
    return (source.listed or source.files).column("order")


def _alone(lists: list[FileList]) -> list[str]:
    a, b = ({file.name for file in each} for each in lists)
    return sorted(a ^ b)


def _differ_in_extension(lists: list[FileList]) -> bool:
    """Tell whether equal names lie in one folder, and not in two splits that were joined."""
    paths = ({file.path for file in each} for each in lists)
    return any(len({path.rpartition(".")[0] for path in each}) < len(each) for each in paths)


def _is_not_among(source: FileSource, names: Collection[str]) -> np.ndarray:
    return np.array([file.name not in names for file in source.listed or source.files])
