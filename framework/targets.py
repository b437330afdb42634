"""Finding the class or function that a `_target_` setting names. Internal."""

import pkgutil
from typing import Any

from framework.errors import UserError


def locate(target: str, setting: str, engine: str = "") -> Any:
    """Import `target`, in which `{engine}` stands for the engine's name.

    `setting` is the key that the message names if there is no such thing.
    """
    name = target.replace("{engine}", engine)
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(
            f"{setting}={name} cannot be imported: {error}.\n"
            "Give it as module.Name, with the module installed or on PYTHONPATH."
        ) from error
