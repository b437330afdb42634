import json
import math

import pytest

import framework
from framework.cli.sweeps.goal import Goal
from framework.cli.sweeps.job import JobOutcome
from framework.cli.sweeps.ranking import last_line, rank, winners
from framework.reports.comparison.runs import read_run
from framework.runs.folder import Result, SweepJob
from tests.launching import result
from tests.reports.comparison.folders import make_run

ACCURACY = Goal("eval/knn_top1", "maximize")


def outcome(folder, swept, **options):
    path = make_run(folder / "-".join(swept.values()), **options).path
    run = read_run(path, "")
    return JobOutcome(SweepJob("", swept, False), 0, Result(path, run.status, 0, run.metrics))


def grid(folder, scores, inner="seed", **options):
    return [
        outcome(folder, {"epochs": point, inner: str(place)}, score=score, **options)
        for point, own in scores.items()
        for place, score in enumerate(own)
    ]


@pytest.mark.parametrize(
    ("metric", "best"), [("train/loss", 2), ("eval/typo", 1), (None, 1), ("auto", 0)]
)
def test_the_last_line_is_the_best_job_also_where_no_job_has_the_metric(tmp_path, metric, best):
    outcomes = [
        outcome(tmp_path, {"epochs": str(place)}, score=score, loss=loss)
        for place, (score, loss) in enumerate([(0.5, 2), (0.9, 3), (0.7, 1), (0.6, 4)])
    ]
    assert last_line(rank(outcomes, Goal(metric, "minimize"))) == tmp_path / str(best)


def test_the_best_mean_wins_and_not_the_luckiest_seed(tmp_path):
    comparison = rank(grid(tmp_path, {"lucky": [0.1, 0.9], "steady": [0.7, 0.8]}), ACCURACY)
    assert [row.settings for row in winners(comparison)] == [{"epochs": "steady"}]
    assert last_line(comparison) == tmp_path / "steady-1"


@pytest.mark.parametrize("direction", ["maximize", "minimize"])
@pytest.mark.parametrize("status", ["finished", "failed"])
def test_a_row_with_a_nan_never_wins(tmp_path, direction, status):
    best = 1.0 if direction == "maximize" else 0.0
    outcomes = grid(tmp_path, {"odd": [best], "plain": [0.5, 0.6]})
    outcomes.append(
        outcome(tmp_path, {"epochs": "odd", "seed": "1"}, score=math.nan, status=status)
    )
    comparison = rank(outcomes, ACCURACY._replace(direction=direction))
    assert comparison.ranks == [1, None] and comparison.rows[0].settings == {"epochs": "plain"}


@pytest.mark.parametrize("inner", ["seed", "dataset.fold"])
@pytest.mark.parametrize("has_folder", [True, False])
def test_a_row_does_not_win_on_the_jobs_that_survived(tmp_path, inner, has_folder):
    outcomes = grid(tmp_path, {"unstable": [0.9, 0.9], "steady": [0.7, 0.8, 0.6]}, inner)
    swept = {"epochs": "unstable", inner: "2"}
    if has_folder:  # a loss that is not finite ends a run before it has any score
        outcomes.append(outcome(tmp_path, swept, status="failed", metric="train/accuracy"))
    else:
        outcomes.append(JobOutcome(SweepJob("", swept, False), 1, error="Out of memory."))
    comparison = rank(outcomes, ACCURACY)
    assert [row.settings for row in winners(comparison)] == [{"epochs": "steady"}]
    assert last_line(comparison) == tmp_path / "steady-1"


def test_each_dataset_has_a_winner_of_its_own(tmp_path):
    outcomes = grid(tmp_path, {"a": [0.9, 0.2], "b": [0.8, 0.3]}, inner="dataset")
    assert [row.runs[0].folder.name for row in winners(rank(outcomes, ACCURACY))] == ["a-0", "b-1"]


def test_scores_on_the_test_split_choose_nothing(tmp_path):
    comparison = rank(grid(tmp_path, {"a": [0.5], "b": [0.9], "c": [0.7]}), ACCURACY, on_test=True)
    assert [row.settings["epochs"] for row in comparison.rows] == ["a", "b", "c"]
    assert winners(comparison) == [] and last_line(comparison) == tmp_path / "c-0"


def test_the_cycle_error_ranks_only_on_request(tmp_path):
    assert framework.compose("cyclegan", ["dataset=horse2zebra"]).sweep.metric == "auto"
    key = "eval/cycle_error_a"
    outcomes = grid(tmp_path, {"translates": [0.1], "copies": [0.0]}, metric=key)
    assert winners(rank(outcomes, Goal(None, None))) == []
    assert last_line(rank(outcomes, Goal(key, "minimize"))) == tmp_path / "copies-0"


def test_unpaired_translators_rank_by_kid(tmp_path):
    outcomes = grid(tmp_path, {"copies": [0.9], "translates": [0.1]}, metric="eval/kid_a2b")
    for each, error in zip(outcomes, (0.0, 0.2), strict=True):
        record = result(each.result.folder)
        record["metrics"]["eval/cycle_error_a"] = error
        (each.result.folder / "result.json").write_text(json.dumps(record))
    assert last_line(rank(outcomes, Goal("auto", None))) == tmp_path / "translates-0"


@pytest.mark.parametrize(
    ("metrics", "score"),
    [
        ({"eval/top5": 0.9, "eval/top1": 0.4, "test/top1": 0.7}, 0.4),
        ({"eval/perplexity": 3.0}, -3.0),
        ({"train/loss": 1.0, "select/top1": 0.5}, None),
    ],
)
def test_a_search_by_auto_maximises_how_good_the_headline_is(tmp_path, metrics, score):
    goal = Goal("auto", None).directed({})
    job = JobOutcome(SweepJob("", {}, False), 0, Result(tmp_path, "finished", 1, metrics))
    assert (goal.search_direction, goal.score(job)) == ("maximize", score)
