"""A run's report: one HTML page that needs no network and no other file. Internal."""

from pathlib import Path
from typing import Any

from framework.evaluation.exhibits import Exhibit, Picture, Table
from framework.evaluation.formatting import UNTRAINED, format_metric, prominence
from framework.pages.render import write_page
from framework.runs.curves import curves


def write_report(
    path: Path,
    *,
    title: str,
    result: dict[str, Any],
    rows: list[dict[str, Any]],
    settings_yaml: str,
    exhibits: list[tuple[int, Exhibit]],
) -> None:
    """Replace `path` with the page. `result` is result.json's content, `rows` metrics.jsonl's."""
    # An evaluation made once is a headline figure, not a curve.
    charts = [c for c in curves(rows) if c.count > 1 or not c.key.startswith("eval/")]
    write_page(
        path,
        "run.html",
        title=title,
        result=result,
        figures=_headline(result.get("metrics") or {}, rows),
        charts=sorted(charts, key=lambda chart: prominence(chart.key)),
        pictures=[(step, x) for step, x in exhibits if isinstance(x, Picture)],
        tables=[(step, x) for step, x in exhibits if isinstance(x, Table)],
        settings_yaml=settings_yaml,
    )


def _headline(metrics: dict[str, Any], rows: list[dict[str, Any]]) -> list[tuple[str, str, str]]:
    """Each figure's key, value and note. A baseline becomes the note of the figure it is for."""
    latest: dict[str, Any] = {}
    for row in rows:
        latest.update(row)
    shown = {key: latest[key] for key in latest if key == "train/loss" or key.startswith("eval/")}
    shown.update(metrics)
    figures = []
    for key in sorted(shown, key=prominence):
        if key.endswith(UNTRAINED) and key.removesuffix(UNTRAINED) in shown:
            continue
        baseline = shown.get(key + UNTRAINED)
        note = "" if baseline is None else f"{format_metric(key, baseline)} before training"
        figures.append((key, format_metric(key, shown[key]), note))
    return figures
