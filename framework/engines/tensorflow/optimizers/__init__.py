"""Defines LARS, and SGD and Adam by torch's formulas, which Keras's do not follow."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any

import tensorflow as tf

from framework.config.optimizer import OptimizerSettings, check_general
from framework.engines.tensorflow.optimizers.keras_adapter import KerasAdapter
from framework.workloads.decay import LearningRateScale, parameter_groups


class Optimizer(ABC):
    """Updates named variables. Make it in the strategy's scope, as they were.

    Only the names in `decayed` get weight decay and LARS's scaling. `variables` is the whole
    state: "step", the number of updates made, and each "parameter/slot".
    """

    slots: tuple[str, ...] = ("momentum_buffer",)

    def __init__(
        self,
        settings: OptimizerSettings,
        parameters: Mapping[str, tf.Variable],
        decayed: Collection[str],
        lr_scale: LearningRateScale = 1.0,
    ) -> None:
        self.settings = settings
        self.parameters = dict(parameters)
        self.decayed = frozenset(decayed)
        groups = parameter_groups(parameters, decayed, lr_scale)
        self._lr_scales = {name: group.lr_scale for group in groups for name in group.names}
        self.variables = {"step": tf.Variable(0, dtype=tf.int64, trainable=False)}
        for name, weight in parameters.items():
            for slot in self.slots:
                zeros = partial(tf.zeros, weight.shape, weight.dtype)
                self.variables[f"{name}/{slot}"] = tf.Variable(zeros, trainable=False)

    def apply(
        self, gradients: Mapping[str, tf.Tensor], lr: tf.Tensor, enabled: tf.Tensor | None = None
    ) -> None:
        """Update this replica's copy, from gradients that are already summed over the replicas.

        A parameter without a gradient is left alone, and so is everything if `enabled` is false.
        """

        def assign(variable: tf.Variable, value: tf.Tensor) -> None:
            variable.assign(value if enabled is None else tf.where(enabled, value, variable))

        lr = tf.convert_to_tensor(lr, dtype_hint=tf.float64)
        with tf.control_dependencies([lr]):  # a step whose batch never comes must not be counted
            step = self.variables["step"] + 1
        for name, gradient in gradients.items():
            if gradient is None:
                continue
            weight, scale = self.parameters[name], self._lr_scales[name]
            variables = [weight, *(self.variables[f"{name}/{slot}"] for slot in self.slots)]
            values = self._updated(
                [tf.convert_to_tensor(variable) for variable in variables],
                tf.convert_to_tensor(gradient),
                tf.cast(lr if scale == 1 else lr * scale, weight.dtype),
                tf.cast(step, weight.dtype),
                name,
            )
            for variable, value in zip(variables, values, strict=True):
                assign(variable, value)
        assign(self.variables["step"], step)

    @abstractmethod
    def _updated(
        self, old: list[tf.Tensor], gradient: tf.Tensor, lr: tf.Tensor, step: tf.Tensor, name: str
    ) -> list[tf.Tensor]:
        """Return the next values of `old`: a weight, then its slots. `step` counts from 1."""


class SGD(Optimizer):
    """As `lars`, it scales each tensor's step by trust_coefficient * |weight| / |direction|."""

    def _updated(
        self, old: list[tf.Tensor], gradient: tf.Tensor, lr: tf.Tensor, step: tf.Tensor, name: str
    ) -> list[tf.Tensor]:
        (weight, buffer), lars = old, self.settings.name == "lars"
        adapted = lars and name in self.decayed

        def scaled(direction: tf.Tensor) -> tf.Tensor:
            return (lr * self._trust(weight, direction) if adapted else lr) * direction

        if name in self.decayed and self.settings.weight_decay:
            gradient += self.settings.weight_decay * weight
        if lars and self.settings.classic_momentum:
            change, buffer = _with_momentum(scaled(gradient), buffer, self.settings)
            return [weight - change, buffer]
        change, buffer = _with_momentum(gradient, buffer, self.settings)
        return [weight - scaled(change), buffer]

    def _trust(self, weight: tf.Tensor, direction: tf.Tensor) -> tf.Tensor:
        weight_norm, direction_norm = tf.norm(weight), tf.norm(direction)
        ratio = self.settings.trust_coefficient * weight_norm / direction_norm
        return tf.where((weight_norm > 0) & (direction_norm > 0), ratio, tf.ones_like(ratio))


class Adam(Optimizer):
    """Adds epsilon after the bias correction. As `adamw`, it decouples the weight decay."""

    slots = ("exp_avg", "exp_avg_sq")
    scheduled_decay: Callable[[], Any] | None = None  # gives this step's weight decay

    def _updated(
        self, old: list[tf.Tensor], gradient: tf.Tensor, lr: tf.Tensor, step: tf.Tensor, name: str
    ) -> list[tf.Tensor]:
        weight, mean, square = old
        beta1, beta2 = self.settings.beta1, self.settings.beta2
        if name in self.decayed and self.scheduled_decay:
            weight *= 1 - lr * tf.cast(self.scheduled_decay(), lr.dtype)
        elif name in self.decayed and self.settings.weight_decay:
            if self.settings.name == "adamw":
                weight *= 1 - lr * self.settings.weight_decay
            else:
                gradient += self.settings.weight_decay * weight
        mean += (1 - beta1) * (gradient - mean)
        square = beta2 * square + (1 - beta2) * tf.square(gradient)
        denominator = tf.sqrt(square) / tf.sqrt(_bias_correction(beta2, step)) + self.settings.eps
        return [weight - lr / _bias_correction(beta1, step) * mean / denominator, mean, square]


def build_optimizer(
    settings: OptimizerSettings,
    parameters: Mapping[str, tf.Variable],
    decayed: Collection[str],
    lr_scale: LearningRateScale = 1.0,
    scheduled_decay: Callable[[], Any] | None = None,
) -> Optimizer | KerasAdapter:
    """Build the optimiser that `settings` names, with its slots.

    With `settings.final_weight_decay`, each step asks `scheduled_decay` for its weight decay.
    """
    check_general(settings)
    if settings._target_:
        return KerasAdapter(settings, parameters, parameter_groups(parameters, decayed, lr_scale))
    kinds: dict[str, type[Optimizer]] = {"lars": SGD, "sgd": SGD, "adam": Adam, "adamw": Adam}
    optimizer = kinds[settings.name](settings, parameters, decayed, lr_scale)
    if isinstance(optimizer, Adam) and settings.final_weight_decay is not None:
        optimizer.scheduled_decay = scheduled_decay
    return optimizer


def _with_momentum(
    direction: tf.Tensor, buffer: tf.Tensor, settings: OptimizerSettings
) -> tuple[tf.Tensor, tf.Tensor]:
    buffer = settings.momentum * buffer + direction
    return (direction + settings.momentum * buffer if settings.nesterov else buffer), buffer


def _bias_correction(beta: float, step: tf.Tensor) -> tf.Tensor:
    # 1 - beta**step, which as written would lose three digits in float32.
    return -tf.math.expm1(step * math.log(beta)) if beta else tf.ones_like(step)
