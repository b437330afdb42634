"""A public model's tokeniser, which is stored with the weights like any other vocabulary."""

import base64
import tempfile
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from framework.architectures.libraries import TEXT_ADVICE, explain_load_errors
from framework.data.fingerprints import fingerprint_of
from framework.data.text.vocabulary import Vocabulary
from framework.errors import UserError

_DEFAULT_LIMIT = 512
_NO_LIMIT = 10**6  # a tokeniser that knows no limit reports a huge one


@dataclass
class PublicVocabulary(Vocabulary):
    tokenizer: Any
    options: dict[str, Any]  # such as `src_lang` and `tgt_lang`
    start: int
    end: int
    forced: int | None = None  # follows the start token; NLLB's names the target language

    @classmethod
    def published(cls, name: str, options: dict[str, Any]) -> Self:
        with explain_load_errors("huggingface", name, TEXT_ADVICE) as transformers:
            tokenizer = _tokenizer(name, options)
            config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
            generation = transformers.GenerationConfig.from_model_config(config)
            with suppress(OSError):  # an older model has no such file
                generation = transformers.GenerationConfig.from_pretrained(name)
        start, end = generation.decoder_start_token_id, int(np.ravel(generation.eos_token_id)[0])
        forced = getattr(generation, "forced_bos_token_id", None)
        _check_languages(name, tokenizer, options, forced)
        if language := options.get("tgt_lang"):
            code = tokenizer.convert_tokens_to_ids(language)
            special = tokenizer(text_target="")["input_ids"]
            # The first mBART ends a target with its language, and starts decoding from that.
            start, forced = (code, None) if special[-1] == code else (start, special[0])
        return cls(tokenizer, options, start, end, forced)

    @classmethod
    def restore(cls, stored: dict[str, Any]) -> Self:
        with tempfile.TemporaryDirectory() as folder:
            for name, text in stored["files"].items():
                Path(folder, Path(name).name).write_bytes(zlib.decompress(base64.b64decode(text)))
            with explain_load_errors("huggingface", "the stored tokeniser", "Train it again."):
                tokenizer = _tokenizer(folder, stored["options"])
        restored = cls(tokenizer, *(stored[key] for key in ("options", "start", "end", "forced")))
        restored._files = stored["files"]
        return restored

    def __len__(self) -> int:
        return len(self.tokenizer)

    @property
    def padding(self) -> int:  # type: ignore[override]
        return int(self.tokenizer.pad_token_id)

    @property
    def limit(self) -> int:
        """Return the most tokens that the model was made to read."""
        limit: int = self.tokenizer.model_max_length
        return limit if limit < _NO_LIMIT else _DEFAULT_LIMIT

    def encode(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text, add_special_tokens=False))

    def sequence(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text))

    def target(self, text: str) -> list[int]:
        ids = list(self.tokenizer(text_target=text)["input_ids"])
        return ids[:-1] if ids[-1] == self.start != self.end else ids

    def decode(self, ids: Sequence[int]) -> str:
        return str(self.tokenizer.decode(list(ids), skip_special_tokens=True))

    def names(self) -> list[str]:
        return list(self.tokenizer.convert_ids_to_tokens(list(range(len(self)))))

    def fingerprint(self) -> str:
        """Its files also say how and by which release they were loaded, so they do not count."""
        return fingerprint_of([self.names(), self.options, self.start, self.end, self.forced])

    def stored(self) -> dict[str, Any]:
        own = {key: getattr(self, key) for key in ("options", "start", "end", "forced")}
        return {"kind": "huggingface", "files": self._files} | own

    @cached_property
    def _files(self) -> dict[str, str]:
        with tempfile.TemporaryDirectory() as folder:
            self.tokenizer.save_pretrained(folder)
            files = sorted(filter(Path.is_file, Path(folder).iterdir()))
            return {x.name: base64.b64encode(zlib.compress(x.read_bytes())).decode() for x in files}


def _tokenizer(name: str, options: dict[str, Any]) -> Any:
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(name, **options | {"trust_remote_code": False})


def _check_languages(
    name: str, tokenizer: Any, options: dict[str, Any], forced: int | None
) -> None:
    """Without them, a multilingual model would answer in any language."""
    if hasattr(tokenizer, "src_lang") and forced is None and "tgt_lang" not in options:
        raise UserError(
            f"{name} is multilingual, and no target language is named.\nAdd its own codes, as in "
            "+model.options.src_lang=eng_Latn +model.options.tgt_lang=deu_Latn."
        )
    known = {*tokenizer.get_vocab(), *getattr(tokenizer, "lang_code_to_id", ())}
    for key in ("src_lang", "tgt_lang"):
        if key in options and options[key] not in known:
            raise UserError(
                f"model.options.{key}={options[key]} is no language of {name}.\n"
                "Use a code from its model card, such as de_DE for mBART or deu_Latn for NLLB."
            )
