"""What a run says of its evaluations on the way."""

from framework.evaluation.formatting import format_metric
from framework.evaluation.metrics import as_selection_key, headline_metrics
from framework.runs.checkpoints import Best
from framework.training.job import Job

_MOST_SHOWN = 3  # scores in a line


def describe_plan(job: Job) -> list[str]:
    """Say when the run is evaluated, and on what it chooses, for its first lines."""
    settings, every = job.settings, job.eval_every
    if not settings.chooses:
        is_due = 0 < every < job.schedule.steps and not job.spares_test
        return [f"Evaluating every {every:,} steps"] if is_due else []
    choosing, scored = (job.selection or job.workload).split_sizes, (job.test or job.workload)
    metric = (settings.best_metric or "headline score").removeprefix("eval/")
    patience = f", with patience={settings.patience}" if settings.patience else ""
    return [
        f"Keeping the best {metric} on {choosing.eval_name} "
        f"({choosing.eval:,}), evaluated every {every:,} steps{patience}",
        f"Scoring {scored.split_sizes.eval_name} ({scored.split_sizes.eval:,}) once, at the end",
    ]


def describe_evaluation(job: Job, step: int, metrics: dict[str, float], best: Best | None) -> str:
    """Give an evaluation in a line. Top-5 is left out, since with few classes it says nothing."""
    keys = [best.metric] if best else [x for x in headline_metrics(metrics) if "top5" not in x]
    scores = ", ".join(
        f"{as_selection_key(key) if job.selection else key} {format_metric(key, metrics.get(key))}"
        for key in keys[:_MOST_SHOWN]
    )
    note = ", the best so far" if best and best.step == step else ""
    return f"Step {step:,}: {scores or 'evaluated'}{note}"
