"""`recipes.decode`, on small runs that are trained here."""

import io
import itertools
import json
import random
import sys

import numpy as np
import pytest
import sacrebleu
from PIL import Image
from safetensors.numpy import load_file

import framework
from framework.commands.decode.command import decode
from framework.commands.decode.settings import DecodeSettings
from framework.commands.decode.writers import shown
from framework.config.schema import HardwareSettings
from framework.decoding.decoder import Decoder, Output
from framework.runs.weights import read_weights, save_weights
from framework.training.job import prepare
from framework.workloads.sequences.inference import average_checkpoints, evaluate, trained_model
from tests.commands.cases import call
from tests.launching import run

pytestmark = pytest.mark.slow

STEM = "transformer.transformer_micro.{}.beam4.alpha0.6"
_random = random.Random(0)
LINES = [" ".join(_random.choices("abcdefgh", k=_random.randint(1, 7))) for _ in range(70)]


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def decoded(trained, *overrides):
    settings = [f"run={trained.folder}", "hardware=cpu", "decode.extra_length=3", *overrides]
    return decode(framework.compose("decode", settings))


def lines_of(path):
    return path.read_bytes().decode().split("\n")[:-1]


def files_of(folder, problem="reverse"):
    kinds = ("inputs", "targets", "decodes", "jsonl")
    return [lines_of(folder / f"decode.{STEM.format(problem)}.{kind}") for kind in kinds]


@pytest.fixture
def answers(reverser, tmp_path):
    def for_file(text, *overrides, trained=reverser):
        (tmp_path / "in.txt").write_bytes(text if isinstance(text, bytes) else text.encode())
        return lines_of(decoded(trained, "input=in.txt", "output=out.txt", *overrides))

    return for_file


@pytest.fixture(scope="module")
def model(reverser):
    return trained_model(read_weights(reverser.folder), "lightning", HardwareSettings("cpu"))


def texts(model, lines, **options):
    found = Decoder(model, DecodeSettings(extra_length=3, **options)).answers(lines, "lines")
    return [[output.text for output in answer.outputs] for answer in found]


@pytest.mark.parametrize("options", [{"beam_size": 1}, {}, {"return_beams": True}])
def test_batch_size_window_and_order_change_no_text(model, options):
    expected = texts(model, LINES, batch_size=1, **options)
    assert len({each[0] for each in expected}) > 50
    assert texts(model, LINES, batch_size=7, window=20, **options) == expected
    assert texts(model, LINES, batch_size=64, **options) == expected
    order = np.random.default_rng(0).permutation(len(LINES))
    assert texts(model, [LINES[i] for i in order], **options) == [expected[i] for i in order]


def test_samples_depend_on_the_seed_and_not_on_the_batch(model):
    options = {"temperature": 1.5, "beam_size": 2, "return_beams": True}
    drawn = texts(model, LINES[:20], batch_size=3, window=7, **options)
    assert (
        texts(model, LINES[:20], **options) == drawn != texts(model, LINES[:20], seed=1, **options)
    )
    assert any(first != second for first, second in drawn)


def test_only_one_window_is_read_ahead(model):
    counter = itertools.count()
    endless = ("a b" for _ in counter)
    next(Decoder(model, DecodeSettings(window=5, extra_length=1)).answers(endless, "lines"))
    assert next(counter) == 5


def test_a_dataset_gives_aligned_files_and_sacrebleus_scores(reverser, said):
    folder = decoded(reverser)
    inputs, targets, outputs, records = files_of(folder)
    assert len(outputs) == 70 and targets == [line[::-1] for line in inputs]
    assert [json.loads(record)["output"] for record in records] == outputs
    assert f"Input:  {inputs[0]}\nOutput: {outputs[0]}\nTarget: {targets[0]}\n" in said
    result = json.loads((folder / "result.json").read_text())
    assert {k: x for k, x in result["metrics"].items() if not k.endswith(("_low", "_high"))} == {
        "eval/count": 70,
        "eval/bleu": sacrebleu.corpus_bleu(outputs, [targets]).score,
        "eval/chrf": sacrebleu.corpus_chrf(outputs, [targets]).score,
        "eval/exact_match": np.mean(np.equal(outputs, targets)),
    }
    assert result["metrics"]["eval/exact_match"] > 0.3
    assert "case:mixed|eff:no|tok:13a" in result["problems"]["reverse"]["signatures"]["eval/bleu"]


def test_a_run_ends_with_the_command_to_try(reverser):
    workload = prepare(framework.compose("seq2seq", ["dataset.examples=9"])).workload
    command = f"python -m recipes.decode run={reverser.folder} input=-"
    assert workload.advice(reverser.folder)[-1] == f"  echo 'y w f v j' | {command}"


def test_evaluate_reproduces_the_runs_scores(reverser):
    settings = framework.compose("evaluate", [f"run={reverser.folder}", "hardware=cpu"])
    metrics, _ = evaluate(settings, read_weights(reverser.folder), None)
    assert metrics == pytest.approx({k: x for k, x in reverser.metrics.items() if "eval/" in k})


def test_num_samples_is_exact_and_a_rerun_overwrites(reverser, said):
    for limit, count in ((99, 70), (3, 3), (0, 0)):
        options = (f"decode.num_samples={limit}", "decode.log_results=false", "run_dir=out")
        assert [len(lines) for lines in files_of(decoded(reverser, *options))] == [count] * 4
        assert f"Decoded {count} example(s) of reverse, validation[:70]." in said
    assert not any("Output:" in line for line in said)


def test_each_problem_reads_its_own_data(reverser):
    folder = decoded(reverser, "decode.problems=[copy,reverse:test]", "decode.num_samples=9")
    inputs, targets, *_ = files_of(folder, "copy")
    assert inputs == targets and len(inputs) == 9
    inputs, targets, *_ = files_of(folder, "reverse_test")
    assert inputs == [line[::-1] for line in targets] != targets
    assert json.loads((folder / "result.json").read_text())["metrics"]["eval/copy/count"] == 9


def test_rev_swaps_source_and_target(reverser):
    chosen = [f"run={reverser.folder}", "decode.problems=[multi30k,multi30k_rev:test]"]
    problems = framework.compose("decode", chosen).problems
    found = {name: (x.source, x.target, x.eval_split) for name, x in problems.items()}
    assert found == {"multi30k": ("en", "de", None), "multi30k_rev_test": ("de", "en", "test")}


def test_shards_join_up_under_tensor2tensors_names(reverser, tmp_path):
    shards = []
    for shard in range(3):
        decoded(reverser, "decode.shards=3", f"decode.shard_id={shard}", "decode.to_file=to/P")
        shards += lines_of(tmp_path / f"to/P00{shard}.{STEM.format('reverse')}.decodes")
    decoded(reverser, "decode.to_file=mine.beam4.alpha0.6.decodes")
    assert shards == lines_of(tmp_path / "mine.beam4.alpha0.6.decodes")
    assert len(lines_of(tmp_path / "mine.beam4.alpha0.6.targets")) == 70


def test_beams_scores_and_ids_are_independent_options(reverser):
    few = "decode.num_samples=5"
    _, targets, best, _ = files_of(decoded(reverser, few))
    scored = files_of(decoded(reverser, few, "decode.write_beam_scores=true"))[2]
    assert [line.split("\t")[0] for line in scored] == best
    options = ("decode.return_beams=true", "decode.write_beam_scores=true")
    _, repeated, beams, records = files_of(decoded(reverser, few, *options))
    assert repeated == np.repeat(targets, 4).tolist() and beams[::4] == scored
    scores = [beam["score"] for beam in json.loads(records[0])["beams"]]
    assert scores == sorted(scores, reverse=True) and beams[3].endswith(f"\t{scores[3]:.2f}")
    ids = files_of(decoded(reverser, few, "decode.identity_output=true"))[2]
    assert ids[0].split() == [*(str(ord(x) - ord("a") + 2) for x in best[0].split()), "1"]


def test_no_output_can_break_a_line_or_a_column():
    assert shown(Output("a\nb\r\tc\u2028d", [], 0), DecodeSettings()) == "a b  c d"


def test_output_line_i_answers_input_line_i(answers, model):
    a, b, c = (each[0] for each in texts(model, ["a b c", "d e", "f g h a"]))
    assert answers("\ufeffa b c\r\n\r\nd\te\r\n  \nf g h a") == [a, "", b, "", c]
    assert answers("") == []
    (line,) = answers("a b c\nd e\n", "decode.return_beams=true", "decode.num_samples=1")
    assert len(line.split("\t")) == 4 and line.startswith(f"{a}\t")


def test_an_over_long_line_is_cut_with_its_number(answers, said):
    found = answers("a b c\n\na b c d e\n", "decode.max_input_size=4")
    assert found[2] == found[0]
    assert [x for x in said if "max_input_size" in x] == [said[0]] and "in.txt, line 3" in said[0]


def test_a_failed_decode_leaves_the_earlier_output_and_nothing_else(answers, tmp_path):
    (tmp_path / "out.txt").write_text("earlier\n")
    with pytest.raises(framework.UserError, match=r"in\.txt, line 4.*0xff"):
        answers(b"a\nb\nc\n\xff\n", "decode.window=2", "overwrite=true")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.txt", "out.txt"]
    assert (tmp_path / "out.txt").read_text() == "earlier\n"


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["input=in.txt", "output=in.txt"], r"(?s)in\.txt.*output"),
        (["input=absent.txt"], "input=absent.txt"),
        (["output=out.txt"], "decode.to_file"),
        (["input=in.txt", "decode.shards=2"], "decode.shards=2"),
        (["decode.shards=2", "decode.shard_id=2"], "decode.shard_id=2"),
        (["decode.top_k=5"], "decode.temperature"),
        (["decode.save_images=true"], "decode.save_images"),
        (["dataset=counting", "dataset.examples=9"], "dataset=counting"),
        (["decode.problems=[copi]"], "(?s)copi.*copy"),
        (
            ["decode.problems=[copy,sort]", "decode.to_file=beam4.alpha0.6.decodes"],
            "(?s)decode.problems.*decode.to_file",
        ),
        (["average=4"], "average=4"),
    ],
)
def test_mistakes_are_explained(reverser, overrides, message, tmp_path):
    (tmp_path / "in.txt").write_text("a\n")
    with pytest.raises(framework.UserError, match=message):
        decoded(reverser, *overrides)


def test_a_prompt_answers_each_line_and_takes_commands(reverser, model, monkeypatch, capsys):
    typed = io.TextIOWrapper(io.BytesIO(b"a b c\nns=0\nns=2\nd e\nq\nf\n"))
    typed.isatty = lambda: True
    monkeypatch.setattr(sys, "stdin", typed)
    assert decoded(reverser, "input=-") is None
    out, err = capsys.readouterr()
    beams = texts(model, ["d e"], beam_size=2, return_beams=True)[0]
    assert [x.split("\t")[0] for x in out.splitlines()] == [*texts(model, ["a b c"])[0], *beams]
    assert "decode.beam_size=0" in err


def test_checkpoints_are_averaged(reverser, answers):
    last = sorted((reverser.folder / "checkpoints").iterdir())[-2:]
    mean = np.mean([load_file(path)["weights/embedding"] for path in last], axis=0)
    np.testing.assert_allclose(average_checkpoints(reverser.folder, 2)["embedding"], mean)
    scored = "decode.write_beam_scores=true"
    assert answers("a b c\nd e", scored, "average=3") != answers("a b c\nd e", scored)


def test_init_from_brings_its_model_and_vocabulary(reverser, tmp_path):
    (tmp_path / "train.tsv").write_text("z y\ty z\n")
    data = ["dataset=parallel", "dataset.path=.", "dataset.eval_split=none", "hardware=cpu"]
    done = framework.run(
        framework.compose("seq2seq", [*data, f"init_from={reverser.folder}", "steps=1"])
    )
    ours, theirs = read_weights(done.folder), read_weights(reverser.folder)
    assert (ours.architecture, ours.preprocessing) == (theirs.architecture, theirs.preprocessing)


def test_a_language_model_continues_each_line(train, answers):
    data = ("dataset=counting", "dataset.examples=200", "dataset.length=4", "dataset.limit=200")
    counter = train(*data, "steps=30", "optimizer.lr=0.01")
    assert counter.metrics["eval/perplexity"] < 40 and "eval/bleu" not in counter.metrics
    starts = ["3 4", "", "10 12 14", "7 9"]
    found = answers("\n".join(starts), trained=counter)
    assert all(line.startswith(start) for line, start in zip(found, starts, strict=True))
    assert answers("\n".join(starts), "decode.batch_size=1", trained=counter) == found
    assert len(answers("3", "decode.beam_size=1", trained=counter)[0].split()) > 1


def test_images_are_saved_once_and_read_from_files(train, answers, tmp_path):
    reader = train("dataset=digit_strips", "dataset.examples=300", "dataset.limit=300", "steps=20")
    options = ("decode.num_samples=2", "decode.save_images=true", "decode.return_beams=true")
    folder = decoded(reader, *options)
    inputs, targets, *_ = files_of(folder, "digit_strips")
    names = [f"digit_strips_prediction_{index}.jpg" for index in range(2)]
    assert sorted(path.name for path in folder.glob("*.jpg")) == names == inputs[::4]
    with Image.open(folder / names[0]) as image:
        assert image.size == (8 * len(targets[0].split()), 8)
    assert len(answers(f"{folder / names[0]}\n\n", trained=reader)) == 2
    with pytest.raises(framework.UserError, match=r"line 2: absent\.png"):
        answers("\nabsent.png", trained=reader)


def test_strips_are_read_as_in_the_weights_release(train, answers, tmp_path):
    data = ("dataset=digit_strips", "dataset.examples=50", "dataset.limit=50", "steps=1")
    reader = train(*data)
    strip = np.random.default_rng(0).integers(0, 256, (8, 24), np.uint8)
    Image.fromarray(strip).save("plain.png")
    Image.fromarray(np.dstack([strip, strip * 0])).save("clear.png")
    Image.fromarray(strip * 0 + 255).save("white.png")

    def read(weights):
        chosen = (f"run={weights}", "decode.write_beam_scores=true", "decode.return_beams=true")
        return answers("clear.png\nplain.png\nwhite.png", *chosen, "overwrite=true")

    clear, plain, white = read(reader.folder)
    assert clear == white != plain
    weights = read_weights(reader.folder)
    del weights.preprocessing["pixels"]
    save_weights(tmp_path / "old.safetensors", weights)
    assert read("old.safetensors") == [plain, plain, white]

    record = json.loads((derived := reader.folder / "derived.json").read_text())
    derived.write_text(json.dumps({key: x for key, x in record.items() if key != "pixels"}))
    resumed = prepare(framework.compose("seq2seq", [*data, f"dataset.from_run={reader.folder}"]))
    assert "pixels" not in resumed.workload.preprocessing


def test_bfloat16_starts_from_about_the_same_loss(train):
    data = ("dataset.examples=50", "dataset.limit=50", "steps=1", "task.extra_length=0")
    half, full = (train(*data, f"precision={each}").metrics for each in ("bfloat16", "float32"))
    for key in ("train/loss", "eval/perplexity"):
        assert half[key] == pytest.approx(full[key], rel=0.02) and half[key] != full[key]


def test_debug_shrinks_a_real_experiment(tmp_path):
    for split in ("train", "val"):
        for language, word in (("en", "dogs"), ("de", "Hunde")):
            lines = (f"{split} {count} {word}\n" for count in range(50))
            (tmp_path / f"{split}.{language}").write_text("".join(lines))
    data = ["experiment=seq2seq_multi30k_cpu", f"dataset.path={tmp_path}"]
    done = framework.run(framework.compose("seq2seq", [*data, "hardware=cpu", "debug=true"]))
    assert (done.status, done.step, done.metrics["eval/count"]) == ("finished", 2, 32)


@pytest.mark.exhaustive
def test_the_other_engine_answers_a_pipe_with_the_same_lines_only(reverser, model, tmp_path):
    (tmp_path / "in.txt").write_text("\n".join(LINES))
    command = ("sh", "-c", 'cat in.txt | "$0" -m recipes.decode "$@"', sys.executable)
    options = (f"run={reverser.folder}", "engine=tensorflow", "decode.extra_length=3", "input=-")
    done = run(*options, command=command, cwd=tmp_path)
    assert done.stdout.splitlines() == [each[0] for each in texts(model, LINES)]
    assert "step 150" in done.stderr


def test_an_input_in_a_code_page_needs_its_encoding(answers):
    with pytest.raises(framework.UserError, match=r"(?s)in\.txt, line 2.*dataset\.encoding"):
        answers("a b\nc é\n".encode("cp1252"))
    assert answers("a b\nc é\n".encode("cp1252"), "dataset.encoding=cp1252") == answers(
        "a b\nc é\n"
    )


def test_training_evaluate_and_decode_score_chinese_alike(train, tmp_path):
    for split, count in (("train", 20), ("validation", 1)):
        (tmp_path / f"{split}.csv").write_text(
            f"He runs {split}.,他在公园里跑步。\n" * count, "utf-8"
        )
    trained = train(
        "dataset=parallel",
        f"dataset.path={tmp_path}",
        "steps=40",
        "batch_size=32",
        "optimizer.lr=0.01",
        "task.extra_length=3",
    )
    scored = json.loads((call("evaluate", f"run={trained.folder}") / "result.json").read_text())
    written = json.loads((decoded(trained) / "result.json").read_text())
    for metrics in (trained.metrics, scored["metrics"], written["metrics"]):
        assert metrics["eval/bleu"] == pytest.approx(100)
    for details in (scored["details"], written["problems"]["parallel"]):
        assert "tok:zh" in details["signatures"]["eval/bleu"]
