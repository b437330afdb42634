"""The pages as Chromium shows them."""

import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from framework.commands.report import report
from framework.commands.settings import ReportSettings
from framework.evaluation.figures import Picture, Table
from framework.reports.run_page import write_report
from tests.audit.checks import Checked, save, scene
from tests.reports.comparison.folders import make_run

pytestmark = pytest.mark.slow
HOSTILE = "\"'><img src=x onerror=alert(1)><script>alert(2)<script> #?%é"


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium")
    quiet = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=quiet)


@pytest.fixture
def tab(browser):
    with browser.new_page(viewport={"width": 400, "height": 800}) as page:
        yield page


@pytest.fixture
def seen(tab):
    seen = SimpleNamespace(complaints=[], requests=[])
    for event in ("console", "pageerror", "dialog"):
        tab.on(event, lambda complaint: seen.complaints.append(complaint))
    tab.on("request", lambda request: seen.requests.append(request.url))
    return seen


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    root = tmp_path_factory.mktemp("pages")
    for rate, score in [(10, 0.09), (2, 0.8), (0.5, 0.1)]:
        make_run(root / "runs" / str(rate), f"optimizer.lr={rate}", score=score)
    odd = make_run(
        root / "runs" / HOSTILE,
        status="failed",
        error=HOSTILE,
        edit=lambda config: config["optimizer"].update(lr=HOSTILE),
    )
    figures = [
        Picture("views", HOSTILE, np.zeros((40, 1500, 3), np.uint8)),
        Table("decoded", HOSTILE, ["source", "output"], [[HOSTILE, "word " * 80]]),
    ]
    write_report(
        odd.path / "report.html",
        title=HOSTILE,
        result={"status": "failed", "step": 2, "error": HOSTILE},
        rows=[{"step": step, "train/loss": 1 / step} for step in (1, 2)],
        settings_yaml=HOSTILE,
        figures=[(2, figure) for figure in figures],
    )
    many = report(ReportSettings("report", str(root / "runs"), run_dir=str(root / "out")))
    for seed, name in enumerate([HOSTILE, "plain"]):
        save(scene(seed), root / "photos" / name / "a.png")
    checked = Checked(root / "check", "dataset=folder", f"dataset.path={root}/photos")
    folders = {"run": odd.path, "comparison": many, "check": checked.folder}
    return {kind: folder / "report.html" for kind, folder in folders.items()}


@pytest.mark.parametrize("kind", ["run", "comparison", "check"])
def test_a_page_is_quiet_offline_and_shows_text_as_text(tab, seen, pages, kind):
    tab.goto(pages[kind].as_uri())
    assert HOSTILE in tab.evaluate("[...document.querySelectorAll('td')].map(x => x.innerText)")
    assert tab.evaluate("[...document.images].every(image => image.naturalWidth)")
    assert tab.evaluate("document.documentElement.scrollWidth") <= 400
    assert seen.complaints == [] and seen.requests == [pages[kind].as_uri()]


def test_the_table_sorts_by_value_and_hides_curves(tab, seen, pages):
    def rates_after_clicking(heading):
        return tab.evaluate(
            f"""[...document.querySelectorAll('th button')]
                .find(button => button.textContent == '{heading}').click();
            [...document.querySelectorAll('tr[data-row]')].map(row => row.cells[2].innerText)"""
        )

    tab.goto(pages["comparison"].as_uri())
    assert rates_after_clicking("optimizer.lr") == ["0.5", "2", "10", HOSTILE]
    assert rates_after_clicking("eval/knn_top1") == ["10", "0.5", "2", HOSTILE]
    assert rates_after_clicking("eval/knn_top1") == ["2", "0.5", "10", HOSTILE]
    groups = "[...document.querySelectorAll('g[data-row]')]"
    strokes = tab.evaluate(f"{groups}.map(g => getComputedStyle(g.querySelector('path')).stroke)")
    assert len(set(strokes)) == 4 and "none" not in strokes
    shown = f"{groups}.filter(g => g.getBoundingClientRect().width)"
    tab.evaluate("document.querySelector('tr input').click()")
    assert sorted(tab.evaluate(f"{shown}.map(g => g.dataset.row)")) == ["1", "2", "3"]
    assert tab.evaluate("document.querySelector('a').href") == pages["run"].as_uri()
    assert seen.complaints == []
