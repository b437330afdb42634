"""How much more memory this process may take."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

_OWN_GROUPS, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_FILES = {  # by the controller's folder, which version 2 lacks: limit, use, and file cache
    "": ("memory.max", "memory.current", ("active_file", "inactive_file")),
    "memory": (
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        ("total_active_file", "total_inactive_file"),
    ),
}


def available_bytes() -> int:
    """Return what is free on the machine, and under each limit of a container or a SLURM job."""
    return min([psutil.virtual_memory().available, *_under_limits()])


def _under_limits() -> Iterator[int]:
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else ():
        _, controller, name = line.split(":", 2)
        own = Path(name.lstrip("/"))
        for group in (own, *own.parents) if controller in _FILES else ():
            folder, (limit, used, cached) = _CGROUPS / controller / group, _FILES[controller]
            with suppress(OSError, ValueError):  # it is not mounted here, or its limit is "max"
                counts = dict(x.split() for x in (folder / "memory.stat").read_text().splitlines())
                free = int((folder / limit).read_text()) - int((folder / used).read_text())
                yield free + sum(int(counts.get(key, 0)) for key in cached)
