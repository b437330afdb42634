"""Scoring the network as it stands, on the splits of a run. All ranks call it alike."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from framework.engine_api.collectives import broadcast
from framework.engine_api.protocol import ProcessGroup, Runner
from framework.evaluation.figures import Figure
from framework.evaluation.metrics import as_selection_key, as_test_key
from framework.training.job import Job
from framework.training.lost_files import Skipper
from framework.training.passes import Passes, run_passes
from framework.training.recorder import Recorder
from framework.training.scored_splits import is_on_test
from framework.workloads.base import Workload

Metrics = dict[str, float]
Record = Callable[[Recorder, Metrics, Sequence[Figure]], None]


class Scores(NamedTuple):
    metrics: Metrics  # under the workload's own keys
    fault: str | None = None  # says what is not finite


class Scorer:
    def __init__(
        self,
        job: Job,
        runner: Runner,
        process_group: ProcessGroup,
        recorder: Recorder | None,
        skipper: Skipper,
    ) -> None:
        self._job, self._runner, self._process_group = job, runner, process_group
        self._recorder = recorder
        log = recorder.lost_files if recorder else None
        self._skippers = {job.workload: skipper} | {
            workload: Skipper(replace(job, workload=workload), process_group, log)
            for workload in filter(None, (job.selection, job.test))
        }

    def passes(self, workload: Workload, step: int) -> Passes:
        passes = partial(run_passes, workload, self._runner)
        return self._skippers[workload].attempt(passes, lambda: step)

    def keys(self, step: int, final: bool) -> list[str]:
        """Return the keys that an evaluation gives, and record nothing."""
        workload = self._job.selection or self._job.workload
        return list(self._score(workload, step, final, lambda *_: None).metrics)

    def validate(self, step: int) -> Scores:
        """Score the split that a run may choose on."""
        selection = self._job.selection

        def log(recorder: Recorder, metrics: Metrics, figures: Sequence[Figure]) -> None:
            recorder.log(step, _renamed(metrics, as_selection_key) if selection else metrics)
            recorder.show(step, figures)

        return self._score(selection or self._job.workload, step, False, log)

    def show_progress(self, step: int) -> None:
        def show() -> None:
            assert self._recorder
            self._recorder.show(step, self._job.workload.progress_figures(self._runner))

        broadcast(self._process_group, show)

    def conclude(self, step: int) -> str | None:
        """Record the final scores, and say what is not finite."""
        job = self._job

        def log(recorder: Recorder, metrics: Metrics, figures: Sequence[Figure]) -> None:
            if job.settings.chooses and is_on_test(job.workload):
                metrics = metrics | _renamed(metrics, as_test_key)
            recorder.log_final(step, metrics)
            recorder.show(step, figures)

        def log_test(recorder: Recorder, metrics: Metrics, figures: Sequence[Figure]) -> None:
            recorder.log_final(step, _renamed(metrics, as_test_key))

        fault = self._score(job.workload, step, True, log).fault
        if fault or job.test is None:
            return fault
        return self._score(job.test, step, True, log_test).fault

    def _score(self, workload: Workload, step: int, final: bool, record: Record) -> Scores:
        outputs, not_finite = self.passes(workload, step)
        fault = f"The evaluation at step {step} gave {{}} ({{}}) that are not finite"

        def score() -> Scores:
            if not_finite:
                return Scores({}, fault.format("outputs", ", ".join(not_finite)))
            metrics, figures = workload.evaluate(outputs, self._runner, final)
            assert self._recorder
            record(self._recorder, metrics, figures)
            broken = [key for key, value in metrics.items() if not math.isfinite(value)]
            return Scores(metrics, fault.format("scores", ", ".join(broken)) if broken else None)

        return broadcast(self._process_group, score) if outputs else Scores({})


def _renamed(metrics: Metrics, rename: Callable[[str], str]) -> Metrics:
    return {rename(key): value for key, value in metrics.items() if key.startswith("eval/")}
