"""Decides when a run logs, evaluates, saves and stops, on either engine."""

import logging
import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace

import numpy as np

from framework.arrays import Arrays, under
from framework.engine_api.collectives import any_signal, broadcast
from framework.engine_api.protocol import ProcessGroup, Runner
from framework.errors import BrokenBatch, OutOfMemory, UserError, out_of_memory
from framework.machine.signals import PauseRequest
from framework.runs.checkpoints import Best, Checkpoint
from framework.runs.folder import Result
from framework.training.accumulation import accumulate_to_try
from framework.training.averaging import WeightAverage
from framework.training.best import better_of, watched_metric
from framework.training.job import Job
from framework.training.lost_files import Skipper
from framework.training.pacing import CallLength
from framework.training.recorder import Recorder
from framework.training.scoring import Scorer
from framework.training.starting import start_afresh
from framework.training.validation_messages import describe_evaluation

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
        self._checkpoint_every = (
            settings.checkpoint_every or job.workload.steps_between_checkpoints()
        )
        self._average = WeightAverage(job.schedule)
        self._call = CallLength(settings.hardware, process_group)
        self._skipper = Skipper(job, process_group, recorder.lost_files if recorder else None)
        self._scorer = Scorer(job, runner, process_group, recorder, self._skipper)
        self._baseline_weights: Arrays | None = None  # until they are scored
        self._metric: str | None = None  # that chooses
        self._best: Best | None = None
        self._out_of_patience = False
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
                "Use accumulate=1, or subclass ContrastiveTask (docs/api.md)."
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
        if self._goes_on() and not self._signalled():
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
        if self._job.settings.chooses and self._step == self._steps:
            self._validate()
        done = self._step == self._steps or self._out_of_patience
        if done and not self._broken:
            self._conclude()
        elif self._recorder:
            self._recorder.save_weights(self._trained_weights(), self._step)
        if self._failure:
            return self._end("failed")
        if self._broken:
            raise UserError(f"{self._broken}\n{self._resume_advice()}") from self._broken
        if not done:
            return replace(self._end("paused"), signal=self._signal)
        return replace(self._end("finished"), signal=self._pause.signal)  # which ends a sweep

    def _fit(self) -> None:
        if self._goes_on() and not self._signal:
            self._runner.fit(self._job.workload.train_feed(self._step, self._stop), self)

    def _goes_on(self) -> bool:
        stopped = self._failure or self._broken or self._out_of_patience
        return self._step < self._stop and not stopped

    def span(self) -> int:
        intervals = filter(
            None, (self._checkpoint_every, self._job.eval_every, self._average.every)
        )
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
        with self._paused():
            if self._evaluation_is_due():
                self._validate()
            if self._step % self._checkpoint_every == 0:
                self._save()
        self._call.begin()
        return self._goes_on() and not self._signalled()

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
        due |= self._job.settings.chooses and self._evaluation_is_due()  # the result may need it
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
            self._load(checkpoint)
            self._step = self._saved_step = checkpoint.step
            self._best = checkpoint.best
        if self._job.settings.chooses:
            self._begin_choosing()

    def _load(self, checkpoint: Checkpoint) -> None:
        self._runner.load_weights(checkpoint.weights)
        self._runner.start(checkpoint.step)
        if checkpoint.training_state:  # a finished run may have only its weights left
            self._runner.load_training_state(under("runner", checkpoint.training_state))
        self._average.arrays = under("average", checkpoint.training_state)

    def _begin_choosing(self) -> None:
        """Settle the metric before any step, and repeat the evaluation of a checkpoint's step.

        A broken file may have cut that short, or it may have been the one that ends the run.
        """
        job = self._job
        self._metric = self._best.metric if self._best else None
        if self._metric is None:
            with self._catching_broken_batch():
                # Only a final evaluation tells which score is the headline.
                if keys := self._scorer.keys(self._step, final=not job.settings.best_metric):
                    self._metric = watched_metric(job.settings, keys)
        # Starting weights that were fitted to the data are a model, and may stay the best.
        is_candidate = self._step or job.workload.fitting_feeds()
        if is_candidate and self._step < self._steps and self._evaluation_is_due():
            self._validate()

    def _score_baseline(self) -> None:
        """Score the starting weights, which is slow, once a step has shown that the batch fits."""
        start, self._baseline_weights = self._baseline_weights, None
        if start is None:
            return
        try:
            with self._weights(start):
                outputs, not_finite = self._scorer.passes(self._job.workload, self._step)
        except BrokenBatch as error:  # not one to save at: the run would never get its baseline
            raise UserError(str(error)) from error

        def record() -> None:
            if not not_finite:
                self._rank0_recorder().log(0, self._job.workload.baseline(outputs))

        broadcast(self._process_group, record)

    def _save(self, again: bool = False) -> None:
        if self._failure or (self._step == self._saved_step and not again):
            return
        owners = {"runner": self._runner.training_state(), "average": self._average.arrays}
        state = {f"{owner}/{key}": x for owner, own in owners.items() for key, x in own.items()}
        if self._average.arrays:  # for a command that reads the average from the checkpoint
            state["average_pending_share"] = np.array(self._average.pending_share(self._step))
        checkpoint = Checkpoint(self._step, self._runner.weights(), state, self._best)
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

    def _evaluation_is_due(self) -> bool:
        return bool(self._job.eval_every) and self._step % self._job.eval_every == 0

    def _trained_weights(self) -> Arrays:
        return self._average.at(self._step, self._runner.weights())

    def _validate(self) -> None:
        """Evaluate on the way. Numbers that are not finite only warn, as the run may recover."""
        job, step, scores = self._job, self._step, None
        average = self._average.arrays and self._trained_weights()
        with self._weights(average), self._catching_broken_batch():
            if job.spares_test:
                self._scorer.show_progress(step)
            else:
                scores = self._scorer.validate(step)
        if scores is None:
            return
        if job.settings.chooses:
            self._choose(scores.metrics)
        if scores.fault:
            _log.warning("%s.", scores.fault)
        else:
            _log.info("%s", describe_evaluation(job, step, scores.metrics, self._best))

    def _choose(self, metrics: dict[str, float]) -> None:
        """Save a new best step. The steps since the best one are all that patience counts."""
        settings, before = self._job.settings, self._best
        if metrics:
            self._metric = self._metric or watched_metric(settings, metrics)
            self._best = better_of(before, self._metric, self._step, metrics, settings)
        if self._best != before:
            self._save(again=True)
        if settings.patience and self._best:
            waited = (self._step - self._best.step) // self._job.eval_every
            self._out_of_patience = waited >= settings.patience

    def _conclude(self) -> None:
        """Write and score the weights that the run keeps: the best ones, or else the last."""
        best, step = self._best, self._step
        if best and best.step != step:
            self._load(
                broadcast(self._process_group, lambda: self._rank0_recorder().best_checkpoint())
            )
            step = best.step
        weights = self._average.at(step, self._runner.weights())
        if self._recorder:
            self._recorder.save_weights(weights, step)
        with self._weights(self._average.arrays and weights), self._catching_broken_batch():
            if fault := self._scorer.conclude(step):
                self._failure = f"{fault}, so the run has failed.\n{_DIVERGED_ADVICE}"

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
