"""Which settings tell runs apart."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

from framework.reports.comparison.runs import POLICIES, Run

# Choices that bring other settings with them, the widest first.
_CHOICES = ("dataset.name", "task.name", "init_from", "model.name", "optimizer.name", *POLICIES)
_BROUGHT_BY_WEIGHTS = ("model", "image_size", "augmentation")
_HOW_IT_RAN = ("hardware", "loader")
_BOOKKEEPING = (
    *("data_dir", "run_dir", "resume", "stop_after", "debug", "sweep", "tracker", "trust_code"),
    *("checkpoint_every", "keep_checkpoints", "log_every", "eval_every", "lightning"),
    *("task.metrics", "dataset.from_run"),
)
_FEW_COLUMNS, _FEW_NAMES = 4, 10


def differing(runs: Sequence[Run], over: Collection[str]) -> list[str]:
    """List the keys that tell the experiments apart, except those that are averaged `over`."""
    keys = dict.fromkeys(key for run in runs for key in run.settings)
    found = [key for key in keys if not _under(key, (*over, *_BOOKKEEPING)) and _differs(key, runs)]
    if len({run.data_over(over) for run in runs}) == 1:  # the same files in another place
        found = [key for key in found if key != "dataset.path"]
    chosen = [key for key in found if not _under(key, _HOW_IT_RAN)]
    if len({run.identity.get("eval_every") for run in runs} - {None}) > 1:  # under keep_best
        found.append("eval_every")
    # Hardware and loaders leave the result alone, so they count only where nothing else differs.
    points = {(values(run, [*chosen, *over]), run.data) for run in runs}
    if len(points) < len({(values(run, [*found, *over]), run.data) for run in runs}):
        chosen = found
    return sorted(chosen, key=lambda key: (*_CHOICES, key).index(key))


def alters_result(key: str) -> bool:
    """Tell a setting of the experiment from one that says where it runs, or what it keeps."""
    return not _under(key, ("engine", *_HOW_IT_RAN, *_BOOKKEEPING))


def values(run: Run, keys: Sequence[str]) -> tuple[Any, ...]:
    return tuple(run.settings.get(key) for key in keys)


def unswept(runs: Sequence[Run], swept: Collection[str], over: Collection[str]) -> list[str]:
    """List the settings that differ among a sweep's runs, and are none of the `swept` keys."""
    named = [next((x for x in POLICIES if _under(key, [x])), key) for key in swept]
    keys = differing(runs, over)
    echoes = _echoes(keys, runs)
    return [key for key in keys if alters_result(key) and not (key in echoes or _under(key, named))]


def condensed(keys: Sequence[str]) -> list[str]:
    """Name an operation for its arguments and, in a long list, a group for its keys."""
    operation = re.compile(rf"(?:{'|'.join(POLICIES[:2])})\.\w+|{POLICIES[2]}")
    short = list(dict.fromkeys(x[0] if (x := operation.match(key)) else key for key in keys))
    if len(short) <= _FEW_NAMES:
        return short
    sizes = Counter(_root(key) for key in short if not key.startswith(POLICIES))
    return list(
        dict.fromkeys(
            f"{_root(x)}.*" if sizes[_root(x)] > 2 and not x.startswith(POLICIES) else x
            for x in short
        )
    )


def _echoes(keys: Sequence[str], runs: Sequence[Run]) -> dict[str, str]:
    """Map each argument of an operation that only repeats a shortcut to that shortcut."""
    follows: dict[str, str] = {}
    shortcuts = [key for key in keys if key.count(".") == 1 and key.startswith("augmentation.")]
    for key in keys:
        for leader in shortcuts if key.count(".") > 2 and key.startswith(POLICIES) else ():
            if all(run.settings.get(key, ()) == run.settings.get(leader) for run in runs):
                follows[key] = leader
    return follows


def implied(keys: Sequence[str], runs: Sequence[Run]) -> dict[str, str]:
    """Map each column that only repeats another to the one that it follows."""
    follows = _echoes(keys, runs)
    leaders = _CHOICES if len(keys) - len(follows) > _FEW_COLUMNS else ["init_from"]
    for place, key in enumerate(keys):
        for leader in keys[:place]:
            if leader in leaders and leader not in follows and _determines(leader, key, runs):
                follows.setdefault(key, leader)
    return follows


def _determines(leader: str, key: str, runs: Sequence[Run]) -> bool:
    reach = _BROUGHT_BY_WEIGHTS if leader == "init_from" else [_root(leader)]
    if key == "engine" or (leader != "dataset.name" and _root(key) not in reach):
        return False  # only a dataset brings defaults for all groups
    pairs = {values(run, [leader, key]) for run in runs}
    return len(pairs) == len({choice for choice, _ in pairs})


def _differs(key: str, runs: Sequence[Run]) -> bool:
    held = {run.settings[key] for run in runs if key in run.settings}
    if len(held) > 1:
        return True
    if all(key in run.settings for run in runs) or held == {None}:
        return False
    # A run lacks the fields of later releases. At their defaults, they stay out of the identity.
    is_free = ".options." in key or key.startswith(POLICIES)
    return is_free or any(key in run.identity for run in runs)


def _under(key: str, roots: Collection[str]) -> bool:
    return any(key == root or key.startswith(f"{root}.") for root in roots)


def _root(key: str) -> str:
    return key.partition(".")[0]
