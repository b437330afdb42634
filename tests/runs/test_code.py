"""Which code a run's result belongs to, and what a launch does once that has changed."""

import importlib
import shutil
import sys
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest

import framework
from framework.runs import code
from framework.runs.checkpoints import Checkpoint
from framework.runs.folder import SweepJob, claim
from framework.training.job import identify, prepare
from framework.training.recorder import Recorder

pytestmark = pytest.mark.slow

NET, BLOCK = "own_net.py", "own_parts/inner/block.py"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (root := tmp_path / "project").mkdir()
    (root / BLOCK).parent.mkdir(parents=True)
    (root / "own_parts/__init__.py").write_text("")
    (root / BLOCK).write_text("WIDTH = 1\n")
    (root / NET).write_text("import own_parts.inner.block\n")
    (root / "unused.py").write_text("")
    monkeypatch.chdir(root)
    monkeypatch.syspath_prepend(root)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield root
    forget()


def forget():
    """Become a process that has not imported the user's modules."""
    for name in [name for name in sys.modules if name.startswith("own_")]:
        del sys.modules[name]
    importlib.invalidate_caches()


def edit(name):
    Path(name).write_text(Path(name).read_text() + "EDITED = True\n")


def launch(*overrides, to=2, status="paused", sweep_job=None):
    """Do what a launch does to its folder. The model is imported only once that is claimed."""
    forget()
    job = prepare(framework.compose("classify", ["precision=float32", "steps=9", *overrides]))
    folder = claim(job.settings, identify(job), sweep_job)
    if not folder.finished():
        recorder = Recorder(job, folder)
        importlib.import_module("own_net")
        recorder.begin([], None)
        if to:
            recorder.save(Checkpoint(to, {"weight": np.zeros(1)}, {}))
        recorder.end(status, to)
        folder.release()
    forget()
    return folder.path


def test_a_checkout_and_the_users_modules_count_and_installed_packages_do_not():
    importlib.import_module("own_net")
    found = code.imported()
    assert found["own_parts.inner.block"]["path"] == BLOCK
    assert "framework.runs.folder" in found
    assert not {"numpy", "json", "pytest", "unused", "__main__"} & set(found)


@pytest.mark.parametrize("name", [NET, BLOCK])
def test_an_edit_is_found_without_importing_anything(name):
    importlib.import_module("own_net")
    before, key = code.imported(), code.digest()
    forget()
    edit("unused.py")
    Path(name).touch()
    assert code.changed(before) == []
    edit(name)
    assert code.changed(before) == [name]
    assert "own_parts" not in sys.modules
    importlib.import_module("own_net")
    assert code.digest() != key


def test_a_deleted_file_is_a_change():
    importlib.import_module("own_net")
    before = code.imported()
    forget()
    Path(BLOCK).unlink()
    assert code.changed(before) == [BLOCK]


def test_a_copy_of_the_project_is_the_same_code_until_it_is_edited(project, monkeypatch):
    run = launch()
    copy = shutil.copytree(project, project.with_name("copy"))
    monkeypatch.chdir(copy)
    monkeypatch.syspath_prepend(copy)
    assert code.edits(copy / run.relative_to(project)) == []
    edit(BLOCK)
    assert code.edits(copy / run.relative_to(project)) == [BLOCK]


def test_an_edit_does_not_reach_a_module_in_memory_until_it_is_reloaded():
    module = importlib.import_module("own_net")
    before = code.imported()
    edit(NET)
    assert (code.changed(before), code.not_reloaded()) == ([], [NET])
    importlib.reload(module)
    assert (code.changed(before), code.not_reloaded()) == ([NET], [])


def test_a_notebooks_class_counts_with_what_it_uses(monkeypatch):
    def cell(text):
        monkeypatch.setitem(sys.modules, "__main__", main := ModuleType("__main__"))
        exec(text, vars(main))

    text = "SIGN = 1\ndef act(x): return SIGN * x\nclass Net:\n def f(self, x): return act(x) + 2\n"
    cell(text)
    before = code.imported(["Net"])
    cell(f"other = 5\n\n{text}def plot(): pass")
    assert code.changed(before) == []
    for old, new in [("SIGN = 1", "SIGN = -1"), ("* x", "/ x"), ("+ 2", "+ 3")]:
        cell(text.replace(old, new))
        assert code.changed(before) == ["__main__.Net"]


@pytest.mark.parametrize("status", ["paused", "finished"])
def test_the_same_command_starts_a_new_run_and_says_how_to_go_on_with_the_old(status, caplog):
    first = launch(status=status)
    assert launch(status=status) == first
    original, kept = Path(BLOCK).read_text(), (first / "result.json").read_bytes()
    edit(BLOCK)
    second = launch()
    assert second.name == f"{first.name}-2"
    assert BLOCK in caplog.text and f"python -m recipes.resume run={first}" in caplog.text
    assert (first / "result.json").read_bytes() == kept
    assert launch() == second and not code.changes(second)
    Path(BLOCK).write_text(original)
    assert launch(status=status) == first


def test_so_does_a_job_of_a_sweep_whose_run_dir_holds_all_of_them():
    sweep_job = SweepJob("sweep", {"seed": "0"}, shares_run_dir=True)
    first = launch("run_dir=all", sweep_job=sweep_job)
    edit(NET)
    assert launch("run_dir=all", sweep_job=sweep_job) != first


def test_a_run_that_failed_before_it_saved_leaves_no_folder_behind():
    first = launch(to=0, status="failed")
    edit(NET)
    assert launch() == first
    assert not code.changes(first) and not code.edits(first)


def test_a_named_run_goes_on_and_records_each_step_at_which_its_code_changed():
    run = launch("run_dir=run", to=2)
    edit(NET)
    assert launch("run_dir=run", to=0, status="failed") == run
    assert code.changes(run) == []  # that code has left nothing
    launch("run_dir=run", to=4)
    launch("run_dir=run", to=6)
    edit(BLOCK)
    launch("run_dir=run", to=9, status="finished")
    assert code.changes(run) == [{"step": 2, "files": [NET]}, {"step": 6, "files": [BLOCK]}]


def test_a_requeued_job_goes_on_and_another_job_does_not(monkeypatch):
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    first = launch()
    edit(NET)
    monkeypatch.setenv("SLURM_RESTART_COUNT", "1")
    assert launch(to=4) == first
    assert code.changes(first) == [{"step": 2, "files": [NET]}]
    edit(NET)
    monkeypatch.setenv("SLURM_JOB_ID", "8")
    assert launch() != first


def test_a_run_that_recorded_no_code_is_not_taken_for_todays():
    first = launch(status="finished")
    (first / code.CODE_FILE).unlink()
    assert launch() != first
