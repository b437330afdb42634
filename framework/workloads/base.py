"""What a run asks of the class that `task.workload` names."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from framework.arrays import Arrays
from framework.audit.findings import Audit
from framework.config.network import ArchitectureSpec
from framework.config.schedule import Schedule
from framework.config.schema import Settings
from framework.data.feed import Stream
from framework.data.source import Source
from framework.data.sources.files import FileSource
from framework.engine_api.protocol import Runner
from framework.evaluation.figures import Figure
from framework.runs.identity import INIT_KEY
from framework.runs.weights import check_arrays, read_weights, weights_digest

FORWARD_SHARE = 1 / 3  # of a training step's work; the backward pass has the rest
_FEWEST_STEPS_BETWEEN_CHECKPOINTS = 100
_EVALUATION_OVERHEAD = 2  # steps, for starting loaders and for scoring


class SplitSizes(NamedTuple):
    train: int  # examples
    eval: int
    eval_name: str | None  # for the user; None without an evaluation split


class Evaluation(NamedTuple):
    metrics: dict[str, float]
    figures: Sequence[Figure] = ()


class Workload(ABC):
    """Built as `Workload(settings)`, on every rank. It opens its data, and imports no engine."""

    settings: Settings  # with the choices that depend on the data made
    architecture: ArchitectureSpec
    preprocessing: dict[str, Any]  # stored with the weights, as JSON
    classes: tuple[str, ...] = ()
    schedule: Schedule
    split_sizes: SplitSizes
    split_record: Mapping[str, np.ndarray] = {}  # for the run's splits.npz
    derived: Mapping[str, Any] = {}  # for its derived.json: what else was worked out from the data
    understood: Sequence[str] = ()  # how the data was read, for the run's first lines
    reads_files = False  # of images, so that `dataset.skip_broken` applies
    skipped: Mapping[str, str] = {}  # the cause, by file
    listed_files: Mapping[str, FileSource] = {}  # of a folder, for the run's files.npz
    loss_spans_batch = False  # then only a task with `can_accumulate` may have micro-batches
    init_digest: str | None = None  # of init_from, for a run that needs those weights no more
    unit = "images"  # what `batch_size` counts

    @staticmethod
    @abstractmethod
    def audit(settings: Any) -> Audit:
        """Look the data over for `recipes.check`, without stopping at what would stop a run."""

    @abstractmethod
    def identity(self) -> dict[str, Any]:
        """Return what changes the result besides `task`, `model` and `optimizer`: the data."""

    def weights_identity(self) -> dict[str, Any]:
        """Return the part of the identity that comes from files which only rank 0 needs."""
        source, checkpoint = self.settings.init_from, self.settings.checkpoint
        return {INIT_KEY: self.init_digest or weights_digest(source, checkpoint)} if source else {}

    def network_source(self) -> str | None:
        """Return `init_from`. Once that is gone, the run itself has what it took of the network."""
        source, run = self.settings.init_from, self.settings.dataset.from_run
        return run if run and source and not Path(source).expanduser().exists() else source

    @abstractmethod
    def train_feed(self, start: int, stop: int) -> Stream: ...

    @abstractmethod
    def eval_feeds(self) -> dict[str, Stream]:
        """Return the passes that scoring needs. That over the evaluation split is `eval`."""

    def evaluation_cost(self) -> float:
        """Return about how many training steps take as long as an evaluation."""
        pixels = sum(len(feed) * _pixels(feed) for feed in self.eval_feeds().values())
        return _EVALUATION_OVERHEAD + self.forward_share() * pixels / _pixels(self.train_feed(0, 1))

    def forward_share(self) -> float:
        """Return what a pixel costs in an evaluation, as a share of its cost in training."""
        return FORWARD_SHARE

    def steps_between_checkpoints(self) -> int:
        """Return what an unset `checkpoint_every` means."""
        return max(self.schedule.epoch_steps, _FEWEST_STEPS_BETWEEN_CHECKPOINTS)

    def sources(self) -> Mapping[str, Source]:
        """Return the images that its feeds read now, if `dataset.skip_broken` can apply."""
        return {}

    def do_without(self, keys: Collection[int]) -> None:
        """Leave these lost files of `sources` out of all later feeds."""
        raise NotImplementedError

    def condense(self, name: str, batch: Arrays) -> Arrays:
        """Return what scoring needs of a batch of the pass `name`, with its `id` and `mask`."""
        return batch

    def starting_weights(self, fresh: Arrays) -> Arrays | None:
        """Return the weights to start from, or None for the random ones. Only rank 0 asks."""
        source = self.settings.init_from
        if not source:
            return None
        arrays = read_weights(source, self.settings.checkpoint).arrays
        shapes = {name: array.shape for name, array in fresh.items()}
        check_arrays(shapes, arrays, f"The weights of init_from={source}")
        return arrays

    def fitting_feeds(self) -> dict[str, Stream]:
        """Return the passes whose outputs, with the starting weights, `fitted_weights` needs."""
        return {}

    def fitted_weights(self, outputs: dict[str, Arrays], weights: Arrays) -> Arrays:
        """Return those of the starting `weights` that are fitted to the data. Only rank 0 asks."""
        return {}

    def has_baseline(self) -> bool:
        """Tell whether the network with the run's starting weights is worth scoring."""
        return False

    def baseline(self, outputs: dict[str, Arrays]) -> dict[str, float]:
        """Return the starting weights' metrics, from their outputs on each pass."""
        return {}

    @abstractmethod
    def evaluate(self, outputs: dict[str, Arrays], runner: Runner, final: bool) -> Evaluation:
        """Score the outputs on rank 0. It may use `runner.weights()`, but no collective."""

    def progress_figures(self, runner: Runner) -> Sequence[Figure]:
        """Show training examples, in place of an evaluation that would be of the test split."""
        return ()

    def input_figures(self) -> Sequence[Figure]:
        """Return pictures or tables of the network's inputs, for the report."""
        return ()

    def files(self) -> dict[str, bytes]:
        """Return further files for the run folder, by name."""
        return {}

    def advice(self, folder: Path) -> list[str]:
        """Return lines that tell the user what to try with the finished run."""
        return []


def _pixels(feed: Stream) -> int:
    """Count the values in a batch's images, of all views."""
    shapes = (column.shape for column in feed.columns(1).values())
    return sum(math.prod(side or 1 for side in shape) for shape in shapes if len(shape) > 3)
