"""The frozen encoder that `task=distill_features` learns from."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from framework.architectures.encoders import abilities
from framework.architectures.vit import bicubic_matrix
from framework.config.network import Architecture, HeadSettings, ModelSettings
from framework.engine_api.loading import load_engine
from framework.errors import UserError
from framework.runs.loading import build_trained
from framework.runs.weights import PortableWeights
from framework.workloads.contrastive.settings import DistillFeaturesSettings, PretrainSettings
from framework.workloads.encoders.trained import read_encoder, renormalisation


class Teacher(NamedTuple):
    """Holds an encoder, and what turns the student's images into its own."""

    encoder: Any  # the engine's
    scale: np.ndarray  # of each channel
    shift: np.ndarray
    resize: np.ndarray | None  # [its side, the student's], for rows and columns; None if equal


def read_teacher(settings: PretrainSettings) -> tuple[PortableWeights, Architecture]:
    """Read a teacher that is a run."""
    assert isinstance(settings.task, DistillFeaturesSettings)
    if not settings.task.teacher:
        raise UserError(
            f"task={settings.task.name} needs a teacher.\nAdd task.teacher=RUN, or a public model "
            "as in task.teacher=facebook/dinov2-small."
        )
    return read_encoder("task.teacher", settings.task.teacher, settings.trust_code)


def load_teacher(settings: PretrainSettings) -> Teacher:
    """Build the teacher on the run's engine."""
    assert isinstance(settings.task, DistillFeaturesSettings)
    size = settings.task.teacher_size
    if public := settings.task.public_teacher:
        network, size, preprocessing = _public(settings, public, size)
    else:
        weights, architecture = read_teacher(settings)
        size, preprocessing = size or architecture.image_size, weights.preprocessing
        abilities(architecture.model).layout(architecture.model, size)
        network = build_trained(weights, settings.engine, settings.precision)
    dtype = np.float64 if settings.precision == "float64" else np.float32
    moments = renormalisation(settings.augmentation.train, preprocessing["operations"])
    scale, shift = np.array(moments, dtype)
    resize = bicubic_matrix(settings.image_size, size, antialias=True).astype(dtype)
    return Teacher(network.encoder, scale, shift, None if size == settings.image_size else resize)


def _public(
    settings: PretrainSettings, model: ModelSettings, size: int | None
) -> tuple[Any, int, dict[str, Any]]:
    """Return a public model's network, the size of its images and its preprocessing."""
    engine = load_engine("lightning")

    def built(side: int) -> tuple[Any, int, dict[str, Any]]:
        architecture = Architecture(model, side, 0, HeadSettings(mode="none"))
        network = engine.build_network(architecture, 0, settings.precision)
        return network, side, published.preprocessing()

    try:
        published = engine.describe_public(model)
        own = published.image_size
        if size is None:
            with suppress(UserError):  # some models take only their own size
                return built(min(max(settings.image_size, own // 2), own))
        return built(size or own)
    except UserError as error:
        cause = str(error).partition("\n")[0]
        raise UserError(
            f"task.teacher={model.name} is no run folder, and fails as a public model. {cause}\n"
            "Check the name, that its files can be downloaded, and any task.teacher_size."
        ) from error
