"""Testing the systems that `recipes.decode` ran on the same data against each other."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from framework.data.fingerprints import fingerprint_of
from framework.errors import UserError, listed
from framework.evaluation.text import MOST_RESAMPLED, paired_bootstrap, score_text
from framework.files import read_json
from framework.reports.comparison.cells import Cell, Grid, Titled


class System(NamedTuple):
    name: str
    data: str  # for the user
    inputs: list[str]
    targets: list[str]
    outputs: list[str]
    left_out: list[int]  # rows that it was trained on


def read_systems(roots: Sequence[Path], base: Path) -> tuple[list[System], list[str]]:
    """Return each finished decode of a dataset, and a remark on each that cannot be read."""
    systems: list[System] = []
    remarks = []
    for path in sorted({path for root in roots for path in root.rglob("result*.json")}):
        folder = path.parent
        name = folder.resolve().name if folder == base else folder.relative_to(base).as_posix()
        try:
            systems += _systems_of(path, name + path.stem.removeprefix("result"))
        except (OSError, ValueError, KeyError, TypeError):
            remarks.append(f"Skipped {name}: its decoded lines are gone, or have changed.")
    return systems, remarks


def _systems_of(result: Path, name: str) -> Iterator[System]:
    for problem, record in read_json(result).get("problems", {}).items():
        if "outputs" not in record:
            continue
        given = Path(record["jsonl"])  # beside the result, even if their folder has moved
        path = next(x for x in (result.with_name(given.name), given) if x is given or x.is_file())
        lines = [json.loads(line) for line in path.read_bytes().splitlines()]
        inputs, targets, outputs = (
            [x[key] for x in lines] for key in ("input", "target", "output")
        )
        if fingerprint_of(outputs) != record["outputs"]:
            raise ValueError(path)
        data = f"{problem}, {record['split']}"
        yield System(name, data, inputs, targets, outputs, record["left_out_rows"])


def system_tables(systems: Sequence[System], baseline: str | None) -> list[Titled]:
    names = sorted({system.name for system in systems})
    if baseline is not None and baseline not in names:
        raise UserError(
            f"baseline={baseline} is no folder of recipes.decode among these.\n"
            f"Choose from: {listed(names) or 'none; decode a dataset first'}."
        )
    groups: dict[str, list[System]] = {}
    for system in systems:
        groups.setdefault(fingerprint_of(system.inputs, system.targets), []).append(system)
    return [table for group in groups.values() if (table := _table(group, baseline))]


def _table(systems: list[System], baseline: str | None) -> Titled | None:
    seen = {row for system in systems for row in system.left_out}
    rows = [row for row in range(len(systems[0].targets)) if row not in seen]
    if not rows:
        return None
    targets = [systems[0].targets[row] for row in rows]
    outputs = {x.name: [x.outputs[row] for row in rows] for x in systems}
    bleu = {name: score_text(x, targets).metrics["eval/bleu"] for name, x in outputs.items()}
    names = sorted(outputs, key=lambda name: (name != baseline, -bleu[name]))
    tested = rows[:MOST_RESAMPLED]
    results = paired_bootstrap([outputs[x][: len(tested)] for x in names], targets[: len(tested)])
    lines = []
    for name, by_metric in zip(names, results, strict=True):
        lines.append([Cell(name)])
        for x in by_metric.values():
            p = Cell("baseline") if x.p_value is None else Cell(f"{x.p_value:.4f}", x.p_value)
            if x.p_value is not None and outputs[name] == outputs[names[0]]:
                p = Cell("same lines")  # for which sacreBLEU's p-value is its smallest
            lines[-1] += [Cell(f"{x.score:.1f} ({x.mean:.1f} ± {x.ci:.1f})", x.score), p]
    count = f"the first {len(tested):,}" if tested != rows else f"{len(rows):,}"
    caption = (
        f"sacreBLEU's paired bootstrap on {count} lines{' that no system trained on' * bool(seen)}."
        " In brackets are the resamples' mean and 95% interval. A p-value below 0.05 says that a "
        "system differs from the baseline by more than the choice of lines explains."
    )
    return Titled(systems[0].data, Grid(["System", "BLEU", "p", "chrF", "p"], lines), [caption])
