"""What the runs that a run builds on, `init_from` and `task.teacher`, were trained on."""

from pathlib import Path

import numpy as np

from framework.config.schema import Settings
from framework.data.split_record import (
    MIXED,
    PRETRAINED,
    SplitRecord,
    read_record,
    trained_digests,
)
from framework.runs.folder import takes_records
from framework.runs.locations import folder_of, saved_config


def source_runs(settings: Settings) -> dict[str, str]:
    """Return the runs that this one builds on, by their setting. A public teacher is no run."""
    task = settings.task
    teacher = None if getattr(task, "public_teacher", None) else getattr(task, "teacher", None)
    sources = {"init_from": settings.init_from, "task.teacher": teacher}
    return {key: run for key, run in sources.items() if run}


def pretrained_digests(settings: Settings) -> np.ndarray | None:
    """Return the examples whose labels the weights of `init_from` have been fitted to."""
    if not settings.init_from or _goes_on(settings):
        return None
    source = folder_of(settings.init_from)
    record, config = read_record(source) or {}, saved_config(source)
    task = config.get("task") or {}
    supervised = config.get("recipe") not in ("simclr", "pretrain") and not task.get("teacher")
    read_labels = bool(task.get("use_labels", supervised))
    parts = [record[x] for x in (*["train"] * read_labels, MIXED, PRETRAINED) if x in record]
    return np.concatenate(parts) if parts else None


def describe_exposure(settings: Settings, record: SplitRecord) -> list[str]:
    """Count the scored examples that those runs met, and say where that cannot be told."""
    lines = []
    for key, source in source_runs(settings).items() if "eval" in record else ():
        if not Path(source).expanduser().exists():
            continue
        if (trained := trained_digests(folder_of(source))) is None:
            lines.append(f"{key} has no record of whether it trained on the evaluation examples")
        elif count := np.isin(record["eval"], trained).sum():
            lines.append(f"Scored, though {key} trained on them: {count:,} evaluation examples")
    return lines


def _goes_on(settings: Settings) -> bool:
    """Tell whether the run has its own record, which holds whatever has become of `init_from`."""
    folder = settings.run_dir and Path(settings.run_dir).expanduser().resolve()
    return bool(folder and takes_records(settings, folder))
