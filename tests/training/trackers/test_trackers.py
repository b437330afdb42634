import io
import logging
import os
import pickle
import shlex
import subprocess
import sys

import numpy as np
import pytest
import yaml
from PIL import Image

from framework.config.tracker import TrackerSettings
from framework.evaluation.figures import Picture
from framework.training.trackers import RunInfo
from framework.training.trackers.tracker import Tracker
from tests.http_server import LoopbackServer, QuietHandler, listening
from tests.launching import ROOT
from tests.wandb_files import read_run

pytestmark = pytest.mark.slow

CONFIG = {"seed": 3, "model": {"depth": 18}, "note": "<b>é</b>"}
PIXELS = np.arange(6 * 8 * 3, dtype=np.uint8).reshape(6, 8, 3)
PRELUDE = f"""
import logging, sys, time
from pathlib import Path
import numpy as np
from framework.config.tracker import TrackerSettings
from framework.evaluation.figures import Picture
from framework.training.trackers import RunInfo
from framework.training.trackers.tracker import Tracker

logging.basicConfig(level="INFO", format="%(message)s")
picture = Picture("views", "Two views", np.array({PIXELS.tolist()}, np.uint8))

def start(folder, run_id="abc123", group="sweep", **settings):
    tracker = Tracker(TrackerSettings(**settings))
    tracker.start(RunInfo(Path(sys.argv[1], folder), run_id, "my run", group, {CONFIG!r}))
    return tracker

def crash_and_resume(name, **settings):
    first = start("a run", name=name, **settings)
    for step in range(1, 6):
        first.log(step, {{"train/loss": np.float32(10 * step)}})
    first.close(failed=True)
    time.sleep(1.1)  # W&B names a session's folder by the second
    second = start("a run", name=name, **settings)
    print("the only line")
    for step in (3, 4):
        second.log(step, {{"train/loss": step}})
    second.show(4, [picture])
    second.close(failed=False)
    second.close(failed=False)
    second.log(9, {{"train/loss": 9}})
"""


def run_script(script, folder, env=None, status=0):
    command = [sys.executable, "-c", PRELUDE + script, folder]
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, timeout=150)
    assert done.returncode == status, done.stderr
    return done


@pytest.fixture
def server(tmp_path):
    """A loopback server that refuses all, and an environment that points W&B at it alone."""
    requests = []

    class Refuser(QuietHandler):
        def refuse(self):
            requests.append(self.path)
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.send_error(401)

        do_GET = do_POST = do_CONNECT = refuse

    with listening(LoopbackServer(Refuser)) as http:
        url = http.url
        env = {
            key: value
            for key, value in os.environ.items()
            if not key.startswith("WANDB_") and not key.lower().endswith("_proxy")
        }
        env.update(
            HOME=str(tmp_path),
            NETRC=str(tmp_path / "netrc"),
            HTTP_PROXY=url,
            HTTPS_PROXY=url,
            NO_PROXY="127.0.0.1",
            WANDB_CONFIG_DIR=str(tmp_path / "config"),
            WANDB_BASE_URL=url,
            WANDB_X_STATS_COREWEAVE_METADATA_BASE_URL=url + "/metadata",
        )
        yield env, requests


def test_wandb_without_a_login_records_offline_and_resumes(tmp_path, server):
    env, requests = server
    script = """
crash_and_resume("wandb", project="trial", tags=["x", "y"])
other = start("next", run_id="def456", name="wandb", group="mine", mode="offline")
for step in range(1500):
    other.log(step, {"train/loss": step})
other.close(failed=False)
"""
    done = run_script(script, tmp_path, env)
    assert requests == []
    assert done.stdout == "the only line\n"
    assert "wandb login" in done.stderr
    line = next(line for line in done.stderr.splitlines() if "wandb sync" in line)
    assert shlex.split(line)[-1] == f"{tmp_path}/a run/wandb/offline-run-*"

    run = read_run(tmp_path / "a run")
    assert (run.id, run.name, run.group, run.project) == ("abc123", "my run", "sweep", "trial")
    assert (run.tags, run.config, run.exit_codes) == (["x", "y"], CONFIG, [1, 0])
    losses = [(row["step"], row["train/loss"]) for row in run.history if "train/loss" in row]
    assert losses == [(1, 10), (2, 20), (3, 30), (4, 40), (5, 50), (3, 3), (4, 4)]
    assert run.axes["*"] == "step"
    assert run.history[-1]["pictures/views"]["caption"] == "Two views"
    (image,) = run.images
    np.testing.assert_array_equal(Image.open(image), PIXELS)
    assert run.console == []
    assert "stats" not in run.kinds

    other = read_run(tmp_path / "next")
    assert (other.id, other.group) == ("def456", "mine")
    assert [row["step"] for row in other.history] == list(range(1500))


def test_wandb_records_offline_when_the_server_refuses(tmp_path, server):
    env, requests = server
    script = """
tracker = start("run", name="wandb")
tracker.log(1, {"train/loss": 2.5})
tracker.close(failed=False)
"""
    done = run_script(script, tmp_path, {**env, "WANDB_API_KEY": "0" * 40})
    assert set(requests) == {"/graphql"}
    assert done.stdout == ""
    assert "recorded offline" in done.stderr
    assert [row["train/loss"] for row in read_run(tmp_path / "run").history] == [2.5]


@pytest.mark.exhaustive
def test_wandb_keeps_its_rows_when_the_process_is_killed(tmp_path, server):
    script = """
import os
tracker = start("run", name="wandb")
tracker.log(1, {"train/loss": 2.5})
time.sleep(3)
os.kill(os.getpid(), 9)
"""
    run_script(script, tmp_path, server[0], status=-9)
    run = read_run(tmp_path / "run")
    assert [row["train/loss"] for row in run.history] == [2.5]


@pytest.mark.exhaustive
def test_tensorboard_imports_no_engine_and_drops_repeated_steps(tmp_path):
    script = """
crash_and_resume("tensorboard")
evaluating = start("a run", name="tensorboard")
evaluating.log(4, {"eval/top1": 0.5})
evaluating.close(failed=False)
assert not {"torch", "tensorflow", "keras"} & set(sys.modules)

import pickle, types
sys.modules["tensorboard.compat.notf"] = types.ModuleType("notf")  # read without TensorFlow
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
events = EventAccumulator(sys.argv[1] + "/a run/tensorboard").Reload()
tags = events.Tags()["scalars"]
scalars = {tag: [(e.step, e.value) for e in events.Scalars(tag)] for tag in tags}
(image,) = events.Images("pictures/views")
text = events.Tensors("settings")[-1].tensor_proto.string_val[0].decode()
Path(sys.argv[1], "read").write_bytes(pickle.dumps((scalars, image.encoded_image_string, text)))
"""
    assert run_script(script, tmp_path).stdout == "the only line\n"
    scalars, png, text = pickle.loads((tmp_path / "read").read_bytes())
    assert scalars == {"train/loss": [(1, 10), (2, 20), (3, 3), (4, 4)], "eval/top1": [(4, 0.5)]}
    np.testing.assert_array_equal(Image.open(io.BytesIO(png)), PIXELS)
    assert yaml.safe_load(text) == CONFIG


def use(tracker):
    for step in (1, 2):
        tracker.log(step, {"train/loss": 1.0})
    tracker.show(2, [Picture("views", "", PIXELS)])
    tracker.close(failed=False)


def open_in(folder, name="none", **settings):
    tracker = Tracker(TrackerSettings(name, **settings))
    tracker.start(RunInfo(folder, "a", "a", None, {}))
    return tracker


def test_no_tracker_writes_nothing(tmp_path):
    use(open_in(tmp_path, "none"))
    assert list(tmp_path.iterdir()) == []


def test_a_tracker_that_cannot_start_is_a_warning(tmp_path, caplog):
    (tmp_path / "tensorboard").write_text("a file in the way")
    with caplog.at_level(logging.WARNING, "framework"):
        use(open_in(tmp_path, "tensorboard"))
    assert "tracker=tensorboard" in caplog.text


class FullDisk:
    def __init__(self, run):
        pass

    def log(self, *args):
        raise OSError("No space left on device")

    show = close = log


def test_a_failing_tracker_warns_once_a_method_and_is_still_closed(tmp_path, caplog):
    with caplog.at_level(logging.WARNING, "framework"):
        use(open_in(tmp_path, _target_=f"{__name__}.FullDisk"))
    assert [record.args[1] for record in caplog.records] == ["log", "show", "close"]
