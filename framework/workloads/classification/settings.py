"""The settings of `recipes.classify`."""

import logging
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

from framework.architectures.encoders import abilities, first_groups
from framework.augment.entries import starts_with_resize
from framework.config.bounds import Index, OneOf, Positive, PositiveShare, Range, Share, Side
from framework.config.network import Architecture, classifier_layer, head_depth
from framework.config.schema import Settings, TaskSettings
from framework.config.values import applies_only, require
from framework.data.targets import AUTO, CLASS, MULTILABEL, NUMBER
from framework.errors import UserError, listed
from framework.evaluation.tta import TTA_LEVELS
from framework.runs.weights import PortableWeights
from framework.workloads.encoders.settings import EncoderSettings
from framework.workloads.encoders.trained import read_encoder

WHOLE_ENCODER = 4  # as a value of task.freeze
_VIT_LAYER_DECAY = 0.75  # MAE's, for fine-tuning
_OF_TRAINING = ("optimizer", "task.label_smoothing", "keep_best", "patience")

_log = logging.getLogger(__name__)


@dataclass
class ClassifySettings(TaskSettings):
    """`task=classify`, `finetune`, `linear_eval` and `distill`."""

    shipped = "framework.engines.{engine}.tasks.classify.Classify"
    scoring = ("tta",)
    # A trained classifier has seen labels, which the other tasks must not profit from.
    keeps_classifier: ClassVar[bool] = True  # that of init_from, if it has the same classes
    expects_pretrained: ClassVar[bool] = False  # the encoder; the classifier then starts at zero
    trains_head: ClassVar[bool] = True  # those layers of the projection head that are read
    reads_labels: ClassVar[bool] = True  # else a teacher's predictions

    # class: cross-entropy. multilabel: binary cross-entropy, and a label applies from 0.5. number:
    # squared error in each column's standard deviations. auto: what the table plainly has.
    target: Annotated[str, OneOf(AUTO, CLASS, MULTILABEL, NUMBER)] = CLASS
    # An epoch repeats a class by the ratio of the largest to it (equal), or by its square root; of
    # several labels, the rarest counts. auto: sqrt from a ratio of 2, for classes not in TFDS
    # records. It shifts the probabilities towards the small classes.
    balance: Annotated[str, OneOf(AUTO, "none", "sqrt", "equal")] = "none"
    # Start from logistic or ridge regression on the frozen features of up to 50,000 images, with a
    # cross-validated penalty. A run with steps skips it beyond ten million images times outputs.
    fit_classifier: bool = False
    # Keep a pretrained encoder's statistics, scales and shifts, so that a fitted classifier holds.
    freeze_batch_norm: bool = False
    # `optimizer.lr` is this times the median root mean square of the pretrained matrices and
    # kernels, and half of that for numbers. An `optimizer.lr` or `optimizer` of your own wins.
    relative_lr: Positive | None = None
    # false: with numbers as the target, train on whole images, since a part has another count or
    # area. An `augmentation` setting of your own wins.
    zoom_numbers: bool = True
    # A ViT's block learns at this share of the next one's rate. finetune gives Tandem's ViT 0.75.
    layer_decay: PositiveShare | None = None
    label_smoothing: Share = 0.0  # the share of the target that is spread over all classes
    # With fewer images than this to a class, a preset's smoothing is dropped.
    smoothing_from: Index = 0
    # Train on this share, with equally many of each class until one runs out. It is the same for
    # every seed, and holds every smaller share. Of TFDS records it is the first ones. SimCLR's
    # published subsets are TFDS's `imagenet2012_subset`.
    label_fraction: PositiveShare = 1.0
    # 0: the stem; 1 to 3: so many groups of blocks, or quarters of a ViT, too; 4: the whole
    # encoder. Other encoders than Tandem's take only -1 or 4.
    freeze: Annotated[int, Range(-1, WHOLE_ENCODER)] = -1
    # The classifier reads this layer of init_from's projection head; 0 is the encoder's output.
    # Unset: the layer that init_from's own classifier reads.
    projection_layer: Index | None = None
    # What weight decay touches; all adds the normalisation layers, scales, tokens and positions.
    decayed: Annotated[str, OneOf("weights", "weights_and_biases", "all")] = "weights"
    train_size: Side | None = None  # train on smaller images than image_size, which is evaluated
    # Average the logits over the image and its mirror; flip_shift adds both for a shift of one
    # pixel each way along the diagonal, at half their weight.
    tta: Annotated[str, OneOf(*TTA_LEVELS)] = "none"
    # distill: a classifier's run, whose size and classes the student gets. Both see one view, each
    # under its own normalisation.
    teacher: str | None = None
    temperature: Positive = 1.0  # distill: the loss is `T² CE(softmax(teacher / T), student / T)`

    def learnt_target(self) -> str | None:
        return self.target if self.reads_labels else None

    def check(self, settings: Settings) -> None:
        encoder = abilities(settings.model)
        if not (encoder.has_tokens or encoder.library):
            applies_only("ViTs", "task.layer_decay", self.layer_decay)
        if not (encoder.has_groups or encoder.has_tokens):
            wanted = f"-1 (nothing) or {WHOLE_ENCODER} (the whole encoder) with this model"
            require(self.freeze in (-1, WHOLE_ENCODER), "task.freeze", self.freeze, wanted)
        if self.reads_labels:
            applies_only("runs with task=distill", "task.teacher", self.teacher)
            applies_only("runs with task=distill", "task.temperature", self.temperature, 1)
        else:
            for key in ("label_fraction", "label_smoothing", "target", "balance", "fit_classifier"):
                unset = getattr(ClassifySettings, key)
                applies_only("tasks that read labels", f"task.{key}", getattr(self, key), unset)


@dataclass
class FinetuneSettings(ClassifySettings):
    keeps_classifier = False
    expects_pretrained = True


@dataclass
class LinearEvalSettings(FinetuneSettings):
    trains_head = False

    def check(self, settings: Settings) -> None:
        wanted = f"task=finetune to train any of the encoder, or task.freeze={WHOLE_ENCODER}"
        require(self.freeze == WHOLE_ENCODER, "task.freeze", self.freeze, wanted)
        super().check(settings)


@dataclass
class DistillSettings(ClassifySettings):
    shipped = "framework.engines.{engine}.tasks.classify.Distill"
    keeps_classifier = False
    reads_labels = False


@dataclass
class ClassifierSettings(EncoderSettings):
    """`recipes.classify`."""

    trust_code: bool = False  # import what init_from or task.teacher names, though it is not ours
    min_steps: Index = 0  # a preset's `epochs` give at least so many steps

    def fill_in(self, given: Collection[str]) -> None:
        self._inherit(given)
        for key in self._unsuited(set(given)):
            owner, _, name = key.rpartition(".")
            if key not in given:
                settings = self.task if owner else self
                setattr(settings, name, getattr(type(settings), name))
        task, unset = self.task, "task.layer_decay" not in given
        has_vit = self.is_pretrained and abilities(self.model).has_tokens
        if isinstance(task, FinetuneSettings) and task.freeze < WHOLE_ENCODER and has_vit and unset:
            task.layer_decay = task.layer_decay or _VIT_LAYER_DECAY
        untrained = self.steps is None and self.epochs == 0 and "epochs" not in given
        if isinstance(task, LinearEvalSettings) and untrained:
            _check_probe_alone(task, given)

    def _unsuited(self, given: set[str]) -> Iterator[str]:
        """Yield the keys whose values in a preset are not meant for what the user has chosen."""
        if not isinstance(task := self.task, ClassifySettings):
            return
        # A preset's `all` is meant for a ResNet, and would hit the tokens and scales of a ViT.
        if task.decayed == "all" and not (
            "experiment" in given or abilities(self.model).has_groups
        ):
            yield "task.decayed"
        if {"optimizer.lr", "task.relative_lr"} <= given and task.relative_lr:
            raise UserError("task.relative_lr decides optimizer.lr.\nGive only one of the two.")
        if any(key.startswith("augmentation") for key in given):
            yield "task.zoom_numbers"
        if not self.is_pretrained:
            yield from ("task.relative_lr", "task.freeze_batch_norm")
        if not task.reads_labels:
            yield "task.label_smoothing"

    @property
    def is_pretrained(self) -> bool:
        return bool(self.init_from or self.model.pretrained)

    def inherit_preprocessing(
        self, preprocessing: Mapping[str, Any], given: Collection[str]
    ) -> None:
        """Keep a policy that evaluates whole images, since that is how it trains on them."""
        whole = starts_with_resize(self.augmentation.eval)
        super().inherit_preprocessing(preprocessing, {*given, "augmentation"} if whole else given)

    def _inherit(self, given: Collection[str]) -> None:
        teacher = self.task.teacher if isinstance(self.task, ClassifySettings) else None
        if self.init_from:
            weights, architecture = self.read_encoder("init_from", self.init_from)
            self.inherit_model(architecture.model, given)
            self.inherit_preprocessing(weights.preprocessing, given)
            return
        if teacher:
            weights, _ = self.read_encoder("task.teacher", teacher)
            self.inherit_preprocessing(weights.preprocessing, given)
        super().fill_in(given)

    def check(self) -> None:
        super().check()
        if not isinstance(self.task, ClassifySettings):
            advice = "Use one of classify, linear_eval, finetune, distill."
            raise UserError(f"task={self.task.name} belongs to another recipe.\n{advice}")
        if not self.is_pretrained:
            applies_only("a pretrained encoder", "task.relative_lr", self.task.relative_lr)
        encoder = abilities(self.model)
        encoder.layout(self.model, self.task.train_size or self.image_size)
        if self.optimizer.kind == "muon" and not encoder.suits_muon:
            raise UserError(
                f"optimizer=muon is made for model=airbench, not for {self.model.name}.\n"
                "Use optimizer=sgd or optimizer=adamw with this model."
            )

    def debug_values(self) -> dict[str, object]:
        values = super().debug_values()
        if isinstance(self.task, ClassifySettings) and self.task.label_fraction < 1:
            values["dataset.limit"] = None  # a share of so few would leave classes out
            values["dataset.eval_split"] = "none"
        return values

    def read_encoder(
        self, setting: str, run: str, checkpoint: str | None = None
    ) -> tuple[PortableWeights, Architecture]:
        return read_encoder(setting, run, self.trust_code, checkpoint)


def _check_probe_alone(task: ClassifySettings, given: Collection[str]) -> None:
    """Refuse or point out what a run of no epochs would pass over in silence."""
    advice = "To train the classifier, add epochs=20."
    if not task.fit_classifier:
        raise UserError(f"With task.fit_classifier=false and 0 epochs, nothing learns.\n{advice}")
    if idle := sorted(key for key in given if key.startswith(_OF_TRAINING)):
        _log.warning("The probe takes no steps, so it ignores %s. %s", listed(idle), advice)


TASKS = (ClassifySettings, FinetuneSettings, LinearEvalSettings, DistillSettings)


def frozen_parts(task: ClassifySettings, architecture: Architecture) -> tuple[str, ...]:
    """Return the prefixes of the names that keep their values, running statistics included."""
    depth = head_depth(architecture.head)
    trained = classifier_layer(architecture.head) if task.trains_head else 0
    head = [f"head.blocks.{index}." for index in range(trained, depth)]
    if task.freeze == WHOLE_ENCODER:
        return ("encoder.", *head)
    stem = ["encoder.stem."] if task.freeze >= 0 else []
    groups = first_groups(architecture.model, task.freeze)
    return (*stem, *(f"encoder.{name}." for name in groups), *head)
