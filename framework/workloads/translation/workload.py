"""Two unpaired sets of images in, and generators that turn each into the other out."""

from collections.abc import Collection
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from framework.architectures.translator import DIRECTIONS, CycleGANArchitecture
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
from framework.evaluation.pictures import view_sheet
from framework.rng import keys
from framework.runs.derived import read_derived
from framework.workloads.base import Evaluation, SplitSizes, Workload
from framework.workloads.encoders.pixels import (
    pixel_identity,
    pixel_preprocessing,
    pixel_record,
    starting_readings,
)
from framework.workloads.translation.audit import audit_domains
from framework.workloads.translation.draws import GanDraws
from framework.workloads.translation.images import mean_errors, one_pass, policies, to_bytes
from framework.workloads.translation.settings import CycleGANSettings, TranslationSettings

_SHEET_EXAMPLES = 6


class Translation(Workload):
    settings: TranslationSettings
    architecture: CycleGANArchitecture
    audit = staticmethod(audit_domains)

    def __init__(self, settings: TranslationSettings) -> None:
        assert isinstance(settings.task, CycleGANSettings)
        self.settings, self._task = settings, settings.task
        data_dir, starts_from = Path(settings.data_dir), starting_readings(settings)
        self.domains = domains = open_domains(settings.dataset, data_dir, starts_from=starts_from)
        self._readings = {name: reading_of(source) for name, source in domains.train.items()}
        self.skipped, self.split_record = domains.skipped, domains.record
        self.understood, self.listed_files = domains.understood, domains.listed
        self.reads_files = isinstance(domains.train["a"], FileSource)
        a, b = map(self._channels, DOMAINS)
        self.derived = pixel_record(self._readings) | {"channels": {"a": a, "b": b}}
        self.architecture = CycleGANArchitecture(settings.model, *settings.size, a, b)
        self.architecture.check()
        if weight := self._task.identity_weight:
            reason = f"task.identity_weight={weight} gives each generator the other domain's images"
            self.architecture.require_equal_channels(reason)
        augmentation = settings.augmentation
        self._train_policies = policies(self.architecture, augmentation.train, "augmentation.train")
        self._eval_policies = policies(self.architecture, augmentation.eval, "augmentation.eval")
        self.preprocessing = {"image_size": list(settings.size), "operations": augmentation.eval}
        self.preprocessing |= pixel_preprocessing(self._readings)
        sizes = [len(source) for source in domains.train.values()]
        self.split_sizes = SplitSizes(
            sum(sizes), sum(map(len, domains.eval.values())), domains.eval_name
        )
        self.schedule = Schedule.of(settings, Fraction(max(sizes), settings.batch_size))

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
        seeds = {"a": seed, "b": keys.substream(seed, 1)}
        feeds = {
            domain: Feed(
                source, self._train_policies[domain], batch_size, stop, start, seeds[domain]
            )
            for domain, source in self.domains.train.items()
        }
        return ZippedFeed(feeds, GanDraws(feeds, self._task.pool_size, self._task.penalty))

    def eval_feeds(self) -> dict[str, Stream]:
        return {"eval": self._one_pass(self.settings.batch_size)} if self.domains.eval else {}

    def sources(self) -> dict[str, Source]:
        roles = {"train": self.domains.train, "eval": self.domains.eval}
        return {f"{name}.{role}": x for role in roles for name, x in roles[role].items()}

    def do_without(self, keys: Collection[int]) -> None:
        self.domains = self.domains.without(keys)
        self.split_sizes = self.split_sizes._replace(eval=sum(map(len, self.domains.eval.values())))
        vars(self).pop("_untranslated_error", None)

    def evaluate(self, outputs: dict[str, Arrays], runner: Runner, final: bool) -> Evaluation:
        """Return the errors, halved so that black against white is 1, and sample translations."""
        errors, metrics = outputs["eval"], {}
        counts = {domain: len(source) for domain, source in self.domains.eval.items()}
        for direction, (source, _) in DIRECTIONS.items():
            for name in (f"error_{direction}", f"cycle_error_{source}"):
                if name in errors:
                    metrics[f"eval/{name}"] = float(errors[name][: counts[source]].mean() / 2)
            if self.domains.settings.aligned:
                metrics[f"eval/error_{direction}_untranslated"] = self._untranslated_error
        metrics |= {f"eval/count_{domain}": count for domain, count in counts.items()}
        metrics["eval/count"] = self.split_sizes.eval
        sheets = self._sheets(runner, self._shown, "an evaluation", self.domains.settings.aligned)
        return Evaluation(metrics, sheets)

    def progress_figures(self, runner: Runner) -> list[Picture]:
        shown = _first(one_pass(self.domains.train, self._eval_policies, _SHEET_EXAMPLES))
        return self._sheets(runner, shown, "a training", aligned=False)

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
    def _untranslated_error(self) -> float:
        batches = self._one_pass(32).batches(Shard(), threads=1, prefetch=0)
        errors = [mean_errors(batch["a"], batch["b"])[batch["mask"]] for batch in batches]
        return float(np.concatenate(errors).mean())

    @cached_property
    def _shown(self) -> Batch:
        """Return the same images at every evaluation."""
        return _first(self._one_pass(_SHEET_EXAMPLES))

    def _sheets(self, runner: Runner, shown: Batch, kind: str, aligned: bool) -> list[Picture]:
        network, sheets = runner.task.network, []
        for direction, (source, target) in DIRECTIONS.items():
            real = shown[f"id_{source}"] >= 0
            images = shown[source][real]
            translated = network.translate(images, direction)
            panels = [images, translated, network.translate(translated, f"{target}2{source}")]
            caption = (
                f"From {source.upper()} to {target.upper()}. Each group is {kind} image, its "
                "translation, and the reconstruction from that"
            )
            if aligned:
                panels.append(shown[target][real])
                caption += ", and last the true translation"
            sheets.append(Picture(direction, f"{caption}.", _side_by_side(panels)))
        return sheets


def _first(feed: ZippedFeed) -> Batch:
    (batch,) = feed.between(0, 1).batches(Shard(), threads=1, prefetch=0)
    return batch


def _side_by_side(panels: list[np.ndarray]) -> np.ndarray:
    return view_sheet(np.stack([to_bytes(panel) for panel in panels], axis=1))
