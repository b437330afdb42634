"""Scoring a finished run on the test split, as a sweep does for its winner."""

import logging
from dataclasses import replace
from pathlib import Path

from framework.arrays import under
from framework.config.schema import Settings
from framework.data.selection import as_trained
from framework.engine_api.collectives import broadcast
from framework.engine_api.loading import load_engine
from framework.errors import NoSuchSplit, UserError, listed
from framework.evaluation.metrics import as_test_key
from framework.machine.cluster import Rank
from framework.reports.run_page import write_report
from framework.runs import code
from framework.runs.checkpoints import Checkpoint, load_best, load_checkpoint
from framework.runs.folder import Result, RunFolder, SweepJob
from framework.runs.gallery import Gallery
from framework.runs.metrics import MetricsLog, read_rows
from framework.runs.weights import read_weights
from framework.training.job import Job, prepare
from framework.training.messages import silence_logging
from framework.training.passes import run_passes
from framework.training.scored_splits import can_be_scored
from framework.training.trackers.delivery import TrackedRun

_log = logging.getLogger(__name__)


def has_test_split(settings: Settings, run: Path) -> bool:
    """Tell whether there is one to score. Those of ImageNet and of competitions have no labels."""
    try:
        return can_be_scored(_on_test(settings, run).workload)
    except NoSuchSplit:
        return False


def score_test(run: Path, settings: Settings, rank: Rank, sweep_job: SweepJob | None) -> Result:
    """Take this rank's part in scoring the run's final weights, as its own evaluation did."""
    if rank.index:
        silence_logging()
    if edited := code.edits(run):
        raise UserError(
            f"{run} is not scored on the test split, as its code has changed: {listed(edited)}.\n"
            "Restore that code, or run the sweep anew with resume=false."
        )
    job, engine = _on_test(settings, run), load_engine(settings.engine)
    _log.info("Scoring %s on the test split (%d examples)", run, job.workload.split_sizes.eval)
    process_group = engine.connect(settings, rank)
    runner = engine.runner(job, process_group)
    runner.load_weights(broadcast(process_group, lambda: read_weights(run).arrays))
    runner.start(job.schedule.steps)
    # It holds what a task keeps outside its network, such as a teacher.
    checkpoint = broadcast(process_group, lambda: _kept_checkpoint(run))
    if checkpoint and checkpoint.training_state:
        runner.load_training_state(under("runner", checkpoint.training_state))
    passes = run_passes(job.workload, runner)

    def score() -> Result:
        if passes.not_finite:
            raise UserError(f"{run} gives outputs that are not finite on the test split.")
        metrics = job.workload.evaluate(passes.outputs, runner, final=True).metrics
        scores = {as_test_key(key): x for key, x in metrics.items() if key.startswith("eval/")}
        return _store(RunFolder(run), scores, settings, sweep_job.group if sweep_job else None)

    result = broadcast(process_group, score)
    process_group.close()
    return result


def _on_test(settings: Settings, run: Path) -> Job:
    dataset = replace(settings.dataset, eval_split="test", from_run=str(run))
    with as_trained(str(run)):
        return prepare(replace(settings, dataset=dataset, keep_best=None, patience=None))


def _kept_checkpoint(run: Path) -> Checkpoint | None:
    last = load_checkpoint(run)
    return load_best(run, last.best) if last and last.best else last


def _store(
    folder: RunFolder, scores: dict[str, float], settings: Settings, group: str | None
) -> Result:
    """Add the scores to the run's log, page and tracker, and last to its result."""
    path, result = folder.path, folder.finished()
    assert result
    result = replace(result, metrics=result.metrics | scores)
    kept = result.step if result.best_step is None else result.best_step
    steps = folder.identity()["steps"]
    MetricsLog(path, result.step).add(kept, scores)
    write_report(
        path / "report.html",
        title=path.name,
        result=vars(result) | {"steps": steps},
        rows=read_rows(path),
        settings_yaml=(path / "config.yaml").read_text("utf-8"),
        figures=Gallery(path).selection(until=kept),
    )
    folder.write_result(result, steps)
    tracked = TrackedRun(settings, folder)
    tracked.open(result.step, group)
    tracked.tracker.log(kept, scores)
    tracked.finish(result.step)
    return result
