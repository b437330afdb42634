"""What a repeated command does once the code, or only the scoring, has changed."""

import json
import shutil
import sys

import pytest

from tests.launching import (
    ONE_LAYER,
    TINY,
    assert_same_bits,
    folder_of,
    result,
    run,
    series,
    weights,
)

pytestmark = [pytest.mark.slow, pytest.mark.typical("an_edit_starts", "[kept]")]

NET = """from torch import nn
class Net(nn.Linear):
    def __init__(self): super().__init__(192, 16)
    def forward(self, x):
        import late
        return late.SIGN * super().forward(x.flatten(1))
"""
OWN = (
    *("model=custom", "model._target_=net.Net", "image_size=8", "augmentation=none"),
    *("steps=4", "batch_size=8", "dataset.limit=16", "hardware=cpu", "log_every=1"),
)
SIMCLR = (*TINY, ONE_LAYER, "steps=4", "eval_every=2")


def command(recipe, *arguments, cwd, **options):
    module = (sys.executable, "-m", f"recipes.{recipe}")
    return run(*arguments, command=module, cwd=cwd, warm="lightning", **options)


@pytest.fixture
def project(tmp_path):
    (folder := tmp_path / "project").mkdir()
    (folder / "net.py").write_text(NET)
    (folder / "late.py").write_text("SIGN = 1\n")
    return folder


@pytest.mark.parametrize("devices", [1, pytest.param(2, marks=pytest.mark.exhaustive)])
def test_an_edit_starts_a_new_run_and_the_advised_command_goes_on(devices, project, tmp_path):
    own = (*OWN, f"hardware.devices={devices}")
    old = folder_of(command("classify", *own, "stop_after=2", cwd=project))
    (project / "late.py").write_text("SIGN = -1\n")
    again = command("classify", *own, cwd=project)
    assert folder_of(again) != old and result(old)["step"] == 2
    assert series(folder_of(again))[1] != series(old)[1]
    advised = again.stderr.partition("python -m recipes.resume")[2].splitlines()[0].split()
    assert folder_of(command("resume", *advised, cwd=tmp_path)) == old
    assert result(old)["status"] == "finished"
    assert result(old)["code_changes"] == [{"step": 2, "files": ["late.py"]}]


def test_a_finished_named_run_does_not_show_its_result_for_other_code(project):
    assert "eval/top1" in command("classify", *OWN, "run_dir=run", cwd=project).stdout
    before = result(project / "run")
    (project / "late.py").write_text("SIGN = -1\n")
    again = command("classify", *OWN, "run_dir=run", cwd=project)
    assert "eval/top1" not in again.stdout and "late.py" in again.stderr
    assert result(project / "run") == before


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Runs that were each trained from step 0, by their `task.knn_k`."""
    cwds = {k: tmp_path_factory.mktemp("trained") for k in (1, 50)}
    runs = {k: folder_of(command("simclr", *SIMCLR, f"task.knn_k={k}", cwd=cwds[k])) for k in cwds}
    assert result(runs[1])["metrics"] != result(runs[50])["metrics"]
    return runs


def assert_scored_only(done, expected):
    folder = folder_of(done)
    assert json.loads((folder / "environment.json").read_text())["resumes"][-1]["step"] == 4
    assert result(folder) == result(expected)
    assert series(folder) == series(expected)
    assert list(series(folder, "eval/knn_top1")) == [4]
    assert all((array == weights(expected)[name]).all() for name, array in weights(folder).items())


@pytest.mark.parametrize("checkpoints", ["kept", "deleted"])
def test_another_k_scores_the_finished_weights_in_a_folder_of_its_own(
    checkpoints, trained, tmp_path
):
    first = shutil.copytree(trained[1], tmp_path / "outputs/simclr" / trained[1].name)
    if checkpoints == "deleted":
        shutil.rmtree(first / "checkpoints")
    done = command("simclr", *SIMCLR, "task.knn_k=50", cwd=tmp_path)
    assert folder_of(done).name == trained[50].name
    assert_scored_only(done, trained[50])
    assert result(first) == result(trained[1])


def test_a_named_run_is_scored_again_in_place_and_keeps_the_earlier_scores(trained, tmp_path):
    folder = shutil.copytree(trained[1], tmp_path / "run")
    done = command("simclr", *SIMCLR, "task.knn_k=50", "run_dir=run", cwd=tmp_path)
    assert_scored_only(done, trained[50])
    (earlier,) = json.loads((folder / "earlier_scores.json").read_text())["scores"]
    assert earlier["identity"]["task.knn_k"] == 1
    assert earlier["metrics"].items() <= result(trained[1])["metrics"].items()
    assert [row["step"] for row in earlier["rows"]] == [0, 2, 4]
    back = command("resume", "run=run", "task.knn_k=1", "trust_code=true", cwd=tmp_path)
    assert_scored_only(back, trained[1])


def test_another_beam_size_trains_nothing(tmp_path):
    tiny = ("dataset=copy", "dataset.limit=8", "steps=2", "batch_size=64", "task.extra_length=2")
    first = folder_of(command("seq2seq", *tiny, "hardware=cpu", cwd=tmp_path))
    done = command("seq2seq", *tiny, "hardware=cpu", "task.beam_size=3", cwd=tmp_path)
    assert folder_of(done) != first and "with beam 3" in done.stdout
    assert json.loads((folder_of(done) / "environment.json").read_text())["resumes"][0]["step"] == 2


def test_resume_needs_init_from_no_more_once_the_run_has_a_checkpoint(trained, tmp_path):
    source = shutil.copytree(trained[1], tmp_path / "source")
    tuning = ("task=finetune", "init_from=source", "task.projection_layer=1", "trust_code=true")
    tuning += ("steps=3", "batch_size=8", "dataset.limit=16", "hardware=cpu", "log_every=1")
    unbroken = folder_of(command("classify", *tuning, cwd=tmp_path))
    command("classify", *tuning, "run_dir=run", "stop_after=1", cwd=tmp_path)
    shutil.rmtree(source)
    command("resume", "run=run", "trust_code=true", cwd=tmp_path)
    assert_same_bits(tmp_path / "run", unbroken)
