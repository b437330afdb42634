"""A recipe that gets SIGKILL once it has logged a step: `python -m … STEP RECIPE OVERRIDES…`."""

import os
import runpy
import signal
import sys

from framework.runs.metrics import MetricsLog

if __name__ == "__main__":
    last, recipe = int(sys.argv.pop(1)), sys.argv.pop(1)
    add = MetricsLog.add

    def add_then_die(log, step, metrics):
        new = add(log, step, metrics)
        if step == last:
            os.kill(os.getpid(), signal.SIGKILL)
        return new

    MetricsLog.add = add_then_die
    runpy.run_module(f"recipes.{recipe}", run_name="__main__")
