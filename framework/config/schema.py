"""The typed settings that all training recipes share. Each family adds its own in workloads/.

A default here is permanent: the run hash skips fields that are at their default, so that a field
added later leaves existing runs alone. The choices that we ship belong in `conf/`.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Annotated, Any, ClassVar, NamedTuple

from omegaconf import MISSING

from framework.config.bounds import (
    Count,
    Index,
    LocalPath,
    NonNegative,
    OneOf,
    Positive,
    Range,
    Seed,
    Side,
    Threads,
)
from framework.config.dataset import DatasetSettings
from framework.config.network import PRECISIONS, NetworkSettings
from framework.config.optimizer import OptimizerSettings
from framework.config.tracker import TrackerSettings

_DEBUG_BATCH = 8  # which also divides among the cores of one TPU

AUTO = "auto"  # as a metric: the score that leads the task's results
ENGINES = ("lightning", "tensorflow")
MOST_MICRO_BATCHES = 4096

EngineName = Annotated[str, OneOf(*ENGINES)]
Direction = Annotated[str, OneOf("auto", "maximize", "minimize")]


@dataclass
class HardwareSettings:
    name: Annotated[str, OneOf("auto", "cpu", "gpu", "tpu")] = "auto"
    devices: Count | None = None  # on each node; unset: the most that divide the batch
    nodes: Count | None = None  # unset: what the launcher started, else 1
    threads: Threads | None = None  # compute threads in each process
    compile: bool = False  # torch.compile, or XLA; a TPU always compiles
    channels_last: bool | None = None  # Lightning's layout in memory; unset: on a GPU
    # The most steps between two waits for the device.
    steps_per_call: Annotated[int, Range(1, 100_000)] | None = None
    tpu: str = "local"  # or a pod's name, or grpc://HOST:PORT
    zone: str | None = None  # of a named pod
    project: str | None = None  # of a named pod


@dataclass
class LoaderSettings:
    name: Annotated[str, OneOf("auto", "host", "resident", "graph")] = "auto"
    threads: Threads | None = None  # unset: this process's share of the cores
    prefetch: Annotated[int, Range(1, 4096)] = 2  # batches prepared ahead
    # Keep decoded training images in memory, as far as they fit. When streaming, keep the encoded
    # records, all of them. Unset: true, unless streaming.
    cache: bool | None = None
    shuffle_buffer: Count | None = None  # streaming; unset: sized to the image
    # device: send training views as uint8, and finish them there
    finish: Annotated[str, OneOf("host", "device")] = "host"


@dataclass
class DDPSettings:
    """Holds the arguments of DistributedDataParallel that leave its result alone."""

    bucket_cap_mb: Positive | None = None
    gradient_as_bucket_view: bool = False
    # A step may leave parameters out: those of another optimiser, or of a public model. Without
    # this, DDP also reorders its buckets after a launch's first step. That changes the order of a
    # sum over three or more ranks, and a resumed run's last bits with it.
    find_unused_parameters: bool = True


@dataclass
class LightningSettings:
    """Is no part of the run's hash."""

    callbacks: dict[str, Any] = field(default_factory=dict)  # each a `_target_` and its arguments
    profiler: Annotated[str, OneOf("simple", "advanced", "pytorch")] | None = None
    ddp: DDPSettings = field(default_factory=DDPSettings)


@dataclass
class SweepSettings:
    metric: str | None = None  # or auto; what a sweep ranks by, and a search optimises
    direction: Direction = "auto"  # auto: the metric's own
    id: str | None = None  # names a sweep with resume=false, so that it can be continued


@dataclass
class TaskSettings:
    shipped: ClassVar[str] = ""  # Tandem's own task for these settings, which reads no `options`
    scoring: ClassVar[tuple[str, ...]] = ()  # the fields that change scores, and never the weights

    _target_: str = MISSING  # the engine's task; {engine} stands for the engine's name
    name: str = MISSING
    workload: str = MISSING  # the engine-neutral half: feeds, scores and pictures
    options: dict[str, Any] = field(default_factory=dict)  # for a `_target_` of your own
    # The direction of each metric of your own, by its key. It is no part of the run's hash.
    metrics: dict[str, Annotated[str, OneOf("maximize", "minimize")]] = field(default_factory=dict)

    def learnt_target(self) -> str | None:
        """Return the kind of target to read, or `auto`. With None, only classes are, if any."""
        return None

    def check(self, settings: "Settings") -> None:
        """Raise `UserError` for a conflict among these settings, or with the others."""


@dataclass
class Settings:
    recipe: str = MISSING
    engine: EngineName = "lightning"
    precision: Annotated[str, OneOf("auto", *PRECISIONS)] = "auto"
    batch_size: Count = MISSING  # global
    # Micro-batches in a step; unset: as the number of devices needs.
    accumulate: Annotated[int, Range(1, MOST_MICRO_BATCHES)] | None = 1
    epochs: NonNegative | None = None
    steps: Index | None = None  # wins over epochs
    seed: Seed = 0

    data_dir: LocalPath = "data"
    run_dir: LocalPath | None = None
    resume: bool = True
    stop_after: Index | None = None  # pause once this many steps of the run are done
    init_from: LocalPath | None = None
    checkpoint: str | None = None  # of init_from: best, last or a step; unset: the run's weights
    checkpoint_every: Count | None = None  # unset: an epoch, but at least 100 steps
    keep_checkpoints: Count = 5
    log_every: Count = 10
    eval_every: Index | None = None  # unset: for a tenth of the run's cost; 0: at the end only
    keep_best: str | None = None  # a metric or auto; its best evaluation gives the run's weights
    patience: Count | None = None  # stop after so many evaluations without a better one
    debug: bool = False  # shrink the experiment to a smoke run

    task: TaskSettings = MISSING
    dataset: DatasetSettings = field(default_factory=DatasetSettings)
    model: NetworkSettings = MISSING
    optimizer: OptimizerSettings = field(default_factory=OptimizerSettings)
    hardware: HardwareSettings = field(default_factory=HardwareSettings)
    loader: LoaderSettings = field(default_factory=LoaderSettings)
    lightning: LightningSettings = field(default_factory=LightningSettings)
    tracker: TrackerSettings = field(default_factory=TrackerSettings)
    sweep: SweepSettings = field(default_factory=SweepSettings)

    def fill_in(self, given: Collection[str]) -> None:
        """Derive settings from others, once composed. Leave alone the keys that were `given`."""

    def check(self) -> None:
        """Raise `UserError` for a conflict among the fields that a subclass adds."""

    def debug_values(self) -> dict[str, object]:
        """Return what `debug=true` changes, by dotted key. A subclass adds what else is costly."""
        replicas = (self.hardware.devices or 1) * (self.hardware.nodes or 1)
        multiple = math.lcm(self.batch_multiple(replicas), _DEBUG_BATCH)
        return {
            "steps": 2,
            "batch_size": min(self.batch_size, multiple),
            "dataset.limit": max(4 * _DEBUG_BATCH, multiple),
            "log_every": 1,
            "eval_every": None,
            "keep_best": None,
            "patience": None,
            "resume": False,  # the code that is being tried has changed, and the settings have not
            "run_dir": None,
            "tracker.name": "none",
            "tracker._target_": None,
        }

    @property
    def chooses(self) -> bool:
        """Tell whether evaluations choose the run's weights. Without a step, there is no choice."""
        length = self.epochs if self.steps is None else self.steps
        return bool((self.keep_best or self.patience) and length)

    @property
    def best_metric(self) -> str | None:
        """Return the key that `keep_best` stands for. None means the task's headline score."""
        name = None if self.keep_best == AUTO else self.keep_best
        return name if name is None or "/" in name else f"eval/{name}"

    @property
    def micro_batches(self) -> int:
        """Return `accumulate`, which counts as 1 until the devices are known."""
        return self.accumulate or 1

    def batch_multiple(self, replicas: int) -> int:
        """Return the number that must divide `batch_size`."""
        return replicas * self.micro_batches

    def targets(self) -> list[str]:
        """List the `_target_`s that a user may have replaced."""
        return [self.dataset._target_, self.model._target_, self.optimizer.kind]


@dataclass
class AugmentationSettings:
    train: list[Any] = field(default_factory=list)  # operations, each a `_target_` and arguments
    eval: list[Any] = field(default_factory=list)
    views: list[Any] = field(default_factory=list)  # where they differ; see augment/views.py

    # Shortcuts, which act only where the lists refer to them, as in ${augmentation.strength}.
    min_area: float | None = None  # the smallest crop, as a share of the image
    flip: float | None = None  # a probability
    vertical_flip: float | None = None  # a probability
    quarter_turn: float | None = None  # the probability of turning by a multiple of 90 degrees
    strength: float | None = None  # of the colour distortion
    blur: float | None = None  # a probability
    cutout: int | None = None  # the side of the hole, in pixels; 0 for none
    local_views: int | None = None  # their number
    local_size: int | None = None  # in pixels

    def operations(self) -> list[dict[str, Any]]:
        """List the operations of all the lists, and pass over whatever is malformed."""
        own = (each.get("operations") for each in self.views if isinstance(each, dict))
        lists = [each for each in (self.train, self.eval, *own) if isinstance(each, list)]
        return [entry for each in lists for entry in each if isinstance(entry, dict)]


@dataclass
class ImageSettings(Settings):
    image_size: Side = MISSING
    augmentation: AugmentationSettings = field(default_factory=AugmentationSettings)

    def targets(self) -> list[str]:
        named = [str(each.get("_target_")) for each in self.augmentation.operations()]
        return [*named, *super().targets()]


class Recipe(NamedTuple):
    """What `python -m recipes.NAME` is made of. `conf/NAME.yaml` is its primary config."""

    name: str
    schemas: tuple[type, ...]  # the primary one first; `conf/` refers to each as schema/ClassName


def overlay_debug(settings: Settings, given: Collection[str]) -> None:
    """Shrink the run for `debug=true`. Keys that the user has `given` keep their values."""
    kept = {*given, *(f"{group}.{key}" for group in given for key in ("name", "_target_"))}
    if "epochs" in kept:
        kept.add("steps")  # which would win
    for key, value in settings.debug_values().items():
        if key not in kept:
            owner, _, name = key.rpartition(".")
            setattr(attrgetter(owner)(settings) if owner else settings, name, value)
    if "dataset.limit" not in kept and settings.dataset.limit and "batch_size" in kept:
        settings.dataset.limit = max(settings.dataset.limit, settings.batch_size)
