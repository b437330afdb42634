"""The gradient of a network's outputs for its layers' feature maps and tokens."""

import itertools
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from framework.config.schema import HardwareSettings
from framework.engine_api.engine import GradientFunction, NetworkCall
from framework.errors import out_of_memory
from framework.evaluation.grad_cam import LayerOutput


def gradients(
    network: keras.Layer, call: NetworkCall, hardware: HardwareSettings
) -> GradientFunction:
    def function(images: np.ndarray, outputs: np.ndarray, layer: int | None) -> list[LayerOutput]:
        kept, numbers = [], itertools.count()
        tape = tf.GradientTape(watch_accessed_variables=False)

        def watching(kind: str, method: Callable[..., Any]) -> Callable[..., Any]:
            def wrapped(*args: Any, **named: Any) -> Any:
                x = method(*args, **named)
                is_map = isinstance(x, tf.Tensor) and x.dtype.is_floating and len(x.shape) in (3, 4)
                if is_map and layer in (None, number := next(numbers)):
                    tape.watch(x)
                    kept.append((number, kind, x))
                return x

            return wrapped

        try:
            with ExitStack() as hooks, tape:
                for each in network._flatten_layers():  # Keras has no forward hooks
                    vars(each)["call"] = watching(type(each).__name__, each.call)
                    hooks.callback(vars(each).pop, "call")
                logits = call(network, tf.cast(images, network.compute_dtype))["logits"]
                scores = tf.gather(logits, outputs, batch_dims=1)
            found = tape.gradient(scores, [x for *_, x in kept], unconnected_gradients="zero")
        except tf.errors.ResourceExhaustedError as error:
            raise out_of_memory(len(images)) from error
        return [
            LayerOutput(number, kind, x.numpy(), tf.convert_to_tensor(gradient).numpy())
            for (number, kind, x), gradient in zip(kept, found, strict=True)
        ]

    return function
