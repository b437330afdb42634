"""Timing contenders in turns.

Each contender is a process that works without end and notes the time whenever a batch is done.
All but one are kept stopped, and the turn passes several times a second. So they meet the same
noise, and none gets prefetched work for free.
"""

import os
import pickle
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from framework.errors import RunError, UserError

ROOT = Path(__file__).resolve().parents[1]

_TURN_SECONDS = 0.2
_WARM_TICKS, _WARM_SECONDS = 4, 1.0


@dataclass(frozen=True)
class Contender:
    name: str
    target: str  # a function that yields batches, or calls `benchmarks.contender.tick` itself
    arguments: dict[str, Any] = field(default_factory=dict)
    cores: int = 1


@dataclass(frozen=True)
class Timing:
    rates: list[float]  # items a second, in each round
    megabytes: float  # the most that its processes held at the end of a turn

    @property
    def rate(self) -> float:
        return statistics.median(self.rates)


def allowed_cores(count: int) -> list[int]:
    """The last ones, since the first tends to serve interrupts."""
    allowed = sorted(os.sched_getaffinity(0))
    if not 1 <= count <= len(allowed):
        raise UserError(f"This needs {count} cores, and the machine allows {len(allowed)}.")
    return allowed[-count:]


def race(contenders: Sequence[Contender], seconds: float, rounds: int) -> dict[str, Timing]:
    """Give each contender `rounds` times `seconds`, after it has warmed up."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tandem-race-")))
        runners = []
        for index, contender in enumerate(contenders):
            runners.append(runner := _Runner(contender, folder / str(index)))
            stack.callback(runner.end)
            runner.warm_up()
        behind = runners
        while behind:
            for runner in behind:
                runner.take_turn(min(seconds, _TURN_SECONDS))
            behind = [each for each in behind if each.progress()[0][-1] < rounds * seconds]
        return {each.contender.name: each.timing(seconds, rounds) for each in runners}


def rates_in_rounds(
    times: np.ndarray, done: np.ndarray, seconds: float, rounds: int
) -> list[float]:
    """A batch that straddles two rounds counts for each in proportion."""
    return list(np.diff(np.interp(np.arange(rounds + 1) * seconds, times, done)) / seconds)


def running_time(moments: np.ndarray, turns: Sequence[tuple[float, float]]) -> np.ndarray:
    """Moments on the clock as seconds of running, counted from the end of the first turn."""
    edges = np.array(turns)
    ends = np.cumsum(edges[:, 1] - edges[:, 0])
    elapsed = np.stack([ends - (edges[:, 1] - edges[:, 0]), ends], 1) - ends[0]
    return np.asarray(np.interp(moments, edges.ravel(), elapsed.ravel()))


class _Runner:
    def __init__(self, contender: Contender, folder: Path) -> None:
        self.contender, self._folder = contender, folder
        self._turns: list[tuple[float, float]] = []
        self._bytes = 0
        folder.mkdir()
        (folder / "ticks").touch()
        order = contender.target, contender.arguments, allowed_cores(contender.cores)
        (folder / "order").write_bytes(pickle.dumps(order))
        paths = os.pathsep.join(filter(None, [str(ROOT), os.getenv("PYTHONPATH")]))
        self._began = time.monotonic()
        with (folder / "log").open("wb") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-m", "benchmarks.contender"],
                cwd=folder,
                env=os.environ | {"OMP_NUM_THREADS": str(contender.cores), "PYTHONPATH": paths},
                stdout=log,
                stderr=log,
                process_group=0,
            )

    def warm_up(self) -> None:
        while len(ticks := self._ticks()) < _WARM_TICKS or np.ptp(ticks[1:, 0]) < _WARM_SECONDS:
            time.sleep(_TURN_SECONDS)
        self._stop(self._began)

    def take_turn(self, seconds: float) -> None:
        began = time.monotonic()
        os.killpg(self._process.pid, signal.SIGCONT)
        time.sleep(seconds)
        self._stop(began)

    def progress(self) -> tuple[np.ndarray, np.ndarray]:
        """The running time at each tick, and the items done by then."""
        ticks = self._ticks()
        return running_time(ticks[:, 0], self._turns), np.cumsum(ticks[:, 1])

    def timing(self, seconds: float, rounds: int) -> Timing:
        return Timing(rates_in_rounds(*self.progress(), seconds, rounds), self._bytes / 1e6)

    def end(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()

    def _stop(self, began: float) -> None:
        os.killpg(self._process.pid, signal.SIGSTOP)
        self._turns.append((began, time.monotonic()))
        with suppress(psutil.NoSuchProcess):
            family = [own := psutil.Process(self._process.pid), *own.children(recursive=True)]
            self._bytes = max(self._bytes, sum(each.memory_info().rss for each in family))

    def _ticks(self) -> np.ndarray:
        if self._process.poll() is not None:
            log = (self._folder / "log").read_text(errors="replace")[-3000:]
            raise RunError(f"{self.contender.name} ended early:\n{log}")
        data = (self._folder / "ticks").read_bytes()
        return np.frombuffer(data, np.float64, len(data) // 16 * 2).reshape(-1, 2)
