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
    problems: list[str] = field(default_factory=list)  # each NAME or NAME:SPLIT; unset: `dataset`
    num_samples: Annotated[int, Range(-1)] = -1  # decode only the first so many; -1: all
    shards: Annotated[int, Range(1, 1000)] = 1
    shard_id: Index = 0
    to_file: LocalPath | None = None  # the start of the files' names; with input=, the output file
    score: bool = False  # write the log-probability of each given pair, and search for nothing
    write_beam_scores: bool = False
    identity_output: bool = False  # token ids in place of text
    save_images: bool = False
    log_results: bool | None = None  # unset: for a dataset, and not for a file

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
    # Without a `_target_`, it is the run's own.
    dataset: ProblemSettings = field(default_factory=lambda: ProblemSettings("", ""))
    input: LocalPath | None = None  # a file of lines, or - for standard input
    output: LocalPath | None = None  # a file, or - for standard output
    average: Count = 1  # above 1: the mean of so many of the run's newest checkpoints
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
