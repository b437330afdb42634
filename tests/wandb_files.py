"""Reads back what the W&B client wrote under a run folder."""

import json
import struct
from dataclasses import dataclass, field
from pathlib import Path

_FILE_HEADER = 7
_BLOCK = 32768
_FRAGMENT = struct.Struct("<IHB")  # checksum, length, kind
_ENDS_A_RECORD = (1, 4)


@dataclass
class WandbRun:
    id: str = ""
    name: str = ""
    group: str = ""
    project: str = ""
    tags: list = field(default_factory=list)
    config: dict = field(default_factory=dict)
    history: list = field(default_factory=list)  # rows; "step" is the training step
    summary: dict = field(default_factory=dict)  # only what was set by name
    images: list = field(default_factory=list)  # paths of PNG files
    axes: dict = field(default_factory=dict)  # metric pattern -> the key it is plotted against
    exit_codes: list = field(default_factory=list)  # one per session; None if never finished
    artifacts: list = field(default_factory=list)  # (type, the names of its files)
    console: list = field(default_factory=list)
    kinds: set = field(default_factory=set)  # every type of record seen


def read_run(folder):
    """The one W&B run under `folder`, with all its sessions joined in order."""
    paths = sorted(Path(folder).glob("wandb/*run-*/run-*.wandb"))
    assert paths, f"no W&B files under {folder}"
    assert len({path.name for path in paths}) == 1, f"several run ids: {paths}"
    run = WandbRun()
    for path in paths:
        run.exit_codes.append(None)
        run.images += sorted(path.parent.glob("files/media/images/**/*.png"))
        for record in _records(path.read_bytes()):
            _take(run, record)
    return run


def _take(run, record):
    kind = record.WhichOneof("record_type")
    run.kinds.add(kind)
    if kind == "run":
        start = record.run
        run.id, run.name, run.group = start.run_id, start.display_name, start.run_group
        run.project, run.tags = start.project, list(start.tags)
        run.config = _nested(start.config.update)
        run.config.pop("_wandb", None)
    elif kind == "history":
        run.history.append(_nested(record.history.item))
    elif kind == "summary":
        run.summary |= _nested(record.summary.update)
    elif kind == "metric":
        run.axes[record.metric.glob_name or record.metric.name] = record.metric.step_metric
    elif kind == "artifact":
        files = [entry.path for entry in record.artifact.manifest.contents]
        run.artifacts.append((record.artifact.type, files))
    elif kind == "exit":
        run.exit_codes[-1] = record.exit.exit_code
    elif kind in ("output", "output_raw"):
        run.console.append(getattr(record, kind).line)


def _nested(items):
    tree = {}
    for item in items:
        *parents, leaf = item.nested_key or [item.key]
        branch = tree
        for parent in parents:
            branch = branch.setdefault(parent, {})
        branch[leaf] = json.loads(item.value_json)
    return tree


def _records(data):
    """The records of a LevelDB log, up to where a killed writer stopped."""
    from wandb.proto.wandb_internal_pb2 import Record

    at, pending = _FILE_HEADER, b""
    while at + _FRAGMENT.size <= len(data):
        if (room := _BLOCK - at % _BLOCK) < _FRAGMENT.size:
            at += room
            continue
        _, length, kind = _FRAGMENT.unpack_from(data, at)
        at += _FRAGMENT.size + length
        pending += data[at - length : at]
        if kind in _ENDS_A_RECORD and at <= len(data):
            yield Record.FromString(pending)
            pending = b""
