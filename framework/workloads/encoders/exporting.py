"""`recipes.export` for an encoder or a classifier."""

from collections.abc import Callable
from functools import partial
from typing import Any

from framework.architectures.encoders import Backbone, abilities
from framework.config.network import Architecture
from framework.config.values import applies_only
from framework.data.pixels.reading import PLAIN
from framework.engine_api.engine import Engine, ExportSpec
from framework.engine_api.loading import load_engine
from framework.errors import UserError
from framework.evaluation.target import NUMBER, Target
from framework.evaluation.tta import View, further_views
from framework.runs.loading import build_trained
from framework.runs.weights import PortableWeights
from framework.workloads.encoders.export_code import export_code
from framework.workloads.encoders.model import features_and_logits
from framework.workloads.inference.commands import ExportSettings
from framework.workloads.inference.preprocessing import spelt_out
from framework.workloads.inference.source import is_self_supervised


def prepare_export(
    settings: ExportSettings, weights: PortableWeights | None
) -> Callable[[], ExportSpec]:
    applies_only("image translation", "direction", settings.direction)
    backbone = _backbone(weights) if settings.format == "backbone" else None
    return lambda: _exported(settings, weights, backbone)


def _backbone(weights: PortableWeights | None) -> Backbone:
    if weights is None:
        raise UserError(
            "format=backbone writes what a run has trained, and a public model's library has its "
            "weights already.\nGive run=RUN, or another format."
        )
    architecture = weights.architecture
    assert isinstance(architecture, Architecture)
    if (convert := abilities(architecture.model).backbone) is None:
        raise UserError(
            f"format=backbone needs a network that timm or torchvision has too, and neither has "
            f"this run's model={architecture.model.name} layer for layer.\n"
            "Use format=torch, or train with model=torchvision or model=timm and a model.name."
        )
    prefix = "encoder."
    own = {k.removeprefix(prefix): x for k, x in weights.arrays.items() if k.startswith(prefix)}
    return convert(architecture.model, architecture.image_size, own)


def _exported(
    settings: ExportSettings, weights: PortableWeights | None, backbone: Backbone | None
) -> ExportSpec:
    if weights is None:
        assert settings.model is not None
        engine = load_engine("lightning")
        published = engine.describe_public(settings.model)
        network = engine.public_encoder(settings.model, published, settings.image_size)
        stored, classes = published.preprocessing(settings.image_size), published.classes
        classifies, reading = bool(classes), PLAIN
    else:
        assert isinstance(weights.architecture, Architecture)
        network = build_trained(weights, settings.engine, "float32")
        stored, classes, reading = weights.preprocessing, weights.classes, weights.reading()
        classifies = bool(weights.architecture.num_classes) and not backbone
    size, target, preprocessing = (
        stored["image_size"],
        Target.of(stored),
        spelt_out(stored, reading),
    )
    call, answer = features_and_logits, None
    if classifies:
        # Without a number's mean and deviation, which the graph has applied.
        preprocessing |= {"target": {"kind": target.kind}} | _views(stored.get("tta", "none"), size)
        answer = "logits"
        if target.kind == NUMBER:
            call, answer = partial(_in_units, load_engine(settings.engine), target), "values"
    outputs = (answer, "features") if answer else ("features",)
    if is_self_supervised(settings):  # what it was trained for comes first
        outputs = outputs[::-1]
    notes = {"preprocessing": preprocessing, "classes": list(classes)}
    code, caveats = export_code(preprocessing, reading, answer)
    theirs = load_engine("lightning").library_model(backbone, size) if backbone else None
    return ExportSpec(network, call, outputs, (size, size, 3), 0, notes, code, caveats, theirs)


def _in_units(engine: Engine, target: Target, network: Any, images: Any) -> dict[str, Any]:
    outputs = features_and_logits(network, images)
    logits = outputs.pop("logits")
    mean, std = (engine.constant_like(each, logits) for each in (target.mean, target.std))
    return outputs | {"values": logits * std + mean}


def _views(level: str, size: int) -> dict[str, Any]:
    weight, others = further_views(level, size)
    views = [View([*range(size)], [*range(size)], weight), *others]
    return {"tta": level} | ({"views": [view._asdict() for view in views]} if others else {})
