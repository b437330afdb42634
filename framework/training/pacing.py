"""How many steps a call takes, so that a signal is noticed within seconds."""

from time import monotonic

import numpy as np

from framework.config.schema import HardwareSettings
from framework.engine_api.protocol import ProcessGroup

_CALL_SECONDS = 5.0  # a Spot VM gives 30 s of notice, in which the run must also be saved
_CPU_CALL_SECONDS = 1.0  # there is no queue to keep full, only a fixed cost to spread


class CallLength:
    """Starts at one step, and then follows the speed of rank 0's latest call."""

    def __init__(self, hardware: HardwareSettings, process_group: ProcessGroup) -> None:
        self._most, self._process_group = hardware.steps_per_call or 1, process_group
        self._seconds = _CPU_CALL_SECONDS if hardware.name == "cpu" else _CALL_SECONDS
        self._began = monotonic()
        self.steps = 1

    def begin(self) -> None:
        self._began = monotonic()

    def end(self, steps: int) -> None:
        """Take the length of the call that has just ended, on every rank."""
        if self._most == 1:
            return
        fitting = steps * self._seconds / max(monotonic() - self._began, 1e-9)
        self.steps = max(1, int(min(fitting, self._most)))
        if self._process_group.rank.count > 1:
            own = 0 if self._process_group.rank.index else self.steps
            self.steps = int(self._process_group.total(np.array([own], np.int64))[0])
