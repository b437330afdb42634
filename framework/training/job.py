"""Settings with their data opened and their remaining choices made. Needs no engine."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from framework.config.checks import check_settings
from framework.config.network import ArchitectureSpec
from framework.config.schedule import Schedule
from framework.config.schema import LoaderSettings, Settings
from framework.data.device_augment import training_stream
from framework.data.feed import Stream
from framework.data.loader_support import resident_set
from framework.errors import UserError
from framework.machine.allocator import release_freed_memory
from framework.machine.cluster import cores_per_process
from framework.offline import stay_offline
from framework.runs.checkpoints import newest_first
from framework.runs.identity import (
    INIT_KEY,
    Identity,
    differing_keys,
    scoring_keys,
    settings_identity,
)
from framework.runs.rescoring import lacks_baseline
from framework.runs.state import RunFolder
from framework.training.accumulation import resolve_accumulate
from framework.training.best import check_metric
from framework.training.intervals import eval_interval
from framework.training.scored_splits import EVAL_DATA, is_on_test, open_workloads
from framework.workloads.base import Workload

_RESIDENT_BYTES = 2**31  # a limit that leaves most of any current GPU to the network


@dataclass(frozen=True)
class Job:
    settings: Settings
    workload: Workload
    selection: Workload | None = None  # evaluated on a part cut from training, to choose a step
    test: Workload | None = None  # evaluated on the test split, for the step that was chosen

    @cached_property
    def eval_every(self) -> int:
        """Return the steps between two evaluations, or 0 if there is only the last one."""
        settings, workload = self.settings, self.selection or self.workload
        if not workload.eval_feeds():
            return 0
        if settings.eval_every is not None:
            return settings.eval_every
        return eval_interval(self.schedule.steps, workload.evaluation_cost(), settings.chooses)

    @property
    def spares_test(self) -> bool:
        """Tell whether those evaluations are left out, as nobody asked for them on a test split."""
        return self.settings.eval_every is None and is_on_test(self.selection or self.workload)

    @property
    def schedule(self) -> Schedule:
        return self.workload.schedule

    @property
    def architecture(self) -> ArchitectureSpec:
        return self.workload.architecture

    def eval_feed(self) -> Stream | None:
        return self.workload.eval_feeds().get("eval")

    def feed(self, split: str, start_step: int = 0) -> Stream:
        """Return the training batches from `start_step` on, or the evaluation pass."""
        if start_step < 0:
            raise UserError(f"start_step={start_step} must be at least 0.")
        if split == "train":
            return self.workload.train_feed(start_step, self.schedule.steps)
        if split != "eval":
            raise UserError(f"split={split!r} is unknown. The choices are: train, eval.")
        if (feed := self.eval_feed()) is None:
            raise UserError("The dataset has no evaluation split. Set dataset.eval_split.")
        return feed.between(start_step, feed.stop)


def prepare(settings: Settings, replicas: int | None = None) -> Job:
    """Open the data, and check the settings against it. A TPU's `replicas` are not in those."""
    stay_offline()
    check_settings(settings)
    check_metric(settings)
    replicas = replicas or (settings.hardware.devices or 1) * (settings.hardware.nodes or 1)
    settings = resolve_accumulate(settings, replicas)
    workloads = open_workloads(settings)
    settings = workloads.main.settings
    feeds = [workloads.main.train_feed(0, workloads.main.schedule.steps)]
    feeds += [feed for each in workloads if each for feed in each.eval_feeds().values()]
    release_freed_memory()  # from listing and dividing the data
    job = Job(replace(settings, loader=choose_loader(settings, feeds)), *workloads)
    if settings.chooses:  # its weights depend on the interval, so its settings keep that
        job = replace(job, settings=replace(job.settings, eval_every=job.eval_every))
    return job


def choose_loader(settings: Settings, feeds: Sequence[Stream]) -> LoaderSettings:
    """Return a loader that can deliver all of `feeds`, of which the first is for training."""
    loader, hardware, streaming = settings.loader, settings.hardware, settings.dataset.streaming
    if not streaming and loader.shuffle_buffer:
        raise UserError("loader.shuffle_buffer needs dataset.streaming=true.")
    local = hardware.tpu == "local"
    if loader.name == "auto":
        name = "host" if local and not streaming else "graph"
        on_gpu = (settings.engine, hardware.name) == ("lightning", "gpu")
        if name == "host" and on_gpu and loader.finish == "host":
            name = "resident" if _fit_on_a_gpu(feeds) else name
        loader = replace(loader, name=name)
    for feed in (training_stream(feeds[0], loader), *feeds[1:]):
        feed.check_loader(loader.name)
    if loader.threads is None and local:  # a pod's hosts tune their own
        processes = (hardware.devices or 1) if settings.engine == "lightning" else 1
        loader = replace(loader, threads=cores_per_process(processes))
    return loader


def _fit_on_a_gpu(feeds: Sequence[Stream]) -> bool:
    try:
        return sum(resident_set(feed).images.nbytes for feed in feeds) <= _RESIDENT_BYTES
    except UserError:
        return False


def identify(job: Job, with_weights: bool = True) -> Identity:
    """Return the run's identity. `with_weights` reads `init_from`, which only rank 0 needs."""
    identity = (
        settings_identity(job.settings) | {"steps": job.schedule.steps} | job.workload.identity()
    )
    if job.settings.chooses:
        identity |= _choice_identity(job)
    if with_weights:
        identity |= job.workload.weights_identity()
    return json.loads(json.dumps(identity))  # as it reads back from the run folder


def _choice_identity(job: Job) -> Identity:
    dataset, identity = job.settings.dataset, Identity(eval_every=job.eval_every)
    # files.npz does not list these splits, so a file that they have lost must not count.
    run = dataset.from_run if dataset.skip_broken else None
    stored = RunFolder(Path(run).expanduser()).identity() if run else {}
    for key, workload in (("selection split", job.selection), ("test split", job.test)):
        if workload:
            identity[key] = stored.get(key) or workload.identity()[EVAL_DATA]
    return identity


def identify_stored(job: Job) -> Identity:
    """Identify a run that goes on from its stored settings.

    If it needs its starting weights no more, `init_from` may have trained on, or be gone.
    """
    settings, workload = job.settings, job.workload
    folder = RunFolder(Path(str(settings.run_dir)))
    stored = folder.identity()
    rescored = differing_keys(stored, identify(job, with_weights=False)) & scoring_keys(settings)
    needs_baseline = workload.has_baseline() and (rescored or lacks_baseline(folder.path))
    is_saved = folder.saved_step() or newest_first(folder.path)  # as a probe is at step 0
    if settings.resume and is_saved and not needs_baseline:
        workload.init_digest = stored.get(INIT_KEY)
    return identify(job)
