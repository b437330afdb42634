"""Does pretraining help with a tenth of the labels? The table that answers it."""

import re
import shutil
import subprocess

import pytest
from scipy.stats import ttest_ind

import framework
from framework.reports.comparison.sweeps import JobScore, compare_jobs, sweep_text
from tests.reports.comparison.folders import make_run
from tests.reports.comparison.test_report import HOSTILE, Report

START = "/project/outputs/simclr/encoder"
SCORES = {
    (None, 0.1): [0.50, 0.52, 0.51],
    (START, 0.1): [0.70, 0.73, 0.71],
    (None, 1.0): [0.90, 0.94, 0.92],
    (START, 1.0): [0.95, 0.91, 0.93],
}
NAMES = ["From scratch: init_from=null", "SimCLR: init_from=simclr/encoder"]
FRACTION = "task.label_fraction"


def arm(path, start, fraction, **options):
    def edit(config):
        config["task"]["label_fraction"], config["init_from"] = fraction, start
        if start:
            crop = {"_target_": "x.CenterCrop", "fraction": 0.875}
            config["augmentation"]["eval"] = [crop, {"_target_": "x.Normalize", "mean": 0.5}]

    options.setdefault("data", (f"t{fraction}", "e"))
    return make_run(path, recipe="classify", metric="eval/top1", edit=edit, **options).path


@pytest.fixture
def runs(tmp_path):
    for place, (setting, scores) in enumerate(SCORES.items()):
        for seed, score in enumerate(scores):
            arm(tmp_path / f"runs/{place}-{seed}", *setting, seed=seed, score=score)
    return tmp_path / "runs"


def latex(report):
    lines = (report.folder / "table.tex").read_text("utf-8").splitlines()
    return [re.split(r"\s*&\s*", x.strip(" \\")) for x in lines if x.endswith("\\\\")]


def test_methods_by_share_of_labels_with_only_the_supported_lead_in_bold(runs):
    made = Report(runs, names=NAMES, columns=FRACTION)
    assert latex(made) == [
        ["", r"\multicolumn{2}{c}{Share of labels}"],
        ["", "0.1", "1"],
        ["From scratch", r"51.00\% $\pm$ 1.00", r"92.00\% $\pm$ 2.00"],
        ["SimCLR", r"\textbf{71.33\% $\pm$ 1.53}", r"93.00\% $\pm$ 2.00"],
    ]
    assert made.markdown[2] == ["SimCLR", "71.33% ± 1.53", "93.00% ± 2.00"]
    assert re.search(r"With init_from.*eval\.CenterCrop, .*eval\.Normalize", made.text)


def test_a_lead_among_rows_of_one_data_is_not_credited_to_the_first_row(runs):
    made = Report(runs)
    assert "supports the lead of row 3 among those of data A." in made.text
    assert ["textbf" in row[2] for row in latex(made)[1:]] == [False, False, True, False]
    assert ["(!)" in row[2] for row in latex(made)[1:]] == [True, True, False, False]


def test_no_setting_that_differs_is_hidden(tmp_path):
    for place, size in enumerate((8, 16)):
        make_run(tmp_path / f"runs/{place}", f"image_size={size}", f"batch_size={size}")
    assert latex(Report(tmp_path / "runs"))[0][:2] == ["Batch size", "Image size"]
    named = Report(tmp_path / "runs", names=["Small: image_size=8", "Large: image_size=16"])
    assert "also differ in: batch_size." in named.text


def test_unasked_it_has_titles_and_the_ends_of_paths(runs):
    header, first, *_, last = latex(Report(runs))
    assert header == ["Starting weights", "Share of labels", "Top-1 accuracy", "Training loss"]
    assert (first[:2], last[:2]) == (["encoder", "1"], ["none", "0.1"])


@pytest.mark.slow
@pytest.mark.parametrize("gap", [0.01, 0.04, 0.08, 0.2])
def test_bold_follows_welchs_test(tmp_path, gap):
    arms = {None: [0.50, 0.53, 0.48], START: [0.51 + gap, 0.50 + gap, 0.49 + gap, 0.5 + gap]}
    for place, (start, scores) in enumerate(arms.items()):
        for seed, score in enumerate(scores):
            arm(tmp_path / f"runs/{place}-{seed}", start, 1.0, seed=seed, score=score)
    supported = ttest_ind(*arms.values(), equal_var=False).pvalue < 0.05
    assert supported == (gap >= 0.08)
    made = Report(tmp_path / "runs", also=[])
    assert ("textbf" in latex(made)[1][1]) == supported
    assert ("**" in (made.folder / "table.md").read_text("utf-8")) == supported


@pytest.mark.parametrize("scores", [[0.9], [0.9, 0.9]])
def test_seeds_that_show_no_noise_support_no_lead(tmp_path, scores):
    for seed, score in enumerate(scores):
        arm(tmp_path / f"runs/a{seed}", None, 1.0, seed=seed, score=score - 0.5)
        arm(tmp_path / f"runs/b{seed}", START, 1.0, seed=seed, score=score)
    assert "textbf" not in str(latex(Report(tmp_path / "runs")))


def test_a_missing_cell_other_data_and_an_unnamed_row_show(runs):
    for folder in runs.glob("2-*"):
        shutil.rmtree(folder)
    arm(runs / "other", "/x/byol", 0.1, score=0.99, data=("t", "easy"))
    assert Report(runs, names=NAMES, columns=FRACTION).markdown[1:] == [
        ["From scratch", "51.00% ± 1.00 (n=3)", "-"],
        ["SimCLR", "71.33% ± 1.53 (n=3)", "93.00% ± 2.00 (n=3)"],
        ["Starting weights: byol", "99.00% (n=1) (!)", "-"],
    ]


def test_mistakes_name_the_cause(runs):
    for settings, words in [
        ({"names": NAMES}, f"fits several rows.* {FRACTION}"),
        ({"names": ["SimCLR"]}, "names=SimCLR"),
        ({"names": ["A: init_from=other"]}, "(?s)A fits no row.*init_from=null"),
        ({"names": ["A: init_form=null"]}, "(?s)init_form.*init_from"),
        ({"columns": "label_fraction"}, f"(?s)^columns.*{FRACTION}"),
        ({"columns": "seed"}, "columns=seed"),
        ({"names": ["A: seed=0"]}, "names=seed"),
    ]:
        with pytest.raises(framework.UserError, match=words):
            Report(runs, **settings)


def test_a_sweep_says_what_differs_besides_what_it_swept(runs):
    def text(key, *places):
        jobs = [JobScore({key: str(x), "seed": "0"}, runs / f"{x}-0") for x in places]
        return sweep_text(compare_jobs(jobs))

    assert re.search(r"Besides .*eval\.CenterCrop, .*eval\.Normalize", text("init_from", 0, 1))
    assert "Besides" not in text(FRACTION, 0, 2)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex, with booktabs")
@pytest.mark.parametrize("columns", [None, FRACTION])
def test_the_latex_compiles(runs, columns):
    odd = HOSTILE.replace("\n", " ")
    names = [
        f"[1] {odd}: init_from=null {FRACTION}=0.1",
        f"*R² τ=λΔ x: init_from=null {FRACTION}=1",
    ]
    folder = Report(runs, names=names, columns=columns).folder
    paper = (
        r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{table}\end{document}"
    )
    (folder / "paper.tex").write_text(paper)
    command = "pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"
    done = subprocess.run(command, cwd=folder, capture_output=True, errors="replace")
    assert done.returncode == 0, done.stdout
    assert (folder / "paper.pdf").read_bytes().startswith(b"%PDF")
