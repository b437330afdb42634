"""What a classifier predicts, and how its logits become that prediction."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from framework.data.targets import CLASS, MULTILABEL, NUMBER


@dataclass(frozen=True)
class Target:
    """The weights' `classes` name the outputs: classes, labels, or columns of numbers."""

    kind: str = CLASS
    # Numbers are learnt in standard units: a prediction is logit * std + mean.
    mean: tuple[float, ...] = ()
    std: tuple[float, ...] = ()

    @classmethod
    def of(cls, preprocessing: Mapping[str, Any]) -> Self:
        """Read it from the `preprocessing` of stored weights."""
        stored = preprocessing.get("target", {})
        moments = (tuple(stored.get(key, ())) for key in ("mean", "std"))
        return cls(stored.get("kind", CLASS), *moments)

    def record(self) -> dict[str, Any]:
        """Return the entry of `preprocessing`, which a model of classes does without."""
        moments = {"mean": list(self.mean), "std": list(self.std)} if self.kind == NUMBER else {}
        return {} if self.kind == CLASS else {"target": {"kind": self.kind} | moments}

    def predictions(self, logits: np.ndarray) -> np.ndarray:
        """Return the probabilities or the numbers for `logits` [N,K], in float64."""
        from scipy.special import expit, softmax  # slow to import

        logits = logits.astype(np.float64)
        if self.kind == NUMBER:
            return np.asarray(logits * self.std + self.mean)
        return np.asarray(expit(logits) if self.kind == MULTILABEL else softmax(logits, axis=1))
