"""What a run tells the user in the terminal."""

import logging
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from framework.errors import listed
from framework.evaluation.findings import FINDINGS, findings_in
from framework.evaluation.formatting import printable
from framework.evaluation.summary import summary_text
from framework.runs import code
from framework.runs.environment import tandem_changed
from framework.runs.gallery import Gallery
from framework.runs.skipped import lost_files
from framework.runs.state import Result
from framework.runs.stored import resume_command
from framework.training.best import describe_kept
from framework.training.progress import BarSafeHandler

_log = logging.getLogger("framework")


class _Labelled(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return f"{record.levelname.capitalize()}: {record.getMessage()}"


class HeldMessages(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.records: list[logging.LogRecord] = []
        self.wanted = False

    def emit(self, record: logging.LogRecord) -> None:
        self.records.append(record)


@contextmanager
def holding_messages() -> Iterator[HeldMessages]:
    """Keep back what an attempt says, and say it at the end only if it is `wanted`."""
    held, before = HeldMessages(), (_log.handlers, _log.propagate)
    _log.handlers, _log.propagate = [held], False
    try:
        yield held
    finally:
        _log.handlers, _log.propagate = before
        for record in held.records if held.wanted else ():
            _log.handle(record)


def show_messages() -> None:
    """Send news to standard output and warnings to standard error, unless logging is set up."""
    if _log.hasHandlers():
        return
    news, warnings = BarSafeHandler(sys.stdout), BarSafeHandler(sys.stderr)
    news.addFilter(lambda record: record.levelno < logging.WARNING)
    warnings.setLevel(logging.WARNING)
    warnings.setFormatter(_Labelled())
    _log.handlers, _log.propagate = [news, warnings], False
    _log.setLevel(logging.INFO)


def silence_logging() -> None:
    """Silence a rank other than 0, which would only repeat that rank's messages."""
    _log.setLevel(logging.CRITICAL)


def tell(lines: list[str]) -> None:
    for line in lines:
        _log.info("%s", line)


def warn_of_stale_modules() -> None:
    if files := code.not_reloaded():
        _log.warning(
            "This process still runs the code that it imported before the edit to %s.\n"
            "Restart it, or use importlib.reload.",
            listed(files),
        )


def tell_finished_earlier(result: Result) -> None:
    _log.info(
        "This run finished earlier, at step %d, so nothing was trained.\n"
        "To train it again in a numbered sibling folder, add resume=false.",
        result.step,
    )
    if edits := code.edits(result.folder):
        _log.warning(
            "The code has changed since (%s), so the run's result is not shown: it is that of "
            "the earlier code.\nIt stays in %s.",
            *(listed(edits), result.folder / "result.json"),
        )
        return
    if tandem_changed(result.folder):
        _log.warning("It was made by another version of Tandem, whose code may score otherwise.")
    tell(describe_kept(result))
    _tell_result(result)


def tell_ending(result: Result, steps: int, *, same_command: bool, in_sweep: bool) -> None:
    """`same_command` tells whether repeating the command would find this run again."""
    if result.status == "finished" and result.step < steps:
        _log.info("Finished early, at step %d of %d: patience has run out.", result.step, steps)
    elif result.status == "finished":
        _log.info("Finished %d steps.", steps)
    elif result.status == "failed":
        _log.error("%s", result.error)
    else:
        cause = signal.Signals(result.signal).name if result.signal else "stop_after"
        if same_command:
            without = "" if result.signal else " without stop_after"
            advice = f" The same command{without} continues the run."
        elif in_sweep and result.signal:  # the sweep says how to go on with all of its jobs
            advice = ""
        else:
            advice = f" To continue the run:\n  {resume_command(result.folder)}"
        _log.info("Paused by %s at step %d of %d.%s", cause, result.step, steps, advice)
    tell(describe_kept(result))
    _tell_result(result)


def _tell_result(result: Result) -> None:
    """Print the headline metrics, and the path of the report."""
    tell(summary_text(result.metrics).splitlines())
    for finding in findings_in(Gallery(result.folder).newest(FINDINGS)):
        _log.warning("%s", printable(finding))
    for change in code.changes(result.folder):
        _log.info("Its code changed after step %d: %s", change["step"], listed(change["files"]))
    if lost := lost_files(result.folder):
        _log.warning(
            "This run does not equal an unbroken one: from step %d on, it lost %s.",
            *(min(each["step"] for each in lost.values()), listed([*lost])),
        )
    if (report := result.folder / "report.html").exists():
        _log.info("Report: %s", report)
