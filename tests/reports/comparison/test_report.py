import csv
import logging
import math
import re
import shutil

import numpy as np
import pytest
from markdown_it import MarkdownIt

import framework
from framework.commands.report import report
from framework.commands.settings import ReportSettings
from framework.reports.comparison.sweeps import JobScore, compare_jobs, sweep_text
from tests import launching as commands
from tests.imports import telling_imports
from tests.reports.comparison.folders import make_run

pytestmark = pytest.mark.slow

COLD, WARM = "task.temperature=0.1", "task.temperature=0.5"
SCORES = {COLD: [0.61, 0.64, 0.7], WARM: [0.8, 0.83, 0.77]}
HOSTILE = '=SUM(A1)|<b>&amp;*x* _y_ [l](u) $5% #{a}~^\\ `q` --é"\x1b[31m\nnext'
SHOWN = HOSTILE.replace("\x1b", "\\x1b").replace("\n", "\\n")


@pytest.fixture
def runs(tmp_path):
    return tmp_path / "runs"


@pytest.fixture
def grid(runs):
    for name, scores in SCORES.items():
        for seed, score in enumerate(scores):
            make_run(runs / f"{name[-3:]}-{seed}", name, seed=seed, score=score)
    return runs


class Report:
    def __init__(self, runs, **settings):
        lines, logger = [], logging.getLogger("framework.commands.report")
        handler = logging.Handler()
        handler.emit = lambda record: lines.append(record.getMessage())
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)
        out = str(runs.parent / "out")
        try:
            self.folder = report(ReportSettings("report", str(runs), run_dir=out, **settings))
        finally:
            logger.removeHandler(handler)
        self.text = "\n".join(lines)
        self.rows, self.runs = self.csv("table.csv"), self.csv("runs.csv")

    def csv(self, name):
        with (self.folder / name).open(newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file))

    def column(self, key):
        return [row[key] for row in self.rows]

    @property
    def markdown(self):
        """The table's cells as a Markdown parser reads them; markup shows as its tag."""
        parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
        table, before = [], None
        for token in parser.parse((self.folder / "table.md").read_text("utf-8")):
            if token.type == "tr_open":
                table.append([])
            elif before in ("th_open", "td_open"):
                parts = [x.content if x.type == "text" else f"<{x.type}>" for x in token.children]
                table[-1].append(re.sub("<strong_(open|close)>", "", "".join(parts)))
            before = token.type
        return table


def test_the_command_ranks_over_seeds_without_an_engine(grid, tmp_path):
    command = telling_imports("report", "numba")
    before = {path: path.stat().st_mtime_ns for path in grid.rglob("*")}
    done = commands.run("runs=runs", cwd=tmp_path, command=command)
    assert done.stderr == ""
    assert re.search(r"^ +1 +0.5 +80.00% ± 3.00 .* 3\n +2 +0.1 +65.00% ± 4.58 ", done.stdout, re.M)
    names = {path.name for path in commands.folder_of(done).iterdir()}
    assert names >= {"report.html", "table.md", "table.tex", "table.csv", "runs.csv"}
    assert before == {path: path.stat().st_mtime_ns for path in grid.rglob("*")}


def test_the_statistics_are_numpys(grid):
    made = Report(grid)
    assert made.markdown[0] == ["#", "task.temperature", "eval/knn_top1", "train/loss", "n"]
    for row, name in zip(made.rows, (WARM, COLD), strict=True):
        assert float(row["eval/knn_top1 mean"]) == pytest.approx(np.mean(SCORES[name]), abs=1e-15)
        assert float(row["eval/knn_top1 std"]) == pytest.approx(np.std(SCORES[name], ddof=1))
        assert row["n"] == row["eval/knn_top1 n"] == "3"


def test_a_loss_ranks_lowest_first_unless_told_otherwise(grid):
    assert Report(grid, metric="train/loss").column("task.temperature") == ["0.5", "0.1"]
    flipped = Report(grid, metric="train/loss", direction="maximize", also=[])
    assert flipped.column("task.temperature") == ["0.1", "0.5"]
    assert flipped.markdown[0][2:] == ["train/loss", "n"]


def test_each_status_and_only_finished_runs_are_averaged(runs):
    statuses = ["finished", "running", "paused", "dead", "failed"]
    folders = [
        make_run(runs / name, seed=seed, status=name, score=0.9 if seed else 0.4, error=error)
        for seed, name in enumerate(statuses)
        for error in ["The loss is nan.\nTry less." if name == "failed" else None]
    ]
    made = Report(runs)
    assert {row["run"]: row["status"] for row in made.runs} == {name: name for name in statuses}
    assert made.column("eval/knn_top1 mean") == ["0.4"] and made.column("unfinished") == ["4"]
    assert re.search(r"failed +20 of 40 +failed +seed=4\n", made.text)
    assert "Failed: failed: The loss is nan.\n" in made.text
    folders[1].release()
    assert "1 paused, 2 dead" in Report(runs).text


def test_a_score_that_is_not_finite_ranks_last(grid):
    make_run(grid / "odd", WARM, seed=9, score=math.nan)
    assert [row[:3] for row in Report(grid).markdown[1:]] == [
        ["1", "0.1", "65.00% ± 4.58"],
        ["-", "0.5", "nan"],
    ]


def test_other_data_is_flagged_and_never_averaged_in(grid):
    make_run(grid / "more", WARM, seed=3, score=0.99, data=("more", "e"))
    make_run(grid / "easy", WARM, seed=4, score=0.98, data=("t", "easy"))
    made = Report(grid)
    assert [row[2] for row in made.markdown] == ["data", "C (!)", "B (!)", "A", "A"]
    assert made.column("n") == ["1", "1", "3", "3"]
    assert "B and A differ in their evaluation data, so their scores do not compare" in made.text
    assert "C and A differ in their training data." in made.text


def test_where_and_how_a_seed_ran_makes_no_other_row(runs):
    make_run(runs / "a", "dataset.path=here")
    make_run(runs / "b", "dataset.path=there", "hardware.devices=2", "log_every=3", seed=1)
    assert Report(runs).column("n") == ["2"]


def test_hardware_is_a_column_where_nothing_else_differs(runs):
    for devices in (1, 2):
        make_run(runs / str(devices), f"hardware.devices={devices}")
    assert Report(runs).column("hardware.devices") == ["1", "2"]


def test_a_repeated_seed_counts_once_and_the_newest_counts(runs):
    make_run(runs / "a", score=0.2)
    make_run(runs / "a", score=0.3, resume=False)
    (runs / "link").symlink_to(runs)
    made = Report(runs)
    assert made.column("eval/knn_top1 mean") == ["0.3"] and len(made.runs) == 2
    assert "same settings and seed: a." in made.text


def test_over_chooses_what_is_averaged(runs):
    for seed, engine in enumerate(commands.ENGINES):
        make_run(runs / engine, f"engine={engine}", seed=seed)
    assert Report(runs).column("engine") == list(commands.ENGINES)
    assert Report(runs, over=["seed", "engine"]).column("n") == ["2"]
    assert Report(runs, over=[]).column("seed") == ["0", "1"]


def test_rows_that_average_over_the_same_folds_compare(runs):
    for name, folds in ((COLD, "01"), (WARM, "01"), ("task.temperature=1", "0")):
        for fold in folds:
            split, data = f"dataset.eval_split=fold{fold}", ("t" + fold, "e" + fold)
            make_run(runs / f"{name[-1]}{len(folds)}-{fold}", name, split, data=data)
        if name == WARM:
            assert "(!)" not in Report(runs, over=["dataset.eval_split"]).text
    made = Report(runs, over=["dataset.eval_split"])
    assert sorted(row[2] for row in made.markdown[1:]) == ["A (!)", "A,B", "A,B"]


def test_a_shortcut_is_one_column(runs):
    for value in (0.25, 1.0):
        make_run(runs / str(value), "augmentation=simclr", f"augmentation.strength={value}")
    assert Report(runs).markdown[0][:3] == ["#", "augmentation.strength", "eval/knn_top1"]


def test_a_shortcut_that_reaches_the_views_is_one_column_too(runs):
    for value in (0.25, 1.0):
        make_run(runs / str(value), "augmentation=byol", f"augmentation.strength={value}")
    assert Report(runs).markdown[0][:3] == ["#", "augmentation.strength", "eval/knn_top1"]
    make_run(runs / "alike", "augmentation=simclr")
    assert set(Report(runs).column("augmentation.views")) == {"1 image+1 image", ""}


def test_what_a_choice_brings_is_folded_but_kept_in_the_csv(runs):
    make_run(runs / "a", "model=resnet50_sk", "optimizer=lars")
    make_run(runs / "b")
    made = Report(runs)
    assert made.markdown[0][:4] == ["#", "model.name", "optimizer.name", "eval/knn_top1"]
    assert made.column("model.depth") == ["50", "10"] and "model.depth" in made.text


def test_a_field_that_an_older_run_lacks_is_no_difference(runs):
    make_run(runs / "old", edit=lambda config: config["optimizer"].pop("step_factor"))
    make_run(runs / "new", seed=1)
    assert Report(runs).column("n") == ["2"]
    make_run(runs / "option", seed=2, edit=lambda c: c["dataset"]["options"].update(band=1))
    assert sorted(Report(runs).column("n")) == ["1", "2"]


def test_each_recipe_has_its_own_table_and_smoke_runs_are_in_none(grid):
    make_run(grid / "c", recipe="classify", metric="eval/top1", score=0.25)
    make_run(grid / "smoke", "debug=true", score=0.99)
    made = Report(grid, metric="eval/top1")
    assert made.column("recipe") == ["classify", "simclr", "simclr"]
    assert made.column("eval/top1 mean") == ["0.25", "", ""]
    assert "Ranked by eval/knn_top1" in made.text and "leave out 1 made with debug" in made.text


def test_a_pattern_and_a_single_run(grid):
    assert Report(grid / "0.1-*").column("n") == ["3"]
    shutil.rmtree(grid / "out")
    assert [row["run"] for row in Report(grid / "0.5-1").runs] == ["0.5-1"]


@pytest.mark.parametrize("name", ["run.json", "result.json", "config.yaml"])
@pytest.mark.parametrize("content", [b"", b"[1", b"[]x", b"\xff\xfe\xfd", b"7"])
def test_a_damaged_run_is_named_and_the_rest_are_reported(runs, name, content):
    make_run(runs / "good")
    (make_run(runs / "bad", seed=1).path / name).write_bytes(content)
    made = Report(runs)
    assert f"Skipped bad: its {name}" in made.text and made.column("n") == ["1"]


def test_mistakes_name_the_setting(grid, tmp_path):
    (tmp_path / "empty").mkdir()
    for place, settings, words in [
        (tmp_path / "absent", {}, "runs=.*absent"),
        (tmp_path / "empty", {}, "empty"),
        (grid, {"metric": "knn_top1"}, "(?s)^metric.* knn_top1.* eval/knn_top1"),
        (grid, {"over": ["sead"]}, "(?s)^over.*sead.* seed"),
    ]:
        with pytest.raises(framework.UserError, match=words):
            Report(place, **settings)
    with pytest.raises(framework.UserError, match="run_dir"):
        report(ReportSettings("report", str(grid), run_dir=str(grid / "0.1-0")))


def test_users_text_stays_text(runs):
    make_run(runs / "@a", edit=lambda config: config["dataset"].update(name=HOSTILE), score=0.9)
    make_run(runs / "b", status="failed", error="-1+2")
    made = Report(runs)
    assert made.column("dataset.name")[0] == f"'{HOSTILE}"
    assert [(row["run"], row["error"]) for row in made.runs] == [("'@a", ""), ("b", "'-1+2")]
    assert made.markdown[1][1] == SHOWN
    assert SHOWN in made.text and "\x1b" not in made.text
    latex = re.sub(" +", " ", (made.folder / "table.tex").read_text("utf-8"))
    assert re.findall(r"\\(\w+rule|hline)", latex) == ["toprule", "midrule", "bottomrule"]
    assert (
        r" =SUM(A1)\textbar{}\textless{}b\textgreater{}\&amp;*x* \_y\_ [l](u) \$5\% \#\{a\}"
        r"\textasciitilde{}\textasciicircum{}\textbackslash{} \textasciigrave{}q\textasciigrave{} "
        r'-{}-é\texttt{"}\textbackslash{}x1b[31m\textbackslash{}nnext & 90.00\% & '
    ) in latex


def test_a_sweeps_table_has_rows_for_jobs_without_a_folder(grid):
    outcomes = [
        JobScore({"task.temperature": value, "seed": str(seed)}, grid / f"{value}-{seed}")
        for value in ("0.1", "0.5")
        for seed in (0, 1, 1)
    ]
    outcomes.append(JobScore({"task.temperature": "0.5", "seed": "7"}, error="Killed.\nRepeat."))
    outcomes.append(JobScore({"task.temperature": "9", "seed": "0"}, error="No memory."))
    lines = sweep_text(compare_jobs(outcomes, "eval/knn_top1", "minimize")).splitlines()
    cells = [re.split(r"\s{2,}", line.strip()) for line in lines[2:5]]
    assert [row[:3] + row[-2:] for row in cells] == [
        ["1", "0.1", "62.50% ± 2.12", "2", "2 finished"],
        ["2", "0.5", "81.50% ± 2.12", "2 (!)", "2 finished, 1 failed"],
        ["-", "9", "-", "0", "1 failed"],
    ]
    assert lines[-2] == "Failed: task.temperature=0.5 seed=7: Killed."
    assert "1 failed" in sweep_text(compare_jobs(outcomes[-1:]))
