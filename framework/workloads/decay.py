"""Which of SimCLR's parameters decay, and whether in the optimiser or in the loss."""

from collections.abc import Iterable
from typing import NamedTuple


class Decay(NamedTuple):
    in_optimizer: list[str]  # under LARS, only these are adapted too
    in_loss: list[str]  # these add weight_decay * |w|^2 / 2


def plan_decay(optimizer: str, names: Iterable[str]) -> Decay:
    """Normalisation parameters never decay. The rest follows the SimCLR reference code."""
    names = [name for name in names if not _is_norm(name)]
    if optimizer == "sgd":
        return Decay([], names)
    weights = [name for name in names if not name.endswith(".bias")]
    if optimizer == "adamw":
        return Decay(weights, [])
    probe = [name for name in weights if name.startswith("classifier.")]
    return Decay([name for name in weights if name not in probe], probe)


def _is_norm(name: str) -> bool:
    return name.rpartition(".")[0].rpartition(".")[2].startswith("norm")
