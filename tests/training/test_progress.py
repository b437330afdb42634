import os
import subprocess
import sys
from contextlib import suppress
from types import SimpleNamespace

import pytest

from framework.training import progress
from framework.training.progress import Progress, last_speed
from tests.launching import ROOT


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=1000.0)
    monkeypatch.setattr(progress, "monotonic", lambda: clock.now)
    return clock


def train(bar, clock, steps, seconds, waited, loss=None):
    for _ in range(steps):
        clock.now += seconds
        bar.advance(1, waited, loss)


def test_rates_forget_a_slow_start_and_leave_out_pauses(clock):
    bar = Progress(total=1000, start=100, batch_size=64)
    assert bar.speed() == {"speed/images_per_second": 0, "speed/data_wait": 0}
    train(bar, clock, 1, seconds=30, waited=29)
    train(bar, clock, 30, seconds=0.5, waited=0.125)
    with bar.paused(), bar.paused():
        clock.now += 100
    train(bar, clock, 2, seconds=0.5, waited=0.125)
    assert bar.speed() == {"speed/images_per_second": 128, "speed/data_wait": 0.25}


def test_a_short_runs_last_line_leaves_out_the_first_call_and_can_be_read_back(clock, capsys):
    bar = Progress(total=5, start=0, batch_size=64)
    train(bar, clock, 1, seconds=30, waited=29)
    train(bar, clock, 4, seconds=0.5, waited=0.125)
    bar.close()
    assert last_speed(capsys.readouterr().err) == (128, 0.25)


def test_a_log_file_gets_a_line_every_ten_seconds_and_one_at_the_end(clock, capsys):
    bar = Progress(total=125, start=100, batch_size=200)
    train(bar, clock, 1, seconds=1, waited=0.5, loss=2.5)
    train(bar, clock, 24, seconds=1, waited=0.5)
    bar.close()
    bar.close()
    assert capsys.readouterr() == (
        "",
        "step 110/125, loss 2.500, 200 img/s, 00:15 left, data wait 50%\n"
        "step 120/125, loss 2.500, 200 img/s, 00:05 left, data wait 50%\n"
        "step 125/125, loss 2.500, 200 img/s, 00:00 left, data wait 50%\n",
    )


def shown_on_a_terminal(size, stream):
    """The lines left on a real terminal by one step and one message."""
    termios = pytest.importorskip("termios")
    script = f"""
import logging, sys, time
from framework.training.progress import BarSafeHandler, Progress
logging.getLogger("framework").addHandler(BarSafeHandler(sys.{stream}))
bar = Progress(total=500_000, start=100_000, batch_size=4096)
time.sleep(0.3)
bar.advance(1, 0.1, 5.25)
logging.getLogger("framework.runs").warning("saved")
bar.close()
"""
    reader, terminal = os.openpty()
    termios.tcsetwinsize(terminal, size)
    command = [sys.executable, "-c", script]
    subprocess.run(command, cwd=ROOT, stdout=terminal, stderr=terminal, check=True)
    os.close(terminal)
    output = b""
    with os.fdopen(reader, "rb", buffering=0) as screen, suppress(OSError):
        while chunk := screen.read(4096):
            output += chunk
    shown = []
    for line in output.decode().rstrip().split("\n"):
        text = ""
        for overwrite in line.split("\r"):
            text = overwrite + text[len(overwrite) :]
        shown.append(text.rstrip())
    return shown


@pytest.mark.slow
def test_a_terminal_without_a_size_gets_plain_lines():
    _, line = shown_on_a_terminal((0, 0), "stderr")
    assert line.startswith("step 100001/500000") and line.endswith("%")


@pytest.mark.slow
@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_the_bar_fits_80_columns_and_messages_get_their_own_line(stream):
    message, bar = shown_on_a_terminal((24, 80), stream)
    assert message == "saved"
    assert bar.startswith("step 100001/500000, loss 5.250, ") and bar.endswith("|")
    assert " img/s, " in bar and " left, data wait " in bar and len(bar) <= 80
