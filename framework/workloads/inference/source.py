"""The model that a command is given: a run's weights of any kind, or a public model."""

from dataclasses import asdict
from pathlib import Path

import numpy as np

from framework.architectures.encoders import abilities
from framework.data.fingerprints import fingerprint_of
from framework.errors import RunError
from framework.runs.loading import check_trusted
from framework.runs.locations import folder_of, saved_config
from framework.runs.outputs import output_folder
from framework.runs.weights import PortableWeights, read_weights, tell_origin
from framework.workloads.inference.commands import PredictSettings
from framework.workloads.inference.published import published_weights
from framework.workloads.inference.settings import InferenceSettings


def trusted_weights(settings: InferenceSettings, quiet: bool = False) -> PortableWeights | None:
    """Return the run's weights, and name their step; None for a library's own model."""
    if settings.run is None:
        model = settings.model
        if model and abilities(model).has_tokens:
            return published_weights(model, settings.image_size)
        return None
    weights = read_weights(settings.run, settings.checkpoint)
    check_trusted(weights, settings.run, settings.trust_code)
    if not quiet:
        tell_origin(weights)
    return weights


def title_of(settings: InferenceSettings) -> str:
    """Return the model's name in messages and in the names of folders."""
    if settings.model:
        return settings.model.name
    return folder_of(str(settings.run)).resolve().name


def digest_of(weights: PortableWeights) -> str:
    description = asdict(weights.architecture), weights.preprocessing, weights.classes
    return fingerprint_of(description, *(weights.arrays[name] for name in sorted(weights.arrays)))


def check_finite(title: str, inputs: str, *outputs: np.ndarray) -> None:
    """Refuse outputs from which no label or score would mean anything."""
    if not all(np.isfinite(array).all() for array in outputs):
        raise RunError(
            f"The output of {title} for {inputs} is not finite, so nothing is made of it.\n"
            "If the run has diverged, train it again with a lower optimizer.lr."
        )


def prediction_path(settings: PredictSettings, digest: str, default: str) -> Path:
    if settings.output:
        return Path(settings.output).expanduser().absolute()
    key = digest, str(Path(settings.input).expanduser().resolve())
    return output_folder(settings, title_of(settings), key) / default


def is_self_supervised(settings: InferenceSettings) -> bool:
    """Tell whether the run was trained for its features, and so scored by kNN."""
    return "knn_k" in (saved_config(settings.run).get("task") or {})
