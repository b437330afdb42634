"""Imports an engine once, and forks the worker of each of a sweep's jobs."""

import gc
import importlib
import sys
from pathlib import Path

import numpy as np

from framework.engine_api.loading import load_engine, tune_garbage_collector
from framework.machine.forking import serve
from framework.training import worker

_SLOW_IMPORTS = (
    *("framework.engines.{engine}.runner", "framework.training.execute"),
    *("framework.augment.render", "matplotlib.figure", "sklearn.datasets"),
)


def _import_all(engine: str) -> None:
    tune_garbage_collector()
    load_engine(engine)
    for name in _SLOW_IMPORTS:
        importlib.import_module(name.format(engine=engine))
    gc.freeze()  # or each fork's collector would copy every page


if __name__ == "__main__":
    order = serve(lambda: _import_all(sys.argv[1]))
    np.random.seed()  # or unseeded draws would repeat in every job
    worker.main(Path(order))
