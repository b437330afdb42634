"""The settings that the commands which use a trained model share."""

import os
from collections.abc import Collection
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Annotated, Any, cast

from omegaconf import MISSING

from framework.architectures.encoders import abilities, check_encoder, library_of
from framework.architectures.vit_published import is_published_name
from framework.config.bounds import Count, LocalPath, OneOf, Side, check_fields
from framework.config.checks import check_checkpoint
from framework.config.dataset import DatasetSettings, ProblemSettings, UnpairedSettings
from framework.config.network import ModelSettings
from framework.config.schema import EngineName, HardwareSettings
from framework.config.values import applies_only, check_choice
from framework.errors import UserError
from framework.runs.locations import PLACE_KEYS, saved_config
from framework.runs.trust import check_config


@dataclass
class InferenceSettings:
    """Commands that use a model.

    In place of `run`, they take a public model as `model=timm model.name=NAME`. They run on one
    device.
    """

    recipe: str = MISSING  # set by the command
    # A run folder, its weights file, or one of its checkpoints. A folder gives its newest state: a
    # checkpoint, if it was killed or still runs.
    run: LocalPath | None = None
    checkpoint: str | None = None  # of a run folder: best, last or a step
    model: ModelSettings | None = None  # a public model, in place of a run
    # Of a public model, whose crop keeps its share; unset: its published one.
    image_size: Side | None = None
    # Import the model, operations or dataset that the run names outside Tandem.
    trust_code: bool = False
    # Whichever engine trained the run; public models need Lightning.
    engine: EngineName = "lightning"
    # auto: that of the weights.
    precision: Annotated[str, OneOf("auto", "float32", "float64")] = "auto"
    batch_size: Count = 64  # changes the speed, the memory and no more than the last digits
    data_dir: LocalPath = "data"  # unless given, the run's
    run_dir: LocalPath | None = None  # for this command's own files; unset: under `outputs/COMMAND`
    overwrite: bool = False  # replace files that it did not write, but never an input
    hardware: HardwareSettings = field(default_factory=HardwareSettings)

    # No settings, and so not annotated: `inherit_dataset` notes how the dataset came about.
    chosen_keys = frozenset[str]()  # that the user gave
    inherited = cast(DatasetSettings | None, None)  # the run's dataset, unless another was chosen

    @property
    def dataset_keys(self) -> set[str]:
        return {key.split(".")[1] for key in self.chosen_keys if key.startswith("dataset.")}

    def check(self) -> None:
        check_one_device(self.hardware)  # first, since hardware=tpu sets other values too
        check_fields(self)
        _check_model(self)

    def chosen_precision(self) -> str | None:
        """Return the precision, or None to keep that of the weights."""
        return None if self.precision == "auto" else self.precision


@dataclass
class OnDatasetSettings(InferenceSettings):
    """`recipes.evaluate` and `recipes.examples`.

    They take the run's dataset. `dataset.KEY=` changes one key of that, and `dataset=` chooses
    another.
    """

    # Without a `_target_`, it is the run's own.
    dataset: DatasetSettings = field(default_factory=lambda: DatasetSettings("", ""))
    # Keeps the model's outputs while the weights, preprocessing, engine, data and code are the
    # same. It may be deleted; null keeps none.
    cache_dir: LocalPath | None = "outputs/cache"

    def fill_in(self, given: Collection[str]) -> None:
        InferenceSettings.check(self)
        inherit_dataset(self, given)


def check_one_device(hardware: HardwareSettings) -> None:
    """Refuse the hardware settings that only training has a use for."""
    check_choice("hardware", hardware.name, ("auto", "cpu", "gpu"))
    for each in fields(hardware):
        value, single = getattr(hardware, each.name), each.name in ("devices", "nodes")
        if each.name not in ("name", "threads") and value not in (each.default, single or None):
            raise UserError(
                f"hardware.{each.name}={value} is for training. This command runs on one device.\n"
                "Leave it out."
            )


def _check_model(settings: InferenceSettings) -> None:
    run, model = settings.run, settings.model
    if (run is None) == (model is None):
        raise UserError(
            f"recipes.{settings.recipe} needs one model, and has {'two' if run else 'none'}.\n"
            "Give either run=RUN, or model=timm (torchvision, huggingface) with model.name=NAME."
        )
    if run is not None and not Path(run).expanduser().exists():
        raise UserError(f"run={run} does not exist.\nGive the folder that a training run printed.")
    if run is not None or settings.recipe == "decode":
        applies_only("public image models", "image_size", settings.image_size)
    check_checkpoint(settings.checkpoint)
    if model is not None:
        applies_only("run=RUN", "checkpoint", settings.checkpoint)
        is_vit = abilities(model).has_tokens and is_published_name(model.name)
        if not (is_vit or (library_of(model) and model.pretrained)):
            raise UserError(
                f"model={model.name} has no trained weights.\n"
                "Give run=RUN, or a pretrained model: model=timm model.name=resnet18.a1_in1k."
            )
        check_encoder(model, settings.engine)


def inherit_dataset(settings: Any, given: Collection[str]) -> None:
    """Unless a dataset was chosen, take the run's, with the `dataset.*` keys `given` on top."""
    settings.chosen_keys = frozenset([*given, *["data_dir"] * ("TANDEM_DATA_DIR" in os.environ)])
    if "data_dir" not in settings.chosen_keys:
        settings.data_dir = str(saved_config(settings.run).get("data_dir", settings.data_dir))
    if settings.dataset._target_:
        return
    stored = stored_dataset(settings)
    mine = {key: getattr(settings.dataset, key) for key in settings.dataset_keys}
    if stored.labels and "path" in mine and "labels" not in mine:
        raise UserError(
            f"The run took its labels from {stored.labels}, which may not fit another folder.\n"
            "Give dataset.labels=FILE, or dataset.labels=null for class folders."
        )
    if "options" in mine:
        mine["options"] = stored.options | mine["options"]
    if not mine.keys().isdisjoint(PLACE_KEYS):
        stored = replace(stored, packed=None)
    settings.inherited, settings.dataset = stored, replace(stored, **mine)


def stored_dataset(settings: InferenceSettings) -> DatasetSettings:
    """Return the run's dataset. What it took from a run, or allowed itself, is not passed on."""
    if not isinstance(values := saved_config(settings.run).get("dataset"), dict):
        cause = f"{settings.run} has no config.yaml" if settings.run else "has none"
        raise UserError(
            f"recipes.{settings.recipe} needs a dataset, and {cause}.\n"
            "Add one, such as dataset=cifar10, or dataset=folder dataset.path=FOLDER."
        )
    check_config({"dataset": values}, str(settings.run), settings.trust_code)
    values.update(from_run=None, allow_overlap=False)
    for schema in (DatasetSettings, UnpairedSettings, ProblemSettings):
        if set(values) <= {f.name for f in fields(schema)}:
            return schema(**values)
    raise UserError(
        f"The dataset of {settings.run} has settings that this version of Tandem lacks.\n"
        "Upgrade Tandem, or choose the data with dataset=NAME."
    )
