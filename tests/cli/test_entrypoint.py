import os
import signal
import subprocess

import pytest

from tests.imports import telling_imports
from tests.launching import RECIPE, ROOT, run

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_help_ends_quietly_once_its_reader_has_left(unbuffered):
    reader, writer = os.pipe()
    os.close(reader)
    environment = os.environ | {"PYTHONUNBUFFERED": unbuffered}
    with os.fdopen(writer) as pipe:
        done = subprocess.run(
            [*RECIPE, "--help"], cwd=ROOT, env=environment, stdout=pipe, stderr=subprocess.PIPE
        )
    assert (done.returncode, done.stderr) == (128 + signal.SIGPIPE, b"")


def test_an_answer_waits_for_no_slow_import(tmp_path):
    command = telling_imports("simclr", "scipy", "sklearn", "matplotlib", "numba")
    assert run("--help", command=command, cwd=tmp_path).stderr == ""
