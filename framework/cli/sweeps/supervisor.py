"""Stands between Hydra's sweeper and its launcher: checks jobs, and keeps their outcomes."""

import logging
import os
import uuid
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn, JobStatus
from hydra.types import HydraContext
from omegaconf import DictConfig

from framework.cli.hydra_internals import is_end_of_grid, plugin_name, swap_launcher
from framework.cli.sweeps import validation
from framework.cli.sweeps.advice import continuing_command
from framework.cli.sweeps.checker import CheckedJob, JobChecker
from framework.cli.sweeps.goal import Goal
from framework.cli.sweeps.gpus import GpuPool
from framework.cli.sweeps.job import JobFunction, JobOutcome, StopFlag, StopWatcher, Sweep
from framework.cli.sweeps.known_ids import ATTEMPT_PREFIX, tell_if_new
from framework.cli.sweeps.plugins import apply_defaults, parallel_jobs
from framework.cli.sweeps.ranking import last_line, rank, tell_ranking, winners
from framework.errors import FAILED, MISTAKE, SIGNALLED, RunError, UserError, report_error
from framework.machine.slurm import Attempt, requeue_if_due, scheduler_signals
from framework.reports.comparison.runs import FOLD, Run
from framework.reports.comparison.sweeps import job_label
from framework.reports.comparison.table import Comparison
from framework.training.final_test import has_test_split

_LOCAL_LAUNCHERS = ("BasicLauncher", "JoblibLauncher")

_log = logging.getLogger(__name__)


class _Stopped(Exception):
    """A signal has paused a job, so the sweeper must ask for no more."""


def _check_search(goal: Goal, sweep: Sweep) -> None:
    if not goal.metric:
        raise UserError("A search needs a metric to optimise. Set sweep.metric.")
    if FOLD in sweep.keys:
        raise UserError(
            f"A search over {FOLD} would choose the easiest fold.\n"
            "Give it one fold, or leave out hydra/sweeper: a grid averages over the folds."
        )


class Supervisor:
    """A sweeper to Hydra, and a launcher to the real sweeper."""

    def __init__(
        self,
        recipe: str,
        context: HydraContext,
        config: DictConfig,
        scratch: Path,
        statuses: list[int],
    ) -> None:
        self._context, self._config, self._statuses = context, config, statuses
        self._outcomes: list[JobOutcome] = []
        self._checked: dict[str, CheckedJob] = {}  # by each job's label
        self._unfinished = False
        self._restarts = False  # some job has resume=false
        self._id = config.sweep.id or f"s{uuid.uuid4().hex[:8]}"  # Hydra must not read a number
        hydra = config.hydra
        self._searching = plugin_name(hydra.sweeper) != "BasicSweeper"
        lines = [f"{key}={value}" for key, value in (hydra.sweeper.get("params") or {}).items()]
        overrides = OverridesParser.create().parse_overrides([*lines, *hydra.overrides.task])
        sweep = Sweep.of(recipe, overrides)
        self._chooses = self._searching or validation.chooses(sweep.keys)
        self._goal = Goal.of(config)
        # Jobs record a direction that only the sweeper was given, for recipes.report.
        unrecorded = self._goal.direction and config.sweep.direction == "auto"
        self._added = [f"sweep.direction={self._goal.direction}"] if unrecorded else []
        if self._searching:
            _check_search(self._goal, sweep)
            self._goal = self._goal.directed(config.task.metrics)
        apply_defaults(hydra, self._goal.search_direction)
        local = plugin_name(hydra.launcher) in _LOCAL_LAUNCHERS
        stop_flag = StopFlag(scratch / "stop", os.getpid()) if local else None
        gpus = GpuPool(scratch, jobs) if (jobs := parallel_jobs(hydra)) > 1 else None
        attempt = Attempt(f"{ATTEMPT_PREFIX}{self._id}", uuid.uuid4().hex)
        self._job = JobFunction(recipe, sweep, attempt, stop_flag, gpus)
        self._checker = JobChecker(context, config, self._job, self._chooses)
        self._sweeper = Plugins.instance().instantiate_sweeper(
            hydra_context=context, task_function=self._job, config=config
        )
        self._launcher = swap_launcher(self._sweeper, self)

    def sweep(self, arguments: list[str]) -> None:
        stop_flag = self._job.stop_flag
        with StopWatcher(stop_flag, scheduler_signals()) if stop_flag else nullcontext():
            self._sweep(arguments)
            if self._unfinished and stop_flag and (number := stop_flag.get()):
                requeue_if_due(number)

    def _sweep(self, arguments: list[str]) -> None:
        stopped = False
        try:
            self._run_jobs(arguments)
            self._test_winners()
        except _Stopped:
            self._unfinished = stopped = True
        except RunError as error:
            self._unfinished = True
            self._statuses.append(report_error(error))
        self._statuses += [outcome.status for outcome in self._outcomes]
        if stopped or self._paused():
            _log.info("\nThe sweep was stopped. %s", self._how_to_continue(stopped))
        if comparison := self._comparison():
            tell_ranking(comparison, self._goal)
            if folder := last_line(comparison):
                print(folder, flush=True)

    def _run_jobs(self, arguments: list[str]) -> None:
        try:
            self._sweeper.sweep(arguments)
        except (ValueError, RuntimeError) as error:
            if not self._outcomes:
                raise UserError(f"Hydra's sweeper cannot run this sweep: {error}") from error
            if all(self._goal.score(outcome) is None for outcome in self._outcomes):
                self._statuses.append(
                    report_error(RunError("No trial of the search gave a score."))
                )
            elif not is_end_of_grid(error):
                raise

    def _comparison(self) -> Comparison | None:
        on_test = any(job.on_test for job in self._checked.values())
        return rank(self._outcomes, self._goal, on_test)

    def _paused(self) -> bool:
        return any(each.result and each.result.status == "paused" for each in self._outcomes)

    def _test_winners(self) -> None:
        """Score the winners' runs on the test split, wherever the launcher runs jobs."""
        if not self._chooses or self._paused() or not (comparison := self._comparison()):
            return
        runs = [run for row in winners(comparison) for run in row.finished]
        due = {run.name: run.folder for run in runs if run.folder and self._awaits_test(run)}
        if due:
            launcher = Plugins.instance().instantiate_launcher(
                hydra_context=self._context,
                task_function=replace(self._job, winners=due),
                config=self._config,
            )
            batch = [self._checked[label].overrides for label in due]
            outcomes = self._launch(launcher, batch, len(self._outcomes))
            self._statuses += [outcome.status for outcome in outcomes]
            self._stop_if_signalled(outcomes)

    def _awaits_test(self, run: Run) -> bool:
        job = self._checked[run.name]
        if job.on_test or not run.folder or any(key.startswith("test/") for key in run.metrics):
            return False
        try:
            return has_test_split(job.settings, run.folder)
        except UserError as error:
            _log.warning("The winner cannot be scored on the test split: %s", error)
            return False

    def launch(self, batch: Sequence[Sequence[str]], initial_job_idx: int) -> list[JobReturn]:
        checked = [self._check([*overrides, *self._added]) for overrides in batch]
        valid = [each for each in checked if isinstance(each, list)]
        launched = iter(self._launch(self._launcher, valid, initial_job_idx) if valid else ())
        ended = [next(launched) if isinstance(each, list) else each for each in checked]
        self._outcomes += ended
        self._stop_if_signalled(ended)
        return [self._job_return(*each) for each in zip(batch, ended, strict=True)]

    def _stop_if_signalled(self, outcomes: Sequence[JobOutcome]) -> None:
        stop_flag = self._job.stop_flag
        if number := stop_flag and stop_flag.get():
            self._statuses.append(SIGNALLED + number)
        if number or any(outcome.signal for outcome in outcomes):
            raise _Stopped

    def _check(self, overrides: list[str]) -> list[str] | JobOutcome:
        """Return the overrides to launch. A mistake ends a grid, but only a trial of a search."""
        sweep_job = self._job.sweep.sweep_job(overrides)
        label = job_label(sweep_job.swept)
        try:
            job = self._checked[label] = self._checker.check(overrides)
        except UserError as error:
            named = UserError(f"{error}\n(In the job {label}.)") if label else error
            if not self._searching:
                raise named from error
            report_error(named)
            return JobOutcome(sweep_job, MISTAKE, error=str(error))
        self._goal = self._goal.directed(job.settings.task.metrics)
        if self._searching and job.on_test and not str(self._goal.metric).startswith("train/"):
            raise validation.chosen_on_test(job.settings)
        if not (job.settings.resume or self._restarts):
            self._restarts = True
            if self._config.sweep.id:
                tell_if_new(str(self._id), job.settings, sweep_job)
            _log.info("If this sweep is cut short, continue it by adding sweep.id=%s", self._id)
        return job.overrides

    def _launch(self, launcher: Any, batch: list[list[str]], first: int) -> list[JobOutcome]:
        stop_flag = self._job.stop_flag
        if folder := self._config.hydra.launcher.get("submitit_folder"):
            _log.info("Submitting %d job(s), whose output goes to %s", len(batch), folder)
        try:
            with StopWatcher(stop_flag) if stop_flag else nullcontext():
                return [each.return_value for each in launcher.launch(batch, first)]
        except RuntimeError as error:  # what joblib and submitit raise when they lose a process
            cause = str(error).strip()
            raise RunError(f"The launcher failed: {cause}\n{self._how_to_continue()}") from error

    def _how_to_continue(self, signalled: bool = True) -> str:
        if self._restarts:
            return f"To continue it:\n  {continuing_command(self._job.recipe, self._id)}"
        return f"The same command{'' if signalled else ' without stop_after'} continues it."

    def _job_return(self, overrides: Sequence[str], outcome: JobOutcome) -> JobReturn:
        """Report a job to the sweeper. A grid sees no failure, since it would stop at one."""
        score, result = self._goal.score(outcome), outcome.result
        if score is not None or not self._searching:
            return JobReturn(overrides, status=JobStatus.COMPLETED, _return_value=score)
        if result and result.status == "finished" and not self._goal.key_among(result.metrics):
            raise UserError(
                f"sweep.metric={self._goal.metric} is not a metric of {result.folder}.\n"
                f"Choose from: {', '.join(sorted(result.metrics))}."
            )
        self._statuses.append(0 if result and result.status == "paused" else FAILED)
        cause = outcome.error or (result and result.error) or "It gave no score."
        failure = RunError(f"A trial failed: {cause}")
        return JobReturn(overrides, status=JobStatus.FAILED, _return_value=failure)
