"""`recipes.export` for text: a folder for CTranslate2 or transformers, which is checked there."""

import importlib.util
import logging
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from framework.architectures.transformer import TransformerArchitecture
from framework.config.search import SearchSettings
from framework.data.text.public import PublicVocabulary
from framework.data.text.sequences import Codec
from framework.decoding.scoring import log_probabilities
from framework.errors import RunError, UserError, install_hint
from framework.runs.loading import build_trained
from framework.runs.weights import PortableWeights
from framework.workloads.inference.commands import ExportSettings
from framework.workloads.inference.source import check_finite, title_of
from framework.workloads.sequences.ctranslate2 import convert_public, write_transformer
from framework.workloads.sequences.inference import public_model, trained_model
from framework.workloads.sequences.scripts import script

_log = logging.getLogger(__name__)

SCRIPT = "use_model.py"
_TOLERANCE = {"float32": 1e-2, "int8": 0.2}  # of a pair's log-probability
_PAIRS = [("a b c", "c b a"), ("A dog runs in the park.", "Ein Hund rennt im Park."), ("1+2", "3")]


def check_exportable(settings: ExportSettings, weights: PortableWeights | None) -> None:
    architecture, chosen = weights and weights.architecture, f"format={settings.format}"
    if not isinstance(architecture, TransformerArchitecture) or architecture.modality != "text":
        raise UserError(
            f"{chosen} is for models from text to text, and {title_of(settings)} is none.\n"
            "Give such a run of recipes.seq2seq. A network for images takes format=onnx."
        )
    model = architecture.model
    if settings.format == "huggingface" and not architecture.public:
        raise UserError(f"{chosen} is for a fine-tuned public model.\nUse format=ctranslate2.")
    if not (architecture.public or model.is_shipped):
        raise UserError(f"{chosen} cannot hold {model._target_}, a network of your own.")
    if settings.format == "ctranslate2" and importlib.util.find_spec("ctranslate2") is None:
        raise UserError(f"{chosen} needs ctranslate2.\n" + install_hint("export"))


def write(settings: ExportSettings, weights: PortableWeights, folder: Path) -> None:
    architecture = weights.architecture
    assert isinstance(architecture, TransformerArchitecture)
    hardware = replace(settings.hardware, name="cpu")
    model = trained_model(weights, "lightning", hardware, "float32")
    codec, quantization = model.codec, "int8" if settings.precision == "int8" else "float32"
    search = SearchSettings(prefix=codec.prefix, max_input_size=512)
    expected = np.array([*log_probabilities(model, search, _PAIRS, "")])
    check_finite(title_of(settings), "some sentences", expected)
    folder.mkdir()
    if settings.format == "huggingface":
        _write_public(weights, codec, folder)
        assert isinstance(codec.vocabulary, PublicVocabulary)
        copy = public_model(str(folder), codec.vocabulary.options, hardware, "float32")
        found = [*log_probabilities(copy, search, _PAIRS, "")]
    else:
        if architecture.public:
            _convert_public(weights, codec, quantization, folder)
        else:
            write_transformer(weights.arrays, architecture.model, codec, quantization, folder)
            for name, content in codec.vocabulary.files().items():
                (folder / name).write_bytes(content)
        found = _scores_in_ctranslate2(folder, codec)
    difference = float(np.abs(found - expected).max() / max(1, np.abs(expected).max()))
    if not difference <= _TOLERANCE[quantization]:
        raise RunError(
            f"The export's log-probabilities differ from the source's by {difference:.2g} of the "
            "largest, so it was not kept.\nTry another format or precision."
        )
    _log.info("Read back and run, its log-probabilities differ by %.1g of the largest.", difference)
    (folder / SCRIPT).write_text(code := script(settings.format, codec), "utf-8")
    _log.info("This code, %s in the folder, uses it without Tandem:\n\n%s", SCRIPT, code)


def _write_public(weights: PortableWeights, codec: Codec, folder: Path) -> None:
    assert isinstance(codec.vocabulary, PublicVocabulary)
    build_trained(weights, "lightning", "float32").save_pretrained(folder)
    codec.vocabulary.tokenizer.save_pretrained(folder)


def _convert_public(
    weights: PortableWeights, codec: Codec, quantization: str, folder: Path
) -> None:
    assert isinstance(codec.vocabulary, PublicVocabulary)
    with tempfile.TemporaryDirectory(dir=folder.parent) as plain:
        _write_public(weights, codec, Path(plain))
        try:
            convert_public(plain, quantization, folder)
        except (ValueError, NotImplementedError) as error:
            cause = str(error).partition("\n")[0]
            raise UserError(
                f"CTranslate2 cannot hold this model: {cause}\nUse format=huggingface."
            ) from error
    codec.vocabulary.tokenizer.save_pretrained(folder)


def _scores_in_ctranslate2(folder: Path, codec: Codec) -> list[float]:
    import ctranslate2

    names = codec.vocabulary.names()
    ends = None if isinstance(codec.vocabulary, PublicVocabulary) else -1  # it adds ours itself
    sources = [[names[x] for x in codec.source(source)[:ends]] for source, _ in _PAIRS]
    targets = [[names[x] for x in codec.tokens(target)[:-1]] for _, target in _PAIRS]
    results: Any = ctranslate2.Translator(str(folder)).score_batch(sources, targets)
    return [sum(result.log_probs) for result in results]
