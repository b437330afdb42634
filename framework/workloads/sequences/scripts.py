"""The code that uses an exported text model without Tandem."""

from framework.config.search import SearchSettings
from framework.data.text.public import PublicVocabulary
from framework.data.text.sequences import Codec

_HEAD = '''"""Translate lines: python use_model.py < input.txt"""

import sys
from pathlib import Path

{imports}

FOLDER = str(Path(__file__).parent)
PREFIX = {prefix!a}
'''
_TOKENS = {  # by the vocabulary's kind: an import, its set-up, and text to tokens and back
    "sentencepiece": (
        "import sentencepiece",
        'tokenizer = sentencepiece.SentencePieceProcessor(f"{FOLDER}/vocabulary.model")',
        "tokenizer.encode(PREFIX + line.strip(), out_type=str)",
        "tokenizer.decode(tokens)",
    ),
    "symbols": ("", "", "(PREFIX + line.strip()).split()", '" ".join(tokens)'),
    "bytes": (
        "",
        "",
        '[f"{byte:02x}" for byte in (PREFIX + line.strip()).encode()]',
        'bytes.fromhex("".join(x for x in tokens if len(x) == 2)).decode(errors="replace")',
    ),
    "huggingface": (
        "from transformers import AutoTokenizer",
        "tokenizer = AutoTokenizer.from_pretrained(FOLDER, **OPTIONS)",
        "tokenizer.convert_ids_to_tokens(tokenizer.encode(PREFIX + line.strip()))",
        "tokenizer.decode(tokenizer.convert_tokens_to_ids(tokens), skip_special_tokens=True)",
    ),
}
_CTRANSLATE2 = """{setup}
translator = ctranslate2.Translator(FOLDER)


def translate(lines, beam_size=4):
    sources = [{encode} for line in lines]
    results = translator.translate_batch(
        sources,
        target_prefix={forced},
        beam_size=beam_size,
        max_batch_size=64,
        min_decoding_length=0,
        max_decoding_length=max(map(len, sources), default=0) + {extra},
    )
    outputs = (x.hypotheses[0][: len(source) + {extra}] for source, x in zip(sources, results))
    texts = [{decode} for tokens in outputs]
"""
_HUGGINGFACE = """{setup}
model = AutoModelForSeq2SeqLM.from_pretrained(FOLDER)


def translate(lines, beam_size=4):
    texts = []
    for start in range(0, len(lines), 32):
        sources = [PREFIX + line.strip() for line in lines[start : start + 32]]
        batch = tokenizer(sources, padding=True, return_tensors="pt")
        limits = batch["attention_mask"].sum(1) + {extra}
        outputs = model.generate(**batch, num_beams=beam_size, max_new_tokens=int(limits.max()))
        for ids, limit in zip(outputs, limits):
            texts.append(tokenizer.decode(ids[1 : limit + 1], skip_special_tokens=True))
"""
_TAIL = """    return [text.strip() if line.strip() else "" for line, text in zip(lines, texts)]


if __name__ == "__main__":
    sys.stdin.reconfigure(encoding="utf-8-sig")
    sys.stdout.reconfigure(encoding="utf-8")
    for text in translate(list(sys.stdin)):
        print(" ".join(text.splitlines()))
"""


def script(file_format: str, codec: Codec) -> str:
    words = codec.vocabulary
    imported, setup, encode, decode = _TOKENS[words.stored()["kind"]]
    forced, extra = "None", SearchSettings.extra_length + 1  # CTranslate2 adds our end token
    if isinstance(words, PublicVocabulary):
        setup = f"OPTIONS = {words.options!a}\n{setup}"
        extra -= words.forced is None
        if words.forced is not None:
            forced = f"[[{words.names()[words.forced]!a}]] * len(lines)"
    if file_format == "huggingface":
        imports = "from transformers import AutoModelForSeq2SeqLM, AutoTokenizer"
        body = _HUGGINGFACE.format(setup=setup, extra=extra)
    else:
        imports = f"import ctranslate2\n{imported}".strip()
        body = _CTRANSLATE2.format(
            setup=setup, encode=encode, decode=decode, forced=forced, extra=extra
        )
    return _HEAD.format(imports=imports, prefix=codec.prefix) + body + _TAIL
