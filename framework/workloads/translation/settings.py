"""The settings of `recipes.cyclegan` and `recipes.pix2pix`."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Annotated, Any

from framework.architectures.translator import (
    DIRECTIONS,
    TranslatorArchitecture,
    TranslatorSettings,
)
from framework.augment.entries import check_shortcuts, without
from framework.augment.operations import NativeCrop
from framework.config.bounds import Count, Index, NonNegative, OneOf, Positive, Range, Side
from framework.config.dataset import check_unpaired
from framework.config.schema import ImageSettings, Settings, TaskSettings
from framework.config.values import require
from framework.errors import UserError
from framework.runs.weights import read_weights
from framework.workloads.decay import decayed_names

ADVERSARIAL_LOSSES = ("lsgan", "gan", "hinge_v1", "hinge_v2", "wgan")
PENALTIES = ("none", "wgan-gp", "dragan")

PoolSize = Annotated[int, Range(0, 100_000)]


@dataclass
class AdversarialSettings(TaskSettings):
    """Every image translator."""

    # With r and f the logits of real and fake patches, the discriminator's and the generator's
    # losses. lsgan: (r - 1)² + f², and (f - 1)². gan: softplus(-r) + softplus(f), and softplus(-f).
    # hinge_v1: relu(1 - r) + relu(1 + f), and relu(1 - f). hinge_v2: the same, and -f. wgan: f - r
    # without clipping, and -f.
    adversarial: Annotated[str, OneOf(*ADVERSARIAL_LOSSES)] = "lsgan"
    # (‖gradient of the summed logits‖ - 1)², at a random point between a real image and its pooled
    # fake (wgan-gp), or itself plus uniform noise of up to half the batch's deviation (dragan).
    penalty: Annotated[str, OneOf(*PENALTIES)] = "none"
    penalty_weight: NonNegative = 10.0  # of that
    # Earlier fakes of each domain, for the global batch. Once it is full, half of the new ones
    # trade places with a stored one.
    pool_size: PoolSize = 0
    train_size: Side | None = None  # the most that either side of a training image has

    def check(self, settings: Settings) -> None:
        wanted = "1: the discriminators' update follows the generators'"
        require(settings.accumulate == 1, "accumulate", settings.accumulate, wanted)

    def networks(self) -> dict[str, Any]:
        """Return the fields of the `TranslatorArchitecture` that the method decides."""
        return {}

    def groups(self, parameters: Mapping[str, Any]) -> dict[str, tuple[dict[str, Any], list[str]]]:
        """Return each optimiser's parameters, and the names of those that decay."""
        groups: dict[str, dict[str, Any]] = {}
        for name, parameter in parameters.items():
            generates = name.partition(".")[0] in (*DIRECTIONS, "heads")
            groups.setdefault("generators" if generates else "discriminators", {})[name] = parameter
        return {group: (members, decayed_names(members)) for group, members in groups.items()}


@dataclass
class CycleGANSettings(AdversarialSettings):
    """`task=cyclegan`."""

    shipped = "framework.engines.{engine}.tasks.cyclegan.CycleGAN"

    pool_size: PoolSize = 50
    # Of both mean absolute errors of reconstruction. At 10 a generator keeps what it should remove,
    # such as noise, for the way back.
    cycle_weight: NonNegative = 10.0
    # Of the change that each generator makes to its own target domain. The official code has 5:
    # published FIDs on horse2zebra are 62 with it, and 77 without.
    identity_weight: NonNegative = 0.0


@dataclass
class CUTSettings(AdversarialSettings):
    """`task=cut`.

    PatchNCE compares the image, the last two convolutions on the way down, and the first and the
    middle block. One position is drawn from each of `patches` equal runs of a map.
    """

    shipped = "framework.engines.{engine}.tasks.cut.CUT"

    nce_weight: Positive = 1.0  # of PatchNCE, beside the adversarial loss
    identity: bool = True  # PatchNCE also holds the translation of an image of B to that image
    flip_equivariance: bool = False  # half of the inputs are mirrored, and their features back
    patches: Annotated[int, Range(2, 16_384)] = 256  # of each feature map, at most
    projection: Count = 256  # the width of the heads
    temperature: Positive = 0.07  # of its softmax

    def check(self, settings: Settings) -> None:
        super().check(settings)
        target, ours = settings.model._target_, TranslatorSettings._target_
        wanted = "Tandem's generator, whose feature maps CUT compares"
        is_ours = target in (ours, ours.format(engine=settings.engine))
        require(is_ours, "model._target_", target, wanted)

    def networks(self) -> dict[str, Any]:
        return {"directions": ["a2b"], "projection": self.projection}


@dataclass
class Pix2PixSettings(AdversarialSettings):
    """`task=pix2pix`."""

    shipped = "framework.engines.{engine}.tasks.pix2pix.Pix2Pix"

    adversarial: Annotated[str, OneOf(*ADVERSARIAL_LOSSES)] = "gan"
    # With 0 there is no discriminator, which is faster and has a higher PSNR, but blurs what the
    # input does not decide.
    adversarial_weight: NonNegative = 1.0
    l1_weight: NonNegative = 100.0  # of the mean absolute error, with pixels from -1 to 1

    def check(self, settings: Settings) -> None:
        super().check(settings)
        wanted = "0: a fake is judged beside its own input"
        require(not self.pool_size, "task.pool_size", self.pool_size, wanted)
        if not (self.l1_weight or self.adversarial_weight):
            raise UserError("task.l1_weight and task.adversarial_weight are both 0.\nRaise one.")
        if not check_unpaired(settings.dataset).aligned:
            raise UserError(
                f"pix2pix learns from pairs, and dataset={settings.dataset.name} has "
                "dataset.aligned=false.\nUse dataset=paired, or recipes.cyclegan."
            )

    def networks(self) -> dict[str, Any]:
        return {"directions": ["a2b"], "judges": "pairs" if self.adversarial_weight else "nothing"}


@dataclass
class TranslationSettings(ImageSettings):
    """`recipes.cyclegan` and `recipes.pix2pix`."""

    # unset: what three quarters of the images reach, up to 256, and nothing is resized. One that
    # you give resizes them, unless you add `augmentation=native_crops`.
    image_size: Side | None = None  # type: ignore[assignment]
    image_width: Side | None = None  # if set, image_size is the height
    min_steps: Index = 0  # a preset's `epochs` give at least so many steps
    model: TranslatorSettings = field(default_factory=TranslatorSettings)

    @property
    def size(self) -> tuple[int, int]:
        """Return the height and the width of an evaluation image."""
        assert self.image_size
        return self.image_size, self.image_size if self.image_width is None else self.image_width

    @property
    def train_size(self) -> tuple[int, int]:
        (height, width), most = self.size, getattr(self.task, "train_size", None)
        return min(height, most or height), min(width, most or width)

    @property
    def smallest_side(self) -> int:
        """A discriminator halves its input, and then loses two pixels."""
        return max(self.model.smallest_side, int(3 * 2**self.model.discriminator_layers))

    def fitting(self, side: int) -> int:
        """Return the largest side up to this one that the networks take, or else their smallest."""
        multiple = self.model.side_multiple
        return max(side // multiple, -(-self.smallest_side // multiple)) * multiple

    def fill_in(self, given: Collection[str]) -> None:
        task, lists = self.task, self.augmentation
        if self.init_from and "model" not in given:
            self._inherit_model(self.init_from, given)
        if not isinstance(task, AdversarialSettings) or "task.train_size" in given:
            return
        if "image_size" in given and "augmentation" not in given:
            lists.train, lists.eval = (without(x, NativeCrop) for x in (lists.train, lists.eval))
        if without(lists.train, NativeCrop) == lists.train and "experiment" not in given:
            task.train_size = None  # a smaller view of a whole image would have another scale
        if task.train_size and self.model.downsamplings in range(11):
            task.train_size = self.fitting(task.train_size)

    def _inherit_model(self, run: str, given: Collection[str]) -> None:
        theirs = read_weights(run, self.checkpoint).architecture
        if not isinstance(theirs, TranslatorArchitecture):
            raise UserError(
                f"init_from={run} does not translate images.\n"
                "Give a run of recipes.cyclegan or recipes.pix2pix, or a generator's .pth file."
            )
        names = [x.name for x in fields(theirs.model) if f"model.{x.name}" not in given]
        own = ("_target_", *["discriminator_"] * (theirs.judges == "nothing"))
        taken = {name: getattr(theirs.model, name) for name in names if not name.startswith(own)}
        self.model = replace(self.model, **taken)

    def check(self) -> None:
        check_shortcuts(self.augmentation)
        if self.augmentation.views:
            raise UserError(
                "augmentation.views is for tasks that compare views of one image.\n"
                "Use augmentation=cyclegan, or set augmentation.views=[]."
            )
        check_unpaired(self.dataset)
        if self.image_size is None:
            wanted = "image_size too, for the height"
            require(self.image_width is None, "image_width", self.image_width, wanted)
        multiple, least = self.model.side_multiple, self.smallest_side
        sides = {"image_size": self.image_size, "image_width": self.image_width}
        sides["task.train_size"] = getattr(self.task, "train_size", None)
        for key, side in sides.items():
            wanted = f"a multiple of {multiple}, or fewer model.downsamplings"
            require(not side or side % multiple == 0, key, side, wanted)
            wanted = f"at least {least}, or fewer model.discriminator_layers and .downsamplings"
            require(not side or side >= least, key, side, wanted)
