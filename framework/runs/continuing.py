"""Letting a launch that goes on with a run take what that run derived from its data."""

import os
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from framework.config.dataset import DatasetSettings
from framework.config.schema import Settings
from framework.errors import UserError
from framework.runs import code
from framework.runs.derived import has_records
from framework.runs.folder import SweepJob, is_named, siblings, takes_records
from framework.runs.lineage import source_runs
from framework.runs.locations import folder_of, saved_config
from framework.runs.migration import migrate
from framework.runs.stored import DATASET_PATHS

# No record stands in for these. If they lead to other data, the run's fingerprints tell.
_NOT_DERIVING = (
    *(*DATASET_PATHS, "train_split", "eval_split", "options"),
    *("skip_broken", "streaming", "allow_overlap", "from_run"),
)


def with_records(settings: Settings, sweep_job: SweepJob | None = None) -> Settings:
    """Point `dataset.from_run` at the run in a named `run_dir`, and migrate the runs it names."""
    dataset, data_dir = settings.dataset, Path(settings.data_dir)
    run = _continued(settings) if is_named(settings, sweep_job) else None
    if run is None:
        _migrate_sources(settings)
    if run and _predates_records(run):
        if not os.access(run, os.W_OK):
            raise UserError(f"{run} cannot be written.\nCopy it elsewhere, and go on with that.")
        run = migrate(run, dataset, data_dir)
    elif dataset.from_run:
        lender = Path(dataset.from_run).expanduser()
        if not _predates_records(lender):
            return settings
        run = _migrate_here(lender, dataset, data_dir)
    return replace(settings, dataset=replace(dataset, from_run=str(run))) if run else settings


def _migrate_sources(settings: Settings) -> None:
    """Let `init_from` and the teacher record what they trained on, if it was this data."""
    for source in source_runs(settings).values():
        with suppress(UserError):
            if _predates_records(run := folder_of(source)) and _stored(run, settings.dataset):
                _migrate_here(run, settings.dataset, Path(settings.data_dir))


def _migrate_here(run: Path, dataset: DatasetSettings, data_dir: Path) -> Path:
    """Migrate another run, by its own settings and this dataset's paths."""
    its_own = {k: x for k, x in _stored(run, dataset).items() if k not in DATASET_PATHS}
    return migrate(run, replace(dataset, **its_own), data_dir)


def _continued(settings: Settings) -> Path | None:
    """Return the newest run of a `run_dir` whose records follow from these dataset settings."""
    first = Path(str(settings.run_dir)).expanduser().resolve()
    if takes_records(settings, first):
        return first
    if settings.dataset.from_run or not settings.resume or not os.access(first, os.R_OK):
        return None
    runs = (each.path for each in reversed(siblings(first).values()) if each.identity())
    recorded = (run for run in runs if has_records(run) or _predates_records(run))
    return next((run for run in recorded if _derives_alike(run, settings.dataset)), None)


def _predates_records(run: Path) -> bool:
    is_newer = has_records(run) or (run / code.CODE_FILE).exists()
    return (run / "config.yaml").exists() and not is_newer


def _derives_alike(run: Path, dataset: DatasetSettings) -> bool:
    theirs = asdict(type(dataset)()) | _stored(run, dataset)
    return all(theirs[key] == x for key, x in asdict(dataset).items() if key not in _NOT_DERIVING)


def _stored(run: Path, dataset: DatasetSettings) -> dict[str, Any]:
    """Return the run's value of each of these settings. It never gives the code that it names."""
    stored = saved_config(str(run)).get("dataset") or {}
    same_class = stored.get("_target_") == dataset._target_
    return {key: x for key, x in stored.items() if same_class and key in vars(dataset)}
