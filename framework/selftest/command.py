"""The order of the self-test's checks, and its verdict."""

import signal
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from framework.commands.settings import SelfTestSettings
from framework.config.schema import HardwareSettings, Settings
from framework.engine_api.loading import check_installed
from framework.errors import SIGNALLED, RunError, UserError
from framework.machine.cluster import inherited_rank
from framework.selftest import loaders, machine, training
from framework.selftest.bench import Target
from framework.selftest.processes import Check, Crash, perform
from framework.selftest.table import Row, describe_machine, format_rows

# The reference neither needs nor trusts the accelerators' libraries.
_CPU_ONLY = {"CUDA_VISIBLE_DEVICES": "", "TPU_LOAD_LIBRARY": "0"}


def selftest(asked: SelfTestSettings) -> None:
    """Print the machine and the table of checks. Raises `RunError` if a row has failed."""
    began = time.monotonic()
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(SIGNALLED + number))  # to clean up
    print("\n".join(describe_machine()), flush=True)
    with tempfile.TemporaryDirectory(prefix="tandem-", ignore_cleanup_errors=True) as scratch:
        target = Target(asked, Path(scratch))
        placed = target.placed()
        check_installed(placed.engine)
        if inherited_rank(placed.engine):
            raise UserError(
                "recipes.selftest starts its own processes, on one machine.\n"
                "Run it as one task, without torchrun or TF_CONFIG."
            )
        print(
            f"- Settings: engine={placed.engine} hardware={placed.hardware.name} "
            f"precision={placed.precision} seed={placed.seed}",
            flush=True,
        )
        rows = list(_rows(target, placed))
    print(f"\n{format_rows(rows)}\n", flush=True)
    if failed := sum(not row.passed for row in rows):
        raise RunError(
            f"{failed} of {len(rows)} rows failed. docs/reference/commands.md says what each means."
        )
    print(f"All {len(rows)} rows passed, in {time.monotonic() - began:.0f} s.")


def _rows(target: Target, placed: Settings) -> Iterator[Row]:
    chosen = target.asked.checks
    cases = [name for name in training.CASES if name in chosen]
    checks: dict[str, Check] = {"devices": machine.check_devices}
    checks |= {name: partial(training.train, name) for name in cases}
    pixels = loaders.checks_for(placed.engine) if "loaders" in chosen else {}
    ranks = (placed.hardware.devices or 1) if placed.engine == "lightning" else 1
    found: dict[str, Any] = {}
    for name, outcome in perform(checks | pixels, target, ranks):
        if name == "devices" and isinstance(outcome, Crash):  # as every other check would
            yield _failed("devices, so nothing else was run", outcome)
            return
        found[name] = outcome
    replicas, row = found["devices"]
    yield row
    yield from _against_float64({name: found[name] for name in cases}, target, placed)
    for name in pixels:
        yield _failed(name, found[name]) if isinstance(found[name], Crash) else found[name]
    if "photos" in chosen:
        ((name, rows),) = perform({"photos": partial(machine.check_photos, replicas)}, target)
        yield from [_failed(name, rows)] if isinstance(rows, Crash) else rows


def _against_float64(trained: dict[str, Any], target: Target, placed: Settings) -> Iterator[Row]:
    hardware = HardwareSettings("cpu", threads=placed.hardware.threads)
    cpu = replace(target, asked=replace(target.asked, precision="float64", hardware=hardware))
    checks = {
        f"{name} in float64": partial(training.train_reference, name, outcome.batch_size)
        for name, outcome in trained.items()
        if not isinstance(outcome, Crash)
    }
    references = dict(perform(checks, cpu, 1, **_CPU_ONLY))
    for name, outcome in trained.items():
        if isinstance(outcome, Crash):
            yield _failed(name, outcome)
        elif isinstance(reference := references[f"{name} in float64"], Crash):
            yield _failed(f"{name} in float64, on the CPU", reference)
        else:
            yield from training.compare(name, outcome, reference, placed)


def _failed(check: str, crash: Crash) -> Row:
    return Row(check, False, crash.cause, details=crash.output)
