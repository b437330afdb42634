"""An encoder or classifier from a run or a public library, ready to be given images."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import asdict, dataclass, field
from functools import cache, cached_property
from typing import Any

import numpy as np
from tqdm import tqdm

from framework.architectures.encoders import PUBLIC_MODELS
from framework.arrays import Arrays
from framework.augment.policy import Policy, build_policy
from framework.config.network import Architecture, ModelSettings
from framework.config.schema import HardwareSettings
from framework.data.feed import Feed, Shard
from framework.data.fingerprints import fingerprint_of
from framework.data.source import Source
from framework.engine_api.engine import ImageFunction
from framework.engine_api.loading import load_engine
from framework.errors import UserError
from framework.evaluation.target import Target
from framework.evaluation.tta import weighted_views
from framework.machine.cluster import cores_per_process
from framework.runs.loading import build_trained
from framework.runs.weights import PortableWeights
from framework.workloads.encoders.scoring import kept_of
from framework.workloads.inference.inputs import file_names
from framework.workloads.inference.settings import InferenceSettings
from framework.workloads.inference.source import check_finite, digest_of, title_of


@dataclass(frozen=True)
class ImageModel:
    title: str
    classes: tuple[str, ...]  # empty without a classifier
    descriptions: tuple[str, ...]  # words for classes that are named by an id
    preprocessing: dict[str, Any]
    digest: str  # changes with all that decides its outputs
    build: Callable[[], ImageFunction]  # slow, so it waits until outputs are needed, and is cached
    threads: int | None = None
    aliases: Mapping[str, int] = field(default_factory=dict)  # a dataset's own names for labels

    @cached_property
    def policy(self) -> Policy:
        size, operations = self.preprocessing["image_size"], self.preprocessing["operations"]
        return build_policy(operations, image_size=size, views=None, setting="preprocessing")

    @cached_property
    def target(self) -> Target:
        return Target.of(self.preprocessing)

    def batches(self, source: Source, batch_size: int) -> Iterator[Arrays]:
        """Yield each batch's `features`, `label` and, from a classifier, `logits`, in order."""
        feed = Feed.one_pass(source, self.policy, min(batch_size, len(source)))
        batches = feed.batches(Shard(), self.threads or cores_per_process(1), prefetch=2)
        function = self.build()
        bar = tqdm(total=len(source), unit=" images", delay=2, leave=False, disable=None)
        with bar, closing(batches):
            for batch in batches:
                rows = batch["mask"]
                outputs = self._averaged(function, batch["image"][rows])
                for row, index in enumerate(batch["id"][rows].tolist()):
                    if not all(np.isfinite(array[row]).all() for array in outputs.values()):
                        name = file_names(source)[index] or f"image {index}"
                        check_finite(self.title, name, *outputs.values())
                yield outputs | {"label": batch["label"][rows]}
                bar.update(int(rows.sum()))

    def outputs(self, source: Source, batch_size: int) -> Arrays:
        """Return each example's `features` and `source_label`, and what scoring keeps."""
        own, parts = np.append(self.labels_for(source.classes), -1), []
        for batch in self.batches(source, batch_size):
            parts.append({"features": batch["features"], "source_label": batch["label"]})
            if "logits" in batch:
                parts[-1] |= kept_of(self.target, batch["logits"], own[batch["label"]])
        return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}

    def labels_for(self, names: tuple[str, ...]) -> np.ndarray:
        """Return the model's label for each class name; -1 for one that it lacks."""
        places = {name: label for label, name in enumerate(self.classes)} | dict(self.aliases)
        return np.array([places.get(name, -1) for name in names], np.int64)

    def prediction_columns(self, first: str = "label", count: int = 1) -> list[str]:
        """Return the headings: `first`, probability and any description, then the runners-up's."""
        names = [first, "probability", *(["description"] if self.descriptions else [])]
        return [*names, *(f"{name}_{place + 1}" for place in range(1, count) for name in names)]

    def top_predictions(self, logits: np.ndarray, count: int = 1) -> list[list[object]]:
        """Return a row of cells for each row of `logits` [N,C]."""
        from scipy.special import softmax

        rows = []
        for scores in logits:
            probabilities = softmax(scores.astype(np.float64))
            best = np.argsort(-scores, kind="stable")[:count]
            rows.append([cell for x in best for cell in self.cells(x, probabilities[x])])
        return rows

    def cells(self, label: int, probability: float) -> list[object]:
        """Return one prediction, under `prediction_columns`."""
        description = self.descriptions[label : label + 1]
        return [self.classes[label], float(f"{probability:.6g}"), *description]

    def _averaged(self, function: ImageFunction, images: np.ndarray) -> Arrays:
        """Average the logits over the test-time views that the run was scored with."""
        (weight, _), *views = weighted_views(images, self.preprocessing.get("tta", "none"))
        outputs = function(images)
        if views and "logits" in outputs:
            others = sum(share * function(view)["logits"] for share, view in views)
            outputs["logits"] = weight * outputs["logits"] + others
        return outputs


def image_model(settings: InferenceSettings, weights: PortableWeights | None) -> ImageModel:
    precision = settings.chosen_precision()
    engine, hardware = settings.engine, settings.hardware
    if weights is None:
        assert settings.model is not None
        return _public(settings.model, hardware, precision, settings.image_size)
    if not isinstance(weights.architecture, Architecture):
        raise UserError(
            f"run={settings.run} holds a {weights.architecture.kind}, not an image encoder.\n"
            "Give a run of recipes.simclr or recipes.classify."
        )

    @cache
    def build() -> ImageFunction:
        load_engine(engine).start(hardware)
        network = build_trained(weights, engine, precision)
        return load_engine(engine).on_arrays(network, features_and_logits, hardware)

    return ImageModel(
        title_of(settings),
        weights.classes if weights.architecture.num_classes else (),
        (),
        weights.preprocessing,
        fingerprint_of(digest_of(weights), engine, precision),
        build,
        hardware.threads,
    )


def features_and_logits(network: Any, images: Any) -> dict[str, Any]:
    """Call either engine's `Network`, or a public model."""
    features, *_, logits = network.outputs(images)
    return {"features": features} | ({} if logits is None else {"logits": logits})


def extractor_model(library: str, name: str, hardware: HardwareSettings) -> ImageModel:
    """Return a pretrained model by its name, on Lightning."""
    return _public(ModelSettings(PUBLIC_MODELS[library], name, pretrained=True), hardware, None)


def _public(
    model: ModelSettings, hardware: HardwareSettings, precision: str | None, size: int | None = None
) -> ImageModel:
    engine = load_engine("lightning")
    published = engine.describe_public(model)
    engine.start(hardware)
    network = engine.public_encoder(model, published, size)
    network = network.double() if precision == "float64" else network
    arrays = engine.export_weights(network)
    preprocessing = published.preprocessing(size)
    return ImageModel(
        model.name,
        published.classes,
        published.descriptions,
        preprocessing,
        fingerprint_of(asdict(model), preprocessing, *arrays.values()),
        cache(lambda: engine.on_arrays(network, features_and_logits, hardware)),
        hardware.threads,
    )
