"""The TensorFlow engine's front."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from framework.arrays import Arrays
from framework.engine_api.engine import GraphEngine
from framework.engines.tensorflow import devices, export, gradients, inference, stepper, weights
from framework.engines.tensorflow.input_factory import delivered_batches, make_input_fn
from framework.engines.tensorflow.runner import Runner


class TensorFlowEngine(GraphEngine):
    name = "tensorflow"
    connect = staticmethod(devices.connect)
    runner = staticmethod(Runner)
    count_devices = staticmethod(devices.count_devices)
    delivered_batches = staticmethod(delivered_batches)
    export_weights = staticmethod(weights.export_weights)
    start = staticmethod(inference.start)
    on_arrays = staticmethod(inference.on_arrays)
    gradients = staticmethod(gradients.gradients)
    stepper = staticmethod(stepper.Stepper)
    export = staticmethod(export.write)
    input_fn = staticmethod(make_input_fn)

    def constant_like(self, values: Sequence[float], tensor: Any) -> Any:
        return tf.constant(values, tensor.dtype)

    def with_weights(self, network: Any, arrays: Arrays) -> Any:
        weights.import_weights(network, arrays)
        return network  # a Keras model infers unless it is called with training=True


ENGINE = TensorFlowEngine()
