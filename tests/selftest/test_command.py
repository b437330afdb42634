import sys

import pytest

import framework
from framework.commands.settings import CHECKS
from framework.errors import UserError
from tests.launching import ENGINES, ROOT, run

COMMAND = (sys.executable, "-m", "recipes.selftest", "hardware=cpu")
_PLANT = """
import sys
if "framework.selftest.processes" in sys.orig_argv:
    import tests.selftest.faults
"""


def table(done):
    """Each row's result and measurement, by its name."""
    lines = [line.strip("|").split("|") for line in done.stdout.splitlines() if line[:1] == "|"]
    return {name.strip(): (result.strip(), value.strip()) for name, result, value, _ in lines[2:]}


def failed(rows):
    return {name for name, (result, _) in rows.items() if result != "ok"}


@pytest.mark.slow
@pytest.mark.exhaustive
@pytest.mark.parametrize("engine", ENGINES)
def test_every_check_passes_on_two_cpu_devices_and_leaves_no_file(engine, tmp_path):
    (scratch := tmp_path / "tmp").mkdir()
    arguments = f"engine={engine}", "hardware.devices=2"
    rows = table(run(*arguments, cwd=tmp_path, command=COMMAND, env={"TMPDIR": str(scratch)}))
    assert not failed(rows)
    assert {name.partition(":")[0] for name in rows} >= set(CHECKS) - {"loaders"}
    assert sum(name.startswith("loader") for name in rows) >= 4
    assert rows["photos: devices of a whole run"] == ("ok", "2")
    left = {path.name for path in tmp_path.rglob("*") if not path.name.startswith("launch-")}
    assert left == {"tmp"}


@pytest.mark.exhaustive
@pytest.mark.slow
@pytest.mark.parametrize("engine", ENGINES)
def test_gradient_caching_passes(engine, tmp_path):
    rows = table(run(f"engine={engine}", "checks=[accumulate]", cwd=tmp_path, command=COMMAND))
    assert not failed(rows)
    assert 0 < float(rows["accumulate: update against float64"][1]) < 1e-2


@pytest.mark.exhaustive
@pytest.mark.slow
def test_each_planted_fault_fails_its_own_rows(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(_PLANT)
    planted = {"PYTHONPATH": f"{tmp_path}:{ROOT}"}
    done = run("checks=[classify,loaders]", cwd=tmp_path, command=COMMAND, env=planted, status=1)
    rows = table(done)
    assert {name for name in failed(rows) if "update" not in name} == {
        "classify: losses against float64",
        "classify: pause and resume",
        "loader=resident: views from memory",
        "loader.finish=device: views from JPEG",
    }
    assert "SIGKILL" in rows["loader.finish=device: views from JPEG"][1]
    assert float(rows["loader=resident: views from memory"][1]) > 10, "it ran after the crash"


@pytest.mark.slow
def test_a_check_that_takes_too_long_is_stopped(tmp_path):
    ((result, cause),) = table(
        run("timeout=0.01", cwd=tmp_path, command=COMMAND, status=1)
    ).values()
    assert result == "FAILED" and "timeout=0.01" in cause


@pytest.mark.parametrize("wrong", ["checks=[gan]", "timeout=0", "hardware.nodes=2"])
def test_a_wrong_setting_is_named(wrong):
    with pytest.raises(UserError, match=wrong.partition("=")[0]):
        framework.compose("selftest", [wrong])
