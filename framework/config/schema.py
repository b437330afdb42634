"""The typed settings of a run.

A default here is permanent: the run hash skips fields that are at their default, so that a field
added later leaves existing runs alone. The choices that we ship belong in `conf/`.
"""

from dataclasses import dataclass, field

from omegaconf import MISSING

from framework.config.augmentation import AugmentationSettings
from framework.config.dataset import DatasetSettings
from framework.config.network import HeadSettings, ModelSettings, OptimizerSettings
from framework.config.tracker import TrackerSettings


@dataclass
class HardwareSettings:
    name: str = "auto"  # auto, cpu, gpu or tpu
    devices: int | None = None  # on each node; unset: the most that divide the batch
    nodes: int | None = None  # unset: what the launcher started, else 1
    threads: int | None = None  # compute threads in each process
    compile: bool = False  # torch.compile, or XLA; a TPU always compiles
    channels_last: bool | None = None  # Lightning's layout in memory; unset: on a GPU
    steps_per_call: int | None = None  # steps between two waits for the device
    tpu: str = "local"  # or a pod's name, or grpc://HOST:PORT
    zone: str | None = None  # of a named pod
    project: str | None = None  # of a named pod


@dataclass
class LoaderSettings:
    name: str = "auto"  # auto, host or graph
    threads: int | None = None  # unset: this process's share of the cores
    prefetch: int = 2  # batches prepared ahead
    cache: bool = False  # streaming: keep the encoded records in memory
    shuffle_buffer: int | None = None  # streaming; unset: sized to the image


@dataclass
class TaskSettings:
    _target_: str = MISSING  # the engine's task; {engine} stands for the engine's name
    name: str = MISSING
    workload: str = MISSING  # the engine-neutral half: feeds, scores and pictures


@dataclass
class SimCLRSettings(TaskSettings):
    temperature: float = 0.1
    normalize: bool = True  # L2-normalise the projections
    head: HeadSettings = field(default_factory=HeadSettings)
    probe: bool = True  # train a linear classifier behind a stop-gradient
    knn_k: int = 200
    knn_temperature: float = 0.1
    knn_bank: int = 50_000  # the most training examples that kNN searches


@dataclass
class Settings:
    recipe: str = MISSING
    engine: str = "lightning"
    precision: str = "auto"
    image_size: int = MISSING
    batch_size: int = MISSING  # global
    epochs: float | None = None
    steps: int | None = None  # wins over epochs
    seed: int = 0

    data_dir: str = "data"
    run_dir: str | None = None
    resume: bool = True
    stop_after: int | None = None  # pause once this many steps of the run are done
    init_from: str | None = None
    checkpoint_every: int | None = None  # unset: an epoch, but at least 100 steps
    keep_checkpoints: int = 5
    log_every: int = 10
    eval_every: int | None = None  # unset: at the end only

    task: TaskSettings = MISSING
    dataset: DatasetSettings = field(default_factory=DatasetSettings)
    augmentation: AugmentationSettings = field(default_factory=AugmentationSettings)
    model: ModelSettings = field(default_factory=ModelSettings)
    optimizer: OptimizerSettings = field(default_factory=OptimizerSettings)
    hardware: HardwareSettings = field(default_factory=HardwareSettings)
    loader: LoaderSettings = field(default_factory=LoaderSettings)
    tracker: TrackerSettings = field(default_factory=TrackerSettings)
