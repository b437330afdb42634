"""A run's report: one HTML page that needs no network and no other file. Internal."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from framework.evaluation.figures import Figure, Picture, Table
from framework.evaluation.findings import FINDINGS, findings_in
from framework.evaluation.metrics import SCORED, describe, metric_order
from framework.evaluation.summary import summarise
from framework.reports.curves import MOST_POINTS, Curve, Series, downsample, draw_chart, series_of
from framework.reports.pages.render import write_page


def write_report(
    path: Path,
    *,
    title: str,
    result: dict[str, Any],
    rows: Iterable[dict[str, float]],
    settings_yaml: str,
    figures: list[tuple[int, Figure]],
) -> None:
    """Replace `path` with the page. `result` is result.json's content, `rows` metrics.jsonl's."""
    series = series_of(rows)
    # An evaluation made once is a headline figure, not a curve.
    keys = [key for key in series if len(series[key].steps) > 1 or not key.startswith(SCORED)]
    keys = [key for key in sorted(keys, key=metric_order) if not describe(key).constant]
    write_page(
        path,
        "run.html",
        title=title,
        result=result,
        figures=_headline(result.get("metrics") or {}, series),
        charts=[_chart(key, series[key]) for key in keys],
        pictures=[(step, x) for step, x in figures if isinstance(x, Picture)],
        tables=[(step, x) for step, x in figures if isinstance(x, Table) and x.name != FINDINGS],
        findings=findings_in(figure for _, figure in figures),
        settings_yaml=settings_yaml,
    )


def _chart(key: str, series: Series) -> dict[str, Any]:
    steps, values = series.finite
    band = downsample(values, np.minimum), downsample(values, np.maximum)
    curve = Curve(downsample(steps), downsample(values), *band)
    return {
        "key": key,
        "values": series.values,
        "skipped": len(series.values) - len(values),
        "averaged": len(values) > MOST_POINTS,
        "svg": draw_chart(key, [curve], series.steps.max()) if len(values) else "",
    }


def _headline(metrics: dict[str, Any], series: dict[str, Series]) -> list[tuple[str, str, str]]:
    """List each figure's key, value and note. A baseline becomes its score's note."""
    latest = {key: each.values[-1] for key, each in series.items()} | metrics
    scores = summarise(latest, baselines=True)
    others = sorted((x for x in scores if not x.leads), key=lambda x: metric_order(x.key))
    return [x[:3] for x in (*(x for x in scores if x.leads), *others)]
