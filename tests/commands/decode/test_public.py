"""Hugging Face models behind our search, against `transformers.generate`."""

import pytest
import torch

import framework
from framework.commands.decode.command import decode

transformers = pytest.importorskip("transformers")
pytestmark = pytest.mark.slow

T5, PREFIX = "google-t5/t5-small", "translate English to German: "


def ours_and_generated(sentences, folder):
    (folder / "in.en").write_text("\n".join(sentences))
    model = ["model=huggingface", f"model.name={T5}", f"decode.prefix='{PREFIX}'", "hardware=cpu"]
    files = [f"input={folder}/in.en", f"output={folder}/out.de", "decode.beam_size=1"]
    ours = decode(framework.compose("decode", [*model, *files])).read_text().splitlines()
    tokenizer = transformers.AutoTokenizer.from_pretrained(T5)
    network = transformers.AutoModelForSeq2SeqLM.from_pretrained(T5)
    theirs = []
    for first in range(0, len(sentences), 25):
        lines = [PREFIX + line for line in sentences[first : first + 25]]
        with torch.no_grad():
            batch = tokenizer(lines, padding=True, return_tensors="pt")
            ids = network.generate(**batch, num_beams=1, do_sample=False, max_new_tokens=100)
        theirs += tokenizer.batch_decode(ids, skip_special_tokens=True)
    return ours, theirs


@pytest.mark.filterwarnings("error::FutureWarning")
def test_greedy_t5_equals_generate(tmp_path):
    try:
        transformers.AutoConfig.from_pretrained(T5, local_files_only=True)
    except OSError:
        pytest.skip(f"needs {T5} in Hugging Face's cache")
    doers = "A dog", "The tall woman in a red coat", "Nobody", "An old man with a stick"
    deeds = "runs.", "is waiting for the train at the station."
    ours, theirs = ours_and_generated([f"{x} {y}" for x in doers for y in deeds], tmp_path)
    assert ours == theirs and len(set(ours)) == 8


def test_a_folder_without_a_model_is_explained(tmp_path):
    overrides = ["model=huggingface", f"model.name={tmp_path}", "input=-"]
    with pytest.raises(framework.UserError, match=f"model.name={tmp_path}"):
        decode(framework.compose("decode", overrides))
