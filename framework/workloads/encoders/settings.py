"""The settings of the recipes that train an image encoder."""

import logging
from collections.abc import Collection, Mapping
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any

from framework.architectures.encoders import abilities, check_encoder, library_of
from framework.architectures.pretrained import PretrainedConfig
from framework.architectures.vit import with_fixed_patches
from framework.architectures.vit_published import is_published_name, read_published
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
            published = self._fill_in_vit(given)
        elif library_of(model) and model.pretrained:
            check_encoder(model, self.engine)
            published = load_engine("lightning").describe_public(model)
        else:
            published = None
        if published is None:
            return
        chosen = self.image_size if {"image_size", "experiment"} & set(given) else None
        self.inherit_preprocessing(published.preprocessing(chosen), given)
        _log.info(
            "%s starts from its published weights, with their preprocessing at %d px. "
            "model.pretrained=false would start it from scratch.",
            *(model.name, self.image_size),
        )

    def _fill_in_vit(self, given: Collection[str]) -> PretrainedConfig | None:
        """Take the patches and the other details from published weights, or from `image_size`."""
        check_fields(self)
        named = is_published_name(self.model.name) and "model.pretrained" not in given
        if not (self.model.pretrained or named):
            self.model = with_fixed_patches(self.model, self.image_size)
            return None
        published = read_published(self.model)
        self.model = published.model
        return published.config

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
        elif abilities(model).has_tokens and abilities(self.model).has_tokens:
            patch_size = self.model.patch_size or model.patch_size
            options = (model.options or {}) | (self.model.options or {})
            self.model = replace(self.model, patch_size=patch_size, options=options)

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
