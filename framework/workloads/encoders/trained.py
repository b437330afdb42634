"""Another run's encoder, as a starting point or as a teacher."""

from typing import Any

import numpy as np

from framework.augment.entries import normalising
from framework.augment.policy import build_policy
from framework.config.network import Architecture
from framework.errors import UserError
from framework.runs.loading import check_trusted
from framework.runs.weights import PortableWeights, read_weights


def read_encoder(
    setting: str, run: str, trust_code: bool, checkpoint: str | None = None
) -> tuple[PortableWeights, Architecture]:
    """Read the weights of the run that `setting` names, which must be an image encoder's."""
    weights = read_weights(run, checkpoint)
    if not isinstance(weights.architecture, Architecture):
        raise UserError(
            f"{setting}={run} holds a {weights.architecture.kind}, not an image encoder.\n"
            "Give a run of recipes.pretrain, recipes.simclr or recipes.classify."
        )
    check_trusted(weights, run, trust_code)
    return weights, weights.architecture


def renormalisation(given: list[Any], wanted: list[Any]) -> tuple[list[float], list[float]]:
    """Return each channel's scale and shift from one policy's normalisation to another's."""
    (mean, std), (new_mean, new_std) = _moments(given), _moments(wanted)
    return (std / new_std).tolist(), ((mean - new_mean) / new_std).tolist()


def _moments(operations: list[Any]) -> tuple[np.ndarray, np.ndarray]:
    found = build_policy(normalising(operations), image_size=1, views=None).normalize
    return (np.array(found.mean), np.array(found.std)) if found else (np.zeros(3), np.ones(3))
