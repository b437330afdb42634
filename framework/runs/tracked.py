"""A run's tracker, brought up to date with what the run recorded without it."""

import json
from dataclasses import asdict

from framework.config.schema import Settings
from framework.files import write_text
from framework.runs.folder import RunFolder
from framework.runs.gallery import Gallery
from framework.runs.metrics import read_rows
from framework.runs.tracking import Tracker, open_tracker
from framework.runs.weights import WEIGHTS_FILE

_FILE = "tracked.json"  # for each destination: the step up to which it has the run, and its weights


class TrackedRun:
    def __init__(self, settings: Settings, folder: RunFolder) -> None:
        self._settings, self._folder, self._path = settings, folder, folder.path
        chosen = settings.tracker
        wandb = f"wandb:{chosen.entity or ''}/{chosen.project}"
        self._destination = wandb if chosen.name == "wandb" else chosen.name
        self.tracker = Tracker()

    def open(self, step: int | None, group: str | None) -> None:
        """Start the tracker, and send what it lacks up to `step`, from where the run goes on."""
        self.tracker = open_tracker(
            self._settings.tracker,
            folder=self._path,
            run_id=self._folder.run_id,
            name=self._path.name,
            group=group,
            config=asdict(self._settings),
        )
        if step is None or not self.tracker.is_whole():
            return
        wanted = range(self._record().get("step", -1) + 1, step + 1)
        for row in read_rows(self._path):
            if (at := row.pop("step")) in wanted:
                self.tracker.log(at, row)
        for entry in Gallery(self._path).entries():
            if entry.step in wanted:
                self.tracker.show(entry.step, [entry.read()])

    def reached(self, step: int) -> None:
        """Note that the tracker has everything up to `step`, unless it has failed at something."""
        if self.tracker.is_whole():
            self._note(step=step)

    def finish(self, step: int) -> bool:
        """Close a finished run's record. Returns whether all of it has been taken."""
        with_weights = self._settings.tracker.log_weights
        if with_weights:
            self.tracker.attach(self._path / WEIGHTS_FILE)
        self.reached(step)
        if sent := self.tracker.close():  # which waits for the uploads
            self._note(step=step, finished=True, weights=with_weights)
        return sent

    def replay(self, step: int, group: str | None) -> bool:
        """For a run that finished earlier. Returns whether the tracker lacked anything."""
        record, chosen = self._record(), self._settings.tracker
        has_all = record.get("finished") and record.get("weights", False) >= chosen.log_weights
        if chosen.name == "none" or has_all:
            return False
        self.open(step, group)
        return self.finish(step)

    def _note(self, **record: int) -> None:
        records = self._records() | {self._destination: record}
        write_text(self._path / _FILE, json.dumps(records, indent=2) + "\n")

    def _record(self) -> dict[str, int]:
        return self._records().get(self._destination, {})

    def _records(self) -> dict[str, dict[str, int]]:
        try:
            return dict(json.loads((self._path / _FILE).read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):  # at worst, something is sent twice
            return {}
