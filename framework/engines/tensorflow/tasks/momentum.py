"""A teacher whose weights are a moving average of the student's."""

import keras
import tensorflow as tf

from framework.config.network import Architecture
from framework.config.schedule import half_cosine
from framework.engines.tensorflow.models.network import build_network
from framework.engines.tensorflow.tasks.pretraining import Pretraining
from framework.engines.tensorflow.weights import export_weights, import_weights, named_variables
from framework.workloads.contrastive.settings import MomentumSettings, without_drop_path
from framework.workloads.encoders.settings import EncoderSettings


class MomentumPretraining(Pretraining):
    """Has the encoders `student` and `teacher`, of which the network holds one."""

    settings: MomentumSettings
    keeps_teacher = False  # as the run's weights, in place of the student

    def __init__(self, settings: EncoderSettings, architecture: Architecture) -> None:
        sizes = [architecture, without_drop_path(architecture)]
        kept, other = sizes[::-1] if self.keeps_teacher else sizes
        super().__init__(settings, kept)
        self._twin = build_network(other, settings.seed, settings.precision).encoder
        self.extras["student" if self.keeps_teacher else "teacher"] = self._twin
        encoders = [self.network.encoder, self._twin]
        self.student, self.teacher = encoders[::-1] if self.keeps_teacher else encoders
        self._train("encoder", self.student)
        self._pairs = [(self.teacher, self.student)]

    def add_follower(self, name: str) -> keras.Layer:
        """Return the teacher's copy of the head of that name."""
        follower = self.extras[f"teacher_{name}"] = self._new_head(name)
        self._pairs.append((follower, self.extras[name]))
        return follower

    def progress(self) -> tf.Tensor:
        """Return the share of the run that is done."""
        return tf.cast(self.clock.step, self.network.variable_dtype) / self.clock.total_steps

    def on_start(self) -> None:
        import_weights(self._twin, export_weights(self.network.encoder))

    def after_update(self) -> None:
        rate = half_cosine(1 - self.settings.momentum, 0, self.progress(), tf.cos)
        for pair in self._pairs:
            teacher, student = (named_variables(layer, trainable_only=True) for layer in pair)
            for name, weight in teacher.items():
                weight.assign_add(tf.cast(rate, weight.dtype) * (student[name] - weight))
