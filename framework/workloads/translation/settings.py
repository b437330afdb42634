"""The settings of `recipes.cyclegan`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any

from framework.architectures.translator import DIRECTIONS, TranslatorSettings
from framework.augment.entries import check_shortcuts
from framework.config.bounds import NonNegative, OneOf, Range, Side
from framework.config.dataset import check_unpaired
from framework.config.schema import ImageSettings, Settings, TaskSettings
from framework.config.values import require
from framework.errors import UserError
from framework.workloads.decay import decayed_names

ADVERSARIAL_LOSSES = ("lsgan", "gan", "hinge_v1", "hinge_v2", "wgan")
PENALTIES = ("none", "wgan-gp", "dragan")


@dataclass
class CycleGANSettings(TaskSettings):
    shipped = "framework.engines.{engine}.tasks.cyclegan.CycleGAN"

    adversarial: Annotated[str, OneOf(*ADVERSARIAL_LOSSES)] = "lsgan"
    cycle_weight: NonNegative = 10.0
    identity_weight: NonNegative = 0.0
    penalty: Annotated[str, OneOf(*PENALTIES)] = "none"
    penalty_weight: NonNegative = 10.0
    # Earlier generated images of each domain, which the discriminators also see.
    pool_size: Annotated[int, Range(0, 100_000)] = 50

    def check(self, settings: Settings) -> None:
        wanted = "1: the discriminators' update follows the generators'"
        require(settings.accumulate == 1, "accumulate", settings.accumulate, wanted)

    def groups(self, parameters: Mapping[str, Any]) -> dict[str, tuple[dict[str, Any], list[str]]]:
        """Return each optimiser's parameters, and the names of those that decay."""
        groups: dict[str, dict[str, Any]] = {"generators": {}, "discriminators": {}}
        for name, parameter in parameters.items():
            group = "generators" if name.partition(".")[0] in DIRECTIONS else "discriminators"
            groups[group][name] = parameter
        return {group: (members, decayed_names(members)) for group, members in groups.items()}


@dataclass
class TranslationSettings(ImageSettings):
    image_width: Side | None = None  # if set, image_size is the height
    model: TranslatorSettings = field(default_factory=TranslatorSettings)

    @property
    def size(self) -> tuple[int, int]:
        return self.image_size, self.image_size if self.image_width is None else self.image_width

    def check(self) -> None:
        check_shortcuts(self.augmentation)
        if self.augmentation.views:
            raise UserError(
                "augmentation.views is for tasks that compare views of one image.\n"
                "Use augmentation=cyclegan, or set augmentation.views=[]."
            )
        check_unpaired(self.dataset)
        model = self.model
        # A discriminator halves its input, and then loses two pixels.
        least = max(model.smallest_side, 3 * 2**model.discriminator_layers)
        for key, side in zip(("image_size", "image_width"), self.size, strict=True):
            wanted = f"a multiple of {model.side_multiple}, or fewer model.downsamplings"
            require(side % model.side_multiple == 0, key, side, wanted)
            wanted = f"at least {least}, or fewer model.discriminator_layers and .downsamplings"
            require(side >= least, key, side, wanted)
