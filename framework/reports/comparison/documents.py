"""Comparisons for a terminal, Markdown, LaTeX and a CSV, in which users' text stays text."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

from framework.evaluation.formatting import printable
from framework.evaluation.metrics import metric_order
from framework.reports.comparison import cells
from framework.reports.comparison.runs import Run
from framework.reports.comparison.table import Comparison

# An underscore inside a word is no emphasis, and keys are full of them.
_MARKDOWN = re.compile(r"[\\`*\[\]<>|&~$#@]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])|:(?=//)")
_LATEX = {letter: f"\\{letter}" for letter in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r'\texttt{"}',
    "±": r"$\pm$",
}
_LATEX |= {  # pdflatex has Greek letters only as mathematics
    letter: rf"$\{name.title() if letter.isupper() else name}$"
    for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"
    for name in [unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")]
}


def text(table: cells.Titled) -> str:
    return "\n".join([table.grid.format(), *map(printable, table.remarks)])


def ranked_table(comparison: Comparison) -> cells.Titled:
    remarks = [cells.caption(comparison), *cells.notes(comparison)]
    return cells.Titled(comparison.title, cells.ranking(comparison), remarks)


def markdown(tables: Sequence[cells.Titled]) -> str:
    blocks = []
    for title, grid, remarks, _ in tables:
        blocks += [f"## {_markdown(title)}", grid.format("pipe", _markdown, "**%s**")]
        blocks += map(_markdown, remarks)
    return "\n\n".join(blocks) + "\n"


def _markdown(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", printable(text))


def latex(tables: Sequence[cells.Titled]) -> str:
    lines = [r"% Needs \usepackage{booktabs}."]
    for title, grid, (caption, *notes), top in tables:
        table = grid.format("latex_raw", _latex, r"\textbf{%s}")
        for rule in (r"\toprule", r"\midrule", r"\bottomrule"):  # latex_booktabs would escape again
            table = table.replace(r"\hline", rule, 1)
        if top:
            table = table.replace(r"\toprule", _spanning(*top, len(grid.header)), 1)
        remarks = [f"{title}. {caption}", *notes]
        lines += ["", *(f"% {printable(remark)}" for remark in remarks), table]
    return "\n".join(lines) + "\n"


def _spanning(heading: str, count: int, width: int) -> str:
    above = "& " * (width - count) + rf"\multicolumn{{{count}}}{{c}}{{{_latex(heading)}}} \\"
    return "\n".join([r"\toprule", above, rf"\cmidrule(lr){{{width - count + 1}-{width}}}"])


def _latex(text: str) -> str:
    escaped = "".join(_LATEX.get(letter, letter) for letter in printable(text))
    escaped = re.sub(r"^(?=\s*[\[*])", "{}", escaped)  # or the line before would take it
    escaped = re.sub(r"^-(?=\d)", "$-$", escaped)
    return re.sub(r"([-',])(?=\1)", r"\1{}", escaped)  # two of these would become one sign


def summary_rows(comparisons: Sequence[Comparison]) -> list[list[Any]]:
    """List every differing setting and every metric, unrounded."""
    records = []
    for comparison in comparisons:
        logged = {key for row in comparison.rows for run in row.finished for key in run.metrics}
        keys = dict.fromkeys([*comparison.metrics, *sorted(sorted(logged), key=metric_order)])
        for row in comparison.rows:
            about = {"recipe": comparison.title, **row.settings, "data": row.data, "code": row.code}
            about |= {"n": len(row.finished), "unfinished": len(row.runs) - len(row.finished)}
            scores = {
                f"{key} {part}": value
                for key in keys
                if (summary := row.summary(key))
                for part, value in zip(("mean", "std", "n"), summary, strict=True)
            }
            records.append((about, scores))
    return _rows(records)


def run_rows(runs: Sequence[Run], comparisons: Sequence[Comparison]) -> list[list[Any]]:
    """List each run, whatever its status."""
    keys = [key for comparison in comparisons for key in (*comparison.keys, *comparison.varied)]
    records = []
    for run in runs:
        about = {"run": run.name, "status": run.status, "step": run.step}
        about |= {key: run.settings.get(key) for key in ("recipe", *keys)}
        scores = {key: run.metrics[key] for key in sorted(run.metrics, key=metric_order)}
        records.append((about | {"error": cells.cause(run)}, scores))
    return _rows(records)


def _rows(records: Iterable[tuple[dict[str, Any], dict[str, Any]]]) -> list[list[Any]]:
    """Put the records under a header, in which the keys of their first parts come first."""
    firsts, seconds = zip(*records, strict=True)
    header = list(dict.fromkeys(key for part in (*firsts, *seconds) for key in part))
    whole = [first | second for first, second in zip(firsts, seconds, strict=True)]
    return [header, *([_field(record.get(key)) for key in header] for record in whole)]


def _field(value: Any) -> Any:
    return cells.setting_text(value) if isinstance(value, bool) else value
