"""A run's report: one HTML page that needs no network and no other file. Internal."""

import base64
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2

from framework.evaluation.exhibits import Exhibit, Picture, Table
from framework.evaluation.formatting import format_metric, metric_title
from framework.evaluation.pictures import png_bytes
from framework.files import write_text
from framework.runs import curves

_FIRST = ("eval/knn_top1", "eval/top1", "eval/top5", "eval/bleu", "eval/exact_match", "train/loss")
_UNTRAINED = "_untrained"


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
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.globals.update(format_metric=format_metric, metric_title=metric_title)
    template = resources.files("framework.runs").joinpath("report.html").read_text("utf-8")
    # An evaluation made once is a headline figure, not a curve.
    charts = [c for c in curves.curves(rows) if c.count > 1 or not c.key.startswith("eval/")]
    page = environment.from_string(template).render(
        title=title,
        result=result,
        figures=_headline(result.get("metrics") or {}, rows),
        charts=sorted(charts, key=lambda chart: _place(chart.key)),
        plot=curves,
        pictures=[(step, x, _data_uri(x)) for step, x in exhibits if isinstance(x, Picture)],
        tables=[(step, x) for step, x in exhibits if isinstance(x, Table)],
        settings_yaml=settings_yaml,
    )
    write_text(path, page)


def _headline(metrics: dict[str, Any], rows: list[dict[str, Any]]) -> list[tuple[str, str, str]]:
    """Each figure's key, value and note. A baseline becomes the note of the figure it is for."""
    latest: dict[str, Any] = {}
    for row in rows:
        latest.update(row)
    shown = {key: latest[key] for key in latest if key == "train/loss" or key.startswith("eval/")}
    shown.update(metrics)
    figures = []
    for key in sorted(shown, key=_place):
        if key.endswith(_UNTRAINED) and key.removesuffix(_UNTRAINED) in shown:
            continue
        baseline = shown.get(key + _UNTRAINED)
        note = "" if baseline is None else f"{format_metric(key, baseline)} before training"
        figures.append((key, format_metric(key, shown[key]), note))
    return figures


def _place(key: str) -> tuple[int, bool]:
    return _FIRST.index(key) if key in _FIRST else len(_FIRST), key.startswith("speed/")


def _data_uri(picture: Picture) -> str:
    return "data:image/png;base64," + base64.b64encode(png_bytes(picture.image)).decode("ascii")
