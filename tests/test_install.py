"""What users install: the list of recipes, a wheel and a Git URL."""

import subprocess
import sys
import sysconfig
import venv

import pytest

from framework.cli.registry import SCHEMAS, TRAINING_RECIPES
from tests.launching import ROOT, folder_of, result, run


def test_each_recipe_is_listed_on_a_line(tmp_path):
    lines = run(cwd=tmp_path, command=(sys.executable, "-m", "recipes")).stdout.splitlines()[2:]
    listed = dict(line.split(maxsplit=1) for line in lines)
    assert listed.keys() == {*SCHEMAS, "check", "resume"}
    assert {*list(listed)[:6]} == TRAINING_RECIPES.keys() and "`" not in str(listed)


@pytest.mark.slow
@pytest.mark.exhaustive
@pytest.mark.parametrize("form", ["wheel", "git"])
def test_an_install_trains_each_recipe_outside_the_checkout(form, tmp_path):
    """It installs the last commit, and borrows this environment's libraries."""
    venv.create(tmp_path / "venv")
    python, source = str(tmp_path / "venv/bin/python"), f"git+{ROOT.as_uri()}"
    pip = sys.executable, "-m", "pip"
    if form == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", source], cwd=tmp_path, check=True)
        (source,) = tmp_path.glob("*.whl")
    subprocess.run([*pip, "--python", python, "install", "--no-deps", source], check=True)
    (packages,) = tmp_path.glob("venv/lib/*/site-packages")
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    options = {"cwd": tmp_path, "env": {"PYTHONPATH": None}}
    found = run("import framework; print(framework.__file__)", command=(python, "-c"), **options)
    assert found.stdout.startswith(str(packages))
    for recipe in TRAINING_RECIPES:
        done = run("debug=true", command=(python, "-m", f"recipes.{recipe}"), **options)
        assert result(tmp_path / folder_of(done))["status"] == "finished"
        assert (tmp_path / folder_of(done) / "report.html").exists()
