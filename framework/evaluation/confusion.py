"""Where a classifier of one class for each image goes wrong. Rows labelled -1 are left out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from framework.errors import listed
from framework.evaluation.figures import Figure, Picture, Table
from framework.evaluation.findings import nothing_learnt
from framework.evaluation.pictures import INK, PLAIN, pixels_of, short_name
from framework.evaluation.predictions import ClassScore, Predictions
from framework.evaluation.scored import MOST_MISTAKES, Examples, Rows, mistake_figures

_MATRIX_CLASSES = 20


@dataclass(frozen=True)
class ScoredClasses:
    predictions: Predictions
    classes: Sequence[str]

    def metrics(self) -> dict[str, float]:
        scores = self.predictions.metrics()
        return scores and scores | {"eval/classes": len(self.classes)}

    def verdict(self) -> tuple[dict[str, float], list[str]]:
        key, added = self.predictions.headline()
        scores = self.predictions.class_scores()
        if len(scores) < 2:
            return added, ["All scored examples are of one class, so the scores say little."]
        findings = nothing_learnt(self.metrics() | added, key, chance=1 / len(scores))
        if never := [self.classes[x.label] for x in scores if not x.predicted]:
            count = f"{len(never)} of the {len(scores)} classes"
            findings.append(f"The model never predicts {count}: {listed(never)}.")
        return added, findings

    def figures(self, examples: Examples) -> list[Figure]:
        predictions, classes = self.predictions, self.classes
        rows = predictions.mistakes()[:MOST_MISTAKES]
        truths = [classes[predictions.label[row]] for row in rows]
        answers = [
            f"{predictions.probability[row]:.0%} {classes[predictions.predicted[row]]}"
            for row in rows
        ]
        return [
            _matrix_picture(predictions, classes),
            _class_table(predictions.class_scores(), classes),
            *mistake_figures(examples, rows, truths, answers, "most confident mistakes"),
        ]

    def class_rows(self) -> Rows:
        header: list[object] = ["class", "examples", "top1", "confused_with", "confused_count"]
        rows: Rows = [
            [
                *(self.classes[x.label], x.examples, x.top1),
                self.classes[x.confused_with] if x.confused_count else "",
                *(x.confused_count, x.precision, x.recall, x.f1),
            ]
            for x in self.predictions.class_scores()
        ]
        return [[*header, "precision", "recall", "f1"], *rows]


def most_confused(
    predictions: Predictions, classes: int, most: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the classes with the most mistakes, their sizes, and their confusion matrix."""
    true, predicted = predictions.label, predictions.predicted
    wrong = predictions.mistakes()
    errors = np.bincount(np.append(true[wrong], predicted[wrong]), minlength=classes)
    sizes = np.bincount(true[true >= 0], minlength=classes)
    kept = np.sort(np.lexsort((-sizes, -errors))[:most])
    inside = np.isin(true, kept) & np.isin(predicted, kept)
    matrix = np.zeros((len(kept), len(kept)), int)  # true by predicted
    np.add.at(matrix, (kept.searchsorted(true[inside]), kept.searchsorted(predicted[inside])), 1)
    return kept, sizes[kept], matrix


def _class_table(scores: Sequence[ClassScore], classes: Sequence[str]) -> Table:
    rows = [
        [
            *(classes[x.label], str(x.examples), f"{x.precision:.1%}", f"{x.recall:.1%}"),
            f"{x.f1:.3f}",
            f"{classes[x.confused_with]} ({x.confused_count})" if x.confused_count else "",
        ]
        for x in scores
    ]
    columns = ["class", "examples", "precision", "recall", "F1", "most confused with"]
    return Table("classes", "The scores of each class, the lowest recall first.", columns, rows)


def _matrix_picture(predictions: Predictions, classes: Sequence[str]) -> Picture:
    import matplotlib.figure

    caption = "How often each true class (rows) was predicted as each class (columns)."
    kept, sizes, counts = most_confused(predictions, len(classes), _MATRIX_CLASSES)
    if len(kept) < len(classes):
        caption += f" These are the {len(kept)} of {len(classes)} classes with the most mistakes."
    shares = counts / np.maximum(1, sizes[:, None])

    side = 3.5 + 0.3 * len(kept)
    figure = matplotlib.figure.Figure(
        figsize=(side, side), dpi=110, facecolor="white", layout="constrained"
    )
    axes = figure.add_subplot()
    axes.imshow(np.sqrt(shares), cmap="Blues", vmin=0, vmax=1)  # so that rare mistakes show
    names = [short_name(classes[label], 18) for label in kept]
    axes.set_xticks(range(len(kept)), names, rotation=45, ha="right", **PLAIN)
    axes.set_yticks(range(len(kept)), names, **PLAIN)
    axes.set(xlabel="predicted", ylabel="true", frame_on=False)
    axes.tick_params(length=0, colors=INK)
    for row, column in zip(*np.nonzero(counts), strict=True):
        colour = "white" if shares[row, column] > 0.35 else INK
        count = str(counts[row, column])
        axes.text(column, row, count, ha="center", va="center", size=8, color=colour)
    return Picture("confusion", caption, pixels_of(figure))
