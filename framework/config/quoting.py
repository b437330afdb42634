"""Writing a setting into a command that the user can paste."""

import re
import shlex

from hydra.core.override_parser.types import Quote, QuotedString


def typed(key: str, value: object) -> str:
    """One shell word, which Hydra reads as `key` with exactly this text."""
    text = str(value)
    if re.fullmatch(r"[\w./-]+", text, re.ASCII):
        return f"{key}={text}"
    word = f"{key}={QuotedString(text, Quote.single).with_quotes()}"
    return shlex.quote(word) if re.search(r'["$`\\!]', word) else f'"{word}"'
