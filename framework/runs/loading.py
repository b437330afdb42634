"""A trained network from its portable weights, on the engine that is asked for."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from framework.engines import engine_module
from framework.errors import UserError
from framework.runs.weights import KINDS, PortableWeights, read_weights

_OUR_MODELS = re.compile(
    r"framework\.engines\.(\{engine\}|lightning|tensorflow)\.models\.[a-z_]+\.[A-Z]\w+"
)


def load_network(run: str | Path, engine: str, trust_code: bool) -> Any:
    weights = read_weights(run)
    check_trusted(weights, run, trust_code)
    return build_trained(weights, engine)


def check_trusted(weights: PortableWeights, run: str | Path, trust_code: bool) -> None:
    """Building a network runs whatever its file names."""
    target = weights.architecture.model._target_
    if not (trust_code or _OUR_MODELS.fullmatch(target)):
        raise UserError(
            f"The weights of {run} are for {target}, which is not part of Tandem.\n"
            "If you trust that code, load them with trust_code=True."
        )


def build_trained(weights: PortableWeights, engine: str, precision: str | None = None) -> Any:
    """The network in evaluation mode; by default, in its weights' own precision."""
    architecture = weights.architecture
    architecture.check()
    double = any(array.dtype == np.float64 for array in weights.arrays.values())
    models = engine_module(engine, KINDS[architecture.kind].module)
    network = models.build_network(
        architecture, 0, precision or ("float64" if double else "float32")
    )
    engine_module(engine, "weights").import_weights(network, weights.arrays)
    # A Keras model has no mode: it infers unless it is called with training=True.
    return network.eval() if engine == "lightning" else network
