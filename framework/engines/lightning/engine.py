"""The Lightning engine's front. Inference needs only torch, so Lightning is imported on demand."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from framework.arrays import Arrays
from framework.config.schema import HardwareSettings
from framework.engine_api.engine import TorchEngine
from framework.engine_api.protocol import Job, Runner
from framework.engines.lightning import (
    backbone,
    devices,
    export,
    gradients,
    inference,
    public_stepper,
    stepper,
    weights,
)
from framework.engines.lightning.models import public, public_text


class LightningEngine(TorchEngine):
    name = "lightning"
    connect = staticmethod(devices.connect)
    count_devices = staticmethod(devices.count_devices)
    export_weights = staticmethod(weights.export_weights)
    start = staticmethod(inference.start)
    on_arrays = staticmethod(inference.on_arrays)
    gradients = staticmethod(gradients.gradients)
    export = staticmethod(export.write)
    describe_public = staticmethod(public.describe)
    public_encoder = staticmethod(public.build_published)
    library_model = staticmethod(backbone.library_model)

    def stepper(self, network: Any, device: Any) -> stepper.Stepper:
        is_public = isinstance(network, public_text.PublicTransformer)
        return (public_stepper.PublicStepper if is_public else stepper.Stepper)(network, device)

    def with_weights(self, network: Any, arrays: Arrays) -> Any:
        weights.import_weights(network, arrays)
        return network.eval()

    def constant_like(self, values: Sequence[float], tensor: Any) -> Any:
        return tensor.new_tensor(values)

    def runner(self, job: Job, process_group: Any) -> Runner:
        from framework.engines.lightning import runner

        return runner.Runner(job, process_group)

    def datamodule(self, job: Job) -> Any:
        from framework.engines.lightning.input.datamodule import DataModule

        return DataModule.in_epochs(job)

    def delivered_batches(self, job: Job, process_group: Any) -> Iterator[Arrays]:
        from framework.engines.lightning.input.datamodule import delivered_batches

        return delivered_batches(job, process_group)

    def inception(self, hardware: HardwareSettings) -> Callable[[np.ndarray], np.ndarray]:
        from framework.engines.lightning.inception import inception_features

        return inception_features(hardware)


ENGINE = LightningEngine()
