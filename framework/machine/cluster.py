"""This process's place in a job that was started by us, torchrun, SLURM or a TF_CONFIG."""

import json
import os
from dataclasses import dataclass

from framework.errors import UserError


@dataclass(frozen=True)
class Rank:
    index: int = 0
    count: int = 1
    local_index: int = 0
    local_count: int = 1

    @property
    def nodes(self) -> int:
        return self.count // self.local_count


def inherited_rank(engine: str) -> Rank | None:
    """Return the rank that the environment gives this process, if it is one of several."""
    several = _torch_rank() or _slurm_rank()
    if engine == "lightning":
        return several
    worker = _tensorflow_rank()
    if several and not worker:
        raise UserError(
            f"This is one of {several.count} processes, but TF_CONFIG does not name them.\n"
            "TensorFlow drives all of a node's devices from one process: start one for each node,\n"
            "and with several nodes set TF_CONFIG (docs/guides/cluster.md)."
        )
    return worker


def node_rank(nodes: int) -> int:
    """Return this node's index, where Tandem starts the processes on each of several."""
    missing = [name for name in ("NODE_RANK", "MASTER_ADDR", "MASTER_PORT") if not os.getenv(name)]
    if missing:
        raise UserError(
            f"hardware.nodes={nodes} needs {', '.join(missing)} in the environment.\n"
            "Run the command on every node, with NODE_RANK counting from 0, and with MASTER_ADDR\n"
            "and MASTER_PORT naming node 0. Or start it with torchrun or srun."
        )
    if not 0 <= (index := _integer("NODE_RANK")) < nodes:
        raise UserError(f"NODE_RANK={index} must be from 0 to {nodes - 1} with {nodes} nodes.")
    return index


def _torch_rank() -> Rank | None:
    if "RANK" not in os.environ or (count := _integer("WORLD_SIZE", 1)) == 1:
        return None
    rank = Rank(_integer("RANK"), count, _integer("LOCAL_RANK"), _integer("LOCAL_WORLD_SIZE", 1))
    if not (0 <= rank.local_index < rank.local_count and count % rank.local_count == 0):
        raise UserError(
            f"LOCAL_RANK={rank.local_index} and WORLD_SIZE={count} do not fit nodes of "
            f"{rank.local_count} processes.\nSet LOCAL_WORLD_SIZE to the processes on each node."
        )
    return rank


def _slurm_rank() -> Rank | None:
    # A batch script has SLURM_NTASKS too, but only srun's tasks have the step's variables.
    if (count := _integer("SLURM_STEP_NUM_TASKS", 1)) == 1:
        return None
    nodes = _integer("SLURM_STEP_NUM_NODES", 1)
    if count % nodes:
        raise UserError(f"srun started {count} tasks on {nodes} nodes. Use --ntasks-per-node.")
    return Rank(_integer("SLURM_PROCID"), count, _integer("SLURM_LOCALID"), count // nodes)


def _tensorflow_rank() -> Rank | None:
    try:
        config = json.loads(os.getenv("TF_CONFIG") or "{}")
        cluster = config.get("cluster", {})
        members = [
            (role, index)
            for role in ("chief", "worker")
            for index in range(len(cluster.get(role, [])))
        ]
        if len(members) < 2:
            return None
        return Rank(members.index((config["task"]["type"], config["task"]["index"])), len(members))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UserError(
            f"TF_CONFIG does not describe a worker of a cluster ({error}). Its form is\n"
            '{"cluster": {"worker": ["HOST:PORT", …]}, "task": {"type": "worker", "index": 0}}'
        ) from error


def _integer(name: str, default: int = 0) -> int:
    try:
        return int(os.environ.get(name, default))
    except ValueError:
        raise UserError(f"{name}={os.environ[name]} in the environment is no integer.") from None


def cores_per_process(processes: int) -> int:
    """Return this process's share of the cores, where `processes` run on its node."""
    own = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    # srun may have bound this process to its share already, or one torchrun to all the shares.
    on_node = int(os.getenv("SLURM_CPUS_ON_NODE", own))
    if int(os.getenv("SLURM_STEP_NUM_TASKS", "1")) == 1:
        on_node = min(on_node, own)
    return max(1, min(own, on_node // processes))
