"""A run's tracker, brought up to date with what the run recorded without it."""

import json
import os
from contextlib import suppress
from dataclasses import asdict

from framework.config.schema import Settings
from framework.config.tracker import TrackerSettings, agent_run
from framework.files import read_json, write_json
from framework.runs.folder import RunFolder
from framework.runs.gallery import Gallery
from framework.runs.metrics import read_rows
from framework.runs.weights import WEIGHTS_FILE
from framework.training.trackers import RunInfo
from framework.training.trackers.tracker import Tracker
from framework.training.trackers.wandb import would_upload

_FILE = "tracked.json"  # for each destination: the step up to which it has the run, and its weights


def _destination(tracker: TrackerSettings) -> str:
    if tracker._target_:  # its options may name another server
        return f"{tracker._target_}:{json.dumps(tracker.options, sort_keys=True, default=str)}"
    if tracker.name != "wandb":
        return tracker.name
    if run := agent_run():  # each of an agent's runs gets it all, even for a repeated point
        return f"wandb:{os.environ['WANDB_SWEEP_ID']}/{run}"
    return f"wandb:{tracker.entity or ''}/{tracker.project}"


class TrackedRun:
    def __init__(self, settings: Settings, folder: RunFolder) -> None:
        self._settings, self._folder, self._path = settings, folder, folder.path
        self._destination = _destination(settings.tracker)
        self._offline = f"offline:{self._destination}"  # recorded here, and so not delivered
        self.tracker = Tracker(settings.tracker)
        self._opened_at: dict[str, int] | None = None  # the record before this launch

    def open(self, step: int | None, group: str | None) -> None:
        """Start the tracker, and send what it lacks up to `step`, from where the run goes on."""
        group, config = self._settings.tracker.group or group, asdict(self._settings)
        self.tracker.start(RunInfo(self._path, self._folder.run_id, self._path.name, group, config))
        if not self.tracker.is_complete():
            return
        self._opened_at = self._record(self._holder())
        if step is None:
            return
        holders = {self._destination, self._holder()}
        wanted = range(max(self._record(each).get("step", -1) for each in holders) + 1, step + 1)
        for row in read_rows(self._path):
            if (at := row.pop("step")) in wanted:
                self.tracker.log(at, row)
        for entry in Gallery(self._path).entries():
            if entry.step in wanted:
                self.tracker.show(entry.step, [entry.read()])

    def reached(self, step: int) -> None:
        """Note that the tracker has everything up to `step`, unless it has failed at something."""
        if self.tracker.is_complete():
            self._note(step=step)

    def finish(self, step: int) -> bool:
        """Close a finished run's record. Returns whether all of it has been taken."""
        if (result := self._folder.finished()) and result.best_step is not None:
            self.tracker.summarize(result.metrics | {"best_step": result.best_step})
        with_weights = self._settings.tracker.log_weights
        if with_weights:
            self.tracker.attach(self._path / WEIGHTS_FILE)
        self.reached(step)
        if sent := self.close():
            self._note(step=step, finished=True, weights=with_weights)
        return sent

    def close(self, failed: bool = False) -> bool:
        """Wait for the uploads. Unless all went well, this launch's rows count as not delivered."""
        earlier, self._opened_at = self._opened_at, None
        if not (complete := self.tracker.close(failed)) and earlier is not None:
            with suppress(OSError):  # on a full disk, that is not the error to report
                self._note(**earlier)
        return complete

    def replay(self, step: int, group: str | None) -> bool:
        """Send a run that finished earlier. Returns whether the tracker lacked it, and took it."""
        chosen = self._settings.tracker
        if chosen.label == "none" or self._has_all(self._destination):
            return False
        if self._has_all(self._offline) and not would_upload(chosen):
            return False
        self.open(step, group)
        return self.finish(step)

    def _has_all(self, holder: str) -> bool:
        record, weights = self._record(holder), self._settings.tracker.log_weights
        return bool(record.get("finished")) and record.get("weights", False) >= weights

    def _holder(self) -> str:
        return self._offline if self.tracker.offline else self._destination

    def _note(self, **record: int) -> None:
        write_json(self._path / _FILE, read_json(self._path / _FILE) | {self._holder(): record})

    def _record(self, holder: str) -> dict[str, int]:
        """Return what `holder` has. If the file is damaged, at worst something is sent twice."""
        return read_json(self._path / _FILE).get(holder, {})
