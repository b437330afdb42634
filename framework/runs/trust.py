"""Which code a stored file may name: building a `_target_` runs whatever it names."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from framework.augment import operations
from framework.errors import UserError
from framework.targets import for_any_engine


def _named(package: str, **modules: str) -> set[str]:
    return {f"{package}.{at}.{name}" for at, names in modules.items() for name in names.split()}


# Listed by name, since a module's attributes include all that it imports.
_OURS = {
    "dataset": _named(
        "framework.data.sources",
        cifar="Cifar10 Cifar100",
        digit_styles="DigitPairs DigitStyles",
        digits="Digits",
        folder="Folder",
        huggingface="HuggingFace",
        imagenet="open_imagenet",
        mnist="FashionMnist Mnist",
        paired="Paired",
        tfds="Tfds",
        unpaired="Published Unpaired",
        webdataset="WebDataset",
    )
    | _named(
        "framework.data.text",
        generated="Addition Copy Counting Reverse Sort",
        multi30k="Multi30k",
        parallel="Parallel PlainText",
        strips="DigitStrips",
    ),
    "model": _named(
        "framework.engines.{engine}.models",
        airbench="Airbench",
        cyclegan="Generator",
        public="HuggingFace Timm Torchvision",
        resnet="ResNet",
        transformer="Transformer",
        vit="ViT",
    ),
    "task": _named(
        "framework.engines.{engine}.tasks",
        barlow_twins="BarlowTwins",
        byol="BYOL",
        classify="Classify Distill",
        cut="CUT",
        cyclegan="CycleGAN",
        dino="DINO",
        distill_features="DistillFeatures",
        mae="MAE",
        moco="MoCo",
        pix2pix="Pix2Pix",
        seq2seq="Seq2Seq",
        simclr="SimCLR",
        supcon="SupCon",
        vicreg="VICReg",
    )
    | _named(
        "framework.workloads",
        classification="Classification",
        contrastive="Contrastive FeatureDistillation MaskedImages MultiCrop SupervisedContrastive",
        sequences="SequenceToSequence",
        translation="Translation",
    ),
    "augmentation": {
        f"{operations.__name__}.{name}"
        for name, each in vars(operations).items()
        if hasattr(each, "stage")
    },
}


def check_config(config: Mapping[str, Any], run: str | Path, trust_code: bool) -> None:
    """Refuse stored settings, by group as in config.yaml, that name code outside Tandem."""
    if not trust_code and (code := next(_foreign(config), None)):
        raise UserError(
            f"{run} names {code}, which is not part of Tandem.\n"
            "If you trust that code, add trust_code=True."
        )


def _foreign(config: Mapping[str, Any]) -> Iterator[str]:
    for group, settings in config.items():
        for key, value in _leaves(settings, group):
            if key.endswith("._target_") or key == "task.workload":
                if value is not None and for_any_engine(str(value)) not in _OURS.get(group, ()):
                    yield f"{key}={value}"
            elif key.startswith("model.options.") and not isinstance(value, int | float | None):
                yield f"{key}={value!r}"  # a library takes such text for a file or a class


def _leaves(node: Any, key: str) -> Iterator[tuple[str, Any]]:
    if isinstance(node, Mapping | list | tuple) and not key.endswith("._target_"):
        for name, child in node.items() if isinstance(node, Mapping) else enumerate(node):
            yield from _leaves(child, f"{key}.{name}")
    else:
        yield key, node
