"""Settings with their data opened and their remaining choices made. Needs no engine."""

from dataclasses import dataclass, replace
from pathlib import Path

from framework.config.checks import check_settings
from framework.config.schema import Settings
from framework.data.feed import Feed
from framework.data.graph_support import check_graph_feed
from framework.data.source import InFiles, InMemory, Source
from framework.data.splits import Splits, open_splits
from framework.errors import UserError
from framework.offline import stay_offline
from framework.runs.hardware import cores_per_process
from framework.runs.schedule import Schedule
from framework.targets import locate
from framework.workloads.protocol import Workload


@dataclass(frozen=True)
class Job:
    settings: Settings
    splits: Splits
    workload: Workload
    schedule: Schedule

    def feed(self, split: str, start_step: int = 0) -> Feed:
        """The training batches from `start_step` to the last step, or the evaluation pass."""
        if start_step < 0:
            raise UserError(f"start_step={start_step} must be at least 0.")
        if split == "train":
            return self.workload.train_feed(start_step, self.schedule.steps)
        if split != "eval":
            raise UserError(f"split={split!r} is unknown. The choices are: train, eval.")
        if self.splits.eval is None:
            raise UserError("The dataset has no evaluation split. Set dataset.eval_split.")
        return replace(self.workload.eval_feeds()["eval"], start=start_step)


def prepare(settings: Settings) -> Job:
    """Open the data, and check the settings against it."""
    stay_offline()
    check_settings(settings)
    splits = open_splits(settings.dataset, Path(settings.data_dir).expanduser())
    streaming = settings.dataset.streaming
    if streaming is None:
        graph_on_tpu = settings.hardware.name == "tpu" and settings.loader.name != "host"
        streaming = graph_on_tpu and _in_records(splits.train)
    settings = replace(settings, dataset=replace(settings.dataset, streaming=streaming))
    workload: Workload = locate(settings.task.workload, "task.workload")(settings, splits)
    schedule = Schedule.of(settings, len(splits.train))
    feeds = [workload.train_feed(0, schedule.steps), *workload.eval_feeds().values()]
    processes = (settings.hardware.devices or 1) if settings.engine == "lightning" else 1
    loader = replace(settings.loader, name=_choose_loader(settings, feeds))
    if loader.threads is None and settings.hardware.tpu == "local":  # a pod's hosts tune their own
        loader.threads = cores_per_process(processes)
    return Job(replace(settings, loader=loader), splits, workload, schedule)


def _in_records(source: Source) -> bool:
    return not isinstance(source.storage(), InMemory | InFiles | None)


def _choose_loader(settings: Settings, feeds: list[Feed]) -> str:
    loader, hardware = settings.loader, settings.hardware
    if not settings.dataset.streaming and (loader.cache or loader.shuffle_buffer):
        raise UserError("loader.cache and loader.shuffle_buffer need dataset.streaming=true.")
    if loader.name != "graph" and not settings.dataset.streaming and hardware.tpu == "local":
        return "host"
    for feed in feeds:
        check_graph_feed(feed)
    return "graph"
