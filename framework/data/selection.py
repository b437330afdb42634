"""The splits of a run that chooses its weights: a test split, or a part cut from training.

A workload knows one evaluation split. To score another, a run builds its workload a second time,
within `opening`.
"""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Literal

import numpy as np

from framework.config.dataset import DatasetSettings
from framework.data.groups import joined_groups
from framework.data.holdout import hold_out
from framework.data.overlap import Opened
from framework.data.sources.catalog import NamedSplits
from framework.data.sources.own_class import OwnClass
from framework.data.sources.tfds import RecordSource
from framework.data.split_record import SELECTION, example_digests, read_record
from framework.data.targets import strata_of
from framework.errors import NoSuchSplit, UserError

# What a dataset opens as its evaluation split. The last two cut the selection split from training.
Role = Literal["eval", "test", "selection", "eval_beside_selection"]

_role: ContextVar[Role] = ContextVar("role", default="eval")


@contextmanager
def opening(role: Role) -> Iterator[None]:
    token = _role.set(role)
    try:
        yield
    finally:
        _role.reset(token)


def has_selection(run: str | None) -> bool:
    """Tell whether a run has recorded a selection split."""
    record = (run and read_record(run)) or {}
    return any(name.rpartition(".")[2] == SELECTION for name in record)


def as_trained(run: str | None) -> AbstractContextManager[None]:
    """Open training splits without the selection split of this run, if it has one."""
    return opening("eval_beside_selection" if has_selection(run) else "eval")


def imposed_split(catalog: NamedSplits) -> str | None:
    """Return the split that is opened in place of `dataset.eval_split`, if any."""
    if _role.get() != "test":
        return None
    # A folder would also find a class that is called test.
    if catalog.find("test") not in catalog.names and not isinstance(catalog, OwnClass):
        raise NoSuchSplit(f"{catalog.settings.name} has no test split.")
    return "test"


def with_selection(sets: Sequence[Opened]) -> list[Opened]:
    """Cut the selection split from each domain's training examples, if the role asks for it."""
    role = _role.get()
    if role in ("eval", "test"):
        return list(sets)
    masks, divided = _as_recorded(sets) or _by_rule(sets), []
    for each, held in zip(sets, masks, strict=True):
        if role == "selection" and (held.all() or not held.any()):
            raise UserError(
                f"The {len(held):,} training {each.catalog.unit} are too few, with copies and "
                "groups counted as one, to cut a part from them."
            )
        if held.any() and not held.all():
            each.catalog.record[SELECTION] = example_digests(each.train)[held]
            if role == "selection":
                part = each.train.take(np.flatnonzero(held))
                each = each._replace(eval=part, eval_name="a part cut from training")
            each = each._replace(train=each.train.take(np.flatnonzero(~held)))
        divided.append(each)
    return divided


def _as_recorded(sets: Sequence[Opened]) -> list[np.ndarray]:
    records = [each.catalog.recorded or {} for each in sets]
    if not all(SELECTION in record for record in records):
        return []
    pairs = zip(sets, records, strict=True)
    return [np.isin(example_digests(each.train), record[SELECTION]) for each, record in pairs]


def _by_rule(sets: Sequence[Opened]) -> list[np.ndarray]:
    """Apply the hold-out rule to the examples that would be trained on, each domain as a class."""
    first, sizes = sets[0], [len(each.train) for each in sets]
    share = first.catalog.settings.holdout or DatasetSettings.holdout
    if isinstance(first.train, RecordSource):  # which TFDS has shuffled, and streams by slices
        return [(np.arange(size) + 0.5) / size > 1 - share for size in sizes]
    groups = joined_groups([each.catalog.groups(each.train) for each in sets], sizes)
    links = [*groups.values(), np.concatenate([first.catalog.ties(each.train) for each in sets])]
    links.append(np.concatenate([each.catalog.copies(each.train) for each in sets]))
    by_class = len(sets) == 1 and getattr(first.train, "labels", None) is not None
    labels = strata_of(first.train) if by_class else np.repeat(range(len(sets)), sizes)
    digests = np.concatenate([example_digests(each.train) for each in sets])
    return np.split(hold_out(digests, labels, links, share), np.cumsum(sizes)[:-1])
