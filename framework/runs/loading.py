"""A trained network from its portable weights, on the engine that is asked for."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, cast

import numpy as np

from framework.engine_api.loading import load_engine
from framework.runs.trust import check_config
from framework.runs.weights import PortableWeights, read_weights, tell_origin


def load_network(
    run: str | Path, engine: str, trust_code: bool, checkpoint: str | int | None = None
) -> Any:
    weights = read_weights(run, checkpoint)
    check_trusted(replace(weights, preprocessing={}), run, trust_code)  # which is not built here
    tell_origin(weights)
    return build_trained(weights, engine)


def check_trusted(weights: PortableWeights, run: str | Path, trust_code: bool) -> None:
    """Building a network or its preprocessing runs whatever the file names."""
    operations = {"eval": weights.preprocessing.get("operations")}
    named = {"model": asdict(weights.architecture.model), "augmentation": operations}
    check_config(named, run, trust_code)


def build_trained(weights: PortableWeights, engine: str, precision: str | None = None) -> Any:
    """Return the network in evaluation mode; by default, in its weights' own precision."""
    architecture = weights.architecture
    architecture.check()
    if getattr(model := cast(Any, architecture.model), "pretrained", False):
        # Published weights would only be overwritten.
        architecture = replace(architecture, model=replace(model, pretrained=False))
    double = any(array.dtype == np.float64 for array in weights.arrays.values())
    loaded, precision = load_engine(engine), precision or ("float64" if double else "float32")
    return loaded.with_weights(loaded.build_network(architecture, 0, precision), weights.arrays)
