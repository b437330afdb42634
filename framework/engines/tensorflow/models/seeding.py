"""Building a network whose weights depend on a seed alone."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

from framework.config.network import PRECISIONS
from framework.config.values import check_choice


@contextmanager
def seeded(seed: int, precision: str) -> Iterator[str]:
    """Yield Keras's name for the precision. Its initialisers draw from Python's generator."""
    check_choice("precision", precision, PRECISIONS)
    state = random.getstate()
    random.seed(seed)
    try:
        yield f"mixed_{precision}" if precision in ("bfloat16", "float16") else precision
    finally:
        random.setstate(state)
