"""BYOL (Grill et al., 2020), with only what docs/api.md describes."""

import math

import keras
import tensorflow as tf

from framework.engines.tensorflow.models.network import build_network
from framework.engines.tensorflow.models.norm import BatchNorm
from framework.engines.tensorflow.tasks.protocol import ContrastiveTask, Group, Task
from framework.engines.tensorflow.weights import named_variables
from framework.workloads.decay import plan_decay


class BYOL(Task):
    can_accumulate = True

    def __init__(self, settings, architecture):
        self.momentum, width = settings.task.options["momentum"], settings.task.head.out_dim
        self.network = build_network(architecture, settings.seed, settings.precision)
        self.teacher = build_network(architecture, settings.seed, settings.precision)
        dtype = self.network.dtype_policy
        self.predictor = keras.Sequential(
            [
                keras.Input([width], dtype=dtype.compute_dtype),
                keras.layers.Dense(8, dtype=dtype),
                BatchNorm(8, dtype=dtype),
                keras.layers.ReLU(dtype=dtype),
                keras.layers.Dropout(0.1, dtype=dtype),
                keras.layers.Dense(width, dtype=dtype),
            ]
        )
        self.extras = {"predictor": self.predictor, "teacher": self.teacher}
        own = named_variables(self.predictor, trainable_only=True)
        parameters = named_variables(self.network, trainable_only=True)
        parameters |= {f"predictor.{name}": variable for name, variable in own.items()}
        self.groups = {"main": Group(parameters, plan_decay("adamw", parameters).in_optimizer)}

    def on_start(self):
        self.teacher.set_weights(self.network.get_weights())

    def embed(self, batch):
        images = tf.reshape(batch["image"], [-1, *batch["image"].shape[2:]])
        online = self.predictor(self.network.outputs(images, training=True)[1], training=True)
        outputs = {"online": online, "target": self.teacher.outputs(images, training=True)[1]}
        return {key: tf.reshape(x, [-1, 2, x.shape[1]]) for key, x in outputs.items()}

    def loss(self, embeddings, batch):
        online, target = (tf.nn.l2_normalize(embeddings[key], -1) for key in ("online", "target"))
        loss = 2 - 2 * tf.reduce_mean(tf.reduce_sum(online * target[:, ::-1], -1))
        return {"loss": loss, "progress": self.clock.step / self.clock.total_steps}

    def step(self, batch, update):
        metrics = update(lambda: self.loss(self.embed(batch), batch), "main")
        return metrics | {"progress": update.step / update.total_steps}

    def after_update(self):
        progress = self.clock.step / self.clock.total_steps
        rate = (1 - self.momentum) * (1 + tf.cos(math.pi * progress)) / 2
        online = named_variables(self.network, trainable_only=True)
        for name, target in named_variables(self.teacher, trainable_only=True).items():
            target.assign(target + tf.cast(rate, target.dtype) * (online[name] - target))

    def infer(self, batch):
        return {"features": self.network(batch["image"])}


class Cached(BYOL, ContrastiveTask):
    """Takes the gradient cache's path, which never calls `step`."""


class Unsaved(BYOL):
    def __init__(self, settings, architecture):
        super().__init__(settings, architecture)
        del self.extras["predictor"]
