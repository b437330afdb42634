"""The data that a command reads: a folder's files, or a dataset's splits."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from tqdm import tqdm

from framework.config.dataset import DatasetSettings, checked_pixels
from framework.data.groups import Groups
from framework.data.images import EXTENSIONS
from framework.data.packs.source import PackedSource, original_of
from framework.data.pixels.choosing import Readings, overridden
from framework.data.pixels.reading import PLAIN, PixelReading
from framework.data.source import Source, opened
from framework.data.sources.files import FileSource
from framework.data.sources.folder import Folder
from framework.data.sources.layout import only_split
from framework.data.sources.scanning import noting_skipped, one_file, scan, subfolders
from framework.data.sources.skipping import causes, warn_of, without_broken, without_stand_ins
from framework.data.sources.split_folders import named_splits
from framework.data.splits import open_catalog, open_splits
from framework.data.subsets import Subset
from framework.data.train_and_eval import eval_split_name
from framework.errors import NoSuchSplit, UserError
from framework.evaluation.target import Target
from framework.runs.weights import PortableWeights
from framework.targets import locate
from framework.workloads.inference.commands import PredictSettings
from framework.workloads.inference.run_data import Data, Opener


def image_files(
    path: str | Path, skip_broken: bool = False, reading: PixelReading = PLAIN
) -> FileSource:
    """Return every image under a folder, by name, or the one image at `path`. None has a label."""
    if skip_broken:
        with noting_skipped() as unlisted:
            every = image_files(path, reading=reading)
        sound = without_broken(every, skipped := causes(unlisted))
        warn_of(skipped)
        return sound
    path = Path(path).expanduser()
    files = scan(path) if path.is_dir() else one_file(path)
    files = files[np.argsort(np.array([file.name for file in files], object))]
    if not files:
        raise UserError(
            f"There are no images in input={path}.\n"
            f"Give a folder with files that end in {', '.join(sorted(EXTENSIONS))}."
        )
    return FileSource(files, np.full(len(files), -1, np.int64), (), reading=reading)


def input_reading(
    settings: PredictSettings, weights: PortableWeights | None, domain: str | None = None
) -> PixelReading:
    """Return how the weights' pixels were read. For a public model, each file decides alone."""
    given = checked_pixels(("value_range", settings.value_range), ("bands", settings.bands))
    return overridden(weights.reading(domain) if weights else PLAIN, *given)


def images_for(weights: PortableWeights | None) -> Opener:
    """Return what opens data with the weights' reading. For a public model, the data decides."""
    trained = weights.reading if weights else None
    return partial(open_images, trained=trained, target=target_for(weights))


def target_for(weights: PortableWeights | None) -> str | None:
    """Return the kind of target that the weights predict; None without a classifier of ours."""
    return Target.of(weights.preprocessing).kind if weights and weights.classes else None


def open_images(
    dataset: DatasetSettings,
    data_dir: str,
    trained: Readings | None = None,
    target: str | None = None,
) -> Data:
    """Open the data to score. One split is enough, such as a folder that holds only val/."""
    if only := _only_split(dataset):
        dataset = replace(dataset, train_split=only, eval_split="none")
    try:
        splits = open_splits(dataset, Path(data_dir), trained, target=target)
    except NoSuchSplit:
        catalog = open_catalog(dataset, Path(data_dir), target)
        lacks_train = dataset.train_split == "train" and not catalog.find("train")
        if not (lacks_train and (only := eval_split_name(catalog))):
            raise
        dataset = replace(dataset, train_split=only, eval_split="none")
        splits = open_splits(dataset, Path(data_dir), trained, target=target)
    if splits.eval is not None:
        return Data(str(splits.eval_name), {"": splits.eval}, lambda: {"": splits.train})
    every = without_stand_ins(splits.train)

    def groups() -> Groups:
        return open_catalog(dataset, Path(data_dir), target).groups(original_of(every))

    is_folder = dataset.path and dataset.train_split == "train"
    return Data(
        only or f"all of {dataset.path if is_folder else dataset.train_split}",
        {"": every},
        dict,
        groups,
    )


def rows_of(source: Source, rows: np.ndarray) -> Source:
    """Return these examples, in ascending order, as a source that reads them as this one does."""
    if len(rows) == len(source):
        return source
    if isinstance(source, PackedSource):
        return source.serving(rows_of(source.original, rows))
    return source.take(rows) if hasattr(source, "take") else Subset(source, rows)


def _only_split(dataset: DatasetSettings) -> str | None:
    root = Path(dataset.path or "").expanduser()
    if not (dataset.path and root.is_dir() and dataset.train_split == "train"):
        return None
    if dataset.from_run is None and locate(dataset._target_, "dataset._target_") is Folder:
        return only_split(root.absolute(), dataset)
    splits = named_splits(root)
    if not splits or "train" in splits or len(splits) < len(subfolders(root)):
        return None
    return dataset.eval_split or ("validation" if "validation" in splits else "test")


def labels_of(source: Source) -> np.ndarray:
    """Return all labels, without decoding the images if the source allows."""
    labels = getattr(source.storage(), "labels", getattr(source, "labels", None))
    if labels is None:
        indices = tqdm(range(len(source)), "Reading the labels", delay=2, leave=False)
        labels = [opened(source, index)[1] for index in indices]
    return np.asarray(labels, np.int64)


def file_names(source: Source) -> list[str]:
    """Return each example's file, relative to its split; empty for examples that have none."""
    if isinstance(original := original_of(source), FileSource):
        return [file.name for file in original.files]
    return [""] * len(source)
