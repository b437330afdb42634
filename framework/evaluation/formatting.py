"""Metrics and tables as text for people. Internal."""

import math
from collections.abc import Iterable, Sequence

from tabulate import tabulate

from framework.evaluation.figures import Table
from framework.evaluation.metrics import describe


def format_metric(key: str, value: float | None) -> str:
    """Write accuracies as percentages, counts in full, and the rest to four significant digits."""
    if value is None:
        return "n/a"
    if not math.isfinite(value):
        return str(float(value))
    if (kind := describe(key).format) == "percent":
        return f"{value:.2%}"
    if (kind == "count" and value == round(value)) or 999.95 <= abs(value) < 1e9:
        return f"{value:,.0f}"
    return f"{value:.4g}"


def format_spread(key: str, mean: float, std: float | None) -> str:
    """Write a mean and its standard deviation to the same decimal place."""
    text = format_metric(key, mean)
    if std is None:
        return text
    if describe(key).format == "percent":
        return f"{text} ± {100 * std:.2f}"
    if "e" in text or 0 < abs(mean) < 1e-3:
        return f"{text} ± {std:.2g}"
    places = max(0, 3 - math.floor(math.log10(abs(mean) or 1)))
    return f"{mean:,.{places}f} ± {std:,.{places}f}"


def format_table(
    header: Sequence[str], rows: Iterable[Sequence[str]], style: str, numeric: Iterable[bool] = ()
) -> str:
    """Lay cells out in one of tabulate's formats, with the `numeric` columns aligned right."""
    return tabulate(
        [[printable(cell) for cell in row] for row in rows],
        [printable(name) for name in header],
        style,
        colalign=["right" if each else "left" for each in numeric],
        disable_numparse=True,
        preserve_whitespace=True,
    )


def table_text(table: Table, most: int) -> str:
    """Lay the table out, with only its first and last rows if it has more than `most`."""
    rows = table.rows
    if len(rows) > most:
        gap = [f"({len(rows) - most + 2:,} more)", *[""] * (len(table.columns) - 1)]
        rows = [*rows[: most // 2 - 1], gap, *rows[1 - most // 2 :]]
    numeric = [not "".join(column).strip("0123456789,.%") for column in zip(*rows, strict=True)]
    return format_table(table.columns, rows, "simple", numeric)


def printable(text: str) -> str:
    """Escape control characters, so that the text is one line and cannot steer a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
