"""Decoding the evaluation splits of problems: aligned files, a log and the scores."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from framework.commands.decode import writers
from framework.commands.decode.settings import DecodeCommandSettings, DecodeSettings
from framework.data.fingerprints import fingerprint_of
from framework.data.pixels.reading import PLAIN, PixelReading
from framework.data.text.problem import Corpus
from framework.decoding.decoder import Answer, Decoder
from framework.decoding.search import Model
from framework.errors import UserError
from framework.evaluation.summary import summary_text
from framework.evaluation.text import TextScores, bleu_tokenizer, score_text
from framework.files import write_json
from framework.runs.identity import safe_filename
from framework.runs.outputs import Outputs
from framework.workloads.sequences.inference import unseen_text

logger = logging.getLogger(__name__)


class ModelHandle(NamedTuple):
    """What is known of the model before an engine is imported."""

    title: str  # in the names of files
    modality: str
    identity: str
    load: Callable[[], Model]
    origin: str  # of the weights, for the user
    step: int | None = None  # of a run's weights
    reading: PixelReading = PLAIN  # of the image files that it is given


def decode_datasets(
    settings: DecodeCommandSettings, handle: ModelHandle, make_folder: Callable[[], Path]
) -> Path:
    options, problems = settings.decode, settings.problems
    if options.save_images and handle.modality != "image":
        raise UserError("decode.save_images needs a model that takes images.\nLeave it out.")
    splits = {
        name: unseen_text(settings, dataset, handle.modality) for name, dataset in problems.items()
    }
    folder = make_folder()
    prefix = options.to_file or str(folder / "decode")
    paths = {
        x: writers.decodes_path(prefix, handle.title, safe_filename(x), options) for x in splits
    }
    if len(set(paths.values())) < len(paths):
        raise UserError(
            f"Several of decode.problems would be written to {next(iter(paths.values()))}.\n"
            "Give only the start of the files' names as decode.to_file."
        )
    outputs = Outputs(settings, "decoded dataset", named=bool(options.to_file))
    for path in paths.values():
        for file in writers.dataset_files(path).values():
            outputs.check(file)
    result = folder / f"result{writers.shard_suffix(options)}.json"
    result.unlink(missing_ok=True)  # an earlier one must not vouch for this decode
    model, records = handle.load(), dict[str, Any]()
    logger.info("Weights: %s", handle.origin)
    for name, unseen in splits.items():
        split, corpus = unseen.data.eval_name, unseen.data.eval[""]
        rows = share_of(len(corpus), options)
        texts = _decode(model, options, corpus, rows, name, paths[name], outputs)
        scored = np.intersect1d(rows, unseen.kept[""]).astype(int)  # every line is decoded
        scores = TextScores({"eval/count": len(scored)}, {})
        if handle.modality != "none":
            kept = [texts[row - rows.start] for row in scored]
            tokenizer = bleu_tokenizer(corpus.take(unseen.kept[""]).targets)  # alike in all shards
            scores = score_text(kept, corpus.take(scored).targets, tokenizer, intervals=True)
        logger.info("Decoded %s example(s) of %s, %s.", f"{len(rows):,}", name, split)
        logger.info("%s", summary_text(*scores))
        logger.info("Outputs: %s", paths[name])
        details = unseen.details() | {"left_out": len(rows) - len(scored)}
        records[name] = details | {"decodes": str(paths[name].absolute())} | scores._asdict()
        if handle.modality != "none" and not options.identity_output:  # for recipes.report
            records[name] |= {
                "jsonl": str(writers.dataset_files(paths[name])["jsonl"].absolute()),
                "outputs": fingerprint_of(texts),
                "left_out_rows": (np.setdiff1d(rows, scored) - rows.start).tolist(),
            }
    metrics = {
        key if len(records) == 1 else key.replace("/", f"/{name}/"): value
        for name, record in records.items()
        for key, value in record["metrics"].items()
    }
    summary = {"format": 1, "status": "finished", "metrics": metrics, "problems": records}
    write_json(result, summary | {"step": handle.step})
    return folder


def share_of(size: int, options: DecodeSettings) -> range:
    """Return this shard's rows. Shards are consecutive, so their files can be concatenated."""
    start, stop = (size * (options.shard_id + end) // options.shards for end in (0, 1))
    return range(start, stop)[: options.num_samples if options.num_samples >= 0 else None]


def _decode(
    model: Model,
    options: DecodeSettings,
    corpus: Corpus,
    rows: range,
    name: str,
    path: Path,
    outputs: Outputs,
) -> list[str]:
    """Write one problem's files, and return the best output for each row."""
    best = []
    answers = Decoder(model, options).answers(corpus.take(rows).inputs, name, rows.start)
    with ExitStack() as stack:
        writer = writers.DatasetWriter(path, options, outputs, stack)
        for index, answer in zip(rows, answers, strict=True):
            source, target = corpus.inputs[index], corpus.targets[index]
            if model.codec.modality == "image":
                picture = path.with_name(f"{safe_filename(name)}_prediction_{index}.jpg")
                source = _saved(source, picture, outputs) if options.save_images else ""
            elif options.identity_output:
                source = writers.spaced([] if answer.source is None else answer.source.tolist())
            if options.identity_output:
                target = writers.spaced(model.codec.tokens(target).tolist())
            writer.write(index, source, target, answer)
            if options.log_results is not False:
                _log(source, target, answer, options)
            best.append(answer.outputs[0].text)
    return best


def _saved(pixels: Any, path: Path, outputs: Outputs) -> str:
    with outputs.writing(path) as partial:
        Image.fromarray(pixels).save(partial, "JPEG", quality=95)
    return path.name


def _log(source: str, target: str, answer: Answer, options: DecodeSettings) -> None:
    lines = [f"Input:  {writers.one_line(source)}"] if source else []
    lines += [f"Output: {writers.shown(output, options)}" for output in answer.outputs]
    logger.info("%s\nTarget: %s\n", "\n".join(lines), writers.one_line(target))
