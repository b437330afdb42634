"""A comparison as a paper shows it: titles for keys, named rows, and a setting across the top."""

from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import chain
from pathlib import PurePath
from typing import Any

from framework.errors import UserError
from framework.evaluation.metrics import describe
from framework.reports.comparison import cells, leads
from framework.reports.comparison.cells import Cell, Grid, Titled
from framework.reports.comparison.names import RowName
from framework.reports.comparison.settings import condensed
from framework.reports.comparison.table import Comparison, Row

_TITLES = {
    "init_from": "Starting weights",
    "optimizer.lr": "Learning rate",
    "task.label_fraction": "Share of labels",
    "task.name": "Method",
}
_PATHS = ("init_from", "task.teacher", "dataset.path", "dataset.a_path", "dataset.b_path")
_METHODS = ("task.name", "init_from")  # never share a line, even if they fill other columns


def paper_table(
    comparison: Comparison, names: Sequence[RowName] = (), across: str | None = None
) -> Titled:
    """Without `across`, a line is a row of the comparison, and a column is a metric."""
    rows = comparison.rows
    if across and all(_value(row, across) is None for row in rows):
        across, names = None, ()  # they are meant for another recipe
    keys = _telling_keys(comparison, across)
    lines = _lines(rows, keys, names, across)
    if across:
        values = sorted({_value(row, across) for row in rows}, key=_order)
        headings = [_shown(across, value, values) for value in values]
        metrics = comparison.metrics[:1] * len(values)
        columns = [
            [next((row for row in line if _value(row, across) == value), None) for line in lines]
            for value in values
        ]
    else:
        metrics = comparison.metrics
        headings = [describe(key).title for key in metrics]
        columns = [[line[0] for line in lines]] * len(metrics)
    counts = {len(row.finished) for row in rows} - {0}
    scores = [
        _scores(comparison, column, metric, with_count=len(counts) > 1, own_data=bool(across))
        for column, metric in zip(columns, metrics, strict=True)
    ]
    header, labels = _labels(lines, keys, names)
    body = [[*label, *own] for label, *own in zip(labels, *scores, strict=True)]
    top = (setting_title(across), len(headings)) if across else None
    caption = _caption(comparison, across, counts, any(cell.best for x in scores for cell in x))
    notes = cells.notes(comparison)
    if across and not any("(!)" in cell.text for column in scores for cell in column):
        notes = [note for note in notes if not note.startswith("(!)")]  # the columns explain those
    used = [name.wanted for name in names if any(map(name.fits, rows))]
    explained = {across, *comparison.implied, *(chain(*used) if used else keys)}
    if hidden := [key for key in comparison.keys if key not in explained]:
        notes.append(f"The runs also differ in: {', '.join(condensed(hidden))}.")
    return Titled(comparison.title, Grid([*header, *headings], body), [caption, *notes], top)


def setting_title(key: str) -> str:
    words = key.removesuffix(".name").rpartition(".")[2].replace("_", " ").strip()
    return _TITLES.get(key, words[:1].upper() + words[1:])


def _value(row: Row, key: str | None) -> Any:
    origins = {"data": row.data, "code": row.code}
    return origins[key] if key in origins else row.runs[0].settings.get(key or "")


def _order(value: Any) -> tuple[bool, float, str]:
    is_number = isinstance(value, int | float)
    return is_number, value if is_number else 0, str(value or "")


def _telling_keys(comparison: Comparison, across: str | None) -> list[str]:
    """List the settings that tell the lines apart, without those that follow the column."""

    def adds(key: str, *others: str | None) -> bool:
        seen = {tuple(_value(row, x) for x in (*others, key)) for row in comparison.rows}
        return len(seen) > len({each[:-1] for each in seen})

    keys: list[str] = []
    for key in comparison.columns:
        is_constant_in_a_line = not adds(key, *keys)
        if key != across and (key in _METHODS or is_constant_in_a_line or adds(key, across, *keys)):
            keys.append(key)
    for key in ("data", "code"):
        keys += [key] * adds(key, across, *keys)
    return keys


def _name(row: Row, names: Sequence[RowName]) -> str | None:
    return next((each.name for each in names if each.fits(row)), None)


def _lines(
    rows: Sequence[Row], keys: list[str], names: Sequence[RowName], across: str | None
) -> list[list[Row]]:
    """Group the rows. The named ones come first, in the order of their names."""
    lines: dict[Hashable, list[Row]] = {each.name: [] for each in names}
    for row in rows:
        name = _name(row, names)
        line = lines.setdefault(name or tuple(_value(row, key) for key in keys), [])
        if rival := next((x for x in line if _value(x, across) == _value(row, across)), None):
            apart = [key for key in keys if _value(rival, key) != _value(row, key)]
            raise UserError(
                f"names: {name} fits several rows, which differ in {', '.join(apart)}.\n"
                f"Add that to its settings, or lay it out with columns={apart[0]}. To name "
                f"no row of recipes.{row.runs[0].recipe}, add another recipe=NAME."
            )
        line.append(row)
    return [line for line in lines.values() if line]


def _labels(
    lines: list[list[Row]], keys: list[str], names: Sequence[RowName]
) -> tuple[list[str], list[list[Cell]]]:
    """Return the headings and cells on the left: one for each setting, or one for a name."""
    titles = [setting_title(key) for key in keys]
    titles = [key if titles.count(x) > 1 else x for key, x in zip(keys, titles, strict=True)]
    held = {key: [_value(line[0], key) for line in lines] for key in keys}
    texts = [[_shown(key, _value(line[0], key), held[key]) for key in keys] for line in lines]
    if not any(given := [_name(line[0], names) for line in lines]):
        return titles, [[*map(Cell, own)] for own in texts]
    unnamed = [", ".join(map(": ".join, zip(titles, own, strict=True))) for own in texts]
    return [""], [[Cell(name or other)] for name, other in zip(given, unnamed, strict=True)]


def _shown(key: str, value: Any, others: Sequence[Any]) -> str:
    """Show of a path only the end that sets it apart."""
    if value is None:
        return "none"
    if key not in _PATHS:
        return cells.setting_cell(value).text
    parts, rivals = PurePath(value).parts, {PurePath(x).parts for x in others if x and x != value}
    ends = (n for n in range(1, len(parts)) if all(x[-n:] != parts[-n:] for x in rivals))
    return str(PurePath(*parts[-next(ends, len(parts)) :]))


def _scores(
    comparison: Comparison,
    column: Sequence[Row | None],
    metric: str,
    *,
    with_count: bool,
    own_data: bool,
) -> list[Cell]:
    """A column with its `own_data` flags the rows that differ from its commonest."""
    rows = [row for row in column if row]
    usual = {row.data for row in rows if not comparison.is_flagged(row)}
    if own_data:
        counts = Counter(sorted(row.data for row in rows if row.data))
        usual = {data for data, _ in counts.most_common(1)}
    best = leads.leader(comparison, [row for row in rows if row.data in usual], metric)

    def cell(row: Row | None) -> Cell:
        if row is None or (summary := row.summary(metric)) is None:
            return Cell(cells.ABSENT)
        own = cells.metric_cell(row, metric)
        count = f" (n={summary.runs})" * (with_count and summary.runs == len(row.finished))
        flag = " (!)" * (row.incomplete or row.data not in usual)
        return own._replace(text=own.text + count + flag, best=row is best)

    return [cell(row) for row in column]


def _caption(comparison: Comparison, across: str | None, counts: set[int], bold: bool) -> str:
    parts = []
    if across:
        parts.append(
            f"{describe(comparison.metrics[0]).title}, by {setting_title(across).lower()}."
        )
    if (most := max(counts, default=0)) > 1:
        runs, over = most if len(counts) == 1 else "n", " and ".join(comparison.varied)
        parts.append(f"Mean ± sample standard deviation of {runs} runs that differ in {over}.")
    else:
        parts.append("Each score is of one run.")
    if comparison.direction and len(comparison.rows) > 1:
        parts.append(
            leads.RULE if bold else "No lead is bold: no test over the seeds supports one."
        )
    return " ".join(parts)
