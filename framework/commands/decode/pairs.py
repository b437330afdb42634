"""`decode.score=true`: a log-probability for each given pair."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from framework.commands.decode.datasets import ModelHandle, share_of
from framework.commands.decode.settings import DecodeCommandSettings
from framework.commands.decode.writers import one_line, shard_suffix, text_file
from framework.decoding.scoring import log_probabilities
from framework.errors import UserError
from framework.runs.identity import safe_filename
from framework.runs.outputs import Outputs
from framework.workloads.sequences.inference import unseen_text

_log = logging.getLogger(__name__)


def pairs_of(
    lines: Iterable[str], name: str, modality: str, item_of: Callable[[str, int], Any]
) -> Iterator[tuple[Any, str]]:
    for index, line in enumerate(lines):
        cells = ["", line] if modality == "none" else line.split("\t")
        if len(cells) != 2:
            raise UserError(
                f"{name}, line {index + 1} has {len(cells) - 1} tabs.\nWith decode.score, each "
                "line is an input, a tab and a target. For other layouts, use dataset=parallel."
            )
        yield item_of(cells[0].strip(), index), cells[1].strip()


def score_datasets(settings: DecodeCommandSettings, handle: ModelHandle, folder: Path) -> Path:
    options, model = settings.decode, handle.load()
    outputs = Outputs(settings, "scored pairs", named=bool(options.to_file))
    for name, dataset in settings.problems.items():
        whole = replace(dataset, allow_overlap=True)  # to filter a corpus, all of it is scored
        corpus = unseen_text(settings, whole, handle.modality).data.eval[""]
        corpus = corpus.take(share_of(len(corpus), options))
        prefix = f"{options.to_file or folder / 'decode'}{shard_suffix(options)}"
        path = Path(f"{prefix}.{handle.title}.{safe_filename(name)}.scores").expanduser()
        with text_file(path, outputs) as file:
            pairs = list(zip(corpus.inputs, corpus.targets, strict=True))
            scores = log_probabilities(model, options, pairs, name)
            for score, pair in zip(scores, pairs, strict=True):  # a split is not its file's lines
                texts = (one_line(x) for x in pair if isinstance(x, str))
                file.write("\t".join([f"{score:.4f}", *texts]) + "\n")
        _log.info("Scored %s pair(s) of %s: %s", f"{len(corpus):,}", name, path)
    return folder
