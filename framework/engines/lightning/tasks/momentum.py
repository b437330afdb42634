"""A teacher whose weights are a moving average of the student's."""

import copy

import torch
from torch import nn

from framework.config.network import Architecture
from framework.config.schedule import half_cosine
from framework.engines.lightning.models.network import build_network
from framework.engines.lightning.tasks.pretraining import Pretraining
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
        self.trained |= self.student.named_parameters(prefix="encoder")
        self._pairs = [(self.teacher.requires_grad_(False), self.student)]

    def add_follower(self, name: str) -> nn.Module:
        """Return the teacher's copy of the head of that name."""
        follower = copy.deepcopy(self.extras[name]).requires_grad_(False)
        self.extras[f"teacher_{name}"] = follower
        self._pairs.append((follower, self.extras[name]))
        return follower

    def on_start(self) -> None:
        self._twin.load_state_dict(self.network.encoder.state_dict())

    def after_update(self) -> None:
        rate = half_cosine(1 - self.settings.momentum, 0, self.clock.step / self.clock.total_steps)
        for teacher, student in self._pairs:
            torch._foreach_lerp_(list(teacher.parameters()), list(student.parameters()), rate)
