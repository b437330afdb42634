"""The classifier that `task=distill` learns from."""

from typing import Any

from framework.config.schema import ImageSettings
from framework.data.targets import CLASS
from framework.errors import UserError
from framework.evaluation.target import Target
from framework.runs.loading import build_trained
from framework.runs.weights import PortableWeights
from framework.workloads.classification.settings import ClassifierSettings, ClassifySettings
from framework.workloads.encoders.trained import renormalisation


def read_teacher(settings: ImageSettings) -> PortableWeights:
    """Read the teacher's weights, and refuse one that cannot label the student's images."""
    assert isinstance(settings, ClassifierSettings)
    assert isinstance(settings.task, ClassifySettings)
    if not (run := settings.task.teacher):
        raise UserError(
            "task=distill needs a teacher.\nAdd task.teacher=RUN, the folder of a classifier."
        )
    weights, architecture = settings.read_encoder("task.teacher", run)
    if not architecture.num_classes:
        raise UserError(
            f"task.teacher={run} has no classifier, so it predicts nothing.\n"
            "Give it one first, with task=finetune and init_from set to that run."
        )
    if (kind := Target.of(weights.preprocessing).kind) != CLASS:
        raise UserError(
            f"task.teacher={run} has task.target={kind}, and task=distill learns classes.\n"
            "Give a teacher of classes, or use task=finetune with init_from set to that run."
        )
    if architecture.image_size != settings.image_size:
        raise UserError(
            f"task.teacher={run} takes images of {architecture.image_size} px, and the student "
            f"{settings.image_size} px. Both see the same image.\n"
            f"Use image_size={architecture.image_size}."
        )
    return weights


def load_teacher(settings: ImageSettings) -> tuple[Any, list[float], list[float]]:
    """Build the teacher, with the scale and shift from the student's normalisation to its own."""
    weights = read_teacher(settings)
    network = build_trained(weights, settings.engine, settings.precision)
    return network, *renormalisation(
        settings.augmentation.train, weights.preprocessing["operations"]
    )
