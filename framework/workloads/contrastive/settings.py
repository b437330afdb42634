"""The settings of `recipes.pretrain` and `recipes.simclr`. A method's defaults are its paper's."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, ClassVar

from framework.architectures.encoders import PUBLIC_MODELS, abilities
from framework.architectures.heads import DecoderLayout, MLPLayout
from framework.architectures.vit import BlockLayout, vit_layout
from framework.config.bounds import (
    BelowOne,
    Count,
    Index,
    NonNegative,
    Positive,
    Range,
    Share,
    Side,
)
from framework.config.network import Architecture, HeadSettings, ModelSettings, check_head
from framework.config.schema import Settings, TaskSettings
from framework.config.values import require
from framework.errors import UserError
from framework.runs.weights import PortableWeights
from framework.workloads.encoders.settings import EncoderSettings
from framework.workloads.encoders.trained import read_encoder

_TASKS = "framework.engines.{engine}.tasks"


@dataclass
class MethodSettings(TaskSettings):
    """Every pretraining method."""

    scoring = ("knn_k", "knn_temperature", "knn_bank")
    compares_images: ClassVar[bool] = True  # the loss needs several
    extra_steps: ClassVar[int] = 0  # beyond those that the epochs hold

    probe: bool = True  # train a linear classifier behind a stop-gradient
    knn_k: Count = 200  # the nearest training images, by cosine similarity, that vote
    knn_temperature: Positive = 0.1  # a vote weighs exp(similarity / this)
    knn_bank: Count = 50_000  # kNN searches a fixed sample of at most so many training images

    def network_head(self) -> HeadSettings:
        """Return the head that the run's weights hold. Other heads are in checkpoints only."""
        return HeadSettings(mode="none")

    def check(self, settings: Settings) -> None:
        if self.compares_images and settings.batch_size < 2:
            raise UserError(
                f"batch_size=1 leaves task={self.name} no images to compare. Use at least 2."
            )


@dataclass
class SimCLRSettings(MethodSettings):
    """`task=simclr`.

    This is SimCLR v2. v1 has `task.head.layers=2`, and `additive_brightness` in `ColorDistortion`.
    """

    shipped = f"{_TASKS}.simclr.SimCLR"
    extra_steps = 1  # as in the reference code

    temperature: Positive = 0.1  # of NT-Xent
    normalize: bool = True  # L2-normalise the projections
    head: HeadSettings = field(default_factory=HeadSettings)

    def network_head(self) -> HeadSettings:
        return self.head

    def check(self, settings: Settings) -> None:
        check_head(self.head)
        super().check(settings)


@dataclass
class ProjectorSettings:
    """The projector of the other methods.

    Each has its paper's sizes. A predictor has two layers of the same ones.
    """

    layers: Count = 2  # dense ones
    hidden_dim: Count = 4096  # the width of all but the last
    out_dim: Count = 256  # that of the last

    def widths(self, inputs: int) -> tuple[int, ...]:
        return inputs, *[self.hidden_dim] * (self.layers - 1), self.out_dim


@dataclass
class ProjectingSettings(MethodSettings):
    projector: ProjectorSettings = field(default_factory=ProjectorSettings)

    def projector_layout(self, inputs: int) -> MLPLayout:
        return MLPLayout(self.projector.widths(inputs))


@dataclass
class SupConSettings(ProjectingSettings):
    """`task=supcon`."""

    shipped = f"{_TASKS}.supcon.SupCon"

    projector: ProjectorSettings = field(default_factory=lambda: ProjectorSettings(2, 2048, 128))
    temperature: Positive = 0.1  # of the softmax
    use_labels: bool = True  # false: every row counts as one without a label, as in SimCLR


@dataclass
class BarlowTwinsSettings(ProjectingSettings):
    """`task=barlow_twins`."""

    shipped = f"{_TASKS}.barlow_twins.BarlowTwins"

    projector: ProjectorSettings = field(default_factory=lambda: ProjectorSettings(3, 8192, 8192))
    redundancy_weight: NonNegative = 0.0051  # of the terms off the diagonal
    bias_lr_scale: Positive = 1.0  # multiplies the learning rate of biases and normalisation layers

    def lr_scale(self, parameters: Mapping[str, Any]) -> dict[str, float]:
        vectors = (name for name, weight in parameters.items() if len(weight.shape) == 1)
        return {name: self.bias_lr_scale for name in vectors if not name.startswith("classifier.")}


@dataclass
class VICRegSettings(ProjectingSettings):
    """`task=vicreg`."""

    shipped = f"{_TASKS}.vicreg.VICReg"

    projector: ProjectorSettings = field(default_factory=lambda: ProjectorSettings(3, 8192, 8192))
    invariance_weight: NonNegative = 25.0  # of the views' squared distance
    variance_weight: NonNegative = 25.0  # of the hinge on each column's deviation
    covariance_weight: NonNegative = 1.0  # of the covariances between columns


@dataclass
class MomentumSettings(ProjectingSettings):
    """`task=byol`, `moco` and `dino`."""

    # The teacher's at the start; it rises to 1 along half a cosine. Lower it for short runs.
    momentum: BelowOne = 0.996


def without_drop_path(architecture: Architecture) -> Architecture:
    """Return a momentum teacher's network, which has no stochastic depth."""
    return replace(architecture, model=replace(architecture.model, drop_path=0.0))


@dataclass
class BYOLSettings(MomentumSettings):
    shipped = f"{_TASKS}.byol.BYOL"
    compares_images = False

    def predictor_layout(self) -> MLPLayout:
        sizes = self.projector
        return MLPLayout((sizes.out_dim, sizes.hidden_dim, sizes.out_dim))


@dataclass
class MoCoSettings(BYOLSettings):
    """`task=moco`."""

    shipped = f"{_TASKS}.moco.MoCo"
    compares_images = True

    momentum: BelowOne = 0.99
    temperature: Positive = 1.0  # of the softmax

    def projector_layout(self, inputs: int) -> MLPLayout:
        return MLPLayout(self.projector.widths(inputs), standardised=True)


@dataclass
class DINOSettings(MomentumSettings):
    """`task=dino`."""

    shipped = f"{_TASKS}.dino.DINO"
    compares_images = False

    projector: ProjectorSettings = field(default_factory=lambda: ProjectorSettings(3, 2048, 256))
    prototypes: Annotated[int, Range(2)] = 65_536  # the outputs of the last layer
    head_batch_norm: bool = False  # after each of the projector's layers; it steadies short runs
    student_temperature: Positive = 0.1  # of its softmax
    teacher_temperature: Positive = 0.04  # likewise
    first_teacher_temperature: Positive = 0.04  # from which it moves in a straight line
    temperature_warmup: Share = 0.0  # the share of the run that this takes
    freeze_prototypes: Share = 0.01  # the share of the run before the last layer learns
    center_momentum: BelowOne = 0.9  # of the moving average that centres the teacher's logits
    # Rounds of Sinkhorn-Knopp in the moving centre's place. DINOv2 takes 3, and short runs learn
    # much more with it.
    sinkhorn: Index = 0

    def projector_layout(self, inputs: int) -> MLPLayout:
        return MLPLayout(self.projector.widths(inputs), self.head_batch_norm, self.head_batch_norm)

    def teacher_temperature_at(self, progress: Any, minimum: Callable[..., Any] = min) -> Any:
        """`progress` is the share of the run that is done: a number, or a tensor."""
        if not self.temperature_warmup:
            return self.teacher_temperature
        first, done = self.first_teacher_temperature, progress / self.temperature_warmup
        return first + (self.teacher_temperature - first) * minimum(done, 1)

    def frozen_steps(self, total_steps: int) -> int:
        return round(self.freeze_prototypes * total_steps)

    def check(self, settings: Settings) -> None:
        warms_up = self.first_teacher_temperature != DINOSettings.first_teacher_temperature
        wanted = "a share above 0, or leave out task.first_teacher_temperature"
        require(self.temperature_warmup > 0 or not warms_up, "task.temperature_warmup", 0, wanted)


@dataclass
class DecoderSettings:
    """MAE's decoder."""

    width: Count = 512  # of a token
    depth: Count = 8  # in blocks
    heads: Count = 16  # of attention


@dataclass
class MAESettings(MethodSettings):
    """`task=mae`."""

    shipped = f"{_TASKS}.mae.MAE"
    compares_images = False

    # The share of the patches that is hidden.
    mask_ratio: Annotated[float, Range(above=0, below=1)] = 0.75
    normalize_targets: bool = True  # each patch, by its own mean and variance
    decoder: DecoderSettings = field(default_factory=DecoderSettings)

    def visible(self, patches: int) -> int:
        """Count the patches that the encoder sees."""
        return int(round(patches * (1 - self.mask_ratio), 6))

    def layout(self, architecture: Architecture) -> DecoderLayout:
        size, own = architecture.image_size, self.decoder
        vit = vit_layout(architecture.model, size)
        block = BlockLayout(own.width, own.heads, 4 * own.width)
        return DecoderLayout(vit.width, block, own.depth, vit.grid(size), 3 * vit.patch_size**2)

    def check(self, settings: Settings) -> None:
        if not abilities(settings.model).has_tokens:
            raise UserError(
                f"task={self.name} hides patches from a ViT, which model={settings.model.name} "
                "is not.\nUse model=vit_micro, vit_tiny, vit_small or vit_base."
            )
        width, heads = self.decoder.width, self.decoder.heads
        wanted = f"a multiple of 4 and of task.decoder.heads={heads}"
        require(width % 4 == width % heads == 0, "task.decoder.width", width, wanted)


@dataclass
class DistillFeaturesSettings(MethodSettings):
    """`task=distill_features`.

    The loss is 2 - 2 cos between a linear head's prediction and the teacher's pooled features.
    """

    shipped = f"{_TASKS}.distill_features.DistillFeatures"
    compares_images = False

    # A run of either engine; on Lightning also `OWNER/NAME`, `timm/NAME` or a saved folder.
    teacher: str | None = None
    # It gets the student's view at this size, whose square its cost follows. Unset: a run's own;
    # for a public model `image_size`, but from half of its own size to all of it.
    teacher_size: Side | None = None

    @property
    def public_teacher(self) -> ModelSettings | None:
        """Return the teacher if it is no run: a name on the Hub, or a folder from there."""
        name = self.teacher or ""
        on_hub = re.fullmatch(r"\w[\w.-]*/[\w.-]+", name) and not Path(name).parent.exists()
        from_timm = re.fullmatch(r"timm/[\w.-]+", name) and not Path(name).exists()
        if not (on_hub or from_timm or (name and Path(name, "config.json").is_file())):
            return None
        library = "timm" if from_timm else "huggingface"
        return ModelSettings(PUBLIC_MODELS[library], name, pretrained=True)

    def check(self, settings: Settings) -> None:
        if self.public_teacher and settings.engine != "lightning":
            raise UserError(
                f"task.teacher={self.teacher} is no run folder, and engine={settings.engine} "
                "cannot run a public model.\nUse engine=lightning, or give a run."
            )


METHODS = (
    *(SimCLRSettings, BYOLSettings, MoCoSettings, BarlowTwinsSettings, VICRegSettings),
    *(SupConSettings, DINOSettings, MAESettings, DistillFeaturesSettings),
)


@dataclass
class PretrainSettings(EncoderSettings):
    """`recipes.pretrain`."""

    trust_code: bool = False  # import what init_from or task.teacher names, though it is not ours

    def fill_in(self, given: Collection[str]) -> None:
        if not self.init_from:
            super().fill_in(given)
            return
        weights, architecture = self.read_start()
        self.inherit_model(architecture.model, given)
        self.inherit_preprocessing(weights.preprocessing, given)

    def read_start(self) -> tuple[PortableWeights, Architecture]:
        assert self.init_from
        return read_encoder("init_from", self.init_from, self.trust_code, self.checkpoint)
