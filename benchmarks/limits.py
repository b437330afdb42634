"""What has a limit and no peer: answering at once, listing a million files, and flat memory."""

import io
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import psutil
from PIL import Image

from benchmarks.accumulation import accumulation
from benchmarks.race import ROOT
from benchmarks.races import Setting
from benchmarks.table import judged
from framework.config.schema import ENGINES
from framework.errors import RunError

Cells = tuple[str, str, str]

FILE_COUNTS = (130_000, 1_300_000)
MEMORY_SECONDS = 90

_ANSWER_SECONDS, _START_SECONDS, _INDEX_MEGABYTES, _GROWTH = 1.5, 30, 200, 1.05
_FURTHER_JOBS, _JOB_SECONDS = 5, 2
_MEMORY_BATCH = 8
_CLASSES = 1000
_FIRST_BATCH = """
import sys, time
began = time.perf_counter()
import framework, psutil
from framework.training.job import identify, prepare
from framework.data.feed import Shard

def status(name):
    return next(int(x.split()[1]) / 1e3 for x in open("/proc/self/status") if x.startswith(name))

job = prepare(framework.compose("classify", [*sys.argv[1:], "batch_size=8", "hardware=cpu"]))
identify(job)
next(job.feed("train").batches(Shard(), 1, 0))
print(time.perf_counter() - began, status("VmRSS"), status("VmHWM"))
"""


def _python(*arguments: str, cwd: Path, status: int = 0) -> str:
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    command = [sys.executable, *arguments]
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    if done.returncode != status:
        raise RunError(f"{command} ended with status {done.returncode}:\n{done.stderr[-3000:]}")
    return done.stdout


def _answers(setting: Setting) -> Iterator[Cells]:
    recipes = sorted(path.stem for path in (ROOT / "recipes").glob("[a-z]*.py"))
    for title, argument, status in (("`--help`", "--help", 0), ("A mistyped setting", "sed=1", 2)):
        medians = {}
        for recipe in recipes:
            times = []
            for _ in range(3):
                began = time.perf_counter()
                _python("-m", f"recipes.{recipe}", argument, cwd=setting.scratch, status=status)
                times.append(time.perf_counter() - began)
            medians[recipe] = statistics.median(times)
        slowest = max(medians, key=medians.__getitem__)
        measured = f"{min(medians.values()):.2f} to {medians[slowest]:.2f} s (`{slowest}`)"
        met = medians[slowest] <= _ANSWER_SECONDS
        yield f"{title}, over all recipes", measured, judged(f"≤ {_ANSWER_SECONDS} s", met)


def _sweep(setting: Setting) -> Iterator[Cells]:
    """Each job takes one step, and is evaluated and reported on like any other."""
    for engine in ENGINES:
        times = []
        for jobs in (2, 2 + _FURTHER_JOBS):
            own = [f"seed=range({jobs})", f"engine={engine}", "steps=1", "hardware=cpu"]
            (folder := setting.scratch / f"sweep-{engine}-{jobs}").mkdir()
            began = time.perf_counter()
            _python("-m", "recipes.classify", "--multirun", *own, cwd=folder)
            times.append(time.perf_counter() - began)
        each = (times[1] - times[0]) / _FURTHER_JOBS
        title = f"Each further job of a `classify` sweep on {engine}"
        yield title, f"{each:.1f} s", judged(f"≤ {_JOB_SECONDS} s", each <= _JOB_SECONDS)


def write_files(folder: Path, count: int) -> None:
    """Write class folders with names like ImageNet's. No two files are equal; each fits 4 kB."""
    pixels = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    Image.fromarray(pixels).save(photo := io.BytesIO(), "JPEG")
    for number in range(count):
        synset = f"n{number % _CLASSES:08d}"
        if number < _CLASSES:
            (folder / synset).mkdir(parents=True)
        path = Path(folder, synset, f"{synset}_{number // _CLASSES}.JPEG")
        path.write_bytes(photo.getvalue() + b"%d" % number)


def _files(setting: Setting) -> Iterator[Cells]:
    def start(folder: Path) -> list[float]:
        data = ["dataset=folder", f"dataset.path={folder}", f"data_dir={setting.scratch}"]
        return [float(x) for x in _python("-c", _FIRST_BATCH, *data, cwd=setting.scratch).split()]

    write_files(few := setting.scratch / "few", 2 * _CLASSES)
    start(few)  # compiles the kernel, if need be
    _, base, base_peak = start(few)
    for count in FILE_COUNTS:
        write_files(folder := setting.scratch / f"files-{count}", count)
        os.sync()
        (first, *early), (second, *late) = start(folder), start(folder)
        shutil.rmtree(folder)
        held, peak = max(early[0], late[0]) - base, max(early[1], late[1]) - base_peak
        title = f"{count:,} files: from a new process to the first batch, digesting each file"
        yield title, f"{first:.1f} s", ""
        yield (
            f"{count:,} files: the second time",
            f"{second:.1f} s",
            judged(f"≤ {_START_SECONDS} s", second <= _START_SECONDS),
        )
        yield (
            f"{count:,} files: memory beyond that for {2 * _CLASSES:,}",
            f"{held:.0f} MB, and {peak:.0f} MB at the peak",
            judged(f"≤ {_INDEX_MEGABYTES} MB", held <= _INDEX_MEGABYTES),
        )


def _memory(setting: Setting) -> Iterator[Cells]:
    """A tiny network on photos, so that the loader, the logs and the checkpoints turn over fast."""
    assert setting.photos.dataset
    small = ["model=resnet10_quarter", "model.width=0.0625", "image_size=16"]
    small.append(f"batch_size={_MEMORY_BATCH}")
    data = ["dataset=folder", f"dataset.path={setting.photos.dataset.path}", "steps=1000000"]
    for engine in ENGINES:
        folder = setting.scratch / f"long-{engine}"
        own = [f"engine={engine}", "hardware=cpu", f"run_dir={folder}", "log_every=1"]
        command = [sys.executable, "-m", "recipes.simclr", *small, *data, *own]
        samples: list[tuple[int, float]] = []
        with psutil.Popen(
            command, cwd=ROOT, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as run:
            try:
                while len(samples) < MEMORY_SECONDS:
                    time.sleep(1)
                    if run.poll() is not None:
                        raise RunError(f"{command} ended with status {run.returncode}.")
                    if steps := _logged_steps(folder):
                        samples.append((steps, run.memory_info().rss / 1e6))
            finally:
                run.kill()
        epoch = len(setting.photos.items()) / _MEMORY_BATCH  # by then, the cache is full
        full = next((x for x in samples if x[0] > epoch), samples[0])
        (first, before), (last, after) = max(full, samples[len(samples) // 4]), samples[-1]
        yield (
            f"Memory of SimCLR from JPEG on {engine}",
            f"{before:,.0f} MB at step {first:,}, {after:,.0f} MB at step {last:,}",
            judged("flat", after <= _GROWTH * before),
        )


def _logged_steps(folder: Path) -> int:
    path = folder / "metrics.jsonl"
    return path.read_text().count('"train/loss"') if path.exists() else 0


LIMITS: dict[str, Callable[[Setting], Iterator[Cells]]] = {
    "answers": _answers,
    "sweep": _sweep,
    "files": _files,
    "memory": _memory,
    "accumulation": accumulation,
}
