"""Runs a workload's evaluation passes, and keeps of each batch only what scoring needs."""

from functools import partial
from typing import NamedTuple

import numpy as np

from framework.arrays import Arrays, concatenate_pass
from framework.data.feed import Stream
from framework.engine_api.protocol import Runner
from framework.workloads.base import Workload

Feeds = dict[str, Stream]


class Passes(NamedTuple):
    outputs: dict[str, Arrays]  # by the name of the pass
    not_finite: list[str]  # keys of the task's outputs; known to rank 0 alone


def run_passes(workload: Workload, runner: Runner, feeds: Feeds | None = None) -> Passes:
    """Run `feeds`, or else the passes of an evaluation."""
    not_finite = set[str]()

    def keep(name: str, batch: Arrays) -> Arrays:
        not_finite.update(key for key, x in batch.items() if _diverged(key, x[batch["mask"]]))
        with np.errstate(invalid="ignore"):
            return workload.condense(name, batch)

    outputs = {
        name: concatenate_pass(runner.infer(feed, partial(keep, name)), feed.examples)
        for name, feed in (workload.eval_feeds() if feeds is None else feeds).items()
    }
    return Passes(outputs, sorted(not_finite))


def _diverged(key: str, output: np.ndarray) -> bool:
    """Tell whether a value is not finite, but for a logit of -inf, which rules a class out."""
    if output.dtype.kind != "f":
        return False
    return not np.isfinite(np.maximum(output, 0) if key.endswith("logits") else output).all()
