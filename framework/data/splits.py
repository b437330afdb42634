"""From the `dataset` settings to the sources that a run trains and evaluates on."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from framework.config.dataset import DatasetSettings, label_keys
from framework.data.overlap import Opened
from framework.data.packs.source import from_pack, packed_reading
from framework.data.pixels.choosing import Readings, choose_reading, describe, recorded_reading
from framework.data.pixels.reading import PLAIN, PixelReading
from framework.data.source import Source
from framework.data.sources.catalog import Catalog, NamedSplits, makes_catalog
from framework.data.sources.custom import Custom
from framework.data.sources.file_record import Listed, as_listed
from framework.data.sources.files import FileSource
from framework.data.sources.folder import Folder
from framework.data.sources.own_class import refuse_options
from framework.data.sources.scanning import Skipped, noting_skipped
from framework.data.sources.skipping import causes, warn_of, with_stand_ins, without_broken
from framework.data.sources.sliced import SlicedTfds
from framework.data.sources.tfds import Tfds
from framework.data.split_record import SELECTION, SplitRecord
from framework.data.targets import AUTO, CLASS, OtherTarget, kind_of, targets_of
from framework.data.train_and_eval import open_train_and_eval
from framework.errors import UserError
from framework.targets import locate


@dataclass(frozen=True)
class Splits:
    train: Source
    eval: Source | None
    eval_name: str | None  # for the user: "validation", "a hold-out of 10% of the files"
    skipped: dict[str, str] = field(default_factory=dict)  # the cause, by file
    record: SplitRecord = field(default_factory=dict)  # for a run's folder
    understood: Sequence[str] = ()  # for its first lines
    reading: PixelReading = PLAIN  # of both splits
    listed: Listed = field(default_factory=dict)  # a folder's files, before any was skipped
    target: str = CLASS  # the kind that both splits have


def open_splits(
    dataset: DatasetSettings,
    data_dir: Path,
    trained: Readings | None = None,
    starts_from: Readings | None = None,
    pretrained: np.ndarray | None = None,
    target: str | None = AUTO,
) -> Splits:
    """Open the training and evaluation splits, fetching a named set first if need be.

    Pixels are read as for the `trained` model that they are for. Otherwise the training split
    decides, with regard to the weights that a run `starts_from`. The examples that those were
    `pretrained` on are not evaluated on.

    `target` is a kind, or `auto` for the one that the data plainly has. None is for a use that
    needs no labels: it asks nothing, divides the data as `auto` would, and keeps only classes.
    """
    opened = partial(open_together, [dataset], data_dir, trained, starts_from, pretrained)
    try:
        return opened(target)[0]
    except UserError as error:
        other = OtherTarget.behind(error)
        if not (other and (target is None or (target == AUTO and other.is_plain))):
            raise
    return opened(other.likeliest, only_classes=target is None)[0]


def open_together(
    datasets: Sequence[DatasetSettings],
    data_dir: Path,
    trained: Readings | None = None,
    starts_from: Readings | None = None,
    pretrained: np.ndarray | None = None,
    target: str | None = CLASS,
    only_classes: bool = False,
) -> list[Splits]:
    """Open the domains of one set. What one of them trains on, none is evaluated on."""
    pixels: dict[NamedSplits, tuple[PixelReading, list[str]]] = {}

    def with_reading(opened: Opened) -> Opened:
        dataset = datasets[opened.catalog.peers.index(opened.catalog)]
        domain = getattr(dataset, "domain", None)
        stored = (
            trained(domain) if trained else recorded_reading(dataset) or packed_reading(dataset)
        )
        found = choose_reading(dataset, opened.train, data_dir, stored, starts_from)
        pixels[opened.catalog] = (found.reading, describe(found, domain))
        train, held = (_read_as(x, found.reading) for x in (opened.train, opened.eval))
        return opened._replace(train=train, eval=held)

    with noting_skipped() if datasets[0].skip_broken else nullcontext() as unlisted:
        catalogs = [open_catalog(dataset, data_dir, target) for dataset in datasets]
        opened = open_train_and_eval(catalogs, with_reading, pretrained)
    every = []
    for catalog, train, held, name in opened:
        if isinstance(catalog, Folder) and trained is None:
            catalog.require_columns()
        reading, lines = pixels[catalog]
        own = Splits(train, held, name, {}, catalog.record, catalog.understood() + lines, reading)
        own = _unlabelled(own) if only_classes else replace(own, target=kind_of(target))
        every.append(replace(own, listed=_listed(own)))
    if unlisted is not None:
        every = _skipping_broken(every, datasets, unlisted)
    return [_packed(*each, data_dir) for each in zip(every, datasets, strict=True)]


def _unlabelled(splits: Splits) -> Splits:
    """Drop several labels or numbers."""
    if targets_of(splits.train) is None:
        return splits
    both: list[Any] = [splits.train, splits.eval]
    train, held = (source and replace(source, classes=(), targets=None) for source in both)
    lines = [*splits.understood, "These are no classes, so the images count as unlabelled."]
    return replace(splits, train=train, eval=held, understood=lines)


def _read_as(source: Any, reading: PixelReading) -> Any:
    return source.with_reading(reading) if hasattr(source, "with_reading") else source


def _packed(splits: Splits, dataset: DatasetSettings, data_dir: Path) -> Splits:
    if dataset.packed is None:
        return splits
    roles = {"train": splits.train} | ({} if splits.eval is None else {"eval": splits.eval})
    packed = from_pack(dataset, roles, data_dir, complete=SELECTION not in splits.record)
    return replace(splits, train=packed["train"], eval=packed.get("eval"))


def _listed(splits: Splits) -> Listed:
    roles = {"train": splits.train, "eval": splits.eval}
    return {role: source for role, source in roles.items() if type(source) is FileSource}


def _skipping_broken(
    every: Sequence[Splits], datasets: Sequence[DatasetSettings], unlisted: Skipped
) -> list[Splits]:
    skipped, sound = causes(unlisted), []
    for splits, dataset in zip(every, datasets, strict=True):
        if splits.listed:
            prefix = f"{domain}." if (domain := getattr(dataset, "domain", None)) else ""
            own = as_listed(dataset.from_run, splits.listed, prefix, skipped)
            splits = replace(splits, train=own["train"], eval=own.get("eval"), listed=own)
        assert isinstance(splits.train, FileSource) and isinstance(splits.eval, FileSource | None)
        train = with_stand_ins(splits.train, skipped)
        held_out = None if splits.eval is None else without_broken(splits.eval, skipped)
        sound.append(replace(splits, train=train, eval=held_out))
    warn_of(skipped)
    lines = [f"Left out: {len(skipped):,} broken file(s)"] if skipped else []
    skipped = dict(sorted(skipped.items()))
    return [replace(x, skipped=skipped, understood=[*x.understood, *lines]) for x in sound]


def open_catalog(dataset: DatasetSettings, data_dir: Path, target: str | None = CLASS) -> Catalog:
    data_dir, make = data_dir.expanduser().absolute(), locate(dataset._target_, "dataset._target_")
    takes_target = makes_catalog(make) and getattr(make, "takes_target", False)
    if not takes_target and (len(label_keys(dataset)) > 1 or kind_of(target) != CLASS):
        asked = "several columns" if kind_of(target) == CLASS else f"task.target={target}"
        raise UserError(
            f"dataset={dataset.name} gives each image one class, which does not suit {asked}.\n"
            "Several labels and numbers are read from dataset=folder with a table, huggingface "
            "and webdataset."
        )
    catalog: Catalog
    if makes_catalog(make):
        refuse_options(dataset)
        catalog = make(dataset, data_dir, target) if takes_target else make(dataset, data_dir)
    else:
        catalog = Custom(dataset, data_dir, make)
    if dataset.labels is not None and type(catalog) is not Folder:
        raise UserError(f"dataset.labels is for dataset=folder, not {dataset.name}.\nLeave it out.")
    if dataset.skip_broken and catalog.unit not in ("files", "images"):
        raise UserError(
            f"dataset.skip_broken is for image files and their shards, not {dataset.name}.\n"
            "Leave it out."
        )
    return SlicedTfds(catalog) if isinstance(catalog, Tfds) and catalog.carved else catalog
