"""How a sequence model's outputs are searched for."""

from dataclasses import dataclass
from typing import Annotated

from framework.config.bounds import NonNegative, Range, Seed, check_fields
from framework.config.values import applies_only

BeamSize = Annotated[int, Range(1, 1024)]
LengthPenalty = Annotated[float, Range(0, 10)]
ExtraLength = Annotated[int, Range(0, 100_000)]
_Int32 = Annotated[int, Range(1, 2**31 - 1)]


@dataclass
class SearchSettings:
    """The search of `recipes.decode`."""

    beam_size: BeamSize = 4  # 1 is greedy; with a temperature, the number of samples, by default 1
    # A beam's score is its log-probability over `((5 + tokens) / 6) ^ alpha`; a greedy or sampled
    # output's is not divided.
    alpha: LengthPenalty = 0.6
    extra_length: ExtraLength = 100  # an output may have so many tokens more than its input
    # Give all beams or samples, best first. Those that never ended are empty, and score -1e7.
    return_beams: bool = False
    temperature: NonNegative = 0.0  # above 0: sample
    top_k: _Int32 | None = None  # sample among the most likely tokens only
    seed: Seed = 0  # a sample depends on it, and on its input's position
    prefix: str = ""  # goes before each input; unset: the run's `task.prefix`
    # A longer input is cut, with a warning; unset: the run's `task.max_length`.
    max_input_size: Annotated[int, Range(2)] | None = None
    batch_size: _Int32 = 64  # sentences
    # Lines that are held, and sorted by length, together; with 1 a pipe is answered at once.
    window: _Int32 = 4096

    def wanted(self) -> int:
        """Count the outputs for each input."""
        return self.beam_size if self.return_beams else 1

    def check(self) -> None:
        check_fields(self, "decode")
        if not self.temperature:
            applies_only("sampling, with a decode.temperature above 0", "decode.top_k", self.top_k)
