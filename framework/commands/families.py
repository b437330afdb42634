"""The one table from the kind of a network to the family that puts it to use."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

from framework.architectures.transformer import TransformerArchitecture
from framework.architectures.translator import TranslatorArchitecture
from framework.config.network import Architecture
from framework.engine_api.engine import ExportSpec
from framework.runs.weights import PortableWeights
from framework.workloads.encoders import inference as encoders
from framework.workloads.inference.commands import EvaluateSettings, ExportSettings, PredictSettings
from framework.workloads.sequences import inference as sequences
from framework.workloads.translation import inference as translation


class Family(Protocol):
    """A family's `inference` module. `weights` is None for a public model, which is an encoder."""

    def evaluate(
        self, settings: EvaluateSettings, weights: PortableWeights | None, folder: Path
    ) -> tuple[dict[str, float], dict[str, Any]]:
        """Return the metrics and how they were taken. Further files go into `folder`."""

    def predict(self, settings: PredictSettings, weights: PortableWeights | None) -> Path: ...

    def prepare_export(
        self, settings: ExportSettings, weights: PortableWeights | None
    ) -> Callable[[], ExportSpec]:
        """Refuse what cannot be exported, and return the function that builds the network."""


FAMILIES: dict[str, Family] = {
    Architecture.kind: encoders,
    TranslatorArchitecture.kind: translation,
    TransformerArchitecture.kind: sequences,
}


def family_of(weights: PortableWeights | None) -> Family:
    return FAMILIES[weights.architecture.kind if weights else Architecture.kind]
