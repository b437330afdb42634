"""Beam search with a trained run, in Tandem and in its export to CTranslate2."""

import itertools
import runpy
from collections.abc import Iterator
from pathlib import Path

import framework
from framework.commands.export import export
from framework.config.schema import HardwareSettings
from framework.config.search import SearchSettings
from framework.decoding.decoder import Decoder
from framework.runs.weights import read_weights
from framework.workloads.sequences.inference import trained_model


def exported(run: Path, folder: Path) -> Path:
    given = [f"run='{run}'", f"output='{folder}'", "format=ctranslate2"]
    return export(framework.compose("export", given))


def ours(run: Path, lines: list[str]) -> Iterator[list[str]]:
    model = trained_model(read_weights(run), "lightning", HardwareSettings("cpu", devices=1))
    for _ in itertools.count():
        yield [x.outputs[0].text for x in Decoder(model, SearchSettings()).answers(lines, "")]


def ctranslate2(folder: Path, lines: list[str]) -> Iterator[list[str]]:
    translate = runpy.run_path(str(folder / "use_model.py"))["translate"]
    for _ in itertools.count():
        yield translate(lines)
