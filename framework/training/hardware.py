"""Matching the hardware settings with this machine, before any engine is imported."""

import logging
import os
from dataclasses import replace

from framework.config.checks import check_batch
from framework.config.network import ModelSettings
from framework.config.schema import HardwareSettings, Settings
from framework.errors import UserError
from framework.machine.cluster import Rank, node_rank
from framework.machine.nvidia import gpu_generations
from framework.machine.tpu import has_local_tpu, set_tpu_variables
from framework.targets import for_any_engine

_STEPS_PER_CALL = {"cpu": 10, "gpu": 10, "tpu": 100}
_FIRST_WITH_BFLOAT16 = 8

_log = logging.getLogger(__name__)


def place(settings: Settings, rank: Rank | None) -> Settings:
    """Fill in the hardware settings that were left to us. Absent hardware is an error.

    It also sets what TensorFlow reads on import, which opening a user's dataset may cause.
    """
    hardware = settings.hardware
    gpus = gpu_generations() if hardware.name in ("auto", "gpu") else []
    name = hardware.name if hardware.name != "auto" else "gpu" if gpus else "cpu"
    if name == "gpu" and not gpus:
        raise UserError(
            "hardware=gpu, but no NVIDIA GPU is visible here.\n"
            "Check nvidia-smi and CUDA_VISIBLE_DEVICES, or use hardware=cpu."
        )
    if name == "tpu" and hardware.tpu == "local" and not has_local_tpu():
        raise UserError(
            "hardware=tpu, but this machine has no TPU.\n"
            "Run on a TPU VM, name a pod with hardware.tpu=NAME, or use hardware=cpu or gpu."
        )
    set_tpu_variables(hardware.tpu if name == "tpu" else None)
    hardware = replace(
        hardware, name=name, steps_per_call=hardware.steps_per_call or _STEPS_PER_CALL[name]
    )
    if name != "tpu":
        hardware.devices, hardware.nodes = _counts(settings, rank, len(gpus))
        if settings.engine == "tensorflow":
            _check_mirrored(hardware, hardware.devices, hardware.nodes)
    precision = settings.precision
    if precision == "auto":
        half = "bfloat16" if min(gpus, default=0) >= _FIRST_WITH_BFLOAT16 else "float16"
        precision = {"cpu": "float32", "gpu": half, "tpu": "bfloat16"}[name]
    if hardware.channels_last is None:
        hardware.channels_last = name == "gpu" or (precision == "float32" and _is_ours(settings))
    return replace(settings, hardware=hardware, precision=precision)


def _is_ours(settings: Settings) -> bool:
    """Tell whether Tandem's code alone trains Tandem's ResNet.

    Channels-last is faster on a CPU too, but torch's own BatchNorm then sums with less accuracy,
    and other code may take contiguous tensors for granted.
    """
    task, model = settings.task, settings.model
    others = (
        settings.optimizer._target_,
        settings.lightning.callbacks,
        getattr(task, "teacher", None),
    )
    named = for_any_engine(model._target_), for_any_engine(task._target_)
    return named == (ModelSettings._target_, task.shipped) and not any(others)


def _counts(settings: Settings, rank: Rank | None, gpus: int) -> tuple[int, int]:
    """Return the number of devices on each node, and the number of nodes."""
    devices, nodes = settings.hardware.devices, settings.hardware.nodes
    if rank:
        nodes = _as_started("hardware.nodes", nodes, rank.nodes)
    elif nodes and nodes > 1:
        if settings.engine == "tensorflow":
            raise UserError(
                f"hardware.nodes={nodes} on TensorFlow needs a TF_CONFIG on each node that lists\n"
                f"{nodes} workers (docs/guides/cluster.md)."
            )
        node_rank(nodes)
    nodes = nodes or 1
    if rank and settings.engine == "lightning":
        devices = _as_started("hardware.devices", devices, rank.local_count)
        if gpus == 1 and "SLURM_PROCID" in os.environ:
            gpus = devices  # --gpus-per-task shows each task only its own
    if devices is None:
        size, multiple = settings.batch_size, settings.batch_multiple
        dividing = (n for n in range(gpus, 0, -1) if size % multiple(n * nodes) == 0)
        devices = next(dividing, 1)
    if 0 < gpus < devices:
        raise UserError(f"hardware.devices={devices}, but {gpus} GPUs are visible on this node.")
    check_batch(settings, devices * nodes)
    if devices < gpus and settings.hardware.devices is None and not (rank and rank.index):
        _warn_of_idle_gpus(settings, rank, devices, nodes, gpus)
    return devices, nodes


def _warn_of_idle_gpus(
    settings: Settings, rank: Rank | None, devices: int, nodes: int, gpus: int
) -> None:
    if rank and settings.engine == "lightning":
        cause = (
            "the launcher started no more processes here. Start one for each GPU, with srun's "
            f"--ntasks-per-node={gpus} or torchrun's --nproc-per-node={gpus}"
        )
    else:
        cause = (
            f"batch_size={settings.batch_size} does not divide among more. "
            f"Make it a multiple of {settings.batch_multiple(gpus * nodes)}"
        )
    _log.warning(
        "The run uses %d of this node's %d GPUs, since %s. If that is meant, set "
        "hardware.devices=%d.",
        *(devices, gpus, cause, devices),
    )


def _check_mirrored(hardware: HardwareSettings, devices: int, nodes: int) -> None:
    if hardware.compile and devices * nodes > 1:
        raise UserError(
            "hardware.compile=true needs one device or a TPU on TensorFlow: XLA cannot span\n"
            "the replicas of a mirrored strategy. Use hardware.devices=1, or leave it out."
        )
    if hardware.name == "cpu" and devices > 1 and nodes > 1:
        raise UserError(
            f"hardware.devices={devices} cannot be used: each of several TensorFlow workers has\n"
            "one CPU device. List more workers in TF_CONFIG instead."
        )


def _as_started(key: str, asked: int | None, started: int) -> int:
    if asked not in (None, started):
        raise UserError(
            f"{key}={asked}, but the launcher's processes make it {started}.\n"
            f"Leave {key} unset, or start the job to match (docs/guides/cluster.md)."
        )
    return started
