"""Gives a network the weights that its first step starts from."""

import logging

from framework.engine_api.collectives import broadcast
from framework.engine_api.protocol import ProcessGroup, Runner
from framework.errors import BrokenBatch, UserError
from framework.training.lost_files import Skipper
from framework.training.passes import Passes, run_passes
from framework.workloads.base import Workload

_log = logging.getLogger(__name__)


def start_afresh(
    workload: Workload, runner: Runner, process_group: ProcessGroup, skipper: Skipper
) -> None:
    """Load the starting weights, and then those that the workload fits to their outputs."""
    fresh = runner.weights()
    if start := broadcast(process_group, lambda: workload.starting_weights(fresh)):
        runner.load_weights(start)
    runner.start(0)
    if not (feeds := workload.fitting_feeds()):
        return
    count = sum(feed.examples or 0 for feed in feeds.values())
    _log.info("Fitting the starting weights to %s %s", f"{count:,}", workload.unit)

    def passes() -> Passes:
        return run_passes(workload, runner, workload.fitting_feeds())

    try:
        outputs, not_finite = skipper.attempt(passes, lambda: 0)
    except BrokenBatch as error:  # there is nothing to save yet
        raise UserError(str(error)) from error
    weights = runner.weights()

    def fit() -> dict:
        if not_finite:
            raise UserError(
                "The starting weights give outputs that are not finite.\n"
                "Check init_from, or try precision=float32."
            )
        return weights | workload.fitted_weights(outputs, weights)

    runner.load_weights(broadcast(process_group, fit))
