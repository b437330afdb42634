"""The engines, and the one place where one is chosen. Internal."""

import importlib
import importlib.util
import os
import sys
from types import ModuleType

from framework.errors import UserError, install_hint
from framework.offline import stay_offline

_LIBRARY = {"lightning": "torch", "tensorflow": "tensorflow"}
ENGINES = tuple(_LIBRARY)


def check_installed(engine: str) -> None:
    """Raise `UserError` if the engine is unknown or its library is absent. Imports nothing."""
    if engine not in ENGINES:
        raise UserError(f"engine={engine} is unknown. The choices are: {', '.join(ENGINES)}.")
    if importlib.util.find_spec(_LIBRARY[engine]) is None:
        raise UserError(
            f"engine={engine} needs {_LIBRARY[engine]}, which is not installed.\n"
            + install_hint("tensorflow" if engine == "tensorflow" else None)
        )


def imported_engines() -> set[str]:
    """The engines whose library this process has loaded."""
    return {engine for engine, library in _LIBRARY.items() if library in sys.modules}


def engine_module(engine: str, name: str) -> ModuleType:
    """Import the module `name` of an engine."""
    check_installed(engine)
    stay_offline()
    if engine == "tensorflow":
        os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
        os.environ.setdefault("KERAS_BACKEND", "tensorflow")
    return importlib.import_module(f"framework.engines.{engine}.{name}")
