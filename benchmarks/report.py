"""Running the chosen parts, and printing each line as it is measured."""

import os
import platform
from argparse import Namespace
from collections.abc import Iterable, Sequence
from pathlib import Path

from benchmarks import table
from benchmarks.limits import LIMITS
from benchmarks.race import allowed_cores, race
from benchmarks.races import RACES, Race, Setting, has_dali


def report(parts: Sequence[str], options: Namespace, scratch: Path) -> None:
    setting = announced(options, scratch)
    if len(os.sched_getaffinity(0)) < 2 and (need_two := {"threads", "pretraining"} & {*parts}):
        print(f"There is one core, so these are left out: {', '.join(sorted(need_two))}.")
        parts = [part for part in parts if part not in need_two]
    if "translating" in parts and not options.text_run:
        print("CTranslate2 is left out: give --text-run and --sentences.")
    if "photos" in parts and not has_dali():
        print("DALI is left out: pip install nvidia-dali-cuda120.")
    if raced := [part for part in parts if part in RACES]:
        show_races((each for part in raced for each in RACES[part](setting)), options)
    lines = [LIMITS[part](setting) for part in parts if part in LIMITS]
    if "gpu" in parts:
        from benchmarks import gpu

        lines.append(gpu.measure(setting, gpu.device(), options.seconds))
    if lines:
        table.show_header(table.LIMIT_HEADER)
    for cells in (cells for each in lines for cells in each):
        table.show(cells)


def announced(options: Namespace, scratch: Path) -> Setting:
    allowed_cores(options.cores)
    setting = Setting(
        options.cores,
        options.data_dir,
        options.photos,
        scratch,
        options.text_run,
        options.sentences,
    )
    print(f"{_processor()}, {options.cores} core(s) for each contender.")
    print(f"Small images: {setting.small.title}. Photos: {setting.photos.title}.")
    return setting


def show_races(races: Iterable[Race], options: Namespace) -> None:
    print(f"Images, sentences or steps a second: medians of {options.repeats} interleaved rounds.")
    table.show_header(table.RACE_HEADER)
    for contenders, rows in races:
        timings = race(contenders, options.seconds, options.repeats)
        for row in rows:
            table.show(table.race_cells(row, timings))


def _processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())
