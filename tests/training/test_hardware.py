import json
import logging
import os
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest

import framework
from framework.machine import nvidia, tpu
from framework.machine.cluster import Rank, cores_per_process, inherited_rank
from framework.training import hardware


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


@pytest.mark.slow
def test_counts_that_cannot_be_met_are_refused(place):
    with pytest.raises(framework.UserError, match=r"hardware.devices=.* 2 GPUs"):
        place([8, 8], "hardware.devices=4")
    with pytest.raises(framework.UserError, match=r"hardware\.\w+=.* 2"):
        place([], "hardware.devices=4", rank=Rank(0, 4, 0, 2))
    with pytest.raises(framework.UserError, match=r"batch_size=.* 3 devices"):
        place([], rank=Rank(0, 3, 0, 1))
    with pytest.raises(framework.UserError, match=r"hardware.compile=true"):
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


@pytest.mark.slow
@pytest.mark.parametrize(
    ("gpus", "overrides", "rank", "advice"),
    [
        (8, [], Rank(0, 2, 0, 1), "--ntasks-per-node=8"),
        (3, [], None, "batch_size=128"),
        (8, [], Rank(1, 2, 0, 1), None),
        (8, ["hardware.devices=1"], Rank(0, 2, 0, 1), None),
        (4, [], None, None),
    ],
)
def test_gpus_left_idle_unasked_are_named(place, monkeypatch, gpus, overrides, rank, advice):
    said = []
    monkeypatch.setattr(hardware._log, "handle", lambda record: said.append(record.getMessage()))
    monkeypatch.setattr(hardware._log, "isEnabledFor", lambda level: level >= logging.WARNING)
    place([9] * gpus, *overrides, rank=rank)
    assert [advice in message for message in said] == [True] * bool(advice)


def make_files(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("status", "bound", "visible", "cause"),
    [
        (803, True, "0", "803"),  # the library and the kernel module differ in version
        (100, False, "0", "kernel module"),
        (100, True, "0", None),  # a job that was given none of its node's GPUs
        (34, True, "0", None),  # the toolkit's stub
        (803, True, "", None),
    ],
)
def test_a_failing_driver_is_not_taken_for_no_gpu(
    monkeypatch, tmp_path, status, bound, visible, cause
):
    files = {"vendor": "0x10de\n", "class": "0x030200\n"} | ({"driver": ""} if bound else {})
    make_files(tmp_path / "sys/bus/pci/devices/0000:00:04.0", files)
    driver = SimpleNamespace(cuInit=lambda flags: status, cuGetErrorName=lambda *_: 1)
    monkeypatch.setattr(nvidia.ctypes, "CDLL", lambda name: driver)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    monkeypatch.setattr(hardware, "gpu_generations", lambda: nvidia.gpu_generations(tmp_path))
    assert hardware.place(framework.compose("simclr", ["hardware=cpu"]), None)
    auto = framework.compose("simclr", [])
    if cause:
        with pytest.raises(framework.UserError, match=rf"(?s){cause}.*hardware=cpu"):
            hardware.place(auto, None)
    else:
        assert hardware.place(auto, None).hardware.name == "cpu"


@pytest.mark.parametrize(
    ("affinity", "on_node", "tasks", "share"),
    [
        pytest.param(64, None, None, 8, id="no SLURM"),
        pytest.param(6, 48, 16, 6, id="srun, bound"),
        pytest.param(64, 48, 16, 6, id="srun, unbound"),
        pytest.param(48, 48, 2, 6, id="srun torchrun, bound"),
        pytest.param(64, 48, 2, 6, id="srun torchrun, unbound"),
        pytest.param(16, 48, None, 2, id="taskset in a batch script"),
    ],
)
def test_eight_processes_share_a_nodes_cores(monkeypatch, affinity, on_node, tasks, share):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(affinity), raising=False)
    given = {"SLURM_CPUS_ON_NODE": on_node, "SLURM_STEP_NUM_TASKS": tasks}
    monkeypatch.setattr(os, "environ", {name: str(n) for name, n in given.items() if n})
    assert cores_per_process(8) == share


V5 = {"sys/bus/pci/drivers/vfio-pci/0000:00:04.0/vendor": "0x1ae0\n"}
PLUGIN, C_API = "TF_PLUGGABLE_DEVICE_LIBRARY_PATH", "NEXT_PLUGGABLE_DEVICE_USE_C_API"


@pytest.fixture
def environment(monkeypatch, tmp_path):
    """An empty one, in a process that finds packages only in `tmp_path` and has no TensorFlow."""
    variables = {}
    monkeypatch.setattr(tpu, "os", SimpleNamespace(environ=variables, getenv=variables.get))
    monkeypatch.setattr(tpu, "sys", SimpleNamespace(modules={}))
    monkeypatch.setattr(sys, "path", [str(tmp_path)])
    return variables


def test_a_tpu_from_v5_on_gets_the_plugin(environment, tmp_path):
    make_files(tmp_path, {"dev/accel0": "", "libtpu/__init__.py": ""})
    tpu.set_tpu_variables("local", tmp_path)
    assert environment == {}
    make_files(tmp_path, V5)
    with pytest.raises(framework.UserError, match=r"libtpu\.so"):
        tpu.set_tpu_variables("local", tmp_path)
    for library in ("lib/libtpu.so", "libtpu/libtpu.so"):
        make_files(tmp_path, {library: ""})
        tpu.set_tpu_variables("local", tmp_path)
        assert (environment[C_API], environment[PLUGIN]) == ("true", str(tmp_path / library))
        tpu.sys.modules["tensorflow"] = None  # by this run, which does not stop the next
    tpu.set_tpu_variables(None, tmp_path)
    assert environment == {}
    with pytest.raises(framework.UserError, match=PLUGIN):
        tpu.set_tpu_variables("local", tmp_path)


def test_a_users_own_tpu_variables_are_kept(environment, tmp_path):
    make_files(tmp_path, V5)
    environment |= (own := {C_API: "false", PLUGIN: "mine.so", "TPU_LOAD_LIBRARY": "1"})
    for name in ("local", "pod-1", None):
        tpu.set_tpu_variables(name, tmp_path)
        assert environment == own


def test_placing_a_pods_coordinator_keeps_it_off_the_chips(place, monkeypatch):
    monkeypatch.delenv("TPU_LOAD_LIBRARY", raising=False)
    place([], "hardware=tpu", "hardware.tpu=pod-1")
    assert os.environ["TPU_LOAD_LIBRARY"] == "0"
    place([])
    assert "TPU_LOAD_LIBRARY" not in os.environ


def test_on_a_cpu_only_tandems_own_code_gets_channels_last():
    ours = framework.compose("simclr", ["hardware=cpu"])
    others = [
        framework.compose("simclr", ["hardware=cpu", "model=vit_micro"]),
        replace(ours, precision="float64"),
        replace(ours, task=replace(ours.task, _target_="mine.Task")),
        replace(ours, optimizer=replace(ours.optimizer, _target_="mine.Optimizer")),
    ]
    layouts = [hardware.place(each, None).hardware.channels_last for each in (ours, *others)]
    assert layouts == [True, False, False, False, False]
