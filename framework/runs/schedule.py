"""How long a run is, and its learning rate at each step."""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction

from framework.config.schema import Settings


@dataclass(frozen=True)
class Schedule:
    """A linear warm-up from 0, then half a cosine down to 0."""

    steps: int
    warmup_steps: int
    peak_rate: float
    epoch_steps: int

    @classmethod
    def of(cls, settings: Settings, examples: int) -> Schedule:
        optimizer, batch_size = settings.optimizer, settings.batch_size

        def steps_in(epochs: float) -> int:
            return examples * Fraction(str(epochs)) // batch_size  # 0.29 * 100 is not 29 in floats

        steps = settings.steps
        if steps is None:
            steps = steps_in(settings.epochs) + 1 if settings.epochs else 0
        scale = {"none": 1.0, "linear": batch_size / 256, "sqrt": math.sqrt(batch_size)}
        peak_rate = optimizer.lr * scale[optimizer.lr_scaling]
        return cls(steps, steps_in(optimizer.warmup_epochs), peak_rate, max(1, steps_in(1)))

    def rate(self, step: int) -> float:
        """The learning rate of the update that follows `step` finished ones."""
        if step < self.warmup_steps:
            return self.peak_rate * step / self.warmup_steps
        done = (step - self.warmup_steps) / max(1, self.steps - self.warmup_steps)
        return self.peak_rate * (1 + math.cos(math.pi * min(1.0, done))) / 2
