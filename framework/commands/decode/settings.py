"""The settings of `recipes.decode`."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from typing import Annotated, Any

from framework.architectures.encoders import library_of
from framework.config.bounds import Count, Index, LocalPath, Range
from framework.config.dataset import ProblemSettings
from framework.config.search import SearchSettings
from framework.config.values import applies_only, require
from framework.errors import UserError
from framework.workloads.inference.settings import InferenceSettings, inherit_dataset

# Composes `dataset=NAME`, with changes to its settings.
NamedProblem = Callable[[str, dict[str, Any]], ProblemSettings]
_OF_A_SEARCH = (
    "return_beams",
    "temperature",
    "write_beam_scores",
    "identity_output",
    "save_images",
)


@dataclass
class DecodeSettings(SearchSettings):
    """`decode`."""

    # Each NAME or NAME:SPLIT, where NAME_rev swaps source and target; unset: `dataset`.
    problems: list[str] = field(default_factory=list)
    # Decode only the first so many, of a shard; -1: all.
    num_samples: Annotated[int, Range(-1)] = -1
    # Decode one of so many consecutive parts, whose three digits the files' names gain.
    shards: Annotated[int, Range(1, 1000)] = 1
    shard_id: Index = 0  # which one
    to_file: LocalPath | None = None  # the start of the files' names; with input=, the output file
    # Write the natural logarithm of each given target's probability, end token included. A line of
    # `input` is then an input, a tab and a target; a dataset gives a `.scores` file. A pair over
    # `max_input_size` gets nan.
    score: bool = False
    write_beam_scores: bool = False  # follow each output with a tab and its score
    identity_output: bool = False  # token ids in place of text
    save_images: bool = False  # save each input image as `PROBLEM_prediction_INDEX.jpg`
    # Print each input, output and target; unset: for a dataset, and not for a file.
    log_results: bool | None = None

    def check(self) -> None:
        super().check()
        wanted = f"a number below decode.shards={self.shards}"
        require(self.shard_id < self.shards, "decode.shard_id", self.shard_id, wanted)
        for key in _OF_A_SEARCH if self.score else ():
            unset = getattr(DecodeSettings, key)
            applies_only(
                "a search, not to decode.score", f"decode.{key}", getattr(self, key), unset
            )


@dataclass
class DecodeCommandSettings(InferenceSettings):
    """`recipes.decode`."""

    # Without a `_target_`, it is the run's own.
    dataset: ProblemSettings = field(default_factory=lambda: ProblemSettings("", ""))
    # A file of lines, or - for a pipe or a prompt, where `ns=N` shows N beams, `dl=N` sets
    # `extra_length` and `q` quits. Unset: the evaluation split.
    input: LocalPath | None = None
    # A file, or - for standard output; line i answers line i, with its beams between tabs.
    output: LocalPath | None = None
    # The mean of so many of the newest checkpoints, by default a fortieth of the run apart; for a
    # public model, set `checkpoint_every`. After a learning rate that fell to 0 it gains nothing.
    average: Count = 1
    decode: DecodeSettings = field(default_factory=DecodeSettings)

    def fill_in(self, given: Collection[str]) -> None:
        decode = self.decode
        if decode.batch_size == 0 or ("batch_size" in given and "decode.batch_size" not in given):
            decode.batch_size = self.batch_size
        if decode.temperature and "decode.beam_size" not in given:
            decode.beam_size = 1
        if self.model is not None and library_of(self.model) != "huggingface":
            raise UserError(
                f"model={self.model.name} is not a trained model of text.\n"
                "Give run=RUN, or model=huggingface model.name=google-t5/t5-small."
            )
        InferenceSettings.check(self)

    def choose_problems(self, given: Collection[str], named: NamedProblem) -> None:
        decode = self.decode
        self.problems: dict[str, ProblemSettings] = {}  # by the name that their files carry
        keys = [key.split(".")[1] for key in given if key.startswith("dataset.")]
        if self.input is not None:
            wanted = "either input or a dataset, not both"
            has_dataset = self.dataset._target_ or set(keys) - {"encoding"}
            require(not has_dataset, "input", self.input, wanted)
            return
        mine = {key: getattr(self.dataset, key) for key in keys}
        self.chosen_keys = frozenset(given)
        if self.run or self.dataset._target_ or not decode.problems:
            inherit_dataset(self, given)
        for entry in decode.problems or [""]:
            name, _, split = entry.partition(":")
            plain = name.removesuffix("_rev")
            dataset = self.dataset if plain in ("", self.dataset.name) else named(plain, mine)
            if plain != name:
                require(bool(dataset.source), "decode.problems", name, "_rev with a dataset.source")
                dataset = replace(dataset, source=dataset.target, target=dataset.source)
            label = (name or dataset.name) + (f"_{split}" if split else "")
            self.problems[label] = replace(dataset, eval_split=split or dataset.eval_split)

    def check(self) -> None:
        super().check()
        self.decode.check()
        for dataset in self.problems.values():
            dataset.check()
        if self.model is not None:
            applies_only("the checkpoints of run=RUN", "average", self.average, 1)
        if self.checkpoint is not None:
            wanted = "either checkpoint or average, which takes the newest ones"
            require(self.average == 1, "average", self.average, wanted)
        decode = self.decode
        if self.input is None:
            require(self.output is None, "output", self.output, "decode.to_file for a dataset")
            return
        wanted = "either output or decode.to_file, not both"
        require(not (self.output and decode.to_file), "output", self.output, wanted)
        for key, unset in (("problems", []), ("shards", 1), ("save_images", False)):
            applies_only("a dataset, not to input=", f"decode.{key}", getattr(decode, key), unset)
