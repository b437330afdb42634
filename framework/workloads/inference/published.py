"""A published ViT as portable weights, which the commands use as they do a run's."""

from dataclasses import replace

from framework.architectures.vit_published import read_published
from framework.config.network import Architecture, HeadSettings, ModelSettings
from framework.data.sources.imagenet import synsets
from framework.runs.weights import PortableWeights


def published_weights(model: ModelSettings, image_size: int | None) -> PortableWeights:
    """Return the weights that `model.name` names, with their classifier and preprocessing."""
    published = read_published(model)
    preprocessing = published.config.preprocessing(image_size)
    classes = _classes(
        published.config.classes, len(published.classifier.get("classifier.bias", ()))
    )
    model, no_head = replace(published.model, pretrained=False), HeadSettings(mode="none")
    architecture = Architecture(model, preprocessing["image_size"], len(classes), no_head)
    arrays = {f"encoder.{name}": x for name, x in published.encoder.items()} | published.classifier
    return PortableWeights(arrays, architecture, preprocessing, classes, origin=model.name)


def _classes(names: tuple[str, ...], count: int) -> tuple[str, ...]:
    """Name ImageNet's classes by synset, as its folders do. timm leaves those names out."""
    if count == len(synsets()) and (not names or names[0].startswith("tench")):
        return synsets()
    return names if len(names) == count else tuple(map(str, range(count)))
