"""What a run's scores say in plain words, such as that its model has learnt nothing."""

from collections.abc import Iterable, Mapping, Sequence

from framework.evaluation.figures import Figure, Table
from framework.evaluation.formatting import format_metric
from framework.evaluation.metrics import describe

FINDINGS = "findings"


def findings_table(sentences: Sequence[str]) -> Table:
    """Return the figure whose rows the terminal and the report show as warnings."""
    return Table(FINDINGS, "What the scores say.", ["finding"], [[each] for each in sentences])


def findings_in(figures: Iterable[Figure]) -> list[str]:
    """Return the sentences of the first such table."""
    tables = (x for x in figures if isinstance(x, Table) and x.name == FINDINGS)
    return next(([sentence for (sentence,) in table.rows] for table in tables), [])


def nothing_learnt(metrics: Mapping[str, float], key: str, chance: float = 0.0) -> list[str]:
    """Compare the headline `key` with a constant answer, or with `chance` if that is higher."""
    guess = max(metrics[f"{key}_constant"], chance)
    score, low, needed = (
        format_metric(key, x) for x in (metrics[key], metrics[f"{key}_low"], guess)
    )
    title = describe(key).title
    if metrics[key] <= guess:
        return [
            f"The model has learnt nothing. {title} is {score}, and an answer that ignores the "
            f"image gets {needed}."
        ]
    if metrics[f"{key}_low"] <= guess:
        return [
            f"The model may have learnt nothing. {title} is {score}, but on so few examples it "
            f"could be {low}, and an answer that ignores the image gets {needed}."
        ]
    return []
