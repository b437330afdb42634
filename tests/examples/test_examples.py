"""The examples, run from a copy outside the checkout."""

import json
import re
import shutil
import sys

import numpy as np
import pytest

from tests import launching as commands
from tests.imports import telling_imports

pytestmark = pytest.mark.slow
EXAMPLES = commands.ROOT / "examples"
BARLOW = ("--config-dir", "conf", "experiment=barlow_fabrics")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return shutil.copytree(EXAMPLES / "my_project", tmp_path_factory.mktemp("own") / "project")


@pytest.fixture(scope="module")
def trained(project):
    done = commands.run(*BARLOW, "hardware=cpu", "log_every=1", cwd=project, warm="lightning")
    return commands.folder_of(done)


def accuracy_in(text):
    share, count = re.findall(r"Accuracy: ([\d.]+)% of (\d+) images", text)[-1]
    return float(share), int(count)


def test_the_barlow_loss_is_the_papers(monkeypatch):
    import torch

    monkeypatch.syspath_prepend(EXAMPLES / "my_project")
    from barlow_twins import barlow_terms

    a, noise = np.random.default_rng(0).normal(3, 10, (2, 12, 5))
    b = a + noise
    correlation = np.corrcoef(a.T, b.T)[:5, 5:]
    others = sum(correlation[i, j] ** 2 for i, j in np.ndindex(5, 5) if i != j)
    expected = ((1 - correlation.diagonal()) ** 2).sum(), others
    assert barlow_terms(torch.tensor(a), torch.tensor(b)) == pytest.approx(expected, rel=1e-5)
    assert len((EXAMPLES / "my_project/barlow_twins.py").read_text().splitlines()) < 100


@pytest.mark.exhaustive
def test_ones_own_dataset_augmentation_model_and_task_learn(trained):
    metrics = commands.result(trained)["metrics"]
    assert metrics["eval/count"] == 300
    assert metrics["eval/knn_top1"] > metrics["eval/knn_top1_untrained"] + 0.15
    assert commands.weights(trained)["encoder.net.0.weight"].shape == (16, 3, 3, 3)
    assert "dye.dye" in (trained / "config.yaml").read_text()


@pytest.mark.exhaustive
def test_ones_own_task_is_the_same_on_two_devices(project, trained):
    two = "hardware=cpu", "hardware.devices=2", "log_every=1", "stop_after=3", "run_dir=two"
    losses = commands.series(commands.folder_of(commands.run(*BARLOW, *two, cwd=project)))
    assert losses == pytest.approx({n: commands.series(trained)[n] for n in (1, 2, 3)}, rel=1e-4)


@pytest.mark.exhaustive
def test_a_task_on_the_other_engine_is_a_mistake(project):
    done = commands.run(*BARLOW, "hardware=cpu", "engine=tensorflow", cwd=project, status=2)
    assert "barlow_twins.BarlowTwins is not a task of engine=tensorflow" in done.stderr


def test_ones_own_dataset_can_be_checked(project):
    arguments = "--config-dir", "conf", "dataset=fabrics", "dataset.options.count=24"
    done = commands.run(*arguments, cwd=project, command=telling_imports("check"))
    record = json.loads((commands.folder_of(done) / "check.json").read_text())
    assert record["counts"] == {"training": 24, "evaluation": 6} and done.stderr == ""


def test_the_datamodule_under_ones_own_trainer(tmp_path):
    script = sys.executable, str(EXAMPLES / "own_lightning_script.py")
    share, count = accuracy_in(commands.run(cwd=tmp_path, command=script, warm="lightning").stdout)
    assert share > 75 and count == 359


@pytest.mark.exhaustive
def test_the_input_factory_in_ones_own_loop_on_two_replicas(tmp_path):
    two_devices = (
        "import runpy, tensorflow as tf;"
        "(cpu,), part = tf.config.list_physical_devices('CPU'), "
        "tf.config.LogicalDeviceConfiguration();"
        "tf.config.set_visible_devices([], 'GPU');"
        "tf.config.set_logical_device_configuration(cpu, [part, part]);"
        f"runpy.run_path({str(EXAMPLES / 'own_tensorflow_loop.py')!r}, run_name='__main__')"
    )
    done = commands.run(
        cwd=tmp_path, command=(sys.executable, "-c", two_devices), warm="tensorflow"
    )
    share, count = accuracy_in(done.stdout)
    assert share > 75 and count == 359 and "on 2 device(s)" in done.stdout
