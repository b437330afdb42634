"""Everything that the first rank writes: the run's files, its tracker and the progress bar."""

import logging
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import asdict
from typing import Any

import yaml

from framework.arrays import Arrays
from framework.errors import UserError, listed
from framework.evaluation.figures import Figure
from framework.evaluation.metrics import as_selection_key
from framework.files import write_bytes, write_text
from framework.reports.run_page import write_report
from framework.runs.checkpoints import Checkpoint, load_best, load_checkpoint, save_checkpoint
from framework.runs.code import CodeLog
from framework.runs.derived import has_records, write_records
from framework.runs.environment import record_environment, tandem_changed
from framework.runs.folder import Result, RunFolder, takes_records
from framework.runs.gallery import Gallery
from framework.runs.lineage import source_runs
from framework.runs.locations import saved_config
from framework.runs.metrics import MetricsLog, metrics_at, read_rows
from framework.runs.rescoring import lacks_baseline
from framework.runs.stored import stored_value
from framework.runs.weights import (
    WEIGHTS_FILE,
    PortableWeights,
    describe_network,
    read_weights,
    save_weights,
    tell_origin,
)
from framework.training.job import Job
from framework.training.lost_files import LossLog
from framework.training.pack_advice import PackAdvice
from framework.training.progress import Progress
from framework.training.trackers.delivery import TrackedRun
from framework.training.validation_messages import describe_plan

_log = logging.getLogger(__name__)


class Recorder:
    def __init__(self, job: Job, folder: RunFolder) -> None:
        """Rewind the folder to its newest checkpoint, and mark the run as running."""
        self._job, self._folder, self._path = job, folder, folder.path
        self._checkpoint = load_checkpoint(self._path)
        self._saved_step = self._checkpoint.step if self._checkpoint else None
        self._best = self._checkpoint.best if self._checkpoint else None
        if self._best:
            self.best_checkpoint()  # if it is lost, no step is worth taking
        self._final_scores: dict[str, float] = {}  # of the best step
        self._code = CodeLog(self._path, self._saved_step, job.settings)
        self._note_first_code()
        self._metrics = MetricsLog(self._path, self._saved_step)
        self._tracked = TrackedRun(job.settings, folder)
        self._progress: Progress | None = None
        self._advice = PackAdvice(job.settings, job.feed("train"))
        self._gallery = Gallery(self._path)
        self._gallery.rewind(self._saved_step or 0)
        if not has_records(self._path):
            write_records(self._path, job.workload.split_record, job.workload.derived)
        folder.update(eval_split=job.workload.split_sizes.eval_name)
        config = self._config()
        self._config_yaml = yaml.safe_dump(config, sort_keys=False, allow_unicode=True)
        write_text(self._path / "config.yaml", self._config_yaml)
        for name, content in job.workload.files().items():
            write_bytes(self._path / name, content)
        self._mark("running")
        self._announce()
        self.lost_files = LossLog(job, self._path, self._saved_step or 0)

    @property
    def lacks_baseline(self) -> bool:
        return lacks_baseline(self._path)

    def take_checkpoint(self) -> Checkpoint | None:
        """Hand over the checkpoint to resume from, so that its memory can be freed."""
        checkpoint, self._checkpoint = self._checkpoint, None
        return checkpoint

    def best_checkpoint(self) -> Checkpoint:
        assert self._best
        return load_best(self._path, self._best)

    def begin(self, devices: list[str], group: str | None) -> None:
        step = self._saved_step or 0
        self._note_first_code()
        record_environment(self._path, devices, step)
        self._tracked.open(self._saved_step, group)
        if self._saved_step is None:
            # A file that is lost by now is for the first step to skip.
            with suppress(UserError) if self._job.settings.dataset.skip_broken else nullcontext():
                self.show(0, self._job.workload.input_figures())

    def start_progress(self, step: int) -> None:
        job = self._job
        self._progress = Progress(
            job.schedule.steps, step, job.settings.batch_size, job.workload.unit
        )

    def advance(self, steps: int, waited: float, loss: float) -> None:
        if self._progress:
            self._progress.advance(steps, waited, loss)
            self._advice.consider(self._progress.speed()["speed/data_wait"])

    def paused(self) -> AbstractContextManager[None]:
        return self._progress.paused() if self._progress else nullcontext()

    def stop_progress(self) -> None:
        progress, self._progress = self._progress, None
        if progress:
            progress.close()

    def log(self, step: int, metrics: dict[str, float]) -> None:
        new = self._metrics.add(step, metrics)
        # Timings differ between equal runs, so they stay out of metrics.jsonl.
        speed = self._progress.speed() if self._progress and "train/loss" in new else {}
        self._tracked.tracker.log(step, new | speed)

    def log_final(self, step: int, metrics: dict[str, float]) -> None:
        """Take the scores of the step that the run keeps, which may be an earlier one."""
        self._final_scores |= metrics
        self._tracked.tracker.log(step, self._metrics.amend(step, metrics))

    def show(self, step: int, figures: Sequence[Figure]) -> None:
        self._gallery.add(step, figures)
        self._tracked.tracker.show(step, figures)

    def save(self, checkpoint: Checkpoint) -> None:
        self._metrics.sync()
        self._code.write()
        workload = self._job.workload
        network = describe_network(workload.architecture, workload.preprocessing, workload.classes)
        save_checkpoint(self._path, checkpoint, self._job.settings.keep_checkpoints, network)
        self._saved_step, self._best = checkpoint.step, checkpoint.best
        self._tracked.reached(checkpoint.step)
        self._mark("running")

    def save_weights(self, arrays: Arrays, step: int) -> None:
        workload = self._job.workload
        network = workload.architecture, workload.preprocessing, workload.classes
        weights = PortableWeights(arrays, *network, step=step)
        save_weights(self._path / WEIGHTS_FILE, weights)

    def end(self, status: str, step: int, error: str | None = None) -> Result:
        """Write the report, and the status last, so that a finished run has all of its files."""
        self.stop_progress()
        if status == "finished":
            self._code.write()
        result = self._result(status, step, error)
        steps = self._job.schedule.steps
        write_report(
            self._path / "report.html",
            title=self._path.name,
            result=asdict(result) | {"steps": steps},
            rows=read_rows(self._path),
            settings_yaml=self._config_yaml,
            figures=self._gallery.selection(
                until=result.best_step if status == "finished" else None
            ),
        )
        self._folder.write_result(result, steps)
        if status == "finished":
            self._tracked.finish(step)
        else:
            self._tracked.close(failed=status == "failed")
        return result

    def abandon(self, error: BaseException) -> None:
        """Note why the launch ended early, without hiding that error behind another."""
        self.stop_progress()
        try:
            if self._folder.finished():
                return
            if isinstance(error, KeyboardInterrupt):
                self._mark("paused")
            else:
                self._mark("failed", str(error) or type(error).__name__)
        except OSError as unwritten:
            _log.warning("result.json could not be updated: %s.", unwritten)
        finally:
            self._tracked.close(failed=True)

    def _config(self) -> dict[str, Any]:
        """Return the settings. That a run goes on from its own records is none of them."""
        config = asdict(self._job.settings)
        if takes_records(self._job.settings, self._path):
            earlier = saved_config(str(self._path))
            config["dataset"]["from_run"] = stored_value(earlier, "dataset.from_run")
        return config

    def _note_first_code(self) -> None:
        """Leave the record of a saved state alone, until this launch's code has added to that."""
        if self._saved_step is None:
            self._code.write()

    def _mark(self, status: str, error: str | None = None) -> None:
        result = self._result(status, self._saved_step or 0, error)
        self._folder.write_result(result, self._job.schedule.steps)

    def _result(self, status: str, step: int, error: str | None) -> Result:
        metrics, best = self._metrics.latest, self._best
        if best is None:
            return Result(self._path, status, step, metrics, error)
        if status == "finished":
            metrics = metrics_at(self._path, best.step) | self._final_scores
        key = as_selection_key(best.metric) if self._job.selection else best.metric
        return Result(self._path, status, step, metrics, error, None, best.step, key)

    def _announce(self) -> None:
        settings, steps = self._job.settings, self._job.schedule.steps
        if self._saved_step is None:
            _log.info("Starting a run of %d steps in %s", steps, self._path)
            for key, run in source_runs(settings).items():
                checkpoint = settings.checkpoint if key == "init_from" else None
                tell_origin(read_weights(run, checkpoint), key)
        else:
            _log.info("Resuming from step %d of %d in %s", self._saved_step, steps, self._path)
            if self._code.edited:
                _log.warning(
                    "The code has changed since this run was last launched (%s). It goes on "
                    "under the new code, and records the step. resume=false starts afresh.",
                    listed(self._code.edited),
                )
            elif tandem_changed(self._path):
                _log.warning("Tandem's code has changed since this run was last launched.")
        sizes = self._job.workload.split_sizes
        held_out = f"{sizes.eval_name} ({sizes.eval:,})" if sizes.eval else "nothing"
        _log.info(
            "Data: %s, %s training examples; evaluating on %s",
            *(settings.dataset.name, f"{sizes.train:,}", held_out),
        )
        for line in (*self._job.workload.understood, *describe_plan(self._job)):
            _log.info("  %s", line)
        hardware = settings.hardware
        replicas = f" x {hardware.devices * (hardware.nodes or 1)}" if hardware.devices else ""
        _log.info(
            "Using engine=%s on %s%s, precision=%s, loader=%s",
            *(settings.engine, hardware.name, replicas, settings.precision, settings.loader.name),
        )
        if 0 < steps < self._job.schedule.warmup_steps:
            _log.warning(
                "The run ends before its warm-up of %d steps does. To reach the full learning "
                "rate, lower optimizer.warmup_epochs or .warmup_steps.",
                self._job.schedule.warmup_steps,
            )
