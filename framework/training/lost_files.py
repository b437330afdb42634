"""Going on past files that a run loses, within a launch and at the next one."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from framework.config.schema import AUTO, Settings
from framework.data.sources.file_record import FILES_FILE, write_files
from framework.data.sources.lost_files import Losses, are_too_many, file_keys, find_losses
from framework.data.sources.skipping import GONE
from framework.engine_api.collectives import broadcast, differing_ranks
from framework.engine_api.protocol import ProcessGroup
from framework.errors import BrokenBatch, UserError, listed
from framework.runs.folder import SweepJob, first_path, is_named
from framework.runs.identity import Identity, differing_keys, settings_identity
from framework.runs.skipped import lost_files, note_lost, note_skipped
from framework.runs.state import RunFolder
from framework.training.job import Job, identify
from framework.training.messages import holding_messages

T = TypeVar("T")

_log = logging.getLogger(__name__)


class LossLog:
    """Rank 0's record of the files that the run has listed, skipped and lost."""

    def __init__(self, job: Job, run: Path, step: int) -> None:
        self._run, self._listed = run, job.workload.listed_files
        self._keys: set[int] = set()
        gone: dict[str, str] = {}
        for source in self._listed.values():
            files = source.files[source.files.column("stamp") == GONE]
            self._keys.update(file_keys(files).tolist())
            gone |= {file.path: job.workload.skipped[file.path] for file in files}
        self._warn(note_lost(run, gone, step), step)
        note_skipped(run, job.workload.skipped)
        if gone or (job.settings.dataset.skip_broken and not (run / FILES_FILE).exists()):
            self.keep_listing()

    def keep_listing(self) -> None:
        if self._listed:
            write_files(self._run, self._listed, self._keys)

    def add(self, losses: Losses, step: int) -> None:
        self._keys.update(losses)
        self._warn(note_lost(self._run, dict(losses.values()), step), step)
        self.keep_listing()

    def _warn(self, paths: list[str], step: int) -> None:
        if paths:
            _log.warning(
                "After step %d, the run goes on without %s, which can no longer be read. So it no "
                "longer equals an unbroken run. skipped.json records this.",
                *(step, listed(sorted(paths))),
            )


class Skipper:
    """Repeats work that a lost file has stopped, without that file. All ranks call it alike."""

    def __init__(self, job: Job, process_group: ProcessGroup, log: LossLog | None) -> None:
        self._workload, self._process_group, self._log = job.workload, process_group, log
        self._skips = job.settings.dataset.skip_broken
        self._files = self._workload.split_sizes.train + self._workload.split_sizes.eval
        self._lost = 0

    def attempt(self, work: Callable[[], T], step: Callable[[], int]) -> T:
        failed_at = None
        while True:
            try:
                return work()
            except BrokenBatch as error:
                if not self._skips:
                    if self._log:
                        self._log.keep_listing()  # for a launch that does skip
                    raise
                losses = self._find(str(error))
                if not losses and failed_at == step():  # once, as a read may fail by chance
                    raise
                failed_at = step()
                self._skip(losses, failed_at, error)

    def _find(self, error: str) -> Losses:
        """Return what any node misses. Each looks once, and the others wait for it."""
        group, losses = self._process_group, Losses()
        ranks = [0]
        if group.rank.count > 1:
            ranks = differing_ranks(group, group.rank.local_index == 0)
        for rank in ranks:
            found = broadcast(group, lambda: find_losses(self._workload.sources(), error), rank)
            losses = found | losses
        return losses

    def _skip(self, losses: Losses, step: int, error: BrokenBatch) -> None:
        if not losses:
            return
        self._lost += len(losses)
        advice = "is too many to skip. Restore them."
        too_many = BrokenBatch(f"{error}\n{self._lost:,} files have been lost, which {advice}")
        if are_too_many(self._lost, self._files):
            raise too_many from error
        try:
            self._workload.do_without(losses.keys())
        except UserError:
            raise too_many from error
        if self._log:
            self._log.add(losses, step)


def past_losses(
    settings: Settings, sweep_job: SweepJob | None, prepare: Callable[[Settings], Job]
) -> Job:
    """Prepare the job, as a run that has lost files since it began if the command was that run's.

    Without them its data has another fingerprint, and so would lead to another folder.
    """
    for run, identity in reversed(_may_have_losses(settings, sweep_job).items()):
        with suppress(UserError), holding_messages() as messages:
            own = prepare(replace(settings, dataset=replace(settings.dataset, from_run=str(run))))
            if differing_keys(identity, identify(own)):
                continue
            stamps = (x.files.column("stamp") for x in own.workload.listed_files.values())
            if not any(np.any(each == GONE) for each in stamps):
                break
            messages.wanted = True
            return own
    return prepare(settings)


def _may_have_losses(settings: Settings, sweep_job: SweepJob | None) -> dict[Path, Identity]:
    """Return the runs of these settings that are unfinished, or are known to have lost files."""
    dataset = settings.dataset
    finds_its_folder = settings.resume and not (dataset.from_run or is_named(settings, sweep_job))
    if not (dataset.skip_broken and finds_its_folder):
        return {}
    own, runs = settings_identity(settings), {}
    # The data settles what is left at auto, and the devices settle `accumulate`.
    fixed = {key for key, value in own.items() if value != AUTO} - {"accumulate"}
    if "task.smoothing_from" in own:
        fixed -= {"task.label_smoothing"}
    if "task.relative_lr" in own:  # the starting weights settle these
        fixed -= {"task.relative_lr", "optimizer.lr"}
    beside = RunFolder(first_path(settings, {}, sweep_job).expanduser().resolve())
    for run, identity in beside.relatives():
        with suppress(UserError, OSError):
            alike = differing_keys(identity, own).isdisjoint(fixed)
            is_open = not run.finished() or lost_files(run.path)
            if alike and is_open and (run.path / FILES_FILE).exists() and not run.mixes_code():
                runs[run.path] = identity
    return runs
