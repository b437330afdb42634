"""Scoring a classifier's outputs on a source, whatever its target, for runs and for commands."""

from collections.abc import Sequence

import numpy as np

from framework.arrays import Arrays
from framework.data.source import Source
from framework.data.targets import CLASS, MULTILABEL, targets_of
from framework.evaluation.confusion import ScoredClasses
from framework.evaluation.multilabel import ScoredLabels
from framework.evaluation.predictions import Predictions
from framework.evaluation.regression import ScoredNumbers
from framework.evaluation.scored import Scored
from framework.evaluation.target import Target


def kept_of(target: Target, logits: np.ndarray, labels: np.ndarray) -> Arrays:
    """Return what scoring needs of a batch. Many classes' logits would outweigh all the rest."""
    return Predictions.of(logits, labels)._asdict() if target.kind == CLASS else {"logits": logits}


def scored(target: Target, classes: Sequence[str], outputs: Arrays, source: Source) -> Scored:
    """Set what `kept_of` has kept of each of the source's examples against the truth."""
    if target.kind == CLASS:
        return ScoredClasses(Predictions.among(outputs), classes)
    logits, truth = outputs["logits"], truth_for(classes, source)
    if target.kind == MULTILABEL:
        return ScoredLabels(logits, truth, classes)
    return ScoredNumbers(target.predictions(logits), truth, classes, target.std)


def truth_for(names: Sequence[str], source: Source) -> np.ndarray:
    """Return the source's targets under these names, with NaN for a name that it lacks."""
    truth = np.full((len(source), len(names)), np.nan, np.float32)
    if (targets := targets_of(source)) is not None:
        columns = {name: column for column, name in enumerate(source.classes)}
        for place, name in enumerate(names):
            if name in columns:
                truth[:, place] = targets[:, columns[name]]
    return truth
