"""Starting workers as forks of a process that has done their slow imports."""

import atexit
import os
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection

from framework.machine.processes import child_environment, start_worker
from framework.machine.signals import PAUSING, blocked

_servers: dict[str, Connection] = {}
_servers_end = ExitStack()
atexit.register(_servers_end.close)


class Fork:
    """As much of `subprocess.Popen` as a worker needs. Its server has one fork at a time."""

    def __init__(self, server: Connection, argument: str) -> None:
        server.send(argument)
        self._server, self.pid = server, server.recv()
        self.returncode: int | None = None

    def poll(self, seconds: float | None = 0) -> int | None:
        if self.returncode is None and self._server.poll(seconds):
            try:
                self.returncode = self._server.recv()
            except (EOFError, OSError):  # nobody will tell how it ends
                self._server.close()
                self.returncode = -signal.SIGKILL
                with suppress(ProcessLookupError):
                    os.kill(self.pid, signal.SIGKILL)
        return self.returncode

    def send_signal(self, number: int) -> None:
        """It reads nothing from the server, so a signal's handler may call it."""
        if self.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def end(self) -> None:
        self.send_signal(signal.SIGKILL)
        self.poll(None)


def fork_worker(cleanup: ExitStack, program: list[str], argument: str) -> Fork | None:
    """Fork the Python program, which calls `serve`. It is started once for each environment.

    None says that it has died, so the caller is to start an ordinary process.
    """
    key = repr((program, os.getcwd(), child_environment()))  # noqa: PTH109
    if key not in _servers or _servers[key].closed:
        ours, theirs = socket.socketpair()
        with theirs, blocked(PAUSING):  # it is to report on a fork that these signals pause
            start_worker(
                _servers_end, [*program, str(theirs.fileno())], {}, pass_fds=[theirs.fileno()]
            )
        _servers[key] = Connection(ours.detach())
    try:
        fork = Fork(_servers[key], argument)
    except (EOFError, OSError):
        _servers.pop(key).close()
        return None
    cleanup.callback(fork.end)
    return fork


def serve(prepare: Callable[[], None]) -> str:
    """Fork for each request. Only a fork returns, with its argument and `PAUSING` blocked."""
    parent = Connection(int(sys.argv[-1]))
    with suppress(Exception):  # each fork will meet the same error, and report it
        prepare()
    with suppress(EOFError, OSError):
        while True:
            argument: str = parent.recv()
            if not (pid := os.fork()):
                parent.close()
                os.setsid()
                return argument
            parent.send(pid)
            parent.send(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    os._exit(0)
