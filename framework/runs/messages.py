"""What a run tells the user in the terminal."""

import logging
import sys

from framework.evaluation.formatting import format_metric
from framework.runs.progress import BarSafeHandler
from framework.runs.result import Result

_log = logging.getLogger("framework")


def show_messages() -> None:
    """Send news to standard output and warnings to standard error, unless logging is set up."""
    if _log.hasHandlers():
        return
    news, warnings = BarSafeHandler(sys.stdout), BarSafeHandler(sys.stderr)
    news.addFilter(lambda record: record.levelno < logging.WARNING)
    warnings.setLevel(logging.WARNING)
    warnings.setFormatter(logging.Formatter("Warning: %(message)s"))
    _log.handlers, _log.propagate = [news, warnings], False
    _log.setLevel(logging.INFO)


def keep_quiet() -> None:
    """For every rank but the first, which would only repeat it."""
    _log.setLevel(logging.ERROR)


def tell_result(result: Result) -> None:
    """The headline metrics, and where to read more."""
    shown = {k: v for k, v in result.metrics.items() if k == "train/loss" or k.startswith("eval/")}
    for key in sorted(shown):
        _log.info("  %-*s  %s", max(map(len, shown)), key, format_metric(key, shown[key]))
    if (report := result.folder / "report.html").exists():
        _log.info("Report: %s", report)
