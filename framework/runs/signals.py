"""Turning a signal into a request to pause. Nothing is saved inside a handler."""

from __future__ import annotations

import signal
import threading
from types import FrameType
from typing import Any, Self

PAUSING = tuple(
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGUSR1") if hasattr(signal, name)
)


class PauseRequest:
    """While entered, notes the first pausing signal. A second Ctrl-C interrupts at once."""

    def __init__(self) -> None:
        self.signal: int | None = None
        self._earlier: dict[int, Any] = {}

    def __enter__(self) -> Self:
        self.listen()
        return self

    def __exit__(self, *error: object) -> None:
        for number, handler in self._earlier.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def listen(self) -> None:
        if threading.current_thread() is threading.main_thread():
            for number in PAUSING:
                self._earlier.setdefault(number, signal.signal(number, self._receive))

    def _receive(self, number: int, frame: FrameType | None) -> None:
        if number == signal.SIGINT and self.signal:
            raise KeyboardInterrupt
        self.signal = self.signal or number
