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
    recipe: str = MISSING
    dataset: DatasetSettings = field(default_factory=lambda: DatasetSettings("", ""))
    data_dir: LocalPath = "data"
    short_side: Side | None = 256  # larger images are shrunk to this; null keeps every pixel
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
    label: str = MISSING  # a class's name, or else its index
    split: str = "eval"  # train, eval, or whatever dataset.eval_split takes
    which: Annotated[str, OneOf("all", "right", "wrong")] = "all"  # by the classifier's answer
    shown: Annotated[int, Range(1, 4096)] = 64  # the most that the contact sheet holds


@dataclass
class ReportSettings:
    recipe: str = MISSING
    runs: LocalPath = "outputs"  # a folder, searched at any depth, or a pattern: outputs/*/cifar*
    metric: str | None = None  # to rank by; unset: the runs' own sweep.metric
    direction: Direction = "auto"  # auto: the metric's own
    also: list[str] | None = None  # further metrics to show; unset: the next two
    over: list[str] = field(default_factory=lambda: ["seed", "dataset.fold"])  # to average over
    baseline: str | None = None  # the decode that the others are tested against; unset: the best
    run_dir: LocalPath | None = None  # for this command's own output
    overwrite: bool = False  # write into a run_dir that holds other files

    def check(self) -> None:
        check_fields(self)


@dataclass
class SelfTestSettings:
    recipe: str = MISSING
    engine: str = "lightning"
    precision: str = "auto"  # the hardware's default
    checks: list[Annotated[str, OneOf(*CHECKS)]] = field(default_factory=lambda: list(CHECKS))
    seed: int = 0
    timeout: Positive = 300.0  # seconds, after which a check is stopped and fails
    hardware: HardwareSettings = field(default_factory=HardwareSettings)

    def check(self) -> None:
        """Check its own settings. The engine and the precision are checked with each run."""
        check_fields(self)
        hardware, alone = self.hardware, "recipes.selftest checks one machine"
        require(hardware.nodes in (None, 1), "hardware.nodes", hardware.nodes, f"1: {alone}")
        require(hardware.tpu == "local", "hardware.tpu", hardware.tpu, f"local: {alone}")
