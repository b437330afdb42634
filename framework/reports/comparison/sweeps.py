"""The table that ends a sweep."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from framework.evaluation.formatting import printable
from framework.reports.comparison import cells
from framework.reports.comparison.documents import ranked_table, text
from framework.reports.comparison.runs import REPEATS, Run, UnreadableRunError, read_run
from framework.reports.comparison.settings import unswept
from framework.reports.comparison.table import Comparison, compare


class JobScore(NamedTuple):
    swept: dict[str, str]  # the job's value of each swept key, as it was typed
    folder: Path | None = None  # None if the job failed before it had one
    error: str | None = None


def compare_jobs(
    jobs: Sequence[JobScore],
    metric: str | None = None,
    direction: str | None = None,
    ranked: bool = True,
) -> Comparison:
    """Make a row for each point, averaged over seeds and folds.

    `direction` is maximize or minimize. Unset, it and `metric` are the usual ones for the runs.
    """
    # A search may visit a point twice.
    jobs = list({job_label(each.swept): each for each in jobs}.values())
    stored = [_run(each) for each in jobs]
    runs = [replace(run, settings=job.swept) for run, job in zip(stored, jobs, strict=True)]
    keys = list(dict.fromkeys(key for run in runs for key in run.settings if key not in REPEATS))
    comparison = compare(runs, keys, metric=metric, direction=direction, ranked=ranked)
    configured = [run for run in stored if "task.name" in run.settings]
    return replace(comparison, unswept=unswept(configured, keys, REPEATS))


def sweep_text(comparison: Comparison) -> str:
    """Write the table, then a line for each failed job."""
    failed = [run for row in comparison.rows for run in row.runs if run.status == "failed"]
    failures = [f"Failed: {run.name}: {cells.cause(run)}" for run in failed]
    return "\n".join([text(ranked_table(comparison)), *map(printable, failures)])


def job_label(swept: dict[str, str]) -> str:
    return " ".join(f"{key}={value}" for key, value in swept.items())


def _run(job: JobScore) -> Run:
    name, error = job_label(job.swept), job.error
    if job.folder:
        try:
            run = read_run(job.folder, name)
        except UnreadableRunError as unreadable:
            error = error or f"{job.folder} cannot be read: {unreadable}."
        else:
            status = "failed" if error else run.status
            return replace(run, status=status, error=error or run.error)
    return Run(name, "failed", {}, error=error)
