"""What a job of a `--multirun` needs to know about its sweep."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hydra.core.override_parser.types import Override


@dataclass(frozen=True)
class Point:
    group: str  # the same for all jobs of the sweep, and when it is repeated
    swept: dict[str, str]  # this job's value of each swept key
    shares_run_dir: bool  # all jobs were given the same `run_dir`, so it holds their folders


@dataclass(frozen=True)
class Sweep:
    recipe: str
    overrides: Sequence[Override]

    def point(self, job_overrides: Sequence[str]) -> Point:
        lines = {override.key_or_group: override.input_line or "" for override in self.overrides}
        keys = {each.key_or_group for each in self.overrides if each.is_sweep_override()}
        pairs = (override.lstrip("+").partition("=") for override in job_overrides)
        digest = hashlib.sha256("\n".join(sorted(lines.values())).encode()).hexdigest()
        return Point(
            group=f"{self.recipe}-sweep-{digest[:8]}",
            swept={key: value for key, _, value in pairs if key in keys},
            shares_run_dir="run_dir" not in keys and "${" not in lines.get("run_dir", ""),
        )
