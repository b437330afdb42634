"""`recipes.report`: the state of many runs, ranked tables over their repeats, and their curves."""

import difflib
import glob
import logging
from collections import Counter
from collections.abc import Collection, Iterable
from pathlib import Path

from framework.commands.settings import ReportSettings
from framework.config.schema import AUTO
from framework.config.values import require
from framework.errors import UserError, listed
from framework.evaluation.formatting import printable
from framework.files import write_text
from framework.reports.comparison import cells, documents
from framework.reports.comparison.names import RowName, setting_key
from framework.reports.comparison.page import write_comparison_page
from framework.reports.comparison.paper import paper_table
from framework.reports.comparison.runs import (
    REPEATS,
    Run,
    UnreadableRunError,
    read_run,
    run_folders,
)
from framework.reports.comparison.settings import differing, implied
from framework.reports.comparison.systems import System, read_systems, system_tables
from framework.reports.comparison.table import Comparison, compare, declared_direction, tally
from framework.runs.outputs import output_folder, write_csv

_log = logging.getLogger(__name__)
_MOST_LISTED = 12  # beyond this many runs, the terminal lists only the unfinished ones


def report(settings: ReportSettings) -> Path:
    place = Path(settings.runs).expanduser()
    runs, systems, remarks = _read_runs(place)
    tables = system_tables(systems, settings.baseline)
    if not runs:
        return _report_systems(settings, place, tables, remarks)
    _check_names(settings, runs)
    real = [run for run in runs if not run.settings.get("debug")] or runs
    if len(real) < len(runs):
        remarks.append(f"The tables leave out {len(runs) - len(real)} made with debug=true.")
    recipes = sorted({run.recipe for run in real})
    comparisons = [
        _compare([run for run in real if run.recipe == name], settings) for name in recipes
    ]
    if any(row.on_test for each in comparisons for row in each.rows):
        remarks.append("To rank scores of the test split all the same, name the metric.")
    for_paper = _paper_tables(settings, comparisons)
    is_laid_out = settings.names or settings.columns
    shown = for_paper if is_laid_out else [*map(documents.ranked_table, comparisons)]

    folder = output_folder(settings, place.resolve().name, str(place.resolve()))
    write_text(folder / "table.md", documents.markdown(shown))
    write_text(folder / "table.tex", documents.latex(for_paper))
    write_csv(folder / "table.csv", documents.summary_rows(comparisons))
    write_csv(folder / "runs.csv", documents.run_rows(runs, comparisons))
    title = f"Runs in {settings.runs}"
    write_comparison_page(folder / "report.html", title, runs, comparisons, remarks)

    _log.info("%s: %s", printable(title), tally(runs))
    if named := [run for run in runs if len(runs) <= _MOST_LISTED or run.status != "finished"]:
        header, rows = cells.statuses(named, comparisons)  # causes are too long for a column
        _log.info("\n%s", cells.Grid(header[:4], [row[:4] for row in rows]).format())
    for run in filter(cells.cause, runs):
        _log.info("%s", printable(f"Failed: {run.name}: {cells.cause(run)}"))
    if any(run.status in ("dead", "paused") for run in runs):
        _log.info("To continue a dead or paused run: python -m recipes.resume run=RUN")
    for remark in remarks:
        _log.info("%s", printable(remark))
    for table in shown:
        _log.info("\n%s\n%s", printable(table.title), documents.text(table))
    _log.info("\nCurves: %s", folder / "report.html")
    _log.info("Beside it: table.md, table.tex, table.csv and runs.csv")
    return _report_systems(settings, place, tables, []) if tables else folder


def _paper_tables(settings: ReportSettings, comparisons: list[Comparison]) -> list[cells.Titled]:
    names, rows = [*map(RowName.parse, settings.names)], [r for x in comparisons for r in x.rows]
    for name in names:
        if not any(map(name.fits, rows)):
            held = (
                f"{key}={'null' if value is None else cells.setting_text(value)}"
                for key in name.wanted
                for value in dict.fromkeys(row.runs[0].settings.get(key) for row in rows)
            )
            raise UserError(f"names: {name.name} fits no row.\nThey have {listed(list(held))}.")
    across = settings.columns and setting_key(settings.columns)
    return [paper_table(comparison, names, across) for comparison in comparisons]


def _report_systems(
    settings: ReportSettings, place: Path, tables: list[cells.Titled], remarks: list[str]
) -> Path:
    folder = output_folder(settings, place.resolve().name, str(place.resolve()))
    write_text(folder / "systems.md", documents.markdown(tables))
    write_text(folder / "systems.tex", documents.latex(tables))
    for remark in remarks:
        _log.info("%s", printable(remark))
    for table in tables:
        _log.info("\n%s\n%s", printable(table.title), documents.text(table))
    _log.info("\nAlso as systems.md and systems.tex")
    return folder


def _read_runs(place: Path) -> tuple[list[Run], list[System], list[str]]:
    """Return the runs, the decoded datasets, and a remark on each folder that cannot be read."""
    # A folder's own name may look like a pattern, and Path.glob takes no absolute one.
    matches = [str(place)] if place.exists() else sorted(glob.glob(str(place)))  # noqa: PTH207
    roots = [Path(match) for match in matches if Path(match).is_dir()]
    if not roots:
        raise UserError(
            f"runs={place} {'is not a folder' if matches else 'does not exist'}.\n"
            "Give the folder that holds the runs, such as runs=outputs/simclr."
        )
    base = next(folder for folder in (place, *place.parents) if folder.is_dir())
    runs, (systems, remarks) = [], read_systems(roots, base)
    for folder in run_folders(roots):
        name = folder.resolve().name if folder == base else folder.relative_to(base).as_posix()
        try:
            runs.append(read_run(folder, name))
        except UnreadableRunError as error:
            remarks.append(f"Skipped {name}: {error}.")
    if not (runs or systems):
        advice = "Give a folder that training runs were written to, such as runs=outputs."
        raise UserError("\n".join([f"There are no runs in {place}.", *remarks, advice]))
    return runs, systems, remarks


def _check_names(settings: ReportSettings, runs: list[Run]) -> None:
    known = {*REPEATS, *(key for run in runs for key in run.settings)}
    for key in settings.over:
        _check_known("over", key, known, "setting")
    named = [("names", key) for entry in settings.names for key in RowName.parse(entry).wanted]
    for setting, key in [*named, ("columns", setting_key(settings.columns or ""))]:
        if key:
            _check_known(setting, key, known, "setting")
            require(key not in settings.over, setting, key, "a setting that is not averaged `over`")
    if any(run.status == "finished" for run in runs):  # else the scores may be still to come
        known = {key for run in runs for key in run.metrics}
        for setting, keys in (("metric", [settings.metric]), ("also", settings.also or [])):
            for key in filter(None, keys):
                _check_known(setting, key, known, "metric")


def _check_known(setting: str, key: str, known: Collection[str], kind: str) -> None:
    if key not in known:
        close = ", ".join(difflib.get_close_matches(key, known, n=6, cutoff=0))
        raise UserError(f"{setting}: no run has the {kind} {key}.\nThe nearest are: {close}.")


def _compare(runs: list[Run], settings: ReportSettings) -> Comparison:
    """Compare one recipe's runs, by those of the requested metrics that this recipe has."""
    scored = {key for run in runs if run.status == "finished" for key in run.metrics}
    own = _commonest(run.settings.get("sweep.metric") for run in runs)
    own = None if own == AUTO else own
    if own and settings.direction == "auto" and not declared_direction(own, runs):
        own = None  # nobody has asked for it here, so the table ranks by what it can
    wanted = [key for key in (settings.metric, own) if key and (key in scored or not scored)]
    metric = wanted[0] if wanted else None
    direction = settings.direction if settings.metric in (None, metric) else "auto"
    keys = differing(runs, settings.over)
    return compare(
        runs,
        keys,
        title=runs[0].recipe,
        implied=implied(keys, runs),
        metric=metric,
        direction=None if direction == "auto" else direction,
        also=settings.also and [key for key in settings.also if key in scored],
        over=settings.over,
        ranks_test=bool(settings.metric) or settings.direction != "auto",
    )


def _commonest(values: Iterable[str | None]) -> str | None:
    return Counter(values).most_common(1)[0][0]
