import json

import pytest

import framework
from framework.runs import hardware
from framework.runs.cluster import Rank, inherited_rank


@pytest.fixture
def place(monkeypatch):
    def placed(gpus, *overrides, rank=None):
        monkeypatch.setattr(hardware, "gpu_generations", lambda: gpus)
        return hardware.place(framework.compose("simclr", overrides), rank)

    return placed


@pytest.mark.parametrize(
    ("gpus", "overrides", "expected"),
    [
        ([], [], ("cpu", 1, "float32")),
        ([9, 9, 9], [], ("gpu", 2, "bfloat16")),  # three do not divide 128
        ([9, 7], [], ("gpu", 2, "float16")),
        ([9], ["precision=float32"], ("gpu", 1, "float32")),
        ([9, 9], ["hardware=cpu"], ("cpu", 1, "float32")),
    ],
)
def test_defaults_follow_the_machine(place, gpus, overrides, expected):
    settings = place(gpus, *overrides)
    assert (settings.hardware.name, settings.hardware.devices, settings.precision) == expected


def test_counts_that_cannot_be_met_are_refused(place):
    with pytest.raises(framework.UserError, match="2 GPUs are visible"):
        place([8, 8], "hardware.devices=4")
    with pytest.raises(framework.UserError, match="make it 2"):
        place([], "hardware.devices=4", rank=Rank(0, 4, 0, 2))
    with pytest.raises(framework.UserError, match="among 3 devices"):
        place([], rank=Rank(0, 3, 0, 1))
    with pytest.raises(framework.UserError, match="XLA"):
        place([], "engine=tensorflow", "hardware.devices=2", "hardware.compile=true")


def test_only_sruns_tasks_are_ranks(monkeypatch):
    monkeypatch.setenv("SLURM_NTASKS", "8")
    monkeypatch.setenv("SLURM_PROCID", "5")
    assert inherited_rank("lightning") is None
    for name, value in {"STEP_NUM_TASKS": "8", "STEP_NUM_NODES": "2", "LOCALID": "1"}.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    assert inherited_rank("lightning") == Rank(5, 8, 1, 4)
    with pytest.raises(framework.UserError, match="TF_CONFIG"):
        inherited_rank("tensorflow")


def test_tf_config_puts_the_chief_first(monkeypatch):
    cluster = {"worker": ["127.0.0.1:2", "127.0.0.1:3"], "chief": ["127.0.0.1:1"]}
    task = {"type": "worker", "index": 1}
    monkeypatch.setenv("TF_CONFIG", json.dumps({"cluster": cluster, "task": task}))
    assert inherited_rank("tensorflow") == Rank(2, 3)
    monkeypatch.setenv("TF_CONFIG", "{workers")
    with pytest.raises(framework.UserError, match="TF_CONFIG"):
        inherited_rank("tensorflow")


@pytest.mark.parametrize(
    ("file", "text", "found"),
    [
        ("dev/accel0", "", True),
        ("sys/bus/pci/drivers/vfio-pci/0000:00:04.0/vendor", "0x1ae0\n", True),
        ("sys/bus/pci/drivers/vfio-pci/0000:00:04.0/vendor", "0x10de\n", False),
        ("sys/bus/pci/drivers/gve/0000:00:03.0/vendor", "0x1ae0\n", False),  # a network card
    ],
)
def test_a_local_tpu_is_found_by_its_device_files(tmp_path, file, text, found):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text(text)
    assert hardware.has_local_tpu(tmp_path) is found
