"""Two sets of images in, and generators that turn one into the other out."""

import logging
from collections.abc import Collection
from dataclasses import replace
from fractions import Fraction
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from framework.architectures.translator import TranslatorArchitecture, taps
from framework.arrays import Arrays
from framework.config.dataset import DOMAINS
from framework.config.schedule import Schedule
from framework.config.values import typed
from framework.data.domains import open_domains
from framework.data.feed import Batch, Feed, Shard, Stream
from framework.data.source import Source, reading_of
from framework.data.sources.files import FileSource
from framework.data.zipped import ZippedFeed
from framework.engine_api.protocol import Runner
from framework.evaluation.figures import Picture
from framework.evaluation.findings import findings_table
from framework.evaluation.pictures import view_sheet
from framework.rng import keys
from framework.runs.derived import read_derived
from framework.runs.weights import check_arrays, read_weights
from framework.workloads.base import FORWARD_SHARE, Evaluation, SplitSizes, Workload
from framework.workloads.encoders.pixels import (
    pixel_identity,
    pixel_preprocessing,
    pixel_record,
    starting_readings,
)
from framework.workloads.translation import measures
from framework.workloads.translation.audit import audit_domains
from framework.workloads.translation.draws import GanDraws, PatchDraws
from framework.workloads.translation.images import one_pass, policies, to_bytes
from framework.workloads.translation.settings import (
    AdversarialSettings,
    CUTSettings,
    Pix2PixSettings,
    TranslationSettings,
)
from framework.workloads.translation.sizes import check_equal_sizes, with_own_size

_log = logging.getLogger(__name__)

_SHEET_EXAMPLES = 6


class Translation(Workload):
    settings: TranslationSettings
    architecture: TranslatorArchitecture
    audit = staticmethod(audit_domains)

    def __init__(self, settings: TranslationSettings) -> None:
        assert isinstance(settings.task, AdversarialSettings)
        self._task, self._on_pairs = settings.task, isinstance(settings.task, Pix2PixSettings)
        data_dir, starts_from = Path(settings.data_dir), starting_readings(settings)
        domains = open_domains(settings.dataset, data_dir, starts_from=starts_from)
        self.domains = domains = domains.paired() if self._on_pairs else domains
        follows_data = settings.image_size is None
        self.settings = settings = with_own_size(settings, domains.train)
        self._readings = {name: reading_of(source) for name, source in domains.train.items()}
        self.skipped, self.split_record = domains.skipped, domains.record
        self.understood = [*domains.understood, *[_describe_sizes(settings)] * follows_data]
        self.listed_files = domains.listed
        self.reads_files = isinstance(domains.train["a"], FileSource)
        a, b = map(self._channels, DOMAINS)
        self.derived = pixel_record(self._readings) | {"channels": {"a": a, "b": b}}
        networks = self._task.networks()
        self.architecture = TranslatorArchitecture(settings.model, *settings.size, a, b, **networks)
        self.architecture.check()
        if weight := getattr(self._task, "identity_weight", 0):
            reason = f"task.identity_weight={weight} gives each generator the other domain's images"
            self.architecture.require_equal_channels(reason)
        augmentation, of = settings.augmentation, partial(policies, self.architecture)
        self._train_policies = of(augmentation.train, "augmentation.train", settings.train_size)
        self._eval_policies = of(augmentation.eval, "augmentation.eval")
        if self._on_pairs:
            check_equal_sizes(domains.train, self._train_policies["a"])
        if domains.settings.aligned:
            check_equal_sizes(domains.eval, self._eval_policies["a"])
        self.preprocessing = {"image_size": list(settings.size), "operations": augmentation.eval}
        self.preprocessing |= pixel_preprocessing(self._readings)
        sizes = [len(source) for source in domains.train.values()]
        self.split_sizes = SplitSizes(
            sum(sizes), sum(map(len, domains.eval.values())), domains.eval_name
        )
        per_epoch = Fraction(max(sizes), settings.batch_size)
        self.schedule = Schedule.of(settings, per_epoch, fewest=settings.min_steps)

    def identity(self) -> dict[str, Any]:
        domains, augmentation = self.domains, self.settings.augmentation
        return {
            "image_size": self.settings.size,
            "augmentation.train": augmentation.train,
            "augmentation.eval": augmentation.eval,
            "dataset (training data)": [each.fingerprint for each in domains.train.values()],
            "dataset (evaluation data)": [each.fingerprint for each in domains.eval.values()],
            "dataset.aligned": domains.settings.aligned,
            **{f"dataset.{name}_channels": self.architecture.channels(name) for name in DOMAINS},
        } | pixel_identity(self.settings, self._readings)

    def train_feed(self, start: int, stop: int) -> ZippedFeed:
        seed, batch_size = self.settings.seed, self.settings.batch_size
        # With one seed, both halves of a pair come in the same row, with the same crop and flip.
        seeds = {"a": seed, "b": seed if self._on_pairs else keys.substream(seed, 1)}
        feeds = {
            domain: Feed(
                source, self._train_policies[domain], batch_size, stop, start, seeds[domain]
            )
            for domain, source in self.domains.train.items()
        }
        task, (height, width) = self._task, self.settings.train_size
        judged = {domain: feeds[domain] for domain in self.architecture.judged}
        if not isinstance(task, CUTSettings):
            return ZippedFeed(feeds, GanDraws(judged, task.pool_size, task.penalty))
        areas = [height * width // tap.stride**2 for tap in taps(self.settings.model, 1)]
        draws = PatchDraws(judged, task.pool_size, task.penalty, areas=areas, patches=task.patches)
        return ZippedFeed(feeds, draws)

    def forward_share(self) -> float:
        return FORWARD_SHARE if self.architecture.judged else 1.0  # scoring is as much again

    def starting_weights(self, fresh: Arrays) -> Arrays | None:
        """Take the generators that `init_from` has, and those of its other networks that fit."""
        if not (run := self.settings.init_from):
            return None
        theirs = read_weights(run, self.settings.checkpoint).arrays
        ours = self.architecture.directions
        generators = [x for x in ours if _part(theirs, x)] or ours
        arrays = dict(fresh)
        for name in dict.fromkeys(key.partition(".")[0] for key in fresh):
            shapes, found = {k: x.shape for k, x in _part(fresh, name).items()}, _part(theirs, name)
            if name in generators:
                check_arrays(shapes, found, f"The weights of init_from={run}")
            if shapes == {key: x.shape for key, x in found.items()}:
                arrays |= found
            else:
                _log.info("init_from has no %s that fits, so that starts untrained.", name)
        return arrays

    def eval_feeds(self) -> dict[str, Stream]:
        return {"eval": self._one_pass(self.settings.batch_size)} if self.domains.eval else {}

    def sources(self) -> dict[str, Source]:
        roles = {"train": self.domains.train, "eval": self.domains.eval}
        return {f"{name}.{role}": x for role in roles for name, x in roles[role].items()}

    def do_without(self, keys: Collection[int]) -> None:
        left = self.domains.without(keys)
        self.domains = left.paired() if self._on_pairs else left
        self.split_sizes = self.split_sizes._replace(eval=sum(map(len, self.domains.eval.values())))

    def condense(self, name: str, batch: Arrays) -> Arrays:
        kept = {key: x for key, x in batch.items() if x.ndim < 4}
        return kept | measures.measure(self.architecture, batch, self.domains.settings.aligned)

    def evaluate(self, outputs: dict[str, Arrays], runner: Runner, final: bool) -> Evaluation:
        found, architecture = outputs["eval"], self.architecture
        counts = {domain: len(source) for domain, source in self.domains.eval.items()}
        metrics = measures.mean_scores(found, counts)
        metrics |= measures.random_kids(architecture, found, counts)
        sheets = self._sheets(runner, self._shown, "an evaluation", self.domains.settings.aligned)
        said = [findings_table(measures.findings(architecture, metrics))] * final
        return Evaluation(measures.named(architecture, metrics), [*sheets, *said])

    def progress_figures(self, runner: Runner) -> list[Picture]:
        shown = _first(one_pass(self.domains.train, self._eval_policies, _SHEET_EXAMPLES))
        return self._sheets(runner, shown, "a training", aligned=self._on_pairs)

    def input_figures(self) -> list[Picture]:
        feeds = self.train_feed(0, 1).feeds.items()
        batch = _first(ZippedFeed({k: replace(x, batch_size=_SHEET_EXAMPLES) for k, x in feeds}))
        caption = "Training images of A and of B, as the networks get them."
        return [Picture("inputs", caption, _side_by_side([batch["a"], batch["b"]]))]

    def advice(self, folder: Path) -> list[str]:
        run = typed("run", folder)
        return [f"To translate images: python -m recipes.predict {run} input=DIR output=DIR"]

    def _channels(self, domain: str) -> int:
        dataset = self.domains.settings
        recorded = read_derived(dataset.from_run).get("channels", {}).get(domain)
        given = getattr(dataset, f"{domain}_channels")
        return int(given or recorded or self.domains.channels(domain))

    def _one_pass(self, batch_size: int) -> ZippedFeed:
        return one_pass(self.domains.eval, self._eval_policies, batch_size)

    @cached_property
    def _shown(self) -> Batch:
        """Return the same images at every evaluation."""
        return _first(self._one_pass(_SHEET_EXAMPLES))

    def _sheets(self, runner: Runner, shown: Batch, kind: str, aligned: bool) -> list[Picture]:
        network, sheets = runner.task.network, []
        for direction, (source, target) in self.architecture.routes.items():
            real = shown[f"id_{source}"] >= 0
            images = shown[source][real]
            translated = network.translate(images, direction)
            panels = {f"{kind} image": images, "its translation": translated}
            if self.architecture.is_two_way:
                panels["the way back"] = network.translate(translated, f"{target}2{source}")
            if aligned:
                panels["the true translation"] = shown[target][real]
            *first, last = panels
            caption = f"From {source.upper()} to {target.upper()}. Each group is "
            caption += f"{', '.join(first)} and {last}"
            sheets.append(Picture(direction, f"{caption}.", _side_by_side([*panels.values()])))
        return sheets


def _describe_sizes(settings: TranslationSettings) -> str:
    trained, scored = (
        f"{width} x {height}" for height, width in (settings.train_size, settings.size)
    )
    return f"Sized for these images: training on {trained} px, and scoring on {scored} px"


def _part(arrays: Arrays, network: str) -> Arrays:
    return {name: x for name, x in arrays.items() if name.startswith(f"{network}.")}


def _first(feed: ZippedFeed) -> Batch:
    (batch,) = feed.between(0, 1).batches(Shard(), threads=1, prefetch=0)
    return batch


def _side_by_side(panels: list[np.ndarray]) -> np.ndarray:
    return view_sheet(np.stack([to_bytes(panel) for panel in panels], axis=1))
