"""Seeing what a command imports."""

import sys

_SCRIPT = """
import atexit, runpy, sys
atexit.register(lambda: sys.stderr.write(" ".join({names!r} & sys.modules.keys())))
runpy.run_module("recipes.{recipe}", run_name="__main__")
"""


def telling_imports(recipe, *names):
    """A command that runs the recipe, then writes which engines and `names` it had to stderr."""
    watched = {"torch", "lightning", "tensorflow", *names}
    return sys.executable, "-c", _SCRIPT.format(recipe=recipe, names=watched)
