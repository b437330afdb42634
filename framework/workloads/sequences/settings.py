"""The settings of `recipes.seq2seq`."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated

from framework.architectures.transformer import TransformerArchitecture, TransformerSettings
from framework.config.bounds import Positive, Range, Share
from framework.config.dataset import ProblemSettings
from framework.config.schema import Settings, TaskSettings
from framework.config.search import BeamSize, ExtraLength, LengthPenalty, SearchSettings
from framework.config.values import applies_only, require
from framework.errors import UserError
from framework.files import read_json
from framework.runs.weights import read_weights


@dataclass
class Seq2SeqSettings(TaskSettings):
    """`task=seq2seq`."""

    shipped = "framework.engines.{engine}.tasks.seq2seq.Seq2Seq"
    scoring = ("beam_size", "alpha", "extra_length")

    # Is spread over the other ids, and that target's entropy is subtracted, so the best loss is 0.
    label_smoothing: Annotated[float, Range(0, 0.5)] = 0.1
    # In tokens; longer training pairs are dropped and counted, and evaluation cuts them.
    max_length: Annotated[int, Range(2, 8192)] = 256
    # Of lengths, with the bounds that need the least padding. XLA compiles the step once for each.
    buckets: Annotated[int, Range(1, 64)] = 12
    # Goes before each input, also in decoding and exports; unset: that of `init_from`.
    prefix: str | None = None
    # From trained weights, it replaces a preset's `optimizer.lr`: half of it for a whole T5, and a
    # twentieth for another whole public model.
    tuning_lr: Positive | None = None
    tuning_epochs: Positive | None = None  # likewise for `epochs`
    tuning_warmup: Share | None = None  # likewise for the warm-up, as a share of the run
    # Evaluation decodes the whole split on one device, so slice a large one.
    beam_size: BeamSize = 1
    alpha: LengthPenalty = 0.6  # as `decode.alpha`
    extra_length: ExtraLength = 50  # as `decode.extra_length`

    def search(self) -> SearchSettings:
        return SearchSettings(self.beam_size, self.alpha, self.extra_length)


@dataclass
class SequenceSettings(Settings):
    """`batch_size` counts tokens, padding included."""

    dataset: ProblemSettings = field(default_factory=ProblemSettings)
    model: TransformerSettings = field(default_factory=TransformerSettings)

    def fill_in(self, given: Collection[str]) -> None:
        if self.init_from and "://" not in self.init_from:
            self._inherit_model(self.init_from, given)
        task, optimizer = self.task, self.optimizer
        if not isinstance(task, Seq2SeqSettings):
            return
        if not (self.init_from or self.model.pretrained):
            for key in ("tuning_lr", "tuning_epochs", "tuning_warmup"):
                if f"task.{key}" in given:
                    applies_only("a run from trained weights", f"task.{key}", getattr(task, key))
                setattr(task, key, None)  # so that they are no part of the run's identity
            return
        self.epochs = task.tuning_epochs or self.epochs
        if task.tuning_lr:
            optimizer.lr = task.tuning_lr * self._rate_factor()
        if task.tuning_warmup is not None:
            optimizer.warmup_epochs = task.tuning_warmup * (self.epochs or 0)
            optimizer.warmup_steps = self.steps and round(task.tuning_warmup * self.steps)

    def _rate_factor(self) -> float:
        """Adapters bear the whole rate. T5's weights are far larger than BART's and Marian's."""
        if not self.model.is_public or self.model.lora_rank:
            return 1.0
        if self.init_from and "://" not in self.init_from:
            public = getattr(read_weights(self.init_from).architecture, "public", None)
            kind = public.config["model_type"] if public else ""
        else:
            folder = Path(self.model.name)
            kind = read_json(folder / "config.json").get("model_type") if folder.is_dir() else ""
        is_t5 = re.search(r"(\b|_)(u?m|by|long)?t5", kind or Path(self.model.name).name.lower())
        return 0.5 if is_t5 else 0.05

    def _inherit_model(self, run: str, given: Collection[str]) -> None:
        """Take the sizes of `init_from`'s model and vocabulary, but never code that it names."""
        weights = read_weights(run)
        saved = weights.architecture
        if not isinstance(saved, TransformerArchitecture):
            raise UserError(
                f"init_from={self.init_from} holds no Transformer.\nGive a run of recipes.seq2seq."
            )
        if any(saved.model.options.get(key) != x for key, x in self.model.options.items()):
            raise UserError(
                f"model.options differ from those of init_from={run}, whose tokeniser is kept.\n"
                "For other languages, export it with format=huggingface, and give that folder as "
                "model.name."
            )
        self.dataset.vocab_size = saved.vocab_size
        if not saved.public:
            self.dataset.vocabulary = weights.preprocessing["vocabulary"]["kind"]
        if "model" not in given:
            own = {key: x for key, x in vars(self.model).items() if f"model.{key}" in given}
            own |= {"pretrained": False} if saved.public else {"_target_": self.model._target_}
            self.model = replace(saved.model, **own)

    def check(self) -> None:
        self.dataset.check()
        if self.model.is_public:
            wanted = "lightning for model=huggingface"
            require(self.engine == "lightning", "engine", self.engine, wanted)

    def debug_values(self) -> dict[str, object]:
        small = {"batch_size": min(self.batch_size, 256), "dataset.limit": 32}
        return super().debug_values() | small | {"task.beam_size": 1, "task.extra_length": 2}

    def batch_multiple(self, replicas: int) -> int:
        return 1  # masked rows make up the difference


def smoothed(smoothing: float, vocab_size: int) -> tuple[float, float, float]:
    """Return the true id's probability, each other id's and their entropy, as in tensor2tensor."""
    on, off = 1 - smoothing, smoothing / (vocab_size - 1)
    return on, off, -on * math.log(on) - smoothing * math.log(off) if smoothing else 0.0
