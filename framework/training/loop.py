"""Decides when a run logs, evaluates, saves and stops, on either engine."""

import logging
import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import partial

import numpy as np

from framework.arrays import Arrays, under
from framework.engine_api.collectives import any_signal, broadcast
from framework.engine_api.protocol import ProcessGroup, Runner
from framework.errors import BrokenBatch, OutOfMemory, UserError, out_of_memory
from framework.machine.signals import PauseRequest
from framework.runs.checkpoints import Checkpoint
from framework.runs.folder import Result
from framework.training.accumulation import accumulate_to_try
from framework.training.averaging import WeightAverage
from framework.training.job import Job
from framework.training.lost_files import Skipper
from framework.training.pacing import CallLength
from framework.training.passes import Passes, run_passes
from framework.training.recorder import Recorder
from framework.training.starting import start_afresh

_FEWEST_STEPS_BETWEEN_CHECKPOINTS = 100  # by default; tiny datasets have tiny epochs
_DIVERGED_ADVICE = "Try a lower optimizer.lr."

_log = logging.getLogger(__name__)


class Training:
    """Runs on every rank, and is the runner's `Monitor`. Only rank 0 has a recorder."""

    def __init__(
        self,
        job: Job,
        runner: Runner,
        process_group: ProcessGroup,
        recorder: Recorder | None,
        pause: PauseRequest,
    ) -> None:
        self._job, self._runner, self._process_group = job, runner, process_group
        self._recorder, self._pause = recorder, pause
        settings, self._steps = job.settings, job.schedule.steps
        stop_after = self._steps if settings.stop_after is None else settings.stop_after
        self._stop = min(self._steps, stop_after)
        self._checkpoint_every = settings.checkpoint_every or max(
            job.schedule.epoch_steps, _FEWEST_STEPS_BETWEEN_CHECKPOINTS
        )
        self._average = WeightAverage(job.schedule)
        self._call = CallLength(settings.hardware.steps_per_call or 1, process_group)
        self._skipper = Skipper(job, process_group, recorder.lost_files if recorder else None)
        self._baseline_weights: Arrays | None = None  # until they are scored
        self._step = 0
        self._saved_step: int | None = None
        self._signal: int | None = None
        self._failure: str | None = None
        self._broken: BrokenBatch | None = None

    def run(self) -> Result:
        settings, task = self._job.settings, self._runner.task
        accumulates = task.can_accumulate or not self._job.workload.loss_spans_batch
        if settings.micro_batches > 1 and not accumulates:
            raise UserError(
                f"With accumulate={settings.accumulate}, the loss of {type(task).__name__} would "
                "span only a micro-batch.\n"
                "Use accumulate=1, or subclass ContrastiveTask (docs/extending.md)."
            )
        try:
            return self._run()
        except OutOfMemory as error:
            advice = "Lower batch_size, or use more devices."
            if accumulates and (
                parts := accumulate_to_try(settings, len(self._process_group.devices))
            ):
                advice = f"Try accumulate={parts}, which cuts it into micro-batches. {advice}"
            raise out_of_memory(settings.batch_size, advice) from error

    def _run(self) -> Result:
        self._restore()
        if self._step < self._stop and not self._signalled():
            if self._recorder:
                self._recorder.start_progress(self._step)
            self._call.begin()
            with self._catching_broken_batch():
                self._skipper.attempt(self._fit, lambda: self._step)
            if self._recorder:
                self._recorder.stop_progress()
        self._score_baseline()
        self._save()
        if self._failure:
            return self._end("failed")
        weights = self._average.at(self._step, self._runner.weights())
        if self._recorder:
            self._recorder.save_weights(weights)
        if self._step == self._steps:
            self._evaluate(final=True)
        if self._failure:
            return self._end("failed")
        if self._broken:
            raise UserError(f"{self._broken}\n{self._resume_advice()}") from self._broken
        if self._step < self._steps:
            return replace(self._end("paused"), signal=self._signal)
        return replace(self._end("finished"), signal=self._pause.signal)  # which ends a sweep

    def _fit(self) -> None:
        if self._step < self._stop and not (self._failure or self._broken or self._signal):
            self._runner.fit(self._job.workload.train_feed(self._step, self._stop), self)

    def _passes(self) -> Passes:
        passes = partial(run_passes, self._job.workload, self._runner)
        return self._skipper.attempt(passes, lambda: self._step)

    def span(self) -> int:
        settings = self._job.settings
        intervals = filter(None, (self._checkpoint_every, settings.eval_every, self._average.every))
        distances = [every - self._step % every for every in intervals]
        return min(self._call.steps, self._stop - self._step, *distances)

    def advance(self, rows: list[dict[str, float]], waited: float) -> bool:
        if self._recorder:
            self._recorder.advance(len(rows), waited, rows[-1]["train/loss"])
        self._call.end(len(rows))
        with self._paused():
            self._score_baseline()
        for row in rows:
            if not math.isfinite(row["train/loss"]):
                self._fail(f"The loss is {row['train/loss']} at step {self._step + 1}")
                return False
            self._count(row)
        self._average.update(self._step, self._runner.weights)
        if self._step == self._steps:
            return False  # `run` saves before it evaluates, so that a failure there loses nothing
        eval_every = self._job.settings.eval_every
        with self._paused():
            if eval_every and self._step % eval_every == 0:
                self._evaluate(final=False)
            if self._step % self._checkpoint_every == 0:
                self._save()
        self._call.begin()
        stopped = self._failure or self._broken
        return self._step < self._stop and not stopped and not self._signalled()

    def catch_signals(self) -> None:
        self._pause.listen()

    def _paused(self) -> AbstractContextManager[None]:
        return self._recorder.paused() if self._recorder else nullcontext()

    @contextmanager
    def _catching_broken_batch(self) -> Iterator[None]:
        try:
            yield
        except BrokenBatch as error:
            self._broken = error

    def _resume_advice(self) -> str:
        saved = f"The run is saved at step {self._step}."
        if self._job.settings.dataset.skip_broken or not self._job.workload.reads_files:
            return saved
        return (
            f"{saved} Other files make another run. To go on with this one, restore the file, or "
            "skip it with dataset.skip_broken=true if it is damaged or gone."
        )

    def _count(self, row: dict[str, float]) -> None:
        lr = self._job.schedule.learning_rate(self._step)
        self._step += 1
        due = self._step % self._job.settings.log_every == 0 or self._step in (1, self._steps)
        if self._recorder and due:
            self._recorder.log(self._step, row | {"train/learning_rate": lr})

    def _signalled(self) -> bool:
        self._signal = any_signal(self._process_group, self._pause.signal)
        return self._signal is not None

    def _restore(self) -> None:
        group, recorder = self._process_group, self._rank0_recorder
        checkpoint = broadcast(group, lambda: recorder().take_checkpoint())
        lacks_baseline = self._job.workload.has_baseline() and broadcast(
            group, lambda: recorder().lacks_baseline
        )
        if lacks_baseline or not checkpoint:
            start_afresh(self._job.workload, self._runner, group, self._skipper)
        if lacks_baseline:
            self._baseline_weights = self._runner.weights()
            if checkpoint or self._runner.task.extras:  # a teacher, which may infer, would move on
                self._score_baseline()
        if checkpoint:
            self._runner.load_weights(checkpoint.weights)
            self._runner.start(checkpoint.step)
            if checkpoint.training_state:  # a finished run may have only its weights left
                self._runner.load_training_state(under("runner", checkpoint.training_state))
            self._average.arrays = under("average", checkpoint.training_state)
            self._step = self._saved_step = checkpoint.step

    def _score_baseline(self) -> None:
        """Score the starting weights, which is slow, once a step has shown that the batch fits."""
        start, self._baseline_weights = self._baseline_weights, None
        if start is None:
            return
        try:
            with self._weights(start):
                outputs, not_finite = self._passes()
        except BrokenBatch as error:  # not one to save at: the run would never get its baseline
            raise UserError(str(error)) from error

        def record() -> None:
            if not not_finite:
                self._rank0_recorder().log(0, self._job.workload.baseline(outputs))

        broadcast(self._process_group, record)

    def _save(self) -> None:
        if self._failure or self._step == self._saved_step:
            return
        owners = {"runner": self._runner.training_state(), "average": self._average.arrays}
        state = {f"{owner}/{key}": x for owner, own in owners.items() for key, x in own.items()}
        if self._average.arrays:  # for a command that reads the average from the checkpoint
            state["average_pending_share"] = np.array(self._average.pending_share(self._step))
        checkpoint = Checkpoint(self._step, self._runner.weights(), state)
        arrays = checkpoint.weights | checkpoint.training_state
        # A finite loss says nothing about the update that followed it.
        if broken := [name for name, array in arrays.items() if not np.isfinite(array).all()]:
            self._fail(f"{broken[0]} is not finite after step {self._step}")
            return
        if self._recorder:
            self._recorder.save(checkpoint)
        self._saved_step = self._step

    def _fail(self, cause: str) -> None:
        kept = (
            "No checkpoint had been saved yet."
            if self._saved_step is None
            else f"The last good checkpoint, of step {self._saved_step}, is kept."
        )
        self._failure = f"{cause}, so the run has stopped. {kept}\n{_DIVERGED_ADVICE}"

    def _evaluate(self, final: bool) -> None:
        """Score the run. Numbers that are not finite fail it only at its end, as it may recover."""
        average = self._average.arrays and self._average.at(self._step, self._runner.weights())
        fault = None
        with self._weights(average), self._catching_broken_batch():
            passes = self._passes()
            if passes.outputs:
                fault = broadcast(self._process_group, lambda: self._score(passes, final))
        if fault:
            cause = f"The evaluation at step {self._step} gave {fault} that are not finite"
            if final:
                self._failure = f"{cause}, so the run has failed.\n{_DIVERGED_ADVICE}"
            else:
                _log.warning("%s.", cause)

    def _score(self, passes: Passes, final: bool) -> str | None:
        """Record the scores, and name what is not finite."""
        if passes.not_finite:
            return f"outputs ({', '.join(passes.not_finite)})"
        metrics, figures = self._job.workload.evaluate(passes.outputs, self._runner, final)
        self._rank0_recorder().log(self._step, metrics)
        self._rank0_recorder().show(self._step, figures)
        broken = [key for key, value in metrics.items() if not math.isfinite(value)]
        return f"scores ({', '.join(broken)})" if broken else None

    @contextmanager
    def _weights(self, arrays: Arrays) -> Iterator[None]:
        """Give the network these weights, if there are any, for the length of the block."""
        if not arrays:
            yield
            return
        current = self._runner.weights()
        self._runner.load_weights(arrays)
        yield
        self._runner.load_weights(current)

    def _end(self, status: str) -> Result:
        return broadcast(
            self._process_group,
            lambda: self._rank0_recorder().end(status, self._step, self._failure),
        )

    def _rank0_recorder(self) -> Recorder:
        assert self._recorder, "only rank 0 gets here"
        return self._recorder
