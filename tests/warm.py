"""Starting a command as a fork of a process that has imported an engine, which takes ten seconds.

The fork is a process of its own, with its own arguments, folder, environment, signals and exit
status. It shares the imports and the hash seed, so a test of those needs an ordinary process.
"""

import atexit
import importlib
import json
import os
import runpy
import signal
import subprocess
import sys
import time
from functools import cache
from pathlib import Path


class Forked:
    """As much of `subprocess.Popen` as the tests use."""

    def __init__(self, engine, args, cwd, env, logs):
        assert args[0] == sys.executable
        self.args, self.returncode, self._engine = args, None, engine
        self.pid = _ask(engine, args=args[1:], cwd=str(cwd), env=env, logs=[*map(str, logs)])

    def poll(self):
        if self.returncode is None:
            self.returncode = _ask(self._engine, poll=self.pid)
        return self.returncode

    def wait(self, timeout):
        deadline = time.monotonic() + timeout
        while self.poll() is None:
            if time.monotonic() > deadline:
                raise subprocess.TimeoutExpired(self.args, timeout)
            time.sleep(0.05)

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)


@cache
def _parent(engine):
    process = subprocess.Popen(
        [sys.executable, "-m", __name__, engine],
        cwd=Path(__file__).resolve().parents[1],
        env=os.environ | {"OMP_NUM_THREADS": "1"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )
    atexit.register(process.communicate)
    return process


def _ask(engine, **request):
    parent = _parent(engine)
    print(json.dumps(request), file=parent.stdin, flush=True)
    return json.loads(parent.stdout.readline())


def _serve():
    """Answers until its input closes. Returns the request in a fork, and None in the parent."""
    running = set()
    for request in map(json.loads, sys.stdin):
        if "poll" in request:
            ended, status = os.waitpid(request["poll"], os.WNOHANG)
            running.discard(ended)
            answer = os.waitstatus_to_exitcode(status) if ended else None
        elif answer := os.fork():
            running.add(answer)
        else:
            return request
        print(json.dumps(answer), flush=True)
    for left in running:
        os.kill(left, signal.SIGKILL)
    return None


def _become(args, cwd, env, logs):
    import numpy as np

    np.random.seed()  # else a draw that lacks a seed would be the same in every fork
    for number, path in enumerate([os.devnull, *logs]):
        os.dup2(os.open(path, os.O_RDWR), number)
    os.chdir(cwd)
    os.environ.update(env)
    sys.path.insert(0, cwd)
    if args[0] == "-m":
        sys.argv = args[1:]
        runpy.run_module(args[1], run_name="__main__", alter_sys=True)
    elif args[0] == "-c":
        sys.argv = ["-c", *args[2:]]
        exec(args[1], {"__name__": "__main__"})
    else:
        sys.argv = args
        runpy.run_path(args[0], run_name="__main__")


if __name__ == "__main__":
    from framework.training.warm_worker import exit_without_teardown, import_all

    importlib.import_module("framework.cli.entrypoint")
    import_all(sys.argv[1])
    if asked := _serve():
        try:
            _become(**asked)
        except SystemExit as ended:
            if isinstance(ended.code, int):
                exit_without_teardown(ended.code)
            raise
