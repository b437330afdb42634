"""A comparison as cells and notes of plain text, which each format then escapes its own way."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from framework.evaluation.formatting import format_spread, format_table
from framework.evaluation.metrics import describe
from framework.reports.comparison import leads
from framework.reports.comparison.runs import Run
from framework.reports.comparison.settings import condensed
from framework.reports.comparison.table import Comparison, Row, tally

ABSENT = "-"
_MOST_NAMED = 6


class Cell(NamedTuple):
    text: str
    number: float | None = None  # to sort by
    best: bool = False


class Grid(NamedTuple):
    header: list[str]
    rows: list[list[Cell]]

    def is_numeric(self, column: int) -> bool:
        cells = [row[column] for row in self.rows]
        return all(cell.number is not None or cell.text in (ABSENT, "nan") for cell in cells)

    def format(
        self, style: str = "simple", escape: Callable[[str], str] = str, bold: str = "%s"
    ) -> str:
        """Lay the cells out in one of tabulate's formats, with the best one put into `bold`."""
        rows = [[(bold if x.best else "%s") % escape(x.text) for x in row] for row in self.rows]
        numeric = map(self.is_numeric, range(len(self.header)))
        return format_table([escape(name) for name in self.header], rows, style, numeric)


class Titled(NamedTuple):
    title: str
    grid: Grid
    remarks: list[str]  # its caption, and any notes
    top: tuple[str, int] | None = None  # a heading above so many of the last columns


def ranking(comparison: Comparison) -> Grid:
    columns, metrics, rows = comparison.columns, comparison.metrics, comparison.rows
    with_data = len(comparison.data) > 1
    with_status = any(row.runs != row.finished for row in rows)
    with_code = len(comparison.code) > 1
    lines, best = [], _leader(comparison)
    for row, rank in zip(rows, comparison.ranks, strict=True):
        data = row.data + " (!)" * comparison.is_flagged(row)
        lines.append(
            [
                Cell(str(rank or ABSENT), rank),
                *(setting_cell(row.settings[key]) for key in columns),
                *[Cell(data or ABSENT)] * with_data,
                *[setting_cell(row.code)] * with_code,
                metric_cell(row, metrics[0])._replace(best=row is best),
                *(metric_cell(row, key) for key in metrics[1:]),
                Cell(str(len(row.finished)) + " (!)" * row.incomplete, len(row.finished)),
                *[Cell(tally(row.runs))] * with_status,
            ]
        )
    origins = [*["data"] * with_data, *["code"] * with_code]
    return Grid(["#", *columns, *origins, *metrics, "n", *["runs"] * with_status], lines)


def _leader(comparison: Comparison) -> Row | None:
    alike = [row for row in comparison.rows if not comparison.is_flagged(row)]
    return leads.leader(comparison, alike, comparison.metrics[0])


def statuses(runs: Sequence[Run], comparisons: Sequence[Comparison]) -> Grid:
    """List the runs, each with the settings that set it apart, since its name is a hash."""
    keys = {each.title: [*each.columns, *each.varied] for each in comparisons}
    rows = []
    for run in runs:
        own = _assignments(run.settings, keys.get(run.recipe, []))
        texts = run.name, " ".join(own), cause(run)
        progress = ABSENT if run.steps is None else f"{run.step:,} of {run.steps:,}"
        rows.append([Cell(run.status), Cell(progress, run.step), *map(Cell, texts)])
    width = 5 if any(map(cause, runs)) else 4
    header = ["status", "step", "run", "settings", "cause"]
    return Grid(header[:width], [row[:width] for row in rows])


def cause(run: Run) -> str:
    return str(run.error or "").strip().partition("\n")[0]


def label(comparison: Comparison, row: Row) -> str:
    """Describe the row in one line, for a legend."""
    parts = _assignments(row.settings, comparison.columns)
    parts += [f"data {row.data}"] * (len(comparison.data) > 1 and bool(row.data))
    parts += [f"code {row.code}"] * (len(comparison.code) > 1 and bool(row.code))
    return ", ".join(parts) or row.runs[0].name


def caption(comparison: Comparison) -> str:
    key, order = (
        comparison.metrics[0],
        "highest" if comparison.direction == "maximize" else "lowest",
    )
    if comparison.direction:
        text = f"Ranked by {key}, {order} first."
    elif describe(key).ranks:
        text = "Not ranked, since nothing is chosen on the test split."
    else:
        text = f"Not ranked, since a model that changes nothing has the best {key}."
    if any(len(row.finished) > 1 for row in comparison.rows):
        over = " and ".join(comparison.varied)
        text += f" Mean ± sample standard deviation of n finished runs that differ in {over}."
        if comparison.direction and len(comparison.rows) > 1:
            text += f" A t-test over the seeds supports {_verdict(comparison)}."
    return text


def _verdict(comparison: Comparison) -> str:
    if not (best := _leader(comparison)):
        return "no lead"
    rank = next(x for row, x in zip(comparison.rows, comparison.ranks, strict=True) if row is best)
    among = f" among those of data {best.data}" * any(map(comparison.is_flagged, comparison.rows))
    return f"the lead of row {rank}{among}"


def notes(comparison: Comparison) -> list[str]:
    """List what a reader must know before trusting the table."""
    lines = []
    usual = comparison.data.get("A", {})
    flagged = any(map(comparison.is_flagged, comparison.rows))
    for letter, data in list(comparison.data.items())[1:] if flagged else ():
        parts = [part for part in usual | data if usual.get(part) != data.get(part)]
        warning = ", so their scores do not compare" * any("eval" in part for part in parts)
        listed = " and ".join(filter(None, (", ".join(parts[:-1]), parts[-1])))
        lines.append(f"(!) Data {letter} and A differ in their {listed}{warning}.")
    for number, code in enumerate(comparison.code[1:], 2):
        oldest = comparison.code[0]
        edited = [name for name in sorted(code) if oldest.get(name, code[name]) != code[name]]
        lines.append(f"Code {number} is newer than code 1, and differs in {_some(edited)}.")
    if any(row.incomplete for row in comparison.rows):
        lines.append("(!) at n: the row has a failed run or lacks folds, and ranks after the rest.")
    if comparison.direction and any(row.on_test for row in comparison.rows):
        lines.append("Scores of the test split have no rank, since nothing is chosen on it.")
    for leader in dict.fromkeys(comparison.implied.values()):
        keys = [key for key, its in comparison.implied.items() if its == leader]
        lines.append(f"With {leader}, these change too: {', '.join(condensed(keys))}.")
    if comparison.unswept:
        listed = ", ".join(condensed(comparison.unswept))
        lines.append(f"Besides what was swept, the rows differ in: {listed}.")
    if comparison.repeats:
        names = _some([run.name for run in comparison.repeats])
        lines.append(f"Left out, since another run has the same settings and seed: {names}.")
    return lines


def setting_text(value: Any) -> str:
    """Write the value as an override would."""
    if isinstance(value, bool):
        return str(value).lower()
    return ABSENT if value is None else str(value)


def _assignments(settings: dict[str, Any], keys: Sequence[str]) -> list[str]:
    return [
        f"{key}={setting_cell(settings[key]).text}" for key in keys if settings.get(key) is not None
    ]


def setting_cell(value: Any) -> Cell:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return Cell(setting_text(value))
    return Cell(f"{value:.6g}" if isinstance(value, float) else str(value), value)


def metric_cell(row: Row, key: str) -> Cell:
    if (summary := row.summary(key)) is None:
        return Cell(ABSENT)
    fewer = f" (n={summary.runs})" * (summary.runs < len(row.finished))
    return Cell(format_spread(key, summary.mean, summary.std) + fewer, row.score(key))


def _some(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + f" and {more} more" * (more > 0)
