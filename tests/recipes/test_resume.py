"""Kill it, repeat the command, lose nothing: real processes and real signals, on each engine."""

import json
import re
import signal
import sys

import pytest

from tests.faults import survive
from tests.launching import (
    ENGINES,
    TINY,
    assert_same_bits,
    finish,
    folder_of,
    result,
    run,
    series,
    start,
    wait_for_step,
)
from tests.recipes import many_runs
from tests.recipes.cases import all_cases
from tests.recipes.method_cases import with_methods
from tests.wandb_files import read_run

pytestmark = pytest.mark.slow

STEPS, EVERY = 150, 7  # an epoch is 8 1/3 steps, so checkpoints fall inside epochs
LIBRARY = {"lightning": "torch", "tensorflow": "tensorflow"}


@pytest.fixture(scope="module", params=ENGINES)
def engine(request):
    return request.param


@pytest.fixture(scope="module")
def command(engine):
    return (*TINY, f"engine={engine}", f"steps={STEPS}", f"checkpoint_every={EVERY}")


@pytest.fixture(scope="module")
def unbroken(command, tmp_path_factory):
    cwd = tmp_path_factory.mktemp("unbroken")
    return run(*command, "loader.threads=1", cwd=cwd, env={"PYTHONPROFILEIMPORTTIME": "1"})


@pytest.mark.typical("lightning")
def test_a_run_leaves_its_files_and_no_folder_of_hydras(unbroken):
    folder = folder_of(unbroken)
    assert re.fullmatch(r"digits-resnet10_quarter-[0-9a-f]{8}", folder.name)
    cwd = folder.parents[2]
    assert [path for path in cwd.iterdir() if not path.name.startswith("launch-")] == [
        cwd / "outputs"
    ]
    assert list((cwd / "outputs").glob("*/*")) == [cwd / "outputs" / "simclr" / folder.name]
    files = {"config.yaml", "environment.json", "metrics.jsonl", "weights.safetensors"}
    assert files <= {path.name for path in folder.iterdir()}
    assert len(list((folder / "checkpoints").iterdir())) == 5
    assert (folder / "report.html").read_text().count("data:image/") >= 3
    assert f"Report: {folder / 'report.html'}" in unbroken.stdout
    assert "evaluating on validation[:20]" in unbroken.stdout
    assert re.search(r"img/s, \S+ left, data wait \d+%", unbroken.stderr)
    record = result(folder)
    assert (record["format"], record["status"], record["step"]) == (1, "finished", STEPS)
    assert list(series(folder)) == list(range(1, STEPS + 1))
    assert list(series(folder, "eval/knn_top1_untrained")) == [0]


@pytest.mark.typical("lightning")
def test_a_run_imports_only_its_own_engine(unbroken, engine):
    imported = set(re.findall(r"^import time:.*\| +(\w+)", unbroken.stderr, re.MULTILINE))
    assert imported & set(LIBRARY.values()) == {LIBRARY[engine]}


@pytest.mark.typical("lightning")
def test_a_finished_run_is_only_shown_again(unbroken, command):
    folder = folder_of(unbroken)
    before = {path: path.stat().st_mtime_ns for path in folder.rglob("*")}
    again = run(*command, cwd=folder.parents[2], env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert folder_of(again) == folder
    assert "nothing was trained" in again.stdout and "resume=false" in again.stdout
    assert "eval/knn_top1" in again.stdout
    assert not re.search(r"\| +(torch|tensorflow)$", again.stderr, re.MULTILINE)
    assert {path: path.stat().st_mtime_ns for path in folder.rglob("*")} == before


@pytest.mark.typical(
    "lightning-simclr", "lightning-cyclegan", "lightning-seq2seq", "tensorflow-classify"
)
@pytest.mark.parametrize("case", with_methods(), ids=str)
def test_every_recipe_resumes_bit_for_bit_after_sigkill_during_a_save(case, engine, tmp_path):
    command = [case.recipe, *case.tiny, *case.stateful, f"engine={engine}", "steps=24"]
    command.append(f"checkpoint_every={EVERY}")
    killer = (sys.executable, "-m", "tests.recipes.killed", str(3 * EVERY))
    options = {"cwd": tmp_path, "warm": engine}
    run(*command, "run_dir=killed", command=killer, status=-signal.SIGKILL, **options)
    folder = tmp_path / "killed"
    assert (result(folder)["step"], max(series(folder))) == (2 * EVERY, 3 * EVERY)
    assert len(list(folder.rglob("*.partial"))) == 1
    both = [[*command, f"run_dir={name}"] for name in ("killed", "unbroken")]
    run(command=many_runs.command(both), **options)
    assert json.loads((folder / "environment.json").read_text())["resumes"][0]["step"] == 2 * EVERY
    assert_same_bits(folder, tmp_path / "unbroken")
    assert not list(folder.rglob("*.partial"))


def choosing_runs():
    """The loop is shared, so one recipe shows what an engine adds to it."""
    for case in (case for case in all_cases() if not case.name):
        for engine in ENGINES:
            rare = bool(case.name) or (engine == "tensorflow" and case.recipe != "classify")
            marks = [pytest.mark.exhaustive] * rare
            yield pytest.param(case, engine, marks=marks, id=f"{case}-{engine}")


@pytest.mark.typical("classify-lightning")
@pytest.mark.parametrize(("case", "chosen_engine"), [*choosing_runs()])
def test_the_best_step_and_patience_survive_sigkill(case, chosen_engine, tmp_path):
    command = [case.recipe, *case.tiny, *case.stateful, f"engine={chosen_engine}", "steps=24"]
    command += ["dataset.eval_split='validation[:9]'", "patience=4", "eval_every=3"]
    command += [f"checkpoint_every={EVERY}", "keep_checkpoints=1"]
    killer = (sys.executable, "-m", "tests.recipes.killed", str(2 * EVERY))
    options = {"cwd": tmp_path, "warm": chosen_engine}
    run(*command, "run_dir=killed", command=killer, status=-signal.SIGKILL, **options)
    both = [[*command, f"run_dir={name}"] for name in ("killed", "unbroken")]
    assert result(tmp_path / "killed")["best_step"]
    run(command=many_runs.command(both), **options)
    assert_same_bits(tmp_path / "killed", tmp_path / "unbroken")
    record = result(tmp_path / "killed")
    key, best = record["best_metric"], record["best_step"]
    assert series(tmp_path / "killed", key) == series(tmp_path / "unbroken", key)
    assert record["metrics"][key] == series(tmp_path / "killed", key)[best]
    assert (record["status"], record["step"]) == ("finished", min(24, best + 4 * 3))


@pytest.mark.exhaustive
def test_the_fault_script_in_short(tmp_path):
    case = next(case for case in all_cases() if case.recipe == "seq2seq")
    assert len(survive(case, "lightning", kills=2, seed=0, cwd=tmp_path, warm=True).steps) == 2


@pytest.mark.typical("lightning")
def test_sigkill_and_a_pausing_signal_change_no_bit(unbroken, command, engine, tmp_path):
    pausing = {"lightning": signal.SIGTERM, "tensorflow": signal.SIGINT}[engine]
    folder = tmp_path / "outputs" / "simclr" / folder_of(unbroken).name
    command = (*command, "loader.threads=4", "tracker=wandb")

    killed = start(*command, cwd=tmp_path, warm=engine)
    wait_for_step(killed, folder, 2 * EVERY + 3)
    killed.send_signal(signal.SIGSTOP)
    assert "resume=false" in run(*command, cwd=tmp_path, status=2).stderr
    killed.kill()
    finish(killed, -signal.SIGKILL)
    assert result(folder)["status"] == "running"
    reached = max(series(folder))

    preempted = start(*command, cwd=tmp_path, warm=engine)
    wait_for_step(preempted, folder, reached + 10)
    preempted.send_signal(pausing)
    paused = finish(preempted, 128 + pausing)
    assert re.match(rf"Resuming from step \d+ of {STEPS}", paused.stdout)
    assert folder_of(paused) == folder
    assert (result(folder)["status"], result(folder)["step"]) == ("paused", max(series(folder)))

    stopped_at = result(folder)["step"]
    done = run(*command, "hardware.steps_per_call=4", cwd=tmp_path, warm=engine)
    assert done.stdout.startswith(f"Resuming from step {stopped_at} ")
    assert_same_bits(folder, folder_of(unbroken))

    tracked = read_run(folder)  # which asserts that all three launches had one id
    losses = {row["step"]: row["train/loss"] for row in tracked.history if "train/loss" in row}
    assert STEPS in losses and losses.items() <= series(folder).items()
    assert tracked.config["task"]["temperature"] == 0.3
    assert {path.name.split("_")[0] for path in tracked.images} >= {"views", "neighbours"}
