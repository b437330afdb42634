"""The settings of `recipes.report`."""

from dataclasses import dataclass, field

from omegaconf import MISSING

from framework.config.values import check_choice, check_local


@dataclass
class ReportSettings:
    recipe: str = MISSING
    runs: str = "outputs"  # a folder, searched at any depth, or a pattern such as outputs/*/cifar*
    metric: str | None = None  # to rank by; unset: the runs' own sweep.metric
    direction: str = "auto"  # maximize or minimize; auto: by the metric's name
    also: list[str] | None = None  # further metrics to show; unset: the next two
    over: list[str] = field(default_factory=lambda: ["seed"])  # the settings to average over
    run_dir: str | None = None  # for this command's own output

    def check(self) -> None:
        check_local("runs", self.runs)
        check_local("run_dir", self.run_dir)
        check_choice("direction", self.direction, ("auto", "maximize", "minimize"))


SCHEMAS = (ReportSettings,)
