"""How a sequence model's outputs are searched for."""

from dataclasses import dataclass

from framework.config.values import check_range, require


@dataclass
class SearchSettings:
    beam_size: int = 4  # 1 is greedy; with a temperature, the number of samples
    alpha: float = 0.6  # of the length penalty
    extra_length: int = 100  # an output may have so many tokens more than its input
    return_beams: bool = False
    temperature: float = 0.0  # above 0: sample
    top_k: int | None = None  # sample among the most likely tokens only
    seed: int = 0  # of the samples
    prefix: str = ""  # put before each input, such as T5's "translate English to German: "
    max_input_size: int | None = None  # tokens; unset: the most that the model was trained on
    batch_size: int = 64  # sentences
    window: int = 4096  # lines that are sorted by length together

    def wanted(self) -> int:
        """The outputs for each input."""
        return self.beam_size if self.return_beams else 1

    def check(self) -> None:
        check_search(self, "decode")
        check_range("decode.temperature", self.temperature, 0)
        check_range("decode.seed", self.seed, 0, 2**32 - 1)
        check_range("decode.max_input_size", self.max_input_size, 2)
        for key in ("top_k", "batch_size", "window"):
            check_range(f"decode.{key}", getattr(self, key), 1, 2**31 - 1)
        samples = self.temperature > 0 or self.top_k is None
        require(samples, "decode.top_k", self.top_k, "it with a decode.temperature above 0")


def check_search(settings: object, group: str) -> None:
    for key, low, high in (("beam_size", 1, 1024), ("alpha", 0, 10), ("extra_length", 0, 100_000)):
        check_range(f"{group}.{key}", getattr(settings, key), low, high)
