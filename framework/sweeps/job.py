"""One job of a sweep, in whichever process the launcher has put it."""

import logging
import os
import signal
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from framework.config.compose import job_settings
from framework.errors import FAILED, SIGNALLED, RunError, UserError, complain
from framework.files import write_text
from framework.runs.launch import launch
from framework.runs.messages import show_messages
from framework.runs.result import Result
from framework.runs.sweep import Point, Sweep
from framework.runs.workers import Watch

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outcome:
    point: Point
    status: int = 0  # as the job alone would have exited
    result: Result | None = None
    error: str | None = None  # why there is no result

    @property
    def signal(self) -> int | None:
        return self.status - SIGNALLED if self.status > SIGNALLED else None


@dataclass(frozen=True)
class Brake:
    """Stops all the jobs that a sweep runs on its own machine, in its process or its children."""

    file: Path
    owner: int  # the sweep's process

    def pull(self, number: int) -> None:
        if not self.orphaned():
            write_text(self.file, str(number))

    def pulled(self) -> int | None:
        """The signal that the sweep is to end with."""
        if self.orphaned():
            return signal.SIGTERM
        return int(self.file.read_text()) if self.file.exists() else None

    def orphaned(self) -> bool:
        return self.owner not in (os.getpid(), os.getppid())


@dataclass(frozen=True)
class SweepJob:
    """The function that Hydra's launchers call. They may pickle it."""

    recipe: str
    sweep: Sweep
    brake: Brake | None  # none where the jobs outlive the command, as on a cluster

    def __call__(self, config: DictConfig) -> Outcome:
        show_messages()
        hydra = HydraConfig.get()
        point, brake = self.sweep.point(hydra.overrides.task), self.brake
        if brake and (number := brake.pulled()):
            return Outcome(point, SIGNALLED + number, error="The sweep was stopped before it.")
        _log.info("\nJob %d: %s", hydra.job.num + 1, " ".join(map("=".join, point.swept.items())))
        if brake is None:
            return self._run_on_cluster(config, point)
        outcome = self._run(config, point, brake.pulled)
        if brake.orphaned():
            os._exit(FAILED)  # the launcher's process would wait for more work
        if outcome.signal:
            brake.pull(outcome.signal)
        return outcome

    def _run(self, config: DictConfig, point: Point, watch: Watch | None) -> Outcome:
        try:
            result = launch(job_settings(config, self.recipe), point, watch)
        except (UserError, RunError) as error:
            return Outcome(point, complain(error), error=str(error))
        except SystemExit as early:  # the signal came before the workers were listening
            return Outcome(point, int(early.code or FAILED), error="It was stopped as it started.")
        except Exception as error:  # a user's own class may raise anything
            traceback.print_exc()
            return Outcome(point, FAILED, error=f"{type(error).__name__}: {error}")
        if result.signal:
            return Outcome(point, SIGNALLED + result.signal, result)
        return Outcome(point, FAILED if result.status == "failed" else 0, result)

    def _run_on_cluster(self, config: DictConfig, point: Point) -> Outcome:
        """submitit requeues at once on its signal, so that is held back until the run is saved."""
        if "SUBMITIT_EXECUTOR" not in os.environ:
            return self._run(config, point, None)
        from submitit import JobEnvironment

        requeue = signal.Signals[f"SIG{JobEnvironment.USR_SIG}"]
        with _held_back(requeue) as received:
            outcome = self._run(config, point, lambda: signal.SIGUSR1 if received else None)
        if outcome.result and outcome.result.status == "finished":
            return Outcome(point, 0, outcome.result)
        if outcome.signal and (received or outcome.signal == signal.SIGUSR1):
            try:
                signal.raise_signal(requeue)
            except RuntimeError as error:  # it has been requeued too often
                _log.warning("%s", error)
        return outcome


@contextmanager
def _held_back(number: int) -> Iterator[list[int]]:
    received: list[int] = []
    earlier = signal.signal(number, lambda number, frame: received.append(number))
    try:
        yield received
    finally:
        signal.signal(number, earlier)
