"""The lines of the benchmarks' Markdown tables."""

import statistics
from collections.abc import Sequence
from typing import NamedTuple

from benchmarks.race import Timing

RACE_HEADER = ("Work", "Tandem", "Peers", "Floor", "Ratio (range)", "Target", "MB, ours / peer's")
LIMIT_HEADER = ("What", "Measured", "Target")


class Row(NamedTuple):
    """One comparison among the contenders of a race, by their names."""

    title: str
    ours: str
    peers: Sequence[str]
    target: float | None  # the least ratio to the best peer
    floor: str | None = None
    as_time: bool = False  # show how much longer ours takes; the target is then the most


def race_cells(row: Row, timings: dict[str, Timing]) -> tuple[str, ...]:
    ours = timings[row.ours]
    peers = sorted(row.peers, key=lambda name: -timings[name].rate)
    best = timings[peers[0]]
    ratios = [mine / theirs for mine, theirs in zip(ours.rates, best.rates, strict=True)]
    ratios = [1 / ratio for ratio in ratios] if row.as_time else ratios
    ratio, target = statistics.median(ratios), ""
    if row.target:
        met = ratio <= row.target if row.as_time else ratio >= row.target
        target = judged(f"{'≤' if row.as_time else '≥'} {row.target:g}", met)
    return (
        row.title,
        _rate(ours),
        "; ".join(f"{name} {_rate(timings[name])}" for name in peers),
        _rate(timings[row.floor]) if row.floor else "",
        f"**{_ratio(ratio)}** ({_ratio(min(ratios))} to {_ratio(max(ratios))})",
        target,
        f"{ours.megabytes:,.0f} / {best.megabytes:,.0f}",
    )


def judged(target: str, met: bool) -> str:
    return target if met else f"{target}, **missed**"


def show(cells: Sequence[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def show_header(cells: Sequence[str]) -> None:
    print()
    show(cells)
    print("|---" * len(cells) + "|")


def _rate(timing: Timing) -> str:
    return f"{timing.rate:,.0f}" if timing.rate >= 100 else f"{timing.rate:.3g}"


def _ratio(ratio: float) -> str:
    return f"{ratio:.1f}" if ratio >= 10 else f"{ratio:.2f}"
