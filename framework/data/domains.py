"""From the `dataset` settings to the two domains that a translation runs between."""

import logging
from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from framework.config.dataset import DOMAINS, DatasetSettings, UnpairedSettings, check_unpaired
from framework.data.images import read_header
from framework.data.packs.source import original_of
from framework.data.pairs import check_pairs, have_equal_names, in_pairs
from framework.data.pixels.choosing import Readings
from framework.data.source import Source, reading_of
from framework.data.sources.file_record import Listed
from framework.data.sources.filelist import Paths
from framework.data.sources.files import FileSource
from framework.data.sources.lost_files import without_losses
from framework.data.sources.skipping import narrowed, only, without_stand_ins
from framework.data.sources.survey import survey
from framework.data.sources.unpaired import DomainSettings, NoTrainingFolder
from framework.data.spans import evenly_spaced
from framework.data.split_record import SplitRecord
from framework.data.splits import open_together
from framework.errors import UserError

logger = logging.getLogger(__name__)

_COLOUR_SAMPLES = 32
_MAY_BE_PAIRS = (
    "The evaluation images of A and B have equal names. If they are pairs, add "
    "dataset.aligned=true for PSNR and SSIM"
)


@dataclass(frozen=True)
class Domains:
    train: dict[str, Source]  # by domain
    eval: dict[str, Source]  # empty unless both domains have an evaluation split
    eval_name: str | None
    settings: UnpairedSettings
    skipped: dict[str, str] = field(default_factory=dict)  # the cause, by file
    record: SplitRecord = field(default_factory=dict)  # for a run's folder
    understood: Sequence[str] = ()  # for its first lines
    listed: Listed = field(default_factory=dict)  # as in `a.train`, before any file was skipped

    def __post_init__(self) -> None:
        if self.eval and self.settings.aligned:
            check_pairs(self.eval, "dataset.aligned=true needs the evaluation images in pairs")

    def paired(self) -> "Domains":
        """Return the domains with each training image in the same row as its partner."""
        return replace(self, train=in_pairs(self.train, self.skipped))

    def without(self, keys: Collection[int]) -> "Domains":
        """Return the domains without these lost files, and without their aligned partners."""
        train = {name: without_losses(x, keys, training=True) for name, x in self.train.items()}
        held: dict[str, Any] = {
            name: without_losses(x, keys, training=False) for name, x in self.eval.items()
        }
        if self.settings.aligned and all(isinstance(x, FileSource) for x in held.values()):
            names = [source.files.column("order") for source in held.values()]
            masks = map(np.isin, names, names[::-1])
            held = {name: only(held[name], mask) for name, mask in zip(held, masks, strict=True)}
            if not all(map(len, held.values())):
                raise UserError("No pair of evaluation images is left.")
        return replace(self, train=train, eval=held)

    def channels(self, domain: str) -> int:
        """Return the setting, or else 1 if every training image is stored as grey."""
        if given := getattr(self.settings, f"{domain}_channels"):
            return int(given)
        source = self.train[domain]
        if bands := reading_of(source).bands:
            return len(bands)
        if any(source[index].image.shape[-1] == 3 for index in _may_be_colour(source)):
            return 3
        logger.info(
            "Domain %s is read as grey. For colour, add dataset.%s_channels=3.",
            *(domain.upper(), domain),
        )
        return 1


def open_domains(
    dataset: DatasetSettings,
    data_dir: Path,
    trained: Readings | None = None,
    starts_from: Readings | None = None,
) -> Domains:
    """Open both domains' training and evaluation splits, fetching a named set if need be."""
    settings = check_unpaired(dataset)
    common: dict[str, Any] = asdict(settings) | {"labelled": False}
    each_domain = [DomainSettings(**common, domain=x) for x in DOMAINS]
    both = open_together(each_domain, data_dir, trained, starts_from)
    splits = dict(zip(DOMAINS, both, strict=True))
    record = {f"{x}.{name}": array for x in DOMAINS for name, array in splits[x].record.items()}
    train = {domain: each.train for domain, each in splits.items()}
    held_out = {domain: each.eval for domain, each in splits.items() if each.eval is not None}
    skipped = both[0].skipped
    understood = list(dict.fromkeys(line for each in both for line in each.understood))
    files = {f"{x}.{name}": source for x in DOMAINS for name, source in splits[x].listed.items()}
    if len(held_out) < len(DOMAINS):
        if held_out:
            logger.warning("Only one domain has images for evaluation, so neither is evaluated.")
        return Domains(train, {}, None, settings, skipped, record, understood, files)
    if settings.aligned and skipped:
        held_out = _complete_pairs(held_out, skipped)
    elif not settings.aligned and have_equal_names(held_out):
        understood.append(_MAY_BE_PAIRS)
    names = dict.fromkeys(str(each.eval_name) for each in splits.values())
    return Domains(
        train, held_out, " and ".join(names), settings, skipped, record, understood, files
    )


def open_held_out(
    dataset: DatasetSettings, data_dir: Path, trained: Readings | None = None
) -> Domains:
    """Open both domains for scoring, which needs only the folders testA and testB."""
    try:
        return open_domains(dataset, data_dir, trained)
    except NoTrainingFolder:
        split = dataset.eval_split or "test"
        alone = open_domains(
            replace(dataset, train_split=split, eval_split="none"), data_dir, trained
        )
        held_out = {name: without_stand_ins(source) for name, source in alone.train.items()}
        if alone.settings.aligned and alone.skipped:
            held_out = _complete_pairs(held_out, alone.skipped)
        return Domains({}, held_out, split, alone.settings, alone.skipped)


def _may_be_colour(source: Source) -> Iterator[int]:
    """Yield a sample of the rows, which is enough for most sets, and then any that may differ."""
    yield from evenly_spaced(len(source), _COLOUR_SAMPLES)
    if isinstance(files := original_of(source), FileSource):
        check = partial(_require_grey_header, files)
        yield from survey(Paths(files.files), check, "Looking for colour images")
    else:
        yield from range(len(source))


def _require_grey_header(source: FileSource, row: int) -> None:
    if not read_header(path := source.name_of(row)).grey:
        raise UserError(f"{path} may be in colour.")


def _complete_pairs(domains: dict[str, Source], skipped: dict[str, str]) -> dict[str, Source]:
    """Leave out each broken image's partner. An image that never had one is a mistake."""
    broken = {path.rpartition(".")[0] for path in skipped}
    originals: list[Any] = [original_of(source) for source in domains.values()]
    roots = {
        each.files.listing.folders[folder][0]
        for each in originals
        for folder in np.unique(each.files.column("folder"))
    }

    def whole(source: FileSource) -> FileSource:
        pairs = ({str(Path(root, file.name)) for root in roots} for file in source.files)
        kept = only(source, np.array([broken.isdisjoint(pair) for pair in pairs]))
        if not len(kept):
            raise UserError(
                "Every pair of evaluation images has a broken half.\n"
                "Replace those files, or set dataset.aligned=false."
            )
        return kept

    return {name: narrowed(source, whole) for name, source in domains.items()}
