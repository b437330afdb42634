"""The options that the benchmark commands share."""

import argparse
import importlib.util
import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from framework.errors import RunError, UserError, report_error


def parser_for(program: str, description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(program, description=description)
    parser.add_argument(
        "--data-dir",
        type=Path,
        default=os.environ.get("TANDEM_DATA_DIR"),
        help="holds CIFAR-10, or receives it (default: $TANDEM_DATA_DIR)",
    )
    parser.add_argument("--photos", type=Path, help="a folder of JPEG files")
    parser.add_argument(
        "--text-run", type=Path, action="append", default=[], help="a run of recipes.seq2seq"
    )
    parser.add_argument("--sentences", type=Path, help="lines for such runs to translate")
    parser.add_argument("--cores", type=_positive(int), default=1, help="for each contender")
    parser.add_argument("--seconds", type=_positive(float), default=2.0, help="of one round")
    parser.add_argument("--repeats", type=_positive(int), default=5, help="the number of rounds")
    return parser


def _positive(kind: type) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not 0 < (value := kind(text)) < float("inf"):
            raise argparse.ArgumentTypeError("must be above 0")
        return float(value) if kind is float else int(value)

    return number


@contextmanager
def session(libraries: Iterable[str]) -> Iterator[Path]:
    """Yields a scratch folder, and ends the process with a message if something goes wrong."""
    try:
        if not hasattr(os, "sched_setaffinity"):
            raise UserError("The benchmarks pin processes to cores, and so need Linux.")
        if missing := [name for name in libraries if not importlib.util.find_spec(name)]:
            raise UserError(
                f"This benchmark needs {', '.join(missing)}.\n"
                "In Tandem's checkout, run: pip install '.[bench]'"
            )
        with tempfile.TemporaryDirectory(prefix="tandem-bench-") as scratch:
            yield Path(scratch)
    except (UserError, RunError) as error:
        sys.exit(report_error(error))
