"""`metrics.jsonl`, in which a key appears once for each step, also after a resume."""

import json
import math
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from framework.files import json_text, replacing

_FILE = "metrics.jsonl"


def stored_metrics(record: Mapping[str, Any]) -> dict[str, Any]:
    """Return the numbers of a JSON record, in which null stands for one that is not finite."""
    return {
        key: math.nan if value is None else value
        for key, value in record.items()
        if isinstance(value, int | float | None)
    }


def read_rows(folder: Path) -> Iterator[dict[str, Any]]:
    """Yield the complete rows one by one, without a line that a kill cut short."""
    if not (folder / _FILE).exists():
        return
    with (folder / _FILE).open("rb") as file:
        for line in file:
            try:
                row = json.loads(line)
            except ValueError:
                continue
            if isinstance(row, dict) and isinstance(row.get("step"), int):
                yield stored_metrics(row)


def metrics_at(folder: Path, step: int) -> dict[str, float]:
    """Return the latest value of each key, as of `step`."""
    rows = (row for row in read_rows(folder) if row.pop("step") <= step)
    return {key: value for row in rows for key, value in row.items()}


class MetricsLog:
    def __init__(self, folder: Path, resumed_at: int | None) -> None:
        """Rows after step `resumed_at` are dropped, since those steps will be taken again."""
        self._path = folder / _FILE
        self.latest: dict[str, float] = {}
        self._steps: dict[str, int] = {}  # of each key's latest value
        with replacing(self._path) as partial, partial.open("w", encoding="utf-8") as file:
            for row in read_rows(folder):
                if resumed_at is not None and row["step"] <= resumed_at:
                    file.write(json_text(row) + "\n")
                    self._note(row.pop("step"), row)

    def add(self, step: int, metrics: dict[str, float]) -> dict[str, float]:
        """Append the metrics that this step does not have yet, and return them."""
        new = {key: value for key, value in metrics.items() if self._steps.get(key) != step}
        if new:
            with self._path.open("a", encoding="utf-8") as file:
                file.write(json_text({"step": step} | new) + "\n")
            self._note(step, new)
        return new

    def amend(self, step: int, metrics: dict[str, float]) -> dict[str, float]:
        """Do the same for a step that later rows have followed."""
        had = {key for row in read_rows(self._path.parent) if row["step"] == step for key in row}
        return self.add(step, {key: value for key, value in metrics.items() if key not in had})

    def sync(self) -> None:
        """Put the rows on disk, so that no checkpoint is ever ahead of them."""
        with self._path.open("ab") as file:
            os.fsync(file.fileno())

    def _note(self, step: int, metrics: dict[str, float]) -> None:
        self.latest |= metrics
        self._steps |= dict.fromkeys(metrics, step)
