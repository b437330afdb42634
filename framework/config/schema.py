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
    """`hardware`."""

    # auto: a GPU if the NVIDIA driver shows one, else the CPU.
    name: Annotated[str, OneOf("auto", "cpu", "gpu", "tpu")] = "auto"
    # On each node; unset: one CPU, or the most GPUs that divide the batch.
    devices: Count | None = None
    nodes: Count | None = None  # unset: what the launcher started, else 1
    # Compute threads in each process; unset: the library's, shared among a node's processes.
    threads: Threads | None = None
    compile: bool = False  # torch.compile, or XLA on one device; a TPU always compiles
    # Lightning's layout in memory. Unset: on a GPU, and on a CPU for Tandem's own tasks and ResNets
    # in float32. Elsewhere torch's BatchNorm would round more. A teacher, a callback or an
    # `optimizer._target_` switches it off on a CPU, and so changes the rounding unless you set it.
    channels_last: bool | None = None
    # The most steps between two waits for the device; unset: 10, or 100 on a TPU. A call is also
    # kept to about 5 s (1 s on a CPU), so that a preempted run has time to save. Signals and a loss
    # that is not finite are noticed between calls.
    steps_per_call: Annotated[int, Range(1, 100_000)] | None = None
    tpu: str = "local"  # this VM's, a pod's name, or grpc://HOST:PORT
    zone: str | None = None  # of a named pod
    project: str | None = None  # of a named pod


@dataclass
class LoaderSettings:
    """`loader`."""

    name: Annotated[str, OneOf("auto", "host", "resident", "graph")] = "auto"  # set by `loader=`
    # Of each input pipeline, which change no bit of a batch. Unset: this process's share of the
    # cores; on a pod, tf.data tunes it.
    threads: Threads | None = None
    prefetch: Annotated[int, Range(1, 4096)] = 2  # batches prepared ahead
    # Keep decoded training images in memory, as far as they fit. When streaming, keep all the
    # encoded records. Unset: true, unless streaming.
    cache: bool | None = None
    # streaming: examples in each pipeline's buffer, and as many read ahead. Unset: 50 batches of a
    # replica up to 32 px, and else 10.
    shuffle_buffer: Count | None = None
    # device: send training views as uint8, a quarter of the bytes, and do all that follows the
    # crop, flips and turns there. The rounding makes it another run. Not with `loader=resident`,
    # nor with a Python callable after the crop; evaluation, `framework.batches` and `input_fn`
    # ignore it.
    finish: Annotated[str, OneOf("host", "device")] = "host"


@dataclass
class DDPSettings:
    """`lightning.ddp`."""

    bucket_cap_mb: Positive | None = None  # as in DistributedDataParallel
    gradient_as_bucket_view: bool = False  # likewise
    # A step may leave parameters out: those of another optimiser, or of a public model. Without
    # this, DDP also reorders its buckets after a launch's first step. That changes the order of a
    # sum over three or more ranks, and a resumed run's last bits with it.
    find_unused_parameters: bool = True


@dataclass
class LightningSettings:
    """`lightning`.

    These are no part of the run's hash, so a finished run needs `resume=false` to be watched.
    """

    # By name, each a Callback's `_target_` and its arguments.
    callbacks: dict[str, Any] = field(default_factory=dict)
    # Prints its table when training ends or pauses.
    profiler: Annotated[str, OneOf("simple", "advanced", "pytorch")] | None = None
    ddp: DDPSettings = field(default_factory=DDPSettings)


@dataclass
class SweepSettings:
    """`sweep`."""

    # What a sweep ranks by, and a search optimises; auto: each job's headline score.
    metric: str | None = None
    direction: Direction = "auto"  # auto: the metric's own; without one, the sweep is refused
    id: str | None = None  # with `resume=false`: the sweep to continue, or a name for a new one


@dataclass
class TaskSettings:
    """Every task."""

    shipped: ClassVar[str] = ""  # Tandem's own task for these settings, which reads no `options`
    scoring: ClassVar[tuple[str, ...]] = ()  # the fields that change scores, and never the weights

    _target_: str = MISSING  # the engine's task; {engine} stands for the engine's name
    name: str = MISSING  # a label, which selects no behaviour
    workload: str = MISSING  # the engine-neutral half: feeds, scores and pictures
    options: dict[str, Any] = field(default_factory=dict)  # for a `_target_` of your own
    # The direction of each metric of your own, which is never guessed: `{train/mse: minimize}`.
    metrics: dict[str, Annotated[str, OneOf("maximize", "minimize")]] = field(default_factory=dict)

    def learnt_target(self) -> str | None:
        """Return the kind of target to read, or `auto`. With None, only classes are, if any."""
        return None

    def check(self, settings: "Settings") -> None:
        """Raise `UserError` for a conflict among these settings, or with the others."""


@dataclass
class Settings:
    """Every training recipe."""

    recipe: str = MISSING  # set by the command
    engine: EngineName = "lightning"  # with `hardware=tpu`, tensorflow
    # auto: float32 on a CPU; else mixed bfloat16, or float16 with loss scaling before compute
    # capability 8. float32 means neither TF32 nor a TPU VM's bfloat16.
    precision: Annotated[str, OneOf("auto", *PRECISIONS)] = "auto"
    # Over all devices, and at most the training split; in seq2seq, tokens with padding.
    batch_size: Count = MISSING
    # micro-batches in a step, each of which BatchNorm then spans. null: the fewest that leave a
    # device at most 128 images at a time, whatever its memory. The image translators refuse it.
    accumulate: Annotated[int, Range(1, MOST_MICRO_BATCHES)] | None = 1
    # Of N examples give N * epochs // batch_size steps; SimCLR takes one more, as its code does.
    epochs: NonNegative | None = None
    steps: Index | None = None  # wins over `epochs`
    seed: Seed = 0  # of the order, the draws, the initial weights and dropout

    data_dir: LocalPath = "data"  # for named sets and indexes; `$TANDEM_DATA_DIR` if that is set
    # A local or mounted folder; unset: `outputs/RECIPE/DATASET-MODEL-HASH`.
    run_dir: LocalPath | None = None
    # false starts a numbered sibling, and the newest sibling counts from then on.
    resume: bool = True
    stop_after: Index | None = None  # pause once this many steps of the run are done
    init_from: LocalPath | None = None  # a run of either engine, or a weights file, to start from
    checkpoint: str | None = None  # of init_from: best, last or a step; unset: the run's weights
    # Unset: an epoch, but at least 100 steps; in seq2seq, about a fortieth of the run at most.
    checkpoint_every: Count | None = None
    keep_checkpoints: Count = 5  # besides the best ones that they refer to
    # Steps between rows of training metrics; the first and the last are always logged.
    log_every: Count = 10
    # Steps between evaluations; unset: for at most a tenth of the run's cost, but none on a test
    # split; 0: at the end only.
    eval_every: Index | None = None
    # A metric, or auto for the headline; its best evaluation gives the run's weights.
    keep_best: str | None = None
    # Stop after so many evaluations without a better one; it implies `keep_best=auto`.
    patience: Count | None = None
    # A smoke run: the same networks and image size, but two steps on a few examples, and no
    # tracker. Each is new, under `outputs/debug`. Keys that you give keep their values.
    debug: bool = False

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
    """`augmentation`.

    From `min_area` on they are shortcuts, which are refused where the policy does not refer to
    them. Any other argument is reached by its place, as in `+augmentation.train.2.hue=0`.
    """

    train: list[Any] = field(default_factory=list)  # operations, each a `_target_` and arguments
    eval: list[Any] = field(default_factory=list)  # likewise
    # Where the views differ; an edit of `train` reaches only the entries without `operations`.
    views: list[Any] = field(default_factory=list)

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
    """Recipes of images."""

    # The side of the network's input; unless given, that of `init_from` or a pretrained model.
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
