import base64
import io
import math
import subprocess
import sys
from html.parser import HTMLParser

import matplotlib
import numpy as np
import pytest
from PIL import Image

from framework.evaluation.figures import Picture, Table
from framework.reports.run_page import write_report
from tests.launching import ROOT
from tests.reports.charts import charts_in

pytestmark = pytest.mark.filterwarnings("error")
PIXELS = np.arange(36, dtype=np.uint8).reshape(3, 4, 3)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data

    def all(self, name):
        return [attributes for tag, attributes in self.elements if tag == name]


def report(folder, *, title="run", rows=(), settings_yaml="seed: 0", pictures=(), **result):
    result = {"format": 1, "status": "finished", "step": 3, "steps": 9, "metrics": {}, **result}
    path = folder / "report.html"
    parts = {
        "rows": list(rows),
        "settings_yaml": settings_yaml,
        "figures": [(0, x) for x in pictures],
    }
    write_report(path, title=title, result=result, **parts)
    return Page(path)


def test_the_page_holds_everything_itself(tmp_path):
    metrics = {"eval/knn_top1": 0.975, "eval/knn_top1_untrained": 0.78}
    rows = [{"step": step, "train/loss": 6.5 - step} for step in (1, 2, 3)]
    pictures = [Picture("views", "Two views", PIXELS)]
    page = report(
        tmp_path, metrics=metrics, rows=[*rows, {"step": 3, **metrics}], pictures=pictures
    )
    for text in (
        "97.50%",
        "78.00% with the starting weights",
        "3.5",
        "step 3 of 9",
        "Two views",
        "seed: 0",
    ):
        assert text in page.text
    assert len(page.all("svg")) == 1
    (source,) = [a[key] for _, a in page.elements for key in ("src", "href") if key in a]
    png = base64.b64decode(source.removeprefix("data:image/png;base64,"))
    np.testing.assert_array_equal(Image.open(io.BytesIO(png)), PIXELS)
    assert [path.name for path in tmp_path.iterdir()] == ["report.html"]


def test_users_text_stays_text(tmp_path):
    text = '"><script>{{ 1 }}é $\\bad{$ #000001</script>'
    page = report(
        tmp_path,
        title=text,
        status="failed",
        error=text,
        metrics={text: 1.0},
        rows=[{"step": 1, text: 1.0}],
        settings_yaml=text,
        pictures=[Picture(text, text, PIXELS)],
    )
    assert page.all("script") == []
    assert page.all("img")[0]["alt"] == text
    assert page.all("svg")[0]["aria-label"] == f"{text} by step"
    assert page.text.count(text) == 6  # tab, heading, error, metric key, caption, settings


def test_counts_and_baselines_get_no_curve_and_a_table_stays_text(tmp_path):
    scores = {"eval/error_a2b": 0.25, "eval/error_a2b_untranslated": 0.5, "eval/count_a": 9}
    decoded = Table("outputs", "", ["output"], [["<b>&amp;"]])
    page = report(tmp_path, rows=[{"step": step} | scores for step in (1, 2)], pictures=[decoded])
    assert len(page.all("svg")) == 1 and "0.5 without translating" in page.text
    assert "<b>&amp;" in page.text


def test_a_run_without_rows(tmp_path):
    assert "No training step" in report(tmp_path, step=0, steps=0).text


def test_a_long_run_makes_a_small_page_that_keeps_its_spike(tmp_path):
    rows = [{"step": step, "train/loss": 1.0} for step in range(1, 100_001)]
    rows[54_321]["train/loss"] = 4.0
    report(tmp_path, rows=rows)
    assert (tmp_path / "report.html").stat().st_size < 25_000
    ((steps, values),) = [band.T for band in charts_in(tmp_path / "report.html")[0].bands]
    assert (values.min(), values.max()) == pytest.approx((1, 4))
    assert steps[values > 1.01] == pytest.approx([54_321], abs=400)


def test_values_that_are_not_finite_are_counted(tmp_path):
    rows = [{"step": 1, "a": 1.0, "b": math.nan}, {"step": 2, "a": math.nan, "b": math.inf}]
    text = report(tmp_path, rows=rows).text
    assert "1 of 2 values not finite" in text and "2 of 2 values not finite" in text


def test_points_lie_where_the_axes_say_whatever_the_users_style(tmp_path):
    points = [(20, 0.2), (60, 1), (100, 0.6)]
    rows = [{"step": step, "eval/top1": x, "train/loss": -x} for step, x in points]
    with matplotlib.rc_context({"text.usetex": True, "axes.xmargin": 1}):
        report(tmp_path, rows=rows)
    accuracy, loss = charts_in(tmp_path / "report.html")
    np.testing.assert_allclose(accuracy.lines, [points], atol=1e-4)
    np.testing.assert_allclose(loss.lines, [np.multiply(points, (1, -1))], atol=1e-4)
    assert (accuracy.labels[0], accuracy.labels[-1], accuracy.bands) == ("20%", "100%", [])


@pytest.mark.parametrize(
    "values", [[0], [5, 5], [-3, 2], [1e-12, 2e-12], [1, 1e38], [1, 1 + 1e-15], [9, 9.0001]]
)
@pytest.mark.parametrize("key", ["train/loss", "train/probe_accuracy"])
def test_any_range_fits_the_plot(tmp_path, key, values):
    report(tmp_path, rows=[{"step": step, key: value} for step, value in enumerate(values)])
    (chart,) = charts_in(tmp_path / "report.html")
    assert chart.fits and 2 <= len(set(chart.labels)) == len(chart.labels) <= 7
    assert chart.lines[0][:, 1] == pytest.approx(values, abs=1e-5 * (np.abs(values).max() or 1))


@pytest.mark.slow
def test_reporting_imports_nothing_heavy():
    script = """
import sys, framework.reports.run_page, framework.training.trackers.tracker
import framework.training.progress
from framework.config.tracker import TrackerSettings, check_tracker
check_tracker(TrackerSettings("wandb"))
check_tracker(TrackerSettings("tensorboard"))
print({"matplotlib", "sklearn", "wandb", "tensorboard", "torch", "tensorflow"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True) == "set()\n"
