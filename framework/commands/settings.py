"""The settings of the commands that need no family."""

from dataclasses import dataclass, field
from typing import Annotated

from omegaconf import MISSING

from framework.config.bounds import LocalPath, OneOf, Positive, Range, Side, Threads, check_fields
from framework.config.dataset import DatasetSettings, ProblemSettings
from framework.config.schema import Direction, HardwareSettings
from framework.config.values import require
from framework.data.targets import AUTO, CLASS, MULTILABEL, NUMBER
from framework.errors import UserError
from framework.workloads.inference.settings import OnDatasetSettings

CHECKS = ("simclr", "accumulate", "classify", "cyclegan", "seq2seq", "loaders", "photos")


@dataclass
class PackSettings:
    """`recipes.pack`."""

    recipe: str = MISSING  # set by the command
    dataset: DatasetSettings = field(default_factory=lambda: DatasetSettings("", ""))
    data_dir: LocalPath = "data"  # as in training
    # Larger images are shrunk to this, by Pillow's bicubic filter, which makes another run; null
    # keeps every pixel. At 256, ImageNet takes about 350 GB.
    short_side: Side | None = 256
    # As task.target. It matters only where it decides which images have a label.
    target: Annotated[str, OneOf(AUTO, CLASS, MULTILABEL, NUMBER)] | None = None
    threads: Threads | None = None  # unset: all cores
    output: LocalPath | None = None  # the pack's file; unset: one in run_dir
    overwrite: bool = False  # replace a file that is no pack, but never an input
    run_dir: LocalPath | None = None  # for this command's own output

    def check(self) -> None:
        dataset = self.dataset
        if not dataset._target_ or isinstance(dataset, ProblemSettings):
            raise UserError(
                "recipes.pack needs a dataset of images.\n"
                "Add one, such as dataset=imagenet, or dataset=folder dataset.path=FOLDER."
            )
        check_fields(self)
        if sum(map(bool, (self.output, self.run_dir, dataset.packed))) > 1:
            raise UserError(
                "output, run_dir and dataset.packed each say where the pack goes.\nGive only one."
            )


@dataclass
class ExamplesSettings(OnDatasetSettings):
    """`recipes.examples`."""

    # A class's name, else its index, else an ImageNet model's synset or word for it.
    label: str = MISSING
    split: str = "eval"  # eval, train, or whatever `dataset.eval_split` takes
    which: Annotated[str, OneOf("all", "right", "wrong")] = "all"  # by the classifier's answer
    shown: Annotated[int, Range(1, 4096)] = 64  # the most that the contact sheet holds


@dataclass
class ReportSettings:
    """`recipes.report`."""

    recipe: str = MISSING  # set by the command
    # A folder, searched at any depth, or a pattern such as `outputs/classify/cifar*`.
    runs: LocalPath = "outputs"
    # To rank by; unset: the runs' `sweep.metric`, else their headline. Only a metric that is named
    # ranks scores of the test split.
    metric: str | None = None
    direction: Direction = "auto"  # auto: the metric's own
    also: list[str] | None = None  # further metrics; unset: its `test/` twin, and the next two
    # The settings to average over; `[]` gives a row for each run.
    over: list[str] = field(default_factory=lambda: ["seed", "dataset.fold"])
    # For rows, in order, each as `'NAME: KEY=VALUE KEY=VALUE'`. The end of a path will do, and a
    # name may be repeated for other columns.
    names: list[str] = field(default_factory=list)
    # A setting to lay out across the columns, such as `task.label_fraction`.
    columns: str | None = None
    baseline: str | None = None  # the decode that the others are tested against; unset: the best
    run_dir: LocalPath | None = None  # for this command's own output
    overwrite: bool = False  # write into a run_dir that holds other files

    def check(self) -> None:
        check_fields(self)


@dataclass
class SelfTestSettings:
    """`recipes.selftest`."""

    recipe: str = MISSING  # set by the command
    engine: str = "lightning"  # as in training
    precision: str = "auto"  # the hardware's default
    # Which to run.
    checks: list[Annotated[str, OneOf(*CHECKS)]] = field(default_factory=lambda: list(CHECKS))
    seed: int = 0  # as in training
    timeout: Positive = 300.0  # seconds, after which a check is stopped and fails
    hardware: HardwareSettings = field(default_factory=HardwareSettings)

    def check(self) -> None:
        """Check its own settings. The engine and the precision are checked with each run."""
        check_fields(self)
        hardware, alone = self.hardware, "recipes.selftest checks one machine"
        require(hardware.nodes in (None, 1), "hardware.nodes", hardware.nodes, f"1: {alone}")
        require(hardware.tpu == "local", "hardware.tpu", hardware.tpu, f"local: {alone}")
