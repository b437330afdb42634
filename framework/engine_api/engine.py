"""All that the engine-neutral code asks of an engine. A network is the engine's own model."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from framework.architectures.encoders import Backbone
from framework.architectures.pretrained import PretrainedConfig
from framework.arrays import Arrays
from framework.config.network import ArchitectureSpec, ModelSettings
from framework.config.schema import HardwareSettings, LoaderSettings, Settings
from framework.data.feed import Stream
from framework.decoding.search import Stepper
from framework.engine_api.protocol import Job, ProcessGroup, Runner
from framework.evaluation.grad_cam import LayerOutput
from framework.machine.cluster import Rank
from framework.targets import locate

ImageFunction = Callable[[np.ndarray], Arrays]  # of channels-last images
NetworkCall = Callable[[Any, Any], dict[str, Any]]  # of a network and the engine's images
# Of images, the output to explain for each, and a layer's number, or None for all layers.
GradientFunction = Callable[[np.ndarray, np.ndarray, int | None], list[LayerOutput]]

SAVED_MODEL_NOTES = "assets.extra/tandem.json"


class LibraryModel(NamedTuple):
    """A model of timm or torchvision with trained weights."""

    module: Any
    code: str  # that builds it as `model`, without the weights


@dataclass(frozen=True)
class ExportSpec:
    """Describes a network that `recipes.export` writes."""

    network: Any
    call: NetworkCall
    outputs: tuple[str, ...]
    shape: tuple[int, int, int]  # of one image: height, width and channels
    side_multiple: int  # the height and width may be other multiples of this; 0: they are fixed
    notes: dict[str, Any]  # JSON that travels with it, such as the preprocessing and the classes
    code: str  # the family's part of the program that uses it without Tandem
    caveats: Sequence[str] = ()  # what that program cannot do
    backbone: LibraryModel | None = None  # the same encoder, for format=backbone


class Engine(Protocol):
    """A `process_group` is what the same engine's `connect` has returned."""

    name: str

    def connect(self, settings: Settings, rank: Rank) -> ProcessGroup:
        """Set up this process's devices for training, and meet the other processes."""

    def runner(self, job: Job, process_group: Any) -> Runner: ...

    def count_devices(self, process_group: Any) -> int:
        """Count the different devices that take part in a collective."""

    def delivered_batches(self, job: Job, process_group: Any) -> Iterator[Arrays]:
        """Yield the global training batches as the steps would get them, but channels-last."""

    def build_network(
        self, architecture: ArchitectureSpec, seed: int, precision: str = "float32"
    ) -> Any:
        return locate(architecture.builder, "model", self.name)(architecture, seed, precision)

    def export_weights(self, network: Any) -> Arrays: ...

    def with_weights(self, network: Any, arrays: Arrays) -> Any:
        """Return the network with these weights, in evaluation mode."""

    def start(self, hardware: HardwareSettings) -> Any:
        """Set up one device for inference, before a network is built. Return it, if it matters."""

    def on_arrays(
        self, network: Any, call: NetworkCall, hardware: HardwareSettings
    ) -> ImageFunction: ...

    def gradients(
        self, network: Any, call: NetworkCall, hardware: HardwareSettings
    ) -> GradientFunction:
        """Wrap the gradients of `call`'s `logits`, for the layers that give maps or tokens."""

    def constant_like(self, values: Sequence[float], tensor: Any) -> Any:
        """Return the values as a tensor of that one's type."""

    def stepper(self, network: Any, device: Any) -> Stepper: ...

    def export(self, file_format: str, spec: ExportSpec, path: Path) -> ImageFunction:
        """Write the network, and return it as the format's own runtime reads it back."""


class TorchEngine(Engine, Protocol):
    """The engine that also runs public models."""

    def datamodule(self, job: Job) -> Any: ...

    def describe_public(self, model: ModelSettings) -> PretrainedConfig:
        """Ask a public model's library how it wants its images. No weights are fetched."""

    def public_encoder(
        self, model: ModelSettings, published: PretrainedConfig, image_size: int | None = None
    ) -> Any: ...

    def library_model(self, backbone: Backbone, image_size: int) -> LibraryModel: ...

    def inception(self, hardware: HardwareSettings) -> Callable[[np.ndarray], np.ndarray]:
        """Return a function from uint8 images [B,H,W,3] to FID's features [B,2048]."""


class GraphEngine(Engine, Protocol):
    def input_fn(self, feed: Stream, loader: LoaderSettings) -> Callable[..., Any]: ...
