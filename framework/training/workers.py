"""Starting a job's worker processes on this node, and seeing all of them end."""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from types import FrameType
from typing import Any

from framework.config.schema import Settings
from framework.errors import SIGNALLED, RunError, UserError
from framework.machine.cluster import Rank
from framework.machine.forking import Fork, fork_worker
from framework.machine.processes import loopback_rendezvous, start_worker
from framework.machine.signals import PAUSING, WARNINGS, PauseRequest, blocked
from framework.machine.slurm import scheduler_signals
from framework.runs.folder import Result, SweepJob

Watch = Callable[[], int | None]  # polled for a signal to pause the job with
Work = Callable[[Settings, Rank, SweepJob | None], Result]  # one rank's part; it is pickled
_Worker = subprocess.Popen[bytes] | Fork

_GRACE_SECONDS = 10.0  # for the others to end by themselves once a worker has failed
_POLL_SECONDS = 0.05


class _Forwarding(PauseRequest):
    def __init__(self, workers: list[_Worker], watch: Watch | None) -> None:
        super().__init__()
        self._workers, self._watch = workers, watch

    def poll(self) -> None:
        if self._watch and (number := self._watch()) and not self.signal:
            self._receive(signal.SIGTERM, None)  # a Ctrl-C may still reach us, and two interrupt
            self.signal = number

    def _receive(self, number: int, frame: FrameType | None) -> None:
        for worker in self._workers:
            worker.send_signal(number)
        self.signal = self.signal or number


def early_signals() -> set[int]:
    """Return the signals that a worker outlives from its first instant, to pause when it can."""
    return {*WARNINGS, *scheduler_signals()}


def run_workers(
    work: Work,
    settings: Settings,
    ranks: list[Rank],
    sweep_job: SweepJob | None,
    watch: Watch | None,
    variables: dict[str, str] | None = None,
) -> Result:
    """Run one worker for each rank. If the job has others, the environment says where to meet."""
    variables = dict(variables or {})
    if ranks[0].count == len(ranks) > 1:
        variables |= loopback_rendezvous()
        variables["TORCH_CPP_LOG_LEVEL"] = os.getenv("TORCH_CPP_LOG_LEVEL", "ERROR")  # DDP's tips
    workers: list[_Worker] = []
    with ExitStack() as cleanup:
        scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="tandem-")))
        forwarding = cleanup.enter_context(_Forwarding(workers, watch))
        orders = [scratch / f"rank{rank.index}" for rank in ranks]
        for rank, order in zip(ranks, orders, strict=True):
            order.write_bytes(pickle.dumps((work, settings, rank, sweep_job)))
            worker: _Worker | None = None
            if sweep_job and _can_fork(settings) and len(ranks) == 1 and not variables:
                program = ["-m", "framework.training.warm_worker", settings.engine]
                worker = fork_worker(cleanup, program, str(order))
            with blocked(early_signals()):
                worker = worker or start_worker(
                    cleanup, ["-m", "framework.training.worker", order], variables
                )
            workers.append(worker)
            if forwarding.signal:  # it came before this worker was there
                worker.send_signal(signal.SIGTERM)
        failed = _wait(workers, forwarding)
        answers = [order.with_suffix(".answer") for order in orders]
        outcomes: list[Any] = [pickle.loads(path.read_bytes()) for path in answers if path.exists()]
    if failed is None:
        result: Result = outcomes[0]
        return replace(result, signal=forwarding.signal or result.signal)
    status = workers[failed].returncode or 0
    if forwarding.signal and -status in PAUSING:  # it came before the workers were listening
        raise SystemExit(SIGNALLED + forwarding.signal)
    # When one rank ends, the others say only that they have lost it. So causes go before those.
    causes = (UserError, KeyboardInterrupt, *([RunError] if status > 0 else []))
    for kind in causes:
        for outcome in outcomes:
            if isinstance(outcome, kind):
                raise outcome
    how = f"was killed by {signal.Signals(-status).name}" if status < 0 else "failed"
    raise RunError(
        f"The worker of rank {ranks[failed].index} {how}, so the job has ended.\n"
        "The run can go on from its last checkpoint."
    )


def _can_fork(settings: Settings) -> bool:
    """An accelerator's driver, and macOS's libraries, may not survive a fork."""
    return settings.hardware.name == "cpu" and sys.platform == "linux"


def _wait(workers: list[_Worker], forwarding: _Forwarding) -> int | None:
    """Wait for all workers, and return the position of the first to fail, if any does."""
    failed, deadline = None, float("inf")
    while time.monotonic() < deadline:
        forwarding.poll()
        statuses = [worker.poll() for worker in workers]
        if failed is None and any(statuses):
            failed = min((status, index) for index, status in enumerate(statuses) if status)[1]
            deadline = time.monotonic() + _GRACE_SECONDS
        if None not in statuses:
            break
        time.sleep(_POLL_SECONDS)
    return failed
