"""How a launch ended."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Result:
    folder: Path
    status: str  # finished, paused or failed
    step: int  # finished updates
    metrics: dict[str, float] = field(default_factory=dict)  # the latest value of each key
    error: str | None = None  # why it failed
    signal: int | None = None  # the pausing signal that it received
