"""How long a run is, and its learning rate at each step."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Self

from framework.config.optimizer import OptimizerSettings
from framework.config.schema import Settings


@dataclass(frozen=True)
class Schedule:
    """A linear warm-up, and then the shape that `optimizer.schedule` names."""

    steps: int
    warmup_steps: int
    peak_lr: float
    per_epoch: Fraction  # steps
    optimizer: OptimizerSettings

    @classmethod
    def of(cls, settings: Settings, per_epoch: Fraction, extra: int = 0, fewest: int = 0) -> Self:
        """Plan a run of `per_epoch` steps to an epoch. `extra` steps are added to `epochs`.

        If those give under `fewest` steps, the epochs are drawn out, and the warm-up with them.
        """
        optimizer, batch_size = settings.optimizer, settings.batch_size
        steps, warmup = settings.steps, optimizer.warmup_steps
        if steps is None:
            epochs = settings.epochs
            per_epoch = max(per_epoch, fewest / _exact(epochs)) if epochs else per_epoch
            steps = max(1, int(per_epoch * _exact(epochs)) + extra) if epochs else 0
        if warmup is None:
            warmup = int(per_epoch * _exact(optimizer.warmup_epochs))
        scale = {"none": 1.0, "linear": batch_size / 256, "sqrt": math.sqrt(batch_size)}
        peak_lr = optimizer.lr * scale[optimizer.lr_scaling]
        return cls(steps, warmup, peak_lr, per_epoch, optimizer)

    @property
    def epoch_steps(self) -> int:
        return max(1, int(self.per_epoch))

    def learning_rate(self, step: int) -> float:
        """Return the learning rate of the update that follows `step` finished ones."""
        o, warmup = self.optimizer, self.warmup_steps
        if o.per_epoch:
            step = math.ceil(step // self.per_epoch * self.per_epoch)
        if step < warmup:
            return self.peak_lr * (o.warmup_from + (1 - o.warmup_from) * step / warmup)
        if o.schedule == "constant":
            return self.peak_lr
        if o.schedule == "step":
            drops = step // (self.per_epoch * _exact(o.step_epochs))
            return self.peak_lr * o.step_factor**drops
        if o.schedule == "inverse_sqrt":
            return self.peak_lr * math.sqrt(max(1, warmup) / max(1, step))
        flat = max(warmup, int(self.steps * _exact(o.decay_from)))
        done = min(1.0, max(0, step - flat) / max(1, self.steps - flat))
        left = 1 - done if o.schedule == "linear" else (1 + math.cos(math.pi * done)) / 2
        return self.peak_lr * left

    def weight_decay(self, step: Any, cos: Callable[[Any], Any] = math.cos) -> Any:
        """Return the weight decay of that update. With its engine's `cos`, `step` is a tensor."""
        first, final = self.optimizer.weight_decay, self.optimizer.final_weight_decay
        return first if final is None else half_cosine(first, final, step / self.steps, cos)


def half_cosine(
    first: float, final: float, progress: Any, cos: Callable[[Any], Any] = math.cos
) -> Any:
    """Go from `first` to `final` as `progress`, a number or a tensor, goes from 0 to 1."""
    return final + (first - final) * (1 + cos(math.pi * progress)) / 2


def _exact(number: float) -> Fraction:
    return Fraction(str(number))  # 0.29 * 100 is not 29 in floats
