"""Fine-tuning, decoding and exporting public encoder-decoders, against transformers itself."""

import runpy
import shutil
import signal
import sys

import numpy as np
import pytest
import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

import framework
from framework.commands.decode.command import decode
from framework.commands.export import export
from framework.data.text.public import PublicVocabulary
from framework.errors import UserError
from tests.launching import assert_same_bits, series, weights
from tests.launching import run as launch
from tests.public_text import FAMILIES, LANGUAGES, save_model, save_own_tokenizer
from tests.recipes import many_runs

pytestmark = pytest.mark.slow

PAIRS = [("a b c d", "d c"), ("e", "f g h i j"), ("k l m", "m l k"), ("n o", "o")]
SOURCES = [source for source, _ in PAIRS]


def chosen(model, corpus):
    return [
        *("model=huggingface", f"model.name={model}", "dataset=parallel", f"dataset.path={corpus}"),
        *("hardware=cpu", "log_every=1", "task.buckets=1", "task.extra_length=4"),
        *("dataset.eval_split=train", "dataset.allow_overlap=true", "task.prefix='x y '"),
    ]


def train(folder, *overrides):
    return framework.run(framework.compose("seq2seq", [*overrides, f"run_dir={folder}"])).folder


def decoded(folder, lines, *overrides):
    (folder / "in.txt").write_text("\n".join(lines) + "\n")
    files = [f"input={folder}/in.txt", f"output={folder}/out.txt", "hardware=cpu"]
    return decode(framework.compose("decode", [*files, *overrides])).read_text().splitlines()


@pytest.fixture
def corpus(tmp_path):
    path = tmp_path / "pairs.tsv"
    path.write_text("source\ttarget\n" + "".join(f"{a}\t{b}\n" for a, b in PAIRS))
    return path


@pytest.mark.parametrize("family", FAMILIES)
def test_the_loss_the_scores_and_the_search_are_transformers(family, corpus, tmp_path):
    name = save_model(family, tmp_path / family)
    model = AutoModelForSeq2SeqLM.from_pretrained(name).eval()
    tokenizer, losses, counts, lines = AutoTokenizer.from_pretrained(name), [], [], []
    for source, target in PAIRS:
        batch = tokenizer([f"x y {source}"], text_target=[target], return_tensors="pt")
        with torch.no_grad():
            losses.append(model(**batch).loss.item())
        counts.append(batch["labels"].shape[1])
        most = batch["input_ids"].shape[1] + 4 + (FAMILIES[family][-1] is not None)
        ids = model.generate(batch["input_ids"], max_new_tokens=most)
        lines.append(tokenizer.decode(ids[0], skip_special_tokens=True).strip())

    plain = ("model.dropout=0", "model.attention_dropout=0", "task.label_smoothing=0")
    run = train(tmp_path / "run", *chosen(name, corpus), *plain, "steps=1", "optimizer.lr=0")
    assert series(run)[1] == pytest.approx(np.average(losses, weights=counts), abs=1e-5)
    shutil.rmtree(name)  # a run needs its model's files no more
    greedy = ("decode.beam_size=1", "decode.extra_length=4")
    assert decoded(tmp_path, SOURCES, f"run={run}", *greedy) == lines
    scores = decoded(tmp_path, map("\t".join, PAIRS), f"run={run}", "decode.score=true")
    assert [*map(float, scores)] == pytest.approx(-np.multiply(losses, counts), abs=2e-4)


@pytest.mark.parametrize("more", [(), ("model.lora_rank=2",)], ids=["whole", "lora"])
def test_a_pause_changes_no_bit_and_exports_give_the_same_lines(more, corpus, tmp_path):
    name = save_model("t5", tmp_path / "t5")
    given = (*chosen(name, corpus), *more, "steps=40", "optimizer.lr=0.02")
    run = train(tmp_path / "whole", *given)
    train(tmp_path / "paused", *given, "stop_after=13")
    resumed = weights(train(tmp_path / "paused", *given))
    assert all(np.array_equal(x, resumed[key]) for key, x in weights(run).items())
    assert series(run)[40] < 0.8 * series(run)[1]
    published = AutoModelForSeq2SeqLM.from_pretrained(name).shared.weight.detach().numpy()
    (embedding,) = (x for x in resumed.values() if x.shape == published.shape)
    assert np.array_equal(embedding, published) == bool(more)

    lines = decoded(tmp_path, SOURCES, f"run={run}", "decode.beam_size=1")
    for kind in ("huggingface", "ctranslate2"):
        given = [f"run={run}", f"format={kind}", f"output={tmp_path / kind}"]
        folder = export(framework.compose("export", given))
        assert runpy.run_path(str(folder / "use_model.py"))["translate"](SOURCES, 1) == lines


@pytest.mark.parametrize("kind", LANGUAGES)
def test_a_multilingual_models_own_tokeniser_gives_the_language(kind, tmp_path):
    name = save_own_tokenizer(kind, tmp_path / kind)
    source, target = LANGUAGES[kind]
    tokenizer = AutoTokenizer.from_pretrained(name, src_lang=source, tgt_lang=target)
    model, code = AutoModelForSeq2SeqLM.from_pretrained(name).eval(), tokenizer.get_vocab()[target]
    first = {"decoder_start_token_id" if kind == "mbart" else "forced_bos_token_id": code}
    lines, totals = [], []
    for text, answer in PAIRS:
        batch = tokenizer([text], text_target=[answer], return_tensors="pt")
        log_probs = model(**batch).logits[0].detach().log_softmax(1)
        chosen_ones = log_probs.gather(1, batch["labels"].T)[:, 0]
        totals.append(chosen_ones[: -1 if kind == "mbart" else None].sum().item())
        most = batch["input_ids"].shape[1] + 4 + (kind != "mbart")
        ids = model.generate(batch["input_ids"], max_new_tokens=most, **first)
        lines.append(tokenizer.decode(ids[0], skip_special_tokens=True).strip())
    given = ["model=huggingface", f"model.name={name}", "decode.extra_length=4"]
    with pytest.raises(UserError, match="tgt_lang"):
        decoded(tmp_path, SOURCES, *given)
    given += [f"+model.options.src_lang={source}", f"+model.options.tgt_lang={target}"]
    assert decoded(tmp_path, SOURCES, *given, "decode.beam_size=1") == lines
    scores = decoded(tmp_path, map("\t".join, PAIRS), *given, "decode.score=true")
    assert [*map(float, scores)] == pytest.approx(totals, abs=2e-4)


@pytest.mark.exhaustive
def test_sigkill_changes_no_bit_and_two_devices_only_the_rounding(corpus, tmp_path):
    command = ["seq2seq", *chosen(save_model("bart", tmp_path / "bart"), corpus), "steps=12"]
    command += ["batch_size=21", "checkpoint_every=5", "optimizer.lr=0.01"]
    killer = (sys.executable, "-m", "tests.recipes.killed", "10")
    options = {"cwd": tmp_path, "warm": "lightning"}
    launch(*command, "run_dir=killed", command=killer, status=-signal.SIGKILL, **options)
    exact = [*command, "model.dropout=0", "precision=float64", "optimizer.eps=1e-3"]
    runs = [[*command, "run_dir=killed"], [*command, "run_dir=unbroken"], [*exact, "run_dir=one"]]
    launch(command=many_runs.command(runs), **options)
    assert_same_bits(tmp_path / "killed", tmp_path / "unbroken")
    two = (sys.executable, "-m", "recipes.seq2seq")
    launch(*exact[1:], "hardware.devices=2", "run_dir=two", command=two, cwd=tmp_path)
    for key, x in weights(tmp_path / "one").items():
        np.testing.assert_allclose(weights(tmp_path / "two")[key], x, atol=1e-10, err_msg=key)


def test_a_tokeniser_is_the_same_however_it_was_loaded(tmp_path):
    words = PublicVocabulary.published(str(save_model("t5", tmp_path / "t5")), {})
    again = PublicVocabulary.published(str(tmp_path / "t5"), {})
    again.tokenizer.init_kwargs["local_files_only"] = "otherwise"
    assert again.stored() != words.stored() and again.fingerprint() == words.fingerprint()


def test_trained_weights_get_a_short_gentle_schedule_unless_one_is_given():
    def composed(*more):
        given = ["model=huggingface", "model.name=google-t5/t5-small", "dataset=multi30k", *more]
        settings = framework.compose("seq2seq", given)
        return settings.optimizer.lr, settings.epochs, settings.optimizer.warmup_steps

    assert composed("steps=260") == (5e-4, 3, 13)
    assert composed("model.name=models/t5-small/")[0] == 10 * composed("model.name=mbart50")[0]
    assert composed("optimizer.lr=0.1", "epochs=7", "optimizer.warmup_steps=9") == (0.1, 7, 9)
    with pytest.raises(UserError, match="lightning for model=huggingface"):
        composed("engine=tensorflow")
