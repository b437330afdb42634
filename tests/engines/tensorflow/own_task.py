"""A task from public names: two groups share a bias, and a shift lies outside the network."""

import tensorflow as tf

from framework.engines.tensorflow.models.network import build_network
from framework.engines.tensorflow.tasks.protocol import Group, Task
from framework.engines.tensorflow.weights import named_variables


class Sharing(Task):
    def __init__(self, settings, architecture):
        self.network = build_network(architecture, settings.seed, settings.precision)
        self.shift = tf.Variable(0.0)
        self.bias = named_variables(self.network, trainable_only=True)["classifier.bias"]
        shared = {"classifier.bias": self.bias}
        self.groups = {"a": Group(shared, ()), "b": Group(shared | {"shift": self.shift}, ())}

    def step(self, batch, update):
        def objective():
            label = tf.reduce_mean(tf.cast(batch["label"], tf.float32))
            return {"loss": tf.reduce_sum(self.bias) + self.shift * label}

        update(objective, "a")
        return update(objective, "b")

    def infer(self, batch):
        return {"features": self.network(batch["image"])}

    def state(self):
        return {"shift": self.shift}
