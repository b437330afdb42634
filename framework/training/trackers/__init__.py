"""Copies of a run's record for W&B, TensorBoard or a user's own tracker (docs/api.md)."""

from pathlib import Path
from typing import Any, NamedTuple


class RunInfo(NamedTuple):
    """What a tracker is told about its run."""

    folder: Path
    id: str  # the same after a resume
    name: str
    group: str | None  # tracker.group, else the sweep's name
    config: dict[str, Any]  # the settings, as in config.yaml
