"""`recipes.pack`: decode a dataset once, into a file that training maps into memory."""

import logging
from dataclasses import asdict, replace
from pathlib import Path

from framework.commands.settings import PackSettings
from framework.config.dataset import DatasetSettings, UnpairedSettings
from framework.config.values import typed
from framework.data.domains import open_domains
from framework.data.packs.layout import FILE_NAME, is_pack
from framework.data.packs.source import description, part_name
from framework.data.packs.writing import write_pack
from framework.data.source import Source
from framework.data.splits import open_splits
from framework.machine.cluster import cores_per_process
from framework.runs.outputs import output_folder
from framework.runs.overwriting import check_replaceable

_log = logging.getLogger(__name__)


def pack(settings: PackSettings) -> Path:
    path, short_side = _destination(settings), settings.short_side
    # `dataset.packed` is the output here, and the pack is to serve whatever is scored later.
    dataset = replace(settings.dataset, packed=None, allow_overlap=True)
    own_output = path.is_file() and is_pack(path)
    check_replaceable(replace(settings, dataset=dataset), path, own_output=own_output)
    sources = _sources(dataset, Path(settings.data_dir), settings.target)
    threads = settings.threads or cores_per_process(1)
    written = write_pack(path, sources, short_side, description(settings.dataset), threads)
    for name, entries in written.items():
        shrunk = int(entries["shrunk"].sum())
        change = (
            f"{shrunk:,} shrunk to a shorter side of {short_side} px" if shrunk else "all whole"
        )
        _log.info("%s: %s images, %s", name, f"{len(entries):,}", change)
    _log.info(
        "The pack takes %s MB. To train from it, keep the dataset's settings and add\n  %s",
        *(f"{path.stat().st_size / 1e6:,.1f}", typed("dataset.packed", str(path))),
    )
    return path


def _sources(dataset: DatasetSettings, data_dir: Path, target: str | None) -> dict[str, Source]:
    if isinstance(dataset, UnpairedSettings):
        domains = open_domains(replace(dataset, aligned=False), data_dir)  # which drops no image
        roles = {"train": domains.train, "eval": domains.eval}
        return {part_name(role, name): x for role in roles for name, x in roles[role].items()}
    splits = open_splits(dataset, data_dir, target=target)
    return {"train": splits.train} | ({} if splits.eval is None else {"eval": splits.eval})


def _destination(settings: PackSettings) -> Path:
    if given := settings.output or settings.dataset.packed:
        path = Path(given).expanduser().resolve()
        return path / FILE_NAME if path.is_dir() else path
    key = [asdict(settings.dataset), settings.data_dir, settings.short_side]
    return output_folder(settings, settings.dataset.name, key) / FILE_NAME
