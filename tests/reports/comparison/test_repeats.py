"""Which runs a report averages, and which way it ranks them."""

import json
import math

import numpy as np
import pytest

import framework
from framework.data.split_record import write_record
from framework.files import write_json
from tests.reports.comparison.folders import make_run
from tests.reports.comparison.test_report import COLD, WARM, Report

pytestmark = pytest.mark.slow

MSE = {"metric": "eval/mse"}


@pytest.fixture
def runs(tmp_path):
    return tmp_path / "runs"


def make_folds(runs, point, scores, whole=0, seed=0):
    """`scores` are by fold. `whole` stands for the examples that the folds were cut from."""
    for fold, score in scores.items():
        data = f"t{whole}{fold}", f"e{whole}{fold}"
        path, folds = runs / f"{point[-3:]}-{whole}{fold}{seed}", f"dataset.fold={fold}"
        make_run(path, point, "dataset.folds=3", folds, score=score, data=data, seed=seed)
        write_record(path, {"whole": np.arange(whole, whole + 9, dtype=np.uint64)})


def make_coded(path, seed, score, changes=(), tandem="1", **digests):
    make_run(path, seed=seed, score=score)
    files = {name: {"path": f"{name}.py", "digest": x} for name, x in digests.items()}
    write_json(path / "code.json", {"format": 1, "changes": changes, "files": files})
    write_json(path / "environment.json", {"time": f"2026-01-0{seed + 1}", "code": tandem})


def test_folds_and_seeds_are_averaged_and_are_one_set_of_data(runs):
    scores = np.array([[0.5, 0.6, 0.8], [0.4, 0.7, 0.9]])
    for seed, own in enumerate(scores.tolist()):
        make_folds(runs, WARM, dict(enumerate(own)), seed=seed)
    make_folds(runs, COLD, {0: 0.1, 1: 0.2, 2: 0.3})
    made = Report(runs)
    assert made.markdown[0] == ["#", "task.temperature", "eval/knn_top1", "train/loss", "n"]
    assert made.column("n") == ["6", "3"] and "(!)" not in made.text
    assert float(made.rows[0]["eval/knn_top1 mean"]) == pytest.approx(scores.mean())
    assert float(made.rows[0]["eval/knn_top1 std"]) == pytest.approx(scores.std(ddof=1))
    assert len(Report(runs, over=["seed"]).rows) == 6


def test_folds_of_other_data_are_not_averaged_in(runs):
    make_folds(runs, WARM, {0: 0.5, 1: 0.7})
    make_folds(runs, WARM, {2: 0.1}, whole=1)
    made = Report(runs)
    assert made.column("eval/knn_top1 mean") == ["0.6", "0.1"] and made.column("data") == ["A", "B"]


def test_a_row_that_lacks_the_hard_fold_does_not_win(runs):
    make_folds(runs, WARM, {0: 0.9, 1: 0.9, 2: 0.3})
    make_folds(runs, COLD, {0: 0.8, 1: 0.8})
    assert [(row[1], row[-1]) for row in Report(runs).markdown[1:]] == [
        ("0.5", "3"),
        ("0.1", "2 (!)"),
    ]


def test_nor_does_a_row_in_which_a_seed_failed(runs):
    make_run(runs / "a", COLD, score=0.9)
    make_run(runs / "b", COLD, seed=1, status="failed")
    make_run(runs / "c", WARM, score=0.5)
    assert [(row[1], row[-2]) for row in Report(runs).markdown[1:]] == [
        ("0.5", "1"),
        ("0.1", "1 (!)"),
    ]


def test_scores_of_the_test_split_are_ranked_only_on_request(runs):
    def ranks(**settings):
        return [(row[0], row[1]) for row in Report(runs, **settings).markdown[1:]]

    for name, point, score in (("a", COLD, 0.6), ("b", WARM, 0.9)):
        make_run(runs / name, point, score=score).update(eval_split="test")
    assert ranks() == [("-", "0.1"), ("-", "0.5")]
    assert ranks(metric="eval/knn_top1") == [("1", "0.5"), ("2", "0.1")]
    make_run(runs / "c", "task.temperature=1", score=0.1).update(eval_split="validation")
    assert ranks() == [("1", "1"), ("-", "0.1"), ("-", "0.5")]


def test_seeds_of_other_code_are_not_averaged_in(runs):
    make_coded(runs / "a", 0, 0.8, my_net="old")
    make_coded(runs / "b", 1, 0.6, my_net="old", my_tracker="any")
    make_coded(runs / "c", 2, 0.3, my_net="new")
    make_coded(runs / "d", 3, 0.2, my_net="new", changes=[{"step": 9, "files": ["my_net.py"]}])
    make_coded(runs / "e", 4, 0.1, my_net="new", tandem="2")
    made = Report(runs)
    assert made.column("eval/knn_top1 mean") == ["0.7", "0.3", "0.2", "0.1"]
    assert made.column("code") == ["1", "2", "3", "4"] and "my_net" in made.text


def test_a_users_metric_ranks_only_in_a_declared_direction(runs):
    for point, score in ((COLD, 4.0), (WARM, 9.0)):
        make_run(runs / point, point, "sweep.metric=eval/mse", score=score, **MSE)
    with pytest.raises(framework.UserError, match="direction"):
        Report(runs, **MSE)
    assert "Ranked by train/loss" in Report(runs).text
    assert Report(runs, direction="minimize").column("eval/mse mean") == ["4.0", "9.0"]


@pytest.mark.parametrize(
    "declaration", ["+task.metrics={eval/mse:minimize}", "sweep.direction=minimize"]
)
def test_the_runs_declaration_decides_the_order(runs, declaration):
    make_run(runs / "a", COLD, score=9.0, **MSE)
    make_run(runs / "b", WARM, "sweep.metric=eval/mse", declaration, score=4.0, **MSE)
    made = Report(runs, **MSE)
    assert made.markdown[0][:3] == ["#", "task.temperature", "eval/mse"]
    assert made.column("eval/mse mean") == ["4.0", "9.0"]
    assert [row[2] for row in made.markdown[1:]] == ["4", "9"]


def test_a_nan_that_an_older_release_wrote_reads_and_never_wins(runs):
    make_run(runs / "plain", COLD, score=0.1)
    path = make_run(runs / "odd", WARM).path / "result.json"
    record = json.loads(path.read_text())
    path.write_text(json.dumps(record | {"metrics": {"eval/knn_top1": math.nan}}))
    assert [row[:3] for row in Report(runs).markdown[1:]] == [
        ["1", "0.1", "10.00%"],
        ["-", "0.5", "nan"],
    ]
