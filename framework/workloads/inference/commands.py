"""The settings of `recipes.evaluate`, `recipes.predict` and `recipes.export`."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from omegaconf import MISSING

from framework.architectures.encoders import PUBLIC_MODELS
from framework.architectures.translator import Direction
from framework.config.bounds import Count, LocalPath, OneOf, Positive
from framework.config.values import applies_only, check_choice, require
from framework.errors import UserError
from framework.workloads.inference.settings import InferenceSettings, OnDatasetSettings

ENGINE_OF_FORMAT = {
    "onnx": "lightning",
    "saved_model": "tensorflow",
    "torch": "lightning",
    "backbone": "lightning",
    "ctranslate2": "lightning",
    "huggingface": "lightning",
}
TEXT_FORMATS = ("ctranslate2", "huggingface")


@dataclass
class ProbeSettings:
    """`probe`, in `recipes.evaluate`.

    It scores features by kNN, and by logistic regression on their standardised values, with at most
    200 iterations of L-BFGS. What is unset follows a pretraining run.
    """

    enabled: bool | None = None  # unset: unless the model is a classifier of these classes
    examples: Count | None = None  # the most training examples to use; else 50,000
    knn_k: Count | None = None  # the neighbours that vote; else 20
    knn_temperature: Positive | None = None  # of their votes; else 0.1
    # The regression's penalty. Unset: from 0.1 down to 1e-5 by tenths, until the accuracy on a
    # fifth of the training examples falls.
    l2: Positive | None = None


@dataclass
class ExtractorSettings:
    """`extractor`, in `recipes.evaluate`.

    FID and KID compare images in this network's features. All but `random` need Lightning.
    """

    # random: the fixed filters that score training. Unset: that for pix2pix, and else
    # torch-fidelity's Inception, which downloads its weights once.
    library: Annotated[str, OneOf("inception", "random", *PUBLIC_MODELS)] | None = None
    name: str | None = None  # of a public model


@dataclass
class EvaluateSettings(OnDatasetSettings):
    probe: ProbeSettings = field(default_factory=ProbeSettings)
    extractor: ExtractorSettings = field(default_factory=ExtractorSettings)

    def check(self) -> None:
        super().check()
        library, name = self.extractor.library, self.extractor.name
        require(
            (library in PUBLIC_MODELS) == bool(name),
            "extractor.name",
            name,
            f"a model's name with extractor.library={' or '.join(PUBLIC_MODELS)}, and none without",
        )


@dataclass
class PredictSettings(InferenceSettings):
    """`recipes.predict`."""

    input: LocalPath = MISSING  # a folder of images, searched at any depth, or one image
    output: LocalPath | None = None  # .csv: classes; .npz: embeddings; a folder: translated images
    skip_broken: bool = False  # leave out the files that cannot be decoded
    value_range: list[float] | None = None  # of deep files, in place of the weights' own
    bands: list[int] | None = None  # likewise
    top_k: Count = 1  # classes in each row of the .csv
    probabilities: bool = False  # the .csv also has a column for every class
    # A folder outside `input` for each image's Grad-CAM map, of its likeliest class or of up to six
    # labels or numbers. A map is scaled to its own peak, and has no test-time views.
    explain: LocalPath | None = None
    direction: Direction | None = None  # of a translation; unset: the first that the weights have
    # Translate at the size of training, and resize back. Use it if training shrank the images,
    # since a generator paints textures at the scale that it learnt.
    resize: bool = False
    # A larger image is translated in tiles. CycleGAN's generator needs about 1 kB for each pixel.
    max_pixels: Count = 1024 * 1024

    def check(self) -> None:
        super().check()
        if not Path(self.input).expanduser().exists():
            raise UserError(f"input={self.input} does not exist.\nGive a folder of images, or one.")


@dataclass
class ExportSettings(InferenceSettings):
    """`recipes.export`."""

    # int8 is for ctranslate2. Weights then use 7 bits, since 8 overflow on CPUs without VNNI.
    precision: Annotated[str, OneOf("auto", "float32", "int8")] = "auto"
    # ctranslate2 and huggingface are for text; huggingface merges adapters.
    format: Annotated[str, OneOf(*ENGINE_OF_FORMAT)] = "onnx"
    output: LocalPath | None = None  # a file; for saved_model and for text, a folder
    average: Count = 1  # of text: the mean of so many of the run's newest checkpoints
    direction: Direction | None = None  # which generator; unset: the first

    def fill_in(self, given: Collection[str]) -> None:
        if "engine" not in given:
            self.engine = ENGINE_OF_FORMAT.get(self.format, self.engine)

    def check(self) -> None:
        super().check()
        engine = ENGINE_OF_FORMAT[self.format]
        wanted = f"no engine setting: {engine} writes format={self.format}, from a run of either"
        require(self.engine == engine, "engine", self.engine, wanted)
        check_choice("hardware", self.hardware.name, ("auto", "cpu"))
        if self.precision == "int8":
            require(self.format == "ctranslate2", "precision", "int8", "format=ctranslate2 with it")
        if self.format not in TEXT_FORMATS or self.checkpoint is not None:
            applies_only("the newest checkpoints of a text model", "average", self.average, 1)
