"""Opening a run's tracker, and keeping its failures away from the run."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from framework.config.tracker import TrackerSettings
from framework.evaluation.figures import Figure
from framework.targets import locate
from framework.training.trackers import RunInfo
from framework.training.trackers.wandb import WandbWriter

_log = logging.getLogger(__name__)


class Tracker:
    """Hands everything to a writer, once there is one. A writer's failure is only a warning."""

    def __init__(self, settings: TrackerSettings) -> None:
        self.offline = False  # the writer keeps on this machine what is meant for a server
        self._settings = settings
        self._writer: Any = None
        self._failed: set[str] = set()

    def start(self, run: RunInfo) -> None:
        """Start or continue the run's record. Call it on rank 0 only."""
        settings = self._settings
        with self._warn_on_error("start"):
            if settings._target_:
                self._writer = locate(settings._target_, "tracker._target_")(
                    run, **settings.options
                )
            elif settings.name == "tensorboard":
                from framework.training.trackers.tensorboard import TensorBoardWriter

                self._writer = TensorBoardWriter(run)
            elif settings.name == "wandb":
                self._writer = WandbWriter(run, settings)
                self.offline = self._writer.offline
                if self._writer.disabled:  # it would take everything, and keep nothing
                    self.close()

    def log(self, step: int, metrics: dict[str, float]) -> None:
        if metrics:
            self._call("log", step, {key: float(value) for key, value in metrics.items()})

    def show(self, step: int, figures: Sequence[Figure]) -> None:
        if shown := [x for x in figures if getattr(x, "rows", True)]:  # no empty table
            self._call("show", step, shown)

    def summarize(self, metrics: dict[str, float]) -> None:
        self._call("summarize", {key: float(value) for key, value in metrics.items()})

    def attach(self, weights: Path) -> None:
        self._call("attach", weights)

    def is_complete(self) -> bool:
        """Return whether there is a writer, and it has taken all that it was given."""
        return self._writer is not None and not self._failed

    def close(self, failed: bool = False) -> bool:
        """Finish the record, and return whether it is complete. Later calls do nothing."""
        try:
            self._call("close", failed)
            return self.is_complete()
        finally:
            self._writer = None

    def _call(self, method: str, *arguments: object) -> None:
        if hasattr(self._writer, method):
            with self._warn_on_error(method):
                getattr(self._writer, method)(*arguments)

    @contextmanager
    def _warn_on_error(self, method: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if method not in self._failed:
                _log.warning(
                    "tracker=%s failed in %s() (%s: %s). The run is not affected, and "
                    "metrics.jsonl is complete.",
                    *(self._settings.label, method, type(error).__name__, error),
                )
            self._failed.add(method)
