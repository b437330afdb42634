"""What every kind of target makes of a model's outputs on a split."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from framework.evaluation.figures import Figure, Picture, Table
from framework.evaluation.pictures import GREEN, INK, RED, captioned_sheet, short_name

Rows = list[list[object]]  # of a CSV file, with the headings first

MOST_MISTAKES = 24


class Examples(NamedTuple):
    """Looks some rows of the scored split up."""

    images: Callable[[np.ndarray], np.ndarray]  # as uint8
    files: Callable[[np.ndarray], list[str]]  # "" for an example that is no file


class Scored(Protocol):
    def metrics(self) -> dict[str, float]:
        """Return the scores, which are none if nothing is labelled."""

    def verdict(self) -> tuple[dict[str, float], list[str]]:
        """Return the headline's interval and baselines, and the findings. There must be scores."""

    def figures(self, examples: Examples) -> list[Figure]: ...

    def class_rows(self) -> Rows:
        """Return the scores of each class, label or column."""


def mistake_figures(
    examples: Examples, rows: np.ndarray, truths: Sequence[str], answers: Sequence[str], what: str
) -> list[Figure]:
    """Return a sheet of these rows' images, and a table of their files under the same numbers."""
    if not len(rows):
        return []
    files = [file or f"example {row}" for file, row in zip(examples.files(rows), rows, strict=True)]
    cells = [[str(n), *each] for n, each in enumerate(zip(files, truths, answers, strict=True), 1)]
    captions = [
        "\n".join(short_name(x, 40) for x in (f"{n}. {file.rpartition('/')[2]}", truth, answer))
        for n, file, truth, answer in cells
    ]
    sheet = captioned_sheet(examples.images(rows), captions, (INK, GREEN, RED))
    return [
        Picture("mistakes", f"The {what}: the file, the truth, and the prediction.", sheet),
        Table("mistaken_files", f"The {what}.", ["number", "file", "truth", "prediction"], cells),
    ]
