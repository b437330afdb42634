"""A trained network from its portable weights, on the engine that is asked for."""

from pathlib import Path
from typing import Any

import numpy as np

from framework.config.network import ModelSettings, check_head, check_model
from framework.engines import engine_module
from framework.errors import UserError
from framework.runs.weights import read_weights


def load_network(run: str | Path, engine: str, trust_code: bool) -> Any:
    weights = read_weights(run)
    architecture = weights.architecture
    if architecture.model._target_ != ModelSettings._target_ and not trust_code:
        raise UserError(
            f"The weights of {run} are for {architecture.model._target_}, which is not part of "
            "Tandem.\nIf you trust that code, load them with trust_code=True."
        )
    check_model(architecture.model)
    check_head(architecture.head)
    double = any(array.dtype == np.float64 for array in weights.arrays.values())
    precision = "float64" if double else "float32"
    network = engine_module(engine, "models.network").build_network(architecture, 0, precision)
    engine_module(engine, "weights").import_weights(network, weights.arrays)
    # A Keras model has no mode: it infers unless it is called with training=True.
    return network.eval() if engine == "lightning" else network
