"""The scores that the terminal and the report show, with what stands beside each."""

import textwrap
from collections.abc import Mapping
from typing import NamedTuple

from framework.evaluation.formatting import format_metric, format_table
from framework.evaluation.metrics import BASELINES, SCORED, is_headline

_FEWEST_CLASSES_FOR_TOP5 = 10
_CONSTANT = "by always giving the commonest answer"
_OTHER_CONSTANTS = {
    "r2": "by always answering the mean",
    "mae": "by always answering the median",
    "map": "by always giving the same answer",
}


class Score(NamedTuple):
    key: str
    value: str
    note: str
    leads: bool


def summarise(metrics: Mapping[str, float], baselines: bool = False) -> list[Score]:
    """List the scores by key, but a headline first, and that of a test split before all.

    With `baselines`, those of the starting weights and of the input become notes too.
    """
    keys = {key for key in metrics if key == "train/loss" or key.startswith(SCORED)}
    hidden, notes = set[str](), dict[str, list[str]]()
    for key in keys:
        split, _, name = key.partition("/")
        notes[key] = []
        if f"{key}_low" in keys and f"{key}_high" in keys:
            low, high = (format_metric(key, metrics[key + x]) for x in ("_low", "_high"))
            notes[key].append(f"95% interval {low} to {high}")
            hidden |= {f"{key}_low", f"{key}_high"}
        endings = {"_constant": _OTHER_CONSTANTS.get(name, _CONSTANT)}
        for ending, words in (endings | (BASELINES if baselines else {})).items():
            if key + ending in keys:
                notes[key].append(f"{format_metric(key, metrics[key + ending])} {words}")
                hidden.add(key + ending)
        score, gap, rest = name.partition("_")
        if f"{split}/{score}_a2b{gap}{rest}" in keys:  # CUT has its scores under both keys
            hidden.add(key)
        few = metrics.get(f"{split}/classes", _FEWEST_CLASSES_FOR_TOP5) < _FEWEST_CLASSES_FOR_TOP5
        if name == "classes" or (few and name.endswith("top5")):
            hidden.add(key)
    scores = [
        Score(key, format_metric(key, metrics[key]), "; ".join(notes[key]), is_headline(key, keys))
        for key in sorted(keys - hidden)
    ]
    return sorted(scores, key=lambda x: (not x.leads, not (x.leads and x.key.startswith("test/"))))


def summary_text(metrics: Mapping[str, float], notes: Mapping[str, str] | None = None) -> str:
    """Write an indented line for each score: its key, its value and any note."""
    rows = [[x.key, x.value, (notes or {}).get(x.key, x.note)] for x in summarise(metrics)]
    return textwrap.indent(format_table((), rows, "plain"), "  ")
