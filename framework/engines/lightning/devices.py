"""This process's device, and its link to the other processes of a run."""

import os
import platform
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from lightning.pytorch.plugins.environments import SLURMEnvironment

from framework.config.schema import Settings
from framework.errors import UserError, lost_ranks
from framework.runs.cluster import Rank
from framework.runs.hardware import cores_per_process


class TorchPeers:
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
        try:
            dist.all_reduce(tensor, group=self._control)
        except RuntimeError as error:
            raise lost_ranks(self.rank.index, str(error)) from error
        return tensor.numpy()

    def close(self) -> None:
        if self.rank.count > 1 and dist.is_initialized():
            dist.destroy_process_group()


def connect(settings: Settings, rank: Rank) -> TorchPeers:
    device = _device(settings, rank)
    threads = settings.hardware.threads
    if threads is None and rank.local_count > 1 and "OMP_NUM_THREADS" not in os.environ:
        threads = cores_per_process(rank.local_count)
    if threads:
        torch.set_num_threads(threads)
    if rank.count > 1:
        if nodes := os.getenv("SLURM_STEP_NODELIST"):
            job = int(os.getenv("SLURM_JOB_ID", "0"))  # so that jobs on one node do not collide
            os.environ.setdefault("MASTER_ADDR", SLURMEnvironment.resolve_root_node_address(nodes))
            os.environ.setdefault("MASTER_PORT", str(15_000 + job % 10_000))
        if missing := [name for name in ("MASTER_ADDR", "MASTER_PORT") if name not in os.environ]:
            raise UserError(f"Rank {rank.index} cannot find rank 0. Set {' and '.join(missing)}.")
        backend = "nccl" if device.type == "cuda" else "gloo"
        dist.init_process_group(backend, rank=rank.index, world_size=rank.count)
    return TorchPeers(rank, device)


def _device(settings: Settings, rank: Rank) -> torch.device:
    if settings.hardware.name != "gpu":
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise UserError(
            f"This machine has a GPU, but torch {torch.__version__} cannot use it.\n"
            "Install a CUDA build of torch that suits the driver, or use hardware=cpu."
        )
    # Under SLURM's --gpus-per-task, each task sees only its own GPU.
    device = torch.device("cuda", rank.local_index if torch.cuda.device_count() > 1 else 0)
    torch.cuda.set_device(device)
    # TF32 keeps 10 bits, which is not what precision=float32 asks for.
    torch.backends.cudnn.allow_tf32 = False
    return device
