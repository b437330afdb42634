"""What reaches a W&B server: from the real `wandb agent`, and from a run that began offline."""

import os
import sys
from pathlib import Path

import pytest
import yaml

from tests.launching import ROOT, TINY, result, run, series
from tests.wandb_server import serving

pytestmark = [pytest.mark.slow, pytest.mark.exhaustive]

SHORT = (*TINY, "steps=4")


@pytest.fixture
def service():
    with serving() as service:
        yield service


def losses(rows):
    return [(row["step"], row["train/loss"]) for row in rows if "train/loss" in row]


def test_rows_that_were_recorded_offline_are_uploaded_once_there_is_a_login(tmp_path, service):
    def launch(env, *settings):
        # With a head, so short a run warns of collapse in a table, which this service cannot store.
        command = (*SHORT, "task.head.mode=none", "run_dir=run", "tracker=wandb", *settings)
        return run(*command, cwd=tmp_path, env=env, warm="lightning").stdout

    online = service.environment(tmp_path)
    launch(online, "stop_after=2")
    launch(online | {"WANDB_API_KEY": ""})
    (rows,) = service.history.values()
    assert [step for step, _ in losses(rows)] == [1, 2]
    assert "was sent" in launch(online)
    assert "was sent" not in launch(online)
    (rows,) = service.history.values()
    assert losses(rows) == list(series(tmp_path / "run").items())


@pytest.mark.exhaustive
def test_an_agents_runs_report_their_metric_even_for_a_repeated_point(tmp_path, service):
    point = {"optimizer.lr": 2e-05, "task": {"temperature": 0.25}, "init_from": None}
    point |= {"tracker.tags": ["a b", "c,d"], "run_dir": "a (first) run"}
    service.sweep = {"command": ["${env}", "${interpreter}", "${program}", *SHORT, "${args}"]}
    order = {"type": "run", "program": str(ROOT / "recipes/simclr.py")}
    order["args"] = {key: {"value": value} for key, value in point.items()}
    service.commands = [order | {"run_id": name} for name in ("first", "again")]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    agent = (sys.executable, "-m", "wandb", "agent", "--count=2", "team/search/abc")
    done = run(command=agent, cwd=tmp_path, env=service.environment(tmp_path) | {"PATH": path})

    folder = tmp_path / point["run_dir"]
    assert folder.exists(), done.stderr
    settings = yaml.safe_load((folder / "config.yaml").read_text())
    assert (settings["optimizer"]["lr"], settings["task"]["temperature"]) == (2e-05, 0.25)
    assert (settings["init_from"], settings["tracker"]["tags"]) == (None, ["a b", "c,d"])
    assert done.stdout.count("nothing was trained") == 1
    assert service.runs.keys() == {"first", "again"}
    for name, started in service.runs.items():
        assert (started["project"], started["sweep"]) == ("search", "abc")
        assert losses(service.history[name]) == list(series(folder).items())
        assert service.summary[name]["eval/knn_top1"] == result(folder)["metrics"]["eval/knn_top1"]
