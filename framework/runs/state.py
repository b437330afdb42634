"""What a run's folder says of the run: its identity, how far it got, and its lock."""

import json
import logging
import math
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from framework.errors import UserError, check_format
from framework.files import write_json
from framework.machine.slurm import Attempt
from framework.runs import code
from framework.runs.checkpoints import newest_first, step_of
from framework.runs.derived import read_derived
from framework.runs.identity import (
    Identity,
    differences,
    differing_keys,
    only_data_differs,
)
from framework.runs.skipped import lost_files
from framework.runs.stored import resume_command
from framework.runs.weights import WEIGHTS_FILE

FORMAT = 1
_RUN, _RESULT, _LOCK = "run.json", "result.json", ".lock"
_WRITTEN = (
    *(_RESULT, "config.yaml", "environment.json", "metrics.jsonl"),
    *("checkpoints", "exhibits", "weights.safetensors", "report.html"),
    *("skipped.json", "tracked.json", "vocabulary.txt", "vocabulary.model"),
    *("code.json", "derived.json", "splits.npz", "earlier_scores.json", "files.npz"),
)
_HASHED_NAME = re.compile(r"(?P<data_and_model>[\w.]+-[\w.]+)-[0-9a-f]{8}(?P<swept>.*?)(-\d+)?")

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Result:
    """How a launch ended."""

    folder: Path
    status: str  # finished, paused or failed
    step: int  # finished updates
    metrics: dict[str, float] = field(default_factory=dict)  # the latest value of each key
    error: str | None = None  # why it failed
    signal: int | None = None  # the pausing signal that it received
    best_step: int | None = None  # with keep_best or patience; once finished, `metrics` are its
    best_metric: str | None = None  # the key that chose it


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = FileLock(path / _LOCK)  # the system drops it when its process dies

    @property
    def run_id(self) -> str:
        """Return the id that tells this run from others with its settings, as trackers do."""
        return str(self._read(_RUN)["id"])

    @property
    def sibling(self) -> int | None:
        """Return the number that tells it from other runs of its name, which start at 1."""
        return self._read(_RUN).get("sibling")

    def identity(self) -> Identity:
        """Return the values that the run's hash covers; none if the folder holds no run."""
        stored: Identity = self._read(_RUN).get("identity", {})
        # A migrated run's data has fingerprints of today's kind beside those that it stored.
        return stored and stored | read_derived(self.path).get("fingerprints", {})

    def schemas(self) -> dict[str, str]:
        """Return the dataclasses of the run's settings, which its config.yaml does not name."""
        return dict(self._read(_RUN).get("schemas", {}))

    def update(self, **entries: object) -> None:
        write_json(self.path / _RUN, self._read(_RUN) | entries)

    def finished(self) -> Result | None:
        """Return the result of a run that has ended with scores that are numbers."""
        record = self._read(_RESULT)
        if record.get("status") != "finished":
            return None
        metrics = {key: math.nan if x is None else x for key, x in record["metrics"].items()}
        scores = (x for key, x in metrics.items() if key.startswith("eval/") or key == "train/loss")
        if not all(map(math.isfinite, scores)):
            return None
        best = {key: record.get(key) for key in ("best_step", "best_metric")}
        return Result(self.path, "finished", record["step"], metrics, **best)

    def result_of(self, identity: Identity) -> Result | None:
        """Return the finished run's result, unless that was scored with other settings."""
        return None if differing_keys(self.identity(), identity) else self.finished()

    def checkpoint_step(self) -> int:
        return next((step_of(path) or 0 for path in newest_first(self.path)), 0)

    def saved_step(self) -> int:
        """Return how many steps need no training again. After the last, its weights suffice."""
        record = self._read(_RESULT)
        if record.get("status") == "finished" and (self.path / WEIGHTS_FILE).exists():
            return int(record["step"])
        return self.checkpoint_step()

    def relatives(self) -> Iterator[tuple["RunFolder", Identity]]:
        """Yield the runs beside this one whose names differ only in the hash, the oldest first."""
        if not (name := _HASHED_NAME.fullmatch(self.path.name)):
            return
        paths = self.path.parent.glob(f"{name['data_and_model']}-*/")
        for path in sorted(paths, key=lambda path: (len(path.name), path.name)):
            other = _HASHED_NAME.fullmatch(path.name)
            if other and other["swept"] == name["swept"] and path != self.path:
                with suppress(UserError, OSError):
                    if identity := RunFolder(path).identity():
                        yield RunFolder(path), identity

    def write_result(self, result: Result, steps: int) -> None:
        record: dict[str, Any] = {
            "format": FORMAT,
            "status": result.status,
            "step": result.step,
            "steps": steps,
            "metrics": result.metrics,
        }
        if result.best_step is not None:
            record |= {"best_step": result.best_step, "best_metric": result.best_metric}
        notes: dict[str, Any] = {"error": result.error, "code_changes": code.changes(self.path)}
        notes["lost_files"] = lost_files(self.path)
        write_json(self.path / _RESULT, record | {key: x for key, x in notes.items() if x})

    def release(self) -> None:
        self._lock.release()

    def acquire(self, wait: bool) -> None:
        try:
            self._lock.acquire(timeout=0.5)  # recipes.report takes it for an instant
        except Timeout:
            if not wait:
                raise UserError(
                    f"{self.path} is in use: another launch of this run is still going.\n"
                    "Wait for it or stop it, or start a separate run with resume=false."
                ) from None
            _log.info("Waiting for the launch that is using %s.", self.path)
            self._lock.acquire()

    def attempts(self) -> dict[str, str]:
        """Return the latest start of each scheduler's job that has taken this folder."""
        return dict(self._read(_RUN).get("jobs", {}))

    def note(self, attempts: list[Attempt]) -> None:
        if attempts:
            self.update(jobs=self.attempts() | dict(attempts))

    def holds(self, identity: Identity, scoring: Collection[str]) -> bool:
        """Tell whether it has this run, or one that differs only in `scoring` keys."""
        theirs = self.identity()
        return bool(theirs) and differing_keys(theirs, identity) <= {*scoring}

    def check_holds(self, identity: Identity, scoring: Collection[str]) -> None:
        if not (theirs := self.identity()):
            if taken := [name for name in _WRITTEN if (self.path / name).exists()]:
                raise UserError(
                    f"{self.path} is not a run folder (it has no {_RUN}), and a run would "
                    f"overwrite its {taken[0]}.\nChoose another run_dir."
                )
        elif only_data_differs(differing_keys(theirs, identity) - {*scoring}):
            raise UserError(
                f"The dataset has changed since the run in {self.path} began: examples "
                "were added, removed, renamed, rewritten or relabelled, or the splits are "
                "others.\nChoose another run_dir, or restore the data and go on with:\n"
                f"  {resume_command(self.path)}"
            )
        elif not self.holds(identity, scoring):
            raise UserError(
                f"{self.path} holds a run with other settings:"
                + "".join(f"\n{line}" for line in differences(theirs, identity))
                + "\nChoose another run_dir, or go on with that run's own settings:\n"
                f"  {resume_command(self.path)}"
            )

    def mixes_code(self) -> bool:
        """Tell whether other code has left something here, or is still at work."""
        begun = self._read(_RESULT).get("status") in ("running", "finished")
        return bool((begun or newest_first(self.path)) and code.edits(self.path))

    def _read(self, name: str) -> dict[str, Any]:
        path = self.path / name
        try:
            record: dict[str, Any] = json.loads(path.read_bytes())
            version = int(record["format"])
        except FileNotFoundError:
            return {}
        except (ValueError, KeyError, TypeError) as error:
            raise UserError(
                f"{path} is damaged, or was not written by Tandem ({error}).\n"
                "Restore it, or choose another run_dir."
            ) from error
        check_format(path, "run", version, FORMAT)
        return record
