"""A recipe that gets SIGKILL while it saves a step: `python -m … STEP RECIPE OVERRIDES…`."""

import os
import runpy
import signal
import sys
from pathlib import Path

if __name__ == "__main__":
    last, recipe = int(sys.argv.pop(1)), sys.argv.pop(1)
    write = Path.write_bytes

    def write_half_and_die(path, data):
        if f"step-{last:09d}" not in path.name:
            return write(path, data)
        write(path, data[: len(data) // 2])
        os.kill(os.getpid(), signal.SIGKILL)

    Path.write_bytes = write_half_and_die
    runpy.run_module(f"recipes.{recipe}", run_name="__main__")
