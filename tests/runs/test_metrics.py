import json
import math
import tracemalloc

import pytest

from framework.reports.comparison.overlays import overlays
from framework.reports.comparison.runs import Run
from framework.reports.comparison.table import Row
from framework.reports.run_page import write_report
from framework.runs.metrics import MetricsLog, read_rows

ROWS, KEYS = 20_000, ("train/loss", "train/accuracy")


def test_the_log_is_strict_json_and_an_older_one_with_nan_still_reads(tmp_path):
    path = tmp_path / "metrics.jsonl"
    path.write_text('{"step": 1, "a": NaN, "b": 0.5}\n')
    assert math.isnan(next(read_rows(tmp_path))["a"])
    MetricsLog(tmp_path, 1).add(2, {"a": math.inf, "b": math.nan})
    assert [json.loads(line) for line in path.read_text().splitlines()] == [
        {"step": 1, "a": None, "b": 0.5},
        {"step": 2, "a": None, "b": None},
    ]
    assert all(map(math.isnan, MetricsLog(tmp_path, 2).latest.values()))


def resume(folder):
    MetricsLog(folder, ROWS)


def draw_page(folder):
    result, rows = {"status": "finished", "step": ROWS}, read_rows(folder)
    write_report(folder / "page", title="", result=result, rows=rows, settings_yaml="", figures=[])


def overlay_four_seeds(folder):
    overlays([Row({}, [Run("", "finished", {}, folder) for _ in range(4)], "A")], [""])


@pytest.mark.exhaustive
@pytest.mark.slow
@pytest.mark.parametrize("work", [resume, draw_page, overlay_four_seeds])
def test_a_long_log_takes_little_more_memory_than_its_numbers(tmp_path, work):
    def peak(count):
        rows = ({"step": step} | dict.fromkeys(KEYS, 1 / step) for step in range(1, count + 1))
        (tmp_path / "metrics.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        tracemalloc.start()
        try:
            work(tmp_path)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(200)  # which imports Matplotlib
    assert peak(ROWS) - peak(200) < 2 * 8 * (1 + len(KEYS)) * ROWS
