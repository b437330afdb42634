"""Intervals and paired tests against sacreBLEU's command line; exports; and mixed corpora."""

import re
import runpy
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from ctranslate2.specs.common_spec import LinearSpec

import framework
from framework.commands.decode.command import decode
from framework.commands.export import export
from framework.commands.report import report
from framework.errors import UserError
from framework.workloads.sequences.ctranslate2 import _quantize
from tests.launching import result

pytestmark = pytest.mark.slow

SHORT = ("hardware=cpu", "dataset.length=6", "dataset.examples=2000", "eval_every=0")
FEW = ("dataset.eval_split='validation[:60]'", "optimizer.warmup_steps=10", "batch_size=512")


def train(folder, *overrides):
    return framework.run(framework.compose("seq2seq", [*overrides, f"run_dir={folder}"])).folder


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return train(tmp_path_factory.mktemp("reverser"), *SHORT, *FEW, "steps=60")


def test_intervals_and_p_values_are_sacrebleus(run, tmp_path):
    for name, more in (("early", ["checkpoint=40"]), ("late", [])):
        given = [f"run={run}", f"run_dir={tmp_path}/decodes/{name}", "decode.log_results=false"]
        decode(framework.compose("decode", [*given, *more]))
    systems = [str(next(tmp_path.glob(f"decodes/{x}/*.decodes"))) for x in ("early", "late")]
    targets = next(tmp_path.glob("decodes/late/*.targets"))
    command = [sys.executable, "-m", "sacrebleu", targets, "-i", *systems, "-m", "bleu", "chrf"]
    command += ["--paired-bs", "--format", "text", "--width", "4", "--quiet"]
    printed = subprocess.check_output(command, encoding="utf-8")
    scores = re.findall(r"([\d.]+) \(([\d.]+) ± ([\d.]+)\)", printed)[2:]
    theirs = zip(np.array(scores, float), re.findall(r"\(p = ([\d.]+)\)", printed), strict=True)

    given = [f"runs={tmp_path}/decodes", "baseline=early", f"run_dir={tmp_path}/report"]
    table = (report(framework.compose("report", given)) / "systems.md").read_text()
    (row,) = (line for line in table.splitlines() if line.startswith("| late"))
    metrics, cells = result(tmp_path / "decodes/late")["metrics"], []
    for key, ((score, mean, ci), p) in zip(("eval/bleu", "eval/chrf"), theirs, strict=True):
        bounds = [metrics[f"{key}_low"], metrics[f"{key}_high"]]
        assert bounds == pytest.approx([mean - ci, mean + ci], abs=1e-4)
        cells += [f"{score:.1f} ({mean:.1f} ± {ci:.1f})", p]
    assert [cell.strip() for cell in row.split("|")[2:-1]] == cells


@pytest.mark.parametrize("vocabulary", ["symbols", "bytes", "sentencepiece"])
def test_ctranslate2_gives_the_same_greedy_lines(run, tmp_path, vocabulary):
    if vocabulary != "symbols":
        words = (f"dataset.vocabulary={vocabulary}", "dataset.vocab_size=330")
        run = train(tmp_path / "run", *SHORT, *FEW, *words, "steps=40")
    lines = ["a b c", "", "t a n d e m", "z y"]
    (tmp_path / "in.txt").write_text("\n".join(lines) + "\n")
    given = [f"run={run}", f"input={tmp_path}/in.txt", f"output={tmp_path}/out.txt", "average=2"]
    ours = decode(framework.compose("decode", [*given, "decode.beam_size=1"])).read_text()
    given = [f"run={run}", "format=ctranslate2", f"output={tmp_path}/export", "average=2"]
    small = (export(framework.compose("export", [*given, "precision=int8"])) / "model.bin").stat()
    folder = export(framework.compose("export", given))
    assert small.st_size < (folder / "model.bin").stat().st_size
    assert runpy.run_path(str(folder / "use_model.py"))["translate"](lines, 1) == ours.splitlines()
    (folder / "notes.txt").touch()
    with pytest.raises(UserError, match="not an earlier export's"):
        export(framework.compose("export", given))


def test_int8_weights_leave_room_for_a_sum_of_two_products_in_16_bits():
    layer, weight = LinearSpec(), np.random.default_rng(0).normal(size=(5, 40)).astype("f")
    layer.weight = weight
    _quantize(layer, "int8")
    assert layer.weight.dtype == np.int8 and 2 * 255 * int(np.abs(layer.weight).max()) < 2**15
    error = np.abs(layer.weight / layer.weight_scale[:, None] - weight).max(1)
    assert (error <= np.abs(weight).max(1) / 126).all()


def test_corpora_are_mixed_by_weight_and_scored_apart(tmp_path):
    def write(name, split, numbers):
        (tmp_path / name).mkdir(exist_ok=True)
        rows = "".join(f"in w{n}\t{name} w{n}\n" for n in numbers)
        (tmp_path / name / f"{split}.tsv").write_text("source\ttarget\n" + rows)

    write("own", "train", range(10))
    write("own", "validation", range(10, 14))
    write("wide", "train", range(10, 104))  # the first four are scored in `own`
    write("wide", "validation", [0, 200, 201])  # and `own` trains on the first
    given = [
        *("dataset=parallel", f"dataset.path={tmp_path}/own", "dataset.vocabulary=symbols"),
        *(f"+dataset.mix.wide.path={tmp_path}/wide", "+dataset.mix.wide.weight=3"),
        *("+dataset.mix.wide.tag=tag", "model=transformer_micro", "hardware=cpu", "epochs=3"),
        *("batch_size=40", "task.buckets=1", "task.extra_length=1"),
    ]
    run = train(tmp_path / "run", *given)
    names, seen = (run / "vocabulary.txt").read_text().split(), Counter()
    for batch in framework.batches(framework.compose("seq2seq", given)):
        seen.update(" ".join(names[x] for x in row if x > 1) for row in np.array(batch["inputs"]))
    expected = {f"in w{n}": 3 for n in range(10)} | {f"tag in w{n}": 1 for n in range(14, 104)}
    assert seen == expected
    metrics = result(run)["metrics"]
    assert (metrics["eval/count"], metrics["eval/wide/count"]) == (4, 2)
    again = decode(framework.compose("decode", [f"run={run}", f"run_dir={tmp_path}/decoded"]))
    assert result(again)["metrics"]["eval/count"] == 4
    write("later", "test", [50, 51, 52, 300])
    (test := tmp_path / "later/test.tsv").write_text(test.read_text().replace("later", "wide"))
    given = [f"run={run}", f"dataset.path={test.parent}", f"run_dir={tmp_path}/other"]
    assert result(decode(framework.compose("decode", given)))["metrics"]["eval/count"] == 1


def test_nothing_that_is_scored_is_mixed_in_backwards_and_scores_name_their_pairs(tmp_path):
    (path := tmp_path / "pairs.tsv").write_text(
        "en\tde\n" + "".join(f"e{n}\td{n}\n" for n in range(40))
    )
    given = ["dataset=parallel", f"dataset.path={path}", "dataset.source=en", "dataset.target=de"]
    given += ["+dataset.mix.back.source=de", "+dataset.mix.back.target=en", "steps=1"]
    run = train(tmp_path / "run", *given, "dataset.vocabulary=symbols", "task.extra_length=1")
    assert len((run / "vocabulary.txt").read_text().split()) == 3 + 2 * 36
    scored = [f"run={run}", "decode.score=true", f"run_dir={tmp_path}/scored"]
    (file,) = decode(framework.compose("decode", scored)).glob("*.scores")
    rows = [line.split("\t") for line in file.read_text().splitlines()]
    assert len(rows) == 4 and all(float(x) < 0 and a[1:] == b[1:] for x, a, b in rows)
    assert {a for _, a, _ in rows}.isdisjoint((run / "vocabulary.txt").read_text().split())


def test_a_run_from_trained_weights_states_their_vocabulary(run):
    settings = framework.compose("seq2seq", ["dataset=multi30k", f"init_from={run}"])
    size = len((run / "vocabulary.txt").read_text().split())
    assert (settings.dataset.vocabulary, settings.dataset.vocab_size) == ("symbols", size)
