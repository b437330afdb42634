"""Checking the arguments of an entry in one of a policy's lists."""

import dataclasses
import difflib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from framework.config.bounds import Invalid, parse
from framework.config.values import not_allowed
from framework.errors import UserError


def parse_arguments(schema: Any, arguments: Mapping[str, Any]) -> Any:
    """Build the dataclass. Raise `TypeError` for a wrong name, and `UserError` for a value."""
    try:
        return parse(schema, arguments)
    except Invalid as error:
        if error.kind == "unknown":
            names = [each.name for each in dataclasses.fields(schema)]
            close = difflib.get_close_matches(error.key, names, n=1)
            hint = f"did you mean {close[0]}" if close else f"it takes {', '.join(names)}"
            raise TypeError(f"there is no argument {error.key} ({hint})") from None
        if error.kind == "missing":
            raise TypeError(f"the argument {error.key} is missing") from None
        raise not_allowed(error.key, repr(error.value), error.allowed) from None


@contextmanager
def naming(where: str, setting: str) -> Iterator[None]:
    """Turn a complaint about an entry's arguments into a `UserError` that says where it is."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{where}: {error}") from error
    except (TypeError, ValueError) as error:
        raise UserError(f"{where}: {error}.\nChange it in {setting}.") from error
