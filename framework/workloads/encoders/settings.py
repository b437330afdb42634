"""The settings of the recipes that train an image encoder."""

import logging
from collections.abc import Collection, Mapping
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any

from framework.architectures.encoders import abilities, check_encoder, library_of
from framework.architectures.vit import with_fixed_patches
from framework.augment.entries import check_shortcuts, normalised_like
from framework.config.bounds import check_fields
from framework.config.network import ModelSettings
from framework.config.schema import ImageSettings
from framework.engine_api.loading import load_engine

_log = logging.getLogger(__name__)


@dataclass
class EncoderSettings(ImageSettings):
    model: ModelSettings = field(default_factory=ModelSettings)

    def fill_in(self, given: Collection[str]) -> None:
        """Give a pretrained model its own size, crop and normalisation, unless they are `given`."""
        model = self.model
        if abilities(model).has_tokens:
            check_fields(self)
            self.model = with_fixed_patches(model, self.image_size)
        if not (library_of(model) and model.pretrained):
            return
        check_encoder(model, self.engine)
        chosen = self.image_size if {"image_size", "experiment"} & set(given) else None
        published = load_engine("lightning").describe_public(model)
        self.inherit_preprocessing(published.preprocessing(chosen), given)
        _log.info(
            "%s starts from its published weights, with their preprocessing at %d px. "
            "model.pretrained=false would start it from scratch.",
            *(model.name, self.image_size),
        )

    def check(self) -> None:
        check_shortcuts(self.augmentation)
        check_encoder(self.model, self.engine)
        abilities(self.model).layout(self.model, self.image_size)

    def inherit_model(self, model: ModelSettings, given: Collection[str]) -> None:
        """Take over a trained model's settings, but for the keys that the user has `given`."""
        if "model" not in given:
            own = {key: x for key, x in vars(self.model).items() if f"model.{key}" in given}
            if any(key.startswith("model.options.") for key in given):
                own["options"] = (model.options or {}) | (self.model.options or {})
            own.setdefault("pretrained", False)  # nothing to fetch
            self.model = replace(model, **own)

    def inherit_preprocessing(
        self, preprocessing: Mapping[str, Any], given: Collection[str]
    ) -> None:
        """Take over the image size, the evaluation operations and the normalisation.

        Weights are of little use under another normalisation, so theirs goes into a policy that the
        user chose by name too. A list that the user has edited stays as it is.
        """
        augmentation, operations = self.augmentation, preprocessing["operations"]
        if "image_size" not in given:
            self.image_size = preprocessing["image_size"]
        edited = {key.split(".")[1] for key in given if key.startswith("augmentation.")}
        if "eval" not in edited:
            chosen = augmentation.eval if "augmentation" in given else deepcopy(operations)
            augmentation.eval = normalised_like(chosen, operations)
        if "train" not in edited:
            augmentation.train = normalised_like(augmentation.train, operations)
