"""Imports an engine once, and forks the worker of each of a sweep's jobs."""

import atexit
import gc
import importlib
import os
import sys
import threading
from contextlib import suppress
from pathlib import Path

import numpy as np

from framework.engine_api.loading import load_engine, tune_garbage_collector
from framework.machine.forking import serve
from framework.runs import code
from framework.training import worker

_SLOW_IMPORTS = (
    *("framework.engines.{engine}.runner", "framework.training.execute"),
    *("framework.augment.render", "matplotlib.figure", "sklearn.datasets"),
    *("matplotlib.backends.backend_agg", "matplotlib.backends.backend_svg"),
)


def import_all(engine: str) -> None:
    from numba.core.registry import cpu_target

    tune_garbage_collector()
    load_engine(engine)
    for name in _SLOW_IMPORTS:
        importlib.import_module(name.format(engine=engine))
    cpu_target.target_context.refresh()  # or loading the renderer's kernel would
    code.imported()  # the digests of these modules as they are now, whatever is edited later
    gc.freeze()  # or each fork's collector would copy every page


def exit_without_teardown(status: int = 0) -> None:
    """End as Python would, but leave the modules: taking them apart copies every shared page."""
    for thread in threading.enumerate():
        if not thread.daemon and thread is not threading.current_thread():
            return  # Python knows how to end those
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError):
            stream.flush()
    os._exit(status)


if __name__ == "__main__":
    order = serve(lambda: import_all(sys.argv[1]))
    np.random.seed()  # or unseeded draws would repeat in every job
    worker.main(Path(order))
    if not code.own(code.imported()):  # which may have left a file open
        exit_without_teardown()
