"""`recipes.decode`: a model's outputs for datasets, a file, standard input or a prompt."""

import io
import logging
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import asdict, replace
from itertools import count, islice, tee
from pathlib import Path
from typing import Any

from tqdm import tqdm

from framework.architectures.transformer import TransformerArchitecture
from framework.commands.decode.datasets import ModelHandle, decode_datasets
from framework.commands.decode.pairs import pairs_of, score_datasets
from framework.commands.decode.settings import DecodeCommandSettings, DecodeSettings
from framework.commands.decode.writers import answer_line, decodes_path, one_line, shown, text_file
from framework.config.values import require
from framework.data.text.lines import decoded_lines, read_lines
from framework.data.text.strips import read_strip
from framework.decoding.decoder import Decoder
from framework.decoding.scoring import log_probabilities
from framework.decoding.search import Model
from framework.errors import UserError
from framework.runs.identity import safe_filename
from framework.runs.locations import saved_config
from framework.runs.outputs import Outputs, output_folder
from framework.workloads.inference.source import digest_of, title_of, trusted_weights
from framework.workloads.sequences.inference import averaged, checked, public_model, trained_model

logger = logging.getLogger(__name__)


def decode(settings: DecodeCommandSettings) -> Path | None:
    handle = _handle(settings)
    if settings.decode.prefix and handle.modality == "image":
        raise UserError("decode.prefix is text, and this model takes images.\nLeave it out.")
    if settings.input is not None:
        return _decode_lines(settings, handle)
    if settings.decode.score:
        return score_datasets(settings, handle, _folder(settings, handle))
    return decode_datasets(settings, handle, lambda: _folder(settings, handle))


def _handle(settings: DecodeCommandSettings) -> ModelHandle:
    precision = settings.chosen_precision()
    if settings.model is not None:
        name, options = settings.model.name, settings.model.options or {}

        def public() -> Model:
            return checked(public_model(name, options, settings.hardware, precision), name)

        identity = f"{name}{options or ''}"
        return ModelHandle(f"huggingface.{safe_filename(name)}", "text", identity, public, name)
    weights = trusted_weights(settings, quiet=True)  # standard output may be for answers alone
    assert weights and settings.run
    architecture = weights.architecture
    if not isinstance(architecture, TransformerArchitecture):
        raise UserError(
            f"run={settings.run} holds a network for images, not a Transformer.\n"
            "Give a run of recipes.seq2seq, or use recipes.predict."
        )
    digest = digest_of(weights)
    if architecture.public:
        wanted = "lightning for a public model"
        require(settings.engine == "lightning", "engine", settings.engine, wanted)
    weights = averaged(weights, settings.run, settings.average)

    def trained() -> Model:
        model = trained_model(weights, settings.engine, settings.hardware, precision)
        return checked(model, title_of(settings))

    title = f"transformer.{safe_filename(architecture.model.name)}"
    stored = weights.origin, weights.step, weights.reading()
    return ModelHandle(title, architecture.modality, digest, trained, *stored)


def _folder(settings: DecodeCommandSettings, handle: ModelHandle) -> Path:
    """Make the output folder, which all shards of one decode share."""
    options = asdict(replace(settings.decode, shard_id=0, log_results=None, batch_size=0, window=0))
    problems = {name: asdict(dataset) for name, dataset in settings.problems.items()}
    source = settings.input and str(Path(settings.input).expanduser().resolve())
    how = [settings.engine, settings.precision, settings.average, options]
    name = Path(source).name if source else "_".join(problems)
    return output_folder(settings, name, [handle.identity, how, problems, source])


def _decode_lines(settings: DecodeCommandSettings, handle: ModelHandle) -> Path | None:
    options, source = settings.decode, Path(str(settings.input)).expanduser()
    piped = settings.input == "-"
    name = "Standard input" if piped else str(source)
    if not piped and (source.is_dir() or not os.access(source, os.R_OK)):
        raise UserError(f"input={source} is not a readable file.\nGive a file of lines, or -.")
    output = _output(settings, handle, source)
    printed = str(output) == "-"

    with ExitStack() as stack:
        named = bool(settings.output or options.to_file)
        file = stack.enter_context(text_file(output, Outputs(settings, "decoded lines", named)))
        model = handle.load()
        if printed:
            print(f"Weights: {handle.origin}", file=sys.stderr)

        def item_of(line: str, index: int) -> Any:
            if handle.modality != "image" or not line.strip():
                return line
            where = f"{name}, line {index + 1}"
            return read_strip(line.strip(), model.codec.patch[0], handle.reading, where)

        encoding = settings.dataset.encoding
        if piped and printed and sys.stdin.isatty() and not options.score:
            interactive_decode(model, options, item_of, encoding)
            return None
        lines: Iterator[str] = (
            decoded_lines(sys.stdin.buffer, name, encoding)
            if piped
            else read_lines(source, encoding)
        )
        lines, again = tee(islice(lines, options.num_samples if options.num_samples >= 0 else None))
        if options.score:
            pairs = pairs_of(lines, name, handle.modality, item_of)
            texts = (f"{score:.4f}" for score in log_probabilities(model, options, pairs, name))
        else:
            items = (item_of(line, index) for index, line in enumerate(lines))
            texts = (answer_line(x, options) for x in Decoder(model, options).answers(items, name))
        count = 0
        quiet = printed or options.log_results or not sys.stderr.isatty()
        bar = tqdm(texts, unit=" lines", leave=False, disable=quiet)
        for text, line in zip(bar, again, strict=True):
            count += 1
            if options.log_results:
                print(f"Input:  {one_line(line)}\nOutput: {text}", file=sys.stderr)
            try:
                print(text, file=file, flush=printed)
            except BrokenPipeError:  # as with `| head`: the reader has all that it wants
                os.dup2(os.open(os.devnull, os.O_WRONLY), file.fileno())
                return None
    if printed:
        return None
    did = "Scored" if options.score else "Decoded"
    logger.info("Weights: %s\n%s %s line(s).", handle.origin, did, f"{count:,}")
    return output.absolute()


def _output(settings: DecodeCommandSettings, handle: ModelHandle, source: Path) -> Path:
    if given := settings.output or settings.decode.to_file:
        return Path("-" if given == "/dev/stdout" else given).expanduser()
    if settings.input == "-":
        return Path("-")
    dataset = saved_config(settings.run).get("dataset") or {}
    problem = safe_filename(str(dataset.get("name", "text")))
    prefix = str(_folder(settings, handle) / source.name)
    if settings.decode.score:
        return Path(f"{prefix}.{handle.title}.scores")
    return decodes_path(prefix, handle.title, problem, settings.decode)


_HELP = "Type a line to decode. ns=N shows N outputs, dl=N sets the extra length, and q quits."


def interactive_decode(
    model: Model,
    settings: DecodeSettings,
    item_of: Callable[[str, int], Any],
    encoding: str | None = None,
) -> None:
    """Decode typed lines. `item_of` turns a line and its index into the model's input."""
    print(_HELP, file=sys.stderr)
    for index in count():
        print("> ", end="", file=sys.stderr, flush=True)
        raw = sys.stdin.buffer.readline()
        try:
            line = next(decoded_lines(io.BytesIO(raw), "Input", encoding), "").strip()
            if not raw or line == "q":
                return
            if command := re.fullmatch(r"(ns|dl)=(\d{1,9})", line):
                settings = _changed(settings, command[1], int(command[2]))
                continue
            (answer,) = Decoder(model, settings).answers([item_of(line, index)], "Input", index)
        except UserError as error:  # a slip must not cost the loaded model
            print(f"Error: {error}", file=sys.stderr)
            continue
        scored = replace(settings, write_beam_scores=True) if settings.return_beams else settings
        for output in answer.outputs:
            print(shown(output, scored), flush=True)


def _changed(settings: DecodeSettings, key: str, value: int) -> DecodeSettings:
    if key == "dl":
        settings = replace(settings, extra_length=value)
    else:
        settings = replace(settings, beam_size=value, return_beams=value > 1)
    settings.check()
    return settings
