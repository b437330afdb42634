"""Rows of metrics as the geometry of small line charts. Internal.

No plotting library is imported, because a report is also written while a signal stops the run.
"""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from framework.evaluation.formatting import is_fraction

LEFT, RIGHT, TOP, BOTTOM = 52, 328, 10, 156  # the plot's edges in a 350 x 180 view box
_MOST_POINTS = 140
_LARGEST = 1e300  # beyond this, sums and spans overflow


@dataclass
class Curve:
    key: str
    last: float
    count: int  # values logged
    skipped: int  # values that are not finite
    line: list[tuple[float, float]]
    band: list[tuple[float, float]]  # the outline of the extremes, where points are averages
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def curves(rows: list[dict[str, Any]]) -> list[Curve]:
    """One curve for each numeric key of `rows`, in the order of first appearance."""
    steps: dict[str, list[float]] = defaultdict(list)
    values: dict[str, list[float]] = defaultdict(list)
    for row in rows:
        step = row["step"]
        for key, value in row.items():
            if key != "step" and (value is None or isinstance(value, int | float)):
                steps[key].append(step)
                values[key].append(math.nan if value is None else value)
    return [_curve(key, np.array(steps[key], float), np.array(values[key], float)) for key in steps]


def _curve(key: str, steps: np.ndarray, values: np.ndarray) -> Curve:
    finite = np.abs(values) < _LARGEST
    curve = Curve(key, float(values[-1]), len(values), int((~finite).sum()), [], [], [], [])
    if not finite.any():
        return curve
    last_step = max(steps.max(), 1)
    steps, values = steps[finite], values[finite]
    low, high = values.min(), values.max()
    if high - low <= 1e-6 * max(abs(low), abs(high), 1e-30):
        pad = abs(high) / 10 or 1
        low, high = (0, max(high, 1)) if is_fraction(key) else (low - pad, high + pad)
    unit = _round_unit((high - low) / 4)
    levels = np.arange(math.floor(low / unit + 1e-6), math.ceil(high / unit - 1e-6) + 1) * unit

    def across(step: Any) -> Any:
        return np.round(LEFT + step / last_step * (RIGHT - LEFT), 1).tolist()

    def down(value: Any) -> Any:
        share = (value - levels[0]) / (levels[-1] - levels[0])
        return np.round(BOTTOM - share * (BOTTOM - TOP), 1).tolist()

    starts = np.linspace(0, len(values), min(len(values), _MOST_POINTS) + 1).round().astype(int)
    starts, sizes = starts[:-1], np.diff(starts)
    xs = across(np.add.reduceat(steps, starts) / sizes)
    curve.line = list(zip(xs, down(np.add.reduceat(values, starts) / sizes), strict=True))
    if len(values) > _MOST_POINTS:
        outline = [np.maximum.reduceat(values, starts), np.minimum.reduceat(values, starts)[::-1]]
        curve.band = list(zip(xs + xs[::-1], down(np.concatenate(outline)), strict=True))
    marks = np.arange(0, last_step + 0.5, max(1, _round_unit(last_step / 5)))
    curve.x_ticks = [(across(mark), _tick_label(mark)) for mark in marks]
    curve.y_ticks = [
        (down(level), f"{100 * level:g}%" if is_fraction(key) else _tick_label(level))
        for level in levels
    ]
    return curve


def _round_unit(least: float) -> float:
    """The smallest of 1, 2 or 5 times a power of ten that reaches `least`."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least * (1 - 1e-9))


def _tick_label(value: float) -> str:
    if 1e6 <= abs(value) < 1e9:
        return f"{value / 1e6:g}M"
    if 1e4 <= abs(value) < 1e6:
        return f"{value / 1e3:g}k"
    return f"{value:g}"
