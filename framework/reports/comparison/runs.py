"""Finding run folders and reading their state, without writing to them."""

import fcntl
import json
import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from framework.data.fingerprints import fingerprint_of
from framework.data.split_record import SPLITS_FILE, read_record
from framework.errors import UserError
from framework.files import read_json
from framework.runs import code
from framework.runs.folder import FORMAT
from framework.runs.metrics import stored_metrics
from framework.runs.split_names import is_test_split

STATUSES = ("finished", "running", "paused", "dead", "failed")
FOLD = "dataset.fold"
REPEATS = ("seed", FOLD)  # runs that differ only in these are repeats of one experiment
POLICIES = ("augmentation.train", "augmentation.eval", "augmentation.views")
_NEVER_HOLD_RUNS = {"checkpoints", "exhibits", "tensorboard", "wandb"}  # inside a run folder
_DATA = "dataset ("  # how a workload's identity names its fingerprints
_DIRECTIONS = "task.metrics."


@dataclass(frozen=True, eq=False)
class Run:
    name: str
    status: str
    settings: dict[str, Any]  # flat, by dotted key
    folder: Path | None = None  # None for a job that failed before it had one
    step: int = 0
    steps: int | None = None
    metrics: dict[str, float] = field(default_factory=dict)
    error: str | None = None
    identity: dict[str, Any] = field(default_factory=dict)
    sibling: int = 1
    started: str = ""  # ISO 8601
    code: dict[str, str] = field(default_factory=dict)  # a digest for each module
    folded: str | None = None  # the fingerprint that all folds of its cross-validation share
    directions: dict[str, str] = field(default_factory=dict)  # its task's `metrics`
    on_test: bool = False  # its `eval/` scores are of a test split

    @property
    def recipe(self) -> str:
        return str(self.settings.get("recipe"))

    @property
    def data(self) -> tuple[tuple[str, str], ...]:
        """Return pairs like ("training data", its fingerprint)."""
        keys = sorted(key for key in self.identity if key.startswith(_DATA))
        return tuple((key[len(_DATA) : -1], str(self.identity[key])) for key in keys)

    def data_over(self, over: Collection[str]) -> tuple[tuple[str, str], ...]:
        """Return `data`, in which all folds are one set if they are averaged `over`."""
        if self.folded and FOLD in over:
            return ("evaluation data", self.folded), ("training data", self.folded)
        return self.data


class UnreadableRunError(Exception):
    """The message says which file, and why."""


def run_folders(roots: Sequence[Path]) -> Iterator[Path]:
    """Yield every run folder at or under the roots once, even if links lead to it twice."""
    seen: set[Path] = set()
    for root in roots:
        for parent, folders, files in os.walk(root, followlinks=True):
            is_new, is_run = Path(parent).resolve() not in seen, "run.json" in files
            seen.add(Path(parent).resolve())
            skipped = _NEVER_HOLD_RUNS if is_run else ()
            folders[:] = sorted(f for f in folders if is_new and f[0] != "." and f not in skipped)
            if is_new and is_run:
                yield Path(parent)


def read_run(folder: Path, name: str) -> Run:
    record = _record(folder / "run.json")
    result = _record(folder / "result.json")
    status = result.get("status", "running")
    if status == "running" and not _is_locked(folder):
        result = _record(folder / "result.json")  # it may have ended just now
        status = result.get("status", "running").replace("running", "dead")
    if status not in STATUSES or not isinstance(record.get("identity"), dict):
        raise UnreadableRunError("its run.json or result.json is not a run's")
    metrics, environment = result.get("metrics"), read_json(folder / "environment.json")
    # A run that has only just taken its folder has no config.yaml yet.
    config = _config(folder / "config.yaml") or {"recipe": record["identity"].get("recipe")}
    settings = _flatten(config)
    return Run(
        name,
        status,
        settings,
        folder,
        step=result.get("step", 0),
        steps=result.get("steps"),
        metrics=stored_metrics(metrics) if isinstance(metrics, dict) else {},
        error=result.get("error"),
        identity=record["identity"],
        sibling=record.get("sibling", 1),
        started=str(environment.get("time", "")),
        code=_code(folder, environment),
        folded=_folded(folder) if settings.get("dataset.folds") else None,
        on_test=is_test_split(record.get("eval_split", settings.get("dataset.eval_split"))),
        directions={
            key.removeprefix(_DIRECTIONS): value
            for key, value in settings.items()
            if key.startswith(_DIRECTIONS)
        },
    )


def _code(folder: Path, environment: dict[str, Any]) -> dict[str, str]:
    """Return the digests of the recorded modules, and that of a Tandem which is not among them."""
    files = code.recorded(folder)
    digests = {name: file["digest"] for name, file in files.items()}
    if environment:
        digests["Tandem"] = (
            "a checkout" if files != code.own(files) else str(environment.get("code"))
        )
    return digests and digests | {"edits while it ran": json.dumps(code.changes(folder))}


def _folded(folder: Path) -> str | None:
    try:
        record = read_record(folder) or {}
    except UserError as error:
        raise UnreadableRunError(f"its {SPLITS_FILE} is damaged") from error
    whole = [record[name] for name in sorted(record) if name.endswith(("whole", "folding"))]
    return fingerprint_of(*whole) if whole else None


def _record(path: Path) -> dict[str, Any]:
    try:
        record: dict[str, Any] = json.loads(path.read_bytes())
        version = int(record["format"])
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UnreadableRunError(f"its {path.name} is damaged, or is not Tandem's") from error
    if version > FORMAT:
        raise UnreadableRunError(f"it has run format {version}, which needs a newer Tandem")
    return record


def _config(path: Path) -> dict[str, Any]:
    try:
        return dict(yaml.load(path.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader)))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, TypeError, yaml.YAMLError) as error:
        raise UnreadableRunError(f"its {path.name} is damaged") from error


def _flatten(node: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Flatten to dotted keys. A policy becomes its operations' names, and a key per argument."""
    flat: dict[str, Any] = {}
    for name, value in node.items():
        key = f"{prefix}{name}"
        if key == "augmentation.views" and isinstance(value, list):
            flat |= _views(key, value)
        elif key in POLICIES and isinstance(value, list):
            flat |= _policy(key, value)
        elif isinstance(value, dict):
            flat |= _flatten(value, f"{key}.")
        else:
            flat[key] = json.dumps(value, ensure_ascii=False) if isinstance(value, list) else value
    return flat


def _views(key: str, entries: list[Any]) -> dict[str, Any]:
    """Name the views, as in 1 image+8 local_image, with a key for each entry's own settings."""
    flat: dict[str, Any] = {}
    for index, entry in enumerate(entries):
        own = dict(entry) if isinstance(entry, dict) else {}
        name = f"{own.pop('count', 1)} {own.pop('name', 'image')}"
        flat[key] = f"{flat[key]}+{name}" if index else name
        if isinstance(operations := own.pop("operations", None), list):
            flat |= _policy(f"{key}.{index}.operations", operations)
        flat |= _flatten(own, f"{key}.{index}.")
    return flat


def _policy(key: str, operations: list[Any]) -> dict[str, Any]:
    names: list[str] = []
    arguments: dict[str, Any] = {}
    for operation in operations:
        given = dict(operation) if isinstance(operation, dict) else {"_target_": operation}
        name = str(given.pop("_target_", "")).rpartition(".")[2]
        repeats = names.count(name)
        arguments |= _flatten(given, f"{key}.{name}{repeats + 1 if repeats else ''}.")
        names.append(name)
    return {key: "+".join(names) or "none"} | arguments


def _is_locked(folder: Path) -> bool:
    """Tell whether a live run holds the lock. Unlike `FileLock`, this needs no write access."""
    try:
        with (folder / ".lock").open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
