"""`recipes.evaluate` for image translation: every score, beside that of the untranslated images."""

import logging
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from framework.architectures.pretrained import INCEPTION
from framework.architectures.translator import TranslatorArchitecture
from framework.arrays import Arrays
from framework.config.dataset import DOMAINS, DatasetSettings
from framework.config.values import require
from framework.data.domains import open_held_out
from framework.data.feed import Shard
from framework.data.sources.arrays import ArraySource
from framework.engine_api.loading import load_engine
from framework.errors import UserError
from framework.evaluation import distances as formulas
from framework.evaluation import random_features
from framework.evaluation.findings import FINDINGS
from framework.machine.cluster import cores_per_process
from framework.runs.weights import PortableWeights
from framework.workloads.encoders.model import extractor_model
from framework.workloads.inference.commands import EvaluateSettings
from framework.workloads.inference.inputs import rows_of
from framework.workloads.inference.run_data import Data, RunData
from framework.workloads.inference.source import check_finite, title_of
from framework.workloads.inference.unseen import open_unseen, tell
from framework.workloads.translation import measures
from framework.workloads.translation.images import one_pass, policies, to_bytes
from framework.workloads.translation.translating import load_translator

_log = logging.getLogger(__name__)

_BATCH_PIXELS = 2**20  # a generator takes at most so many at once
_FEW_FOR_FID = 2048


class _Extractor(NamedTuple):
    features: measures.Features
    record: dict[str, Any]


def evaluate(
    settings: EvaluateSettings, weights: PortableWeights | None, folder: Path
) -> tuple[dict[str, float], dict[str, Any]]:
    assert weights and isinstance(weights.architecture, TranslatorArchitecture)
    architecture = weights.architecture
    is_paired = not architecture.is_two_way and not architecture.projection
    aligned = getattr(settings.dataset, "aligned", False)
    library = settings.extractor.library or ("random" if is_paired and aligned else "inception")
    wanted = "lightning, since that extractor needs torch. It takes a run of either engine"
    require(
        settings.engine == "lightning" or library == "random", "engine", settings.engine, wanted
    )
    run = RunData(settings, settings.dataset, partial(_open, weights))
    tell(run, unseen := open_unseen(run))
    sources = {name: rows_of(unseen.data.eval[name], rows) for name, rows in unseen.kept.items()}
    counts = {domain: len(source) for domain, source in sources.items()}
    if min(counts.values(), default=0) < 2:
        raise UserError(
            "FID and KID need at least two evaluation images of each domain.\n"
            "Add the folders testA and testB, or choose another dataset.eval_split."
        )
    operations = weights.preprocessing["operations"]
    size = [architecture.height, architecture.width]
    rows = min(settings.batch_size, max(1, _BATCH_PIXELS // (size[0] * size[1])))
    feed = one_pass(sources, policies(architecture, operations, "preprocessing"), rows)
    extractor, network = _extractor(settings, library), load_translator(settings, weights)
    measure = partial(measures.measure, architecture, aligned=aligned, features=extractor.features)
    threads = settings.hardware.threads or cores_per_process(1)
    with closing(feed.batches(Shard(), threads, prefetch=1)) as batches:
        parts = [
            measure(_translated(settings, network, architecture, batch))
            for batch in tqdm(batches, total=len(feed), delay=2, leave=False, disable=None)
        ]
    found = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    metrics = measures.mean_scores(found, counts)
    for source, target in architecture.routes.values():
        features = measures.compared(found, counts, source, target, library == "random")
        metrics |= _distances(source, target, *features)
    _log.info(
        "In the features of %s, on %s at %d x %d px:",
        *(extractor.record["name"], unseen.data.eval_name, *size),
    )
    if min(counts.values()) < _FEW_FOR_FID:
        _log.info("With so few images FID is biased upwards. Compare it only at equal counts.")
    return measures.named(architecture, metrics), {
        FINDINGS: measures.findings(architecture, metrics),
        "extractor": extractor.record | {"features": found["features_a"].shape[1]},
        "resize": {"image_size": size, "operations": operations, "rounded_to": "8 bits, RGB"},
        **unseen.details(),
        "counts": counts,
        "fingerprints": {domain: source.fingerprint for domain, source in sources.items()},
        "kid": {
            "kernel": "(x.y / features + 1)^3, over all pairs",
            "resamples": formulas.RESAMPLES,
            "confidence": formulas.CONFIDENCE,
        },
    }


def _open(weights: PortableWeights, dataset: DatasetSettings, data_dir: str) -> Data:
    domains = open_held_out(dataset, Path(data_dir), weights.reading)
    return Data(str(domains.eval_name), domains.eval, lambda: domains.train)


def _extractor(settings: EvaluateSettings, library: str) -> _Extractor:
    name = str(settings.extractor.name)
    if library == "random":
        own = {"library": library, "name": random_features.NAME}
        return _Extractor(random_features.random_features, own)
    if library == "inception":
        resize = "TensorFlow 1's bilinear, without antialiasing"
        record = {"name": INCEPTION, "preprocessing": {"image_size": 299, "resize": resize}}
        inception = load_engine("lightning").inception(settings.hardware)
        return _Extractor(lambda images: inception(to_bytes(images)), {"library": library} | record)
    model = extractor_model(library, name, settings.hardware)

    def features(images: np.ndarray) -> np.ndarray:
        source = ArraySource(to_bytes(images), np.full(len(images), -1), ())
        return model.outputs(source, len(images))["features"]

    record = {"name": name, "preprocessing": model.preprocessing, "digest": model.digest}
    return _Extractor(features, {"library": library} | record)


def _translated(
    settings: EvaluateSettings, network: Any, architecture: TranslatorArchitecture, batch: Arrays
) -> Arrays:
    """Return what a task's `infer` does."""
    images = {domain: batch[domain] for domain in DOMAINS}
    for direction, (source, target) in architecture.routes.items():
        images[direction] = network.translate(batch[source], direction)
        if architecture.is_two_way:
            images[f"cycle_{source}"] = network.translate(images[direction], f"{target}2{source}")
        check_finite(title_of(settings), f"images of {source.upper()}", *images.values())
    return images


def _distances(
    source: str, target: str, made: np.ndarray, given: np.ndarray, real: np.ndarray
) -> dict[str, float]:
    """Return FID and KID. An image is resampled with its translation, for a paired interval."""
    direction = f"{source}2{target}"
    sizes = ((len(made), DOMAINS.index(source)), (len(real), DOMAINS.index(target)))
    counts = [formulas.resampled_counts(*each) for each in sizes]
    after, before = (formulas.kernel_distances(x, real, *counts) for x in (made, given))
    metrics = {
        f"eval/fid_{direction}": formulas.frechet_distance(made, real),
        f"eval/fid_{direction}_untranslated": formulas.frechet_distance(given, real),
    }
    for end, values in (("", after), ("_untranslated", before), ("_change", after - before)):
        keys = (f"eval/kid_{direction}{end}{part}" for part in ("", "_low", "_high"))
        metrics |= dict(zip(keys, formulas.interval(values), strict=True))
    return metrics
