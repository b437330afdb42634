"""Importing a library of public models, and explaining what it raises."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from framework.errors import UserError, install_hint

_ADVICE = "Check the name and model.options, and that its files can be downloaded."
TEXT_ADVICE = "Name an encoder-decoder model of text, such as google-t5/t5-small, or its folder."


@contextmanager
def explain_load_errors(choice: str | None, name: str, advice: str = _ADVICE) -> Iterator[Any]:
    """Yield the library of `model=choice`, and turn what it raises into a short message."""
    package = "transformers" if choice == "huggingface" else str(choice)
    try:
        library = importlib.import_module(package)
    except ImportError as error:
        raise UserError(
            f"model={choice} needs {package}, which cannot be imported: {error}.\n"
            + install_hint(choice)
        ) from error
    if advice == TEXT_ADVICE:  # standard output may be for answers alone
        library.logging.set_verbosity_error()
        library.logging.disable_progress_bar()
    try:
        yield library
    except UserError:
        raise
    except Exception as error:  # each library, and its HTTP client, has many kinds of its own
        cause = str(error).strip().partition("\n")[0]
        raise UserError(f"{choice} cannot load model.name={name}: {cause}\n{advice}") from error
