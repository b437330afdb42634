"""This process's device, and its link to the other processes of a run."""

import os
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
import torch.distributed as dist

from framework.config.schema import Settings
from framework.engines.lightning.distributed import gather
from framework.engines.lightning.rendezvous import join_ranks
from framework.errors import UserError, lost_ranks
from framework.machine.cluster import Rank, cores_per_process


class TorchProcessGroup:
    def __init__(self, rank: Rank, device: torch.device) -> None:
        self.rank, self.device = rank, device
        cuda = device.type == "cuda"
        name = torch.cuda.get_device_name(device) if cuda else f"CPU ({platform.machine()})"
        self.devices = [f"{name}, {torch.get_num_threads()} threads"] * rank.count
        if rank.count > 1:
            # On the CPU whatever the device, so that agreeing on a signal never waits for a GPU.
            control: Any = dist.new_group(backend="gloo")
            self._control = control
            dist.all_gather_object(self.devices, self.devices[0], self._control)

    def total(self, values: np.ndarray) -> np.ndarray:
        tensor = torch.tensor(values)
        with self._explained():
            dist.all_reduce(tensor, group=self._control)
        return tensor.numpy()

    def broadcast(self, data: np.ndarray, source: int) -> None:
        tensor = torch.from_numpy(np.require(data, requirements="W"))
        with self._explained():
            dist.broadcast(tensor, source, group=self._control)

    def close(self) -> None:
        if self.rank.count > 1 and dist.is_initialized():
            dist.destroy_process_group()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:
            raise lost_ranks(self.rank.index, str(error)) from error


def connect(settings: Settings, rank: Rank) -> TorchProcessGroup:
    device = _device(settings, rank)
    threads = settings.hardware.threads
    if threads is None and rank.local_count > 1 and "OMP_NUM_THREADS" not in os.environ:
        threads = cores_per_process(rank.local_count)
    if threads:
        torch.set_num_threads(threads)
    if rank.count > 1:
        join_ranks(rank, "nccl" if device.type == "cuda" else "gloo")
    return TorchProcessGroup(rank, device)


def _device(settings: Settings, rank: Rank) -> torch.device:
    if settings.hardware.name != "gpu":
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise UserError(
            f"This machine has a GPU, but torch {torch.__version__} cannot use it.\n"
            "Install a build of torch for the CUDA version that nvidia-smi shows, or an earlier\n"
            "one. Or use hardware=cpu."
        )
    # Under SLURM's --gpus-per-task, each task sees only its own GPU.
    device = torch.device("cuda", rank.local_index if torch.cuda.device_count() > 1 else 0)
    check_gpu(device)
    torch.cuda.set_device(device)
    # TF32 keeps 10 bits, which is not what precision=float32 asks for.
    torch.backends.cudnn.allow_tf32 = False
    return device


def check_gpu(device: torch.device) -> None:
    """Refuse a GPU that is older than all of this build's kernels."""
    major, minor = torch.cuda.get_device_capability(device)
    built_for = re.findall(r"(?:sm|compute)_(\d+)", " ".join(torch.cuda.get_arch_list()))
    oldest = min(map(int, built_for), default=0)
    if 10 * major + minor < oldest:
        raise UserError(
            f"The GPU {torch.cuda.get_device_name(device)} has compute capability {major}.{minor}, "
            f"and torch {torch.__version__} needs {oldest / 10} or later.\n"
            "Install a build of torch for an earlier CUDA (docs/guides/cluster.md),\n"
            "or use hardware=cpu."
        )


def count_devices(process_group: TorchProcessGroup) -> int:
    """Count the different devices that take part in a collective. A CPU's are its processes."""
    device = process_group.device
    index = device.index if device.type == "cuda" else process_group.rank.index
    return len(set(gather(torch.tensor([index], device=device)).tolist()))
