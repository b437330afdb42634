"""The run hash and the first batches of each shipped recipe and dataset that needs no download.

After a change that is meant to move them, write them anew: `python -m tests.released.test_pins`.
"""

import hashlib
import json
import tempfile
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import framework
from framework.runs.identity import folder_name
from framework.training.job import identify, prepare

pytestmark = pytest.mark.slow

PINS = Path(__file__).with_name("pins.json")
GENERATED = ("addition", "copy", "counting", "digit_strips", "reverse", "sort")
TASKS = ("classify", "finetune", "linear_eval")
PAIRS = [
    "simclr dataset=digits",
    "simclr dataset=digits engine=tensorflow accumulate=2 optimizer=lars",
    "simclr dataset=folder dataset.path={}/classes batch_size=4",
    *(f"classify dataset=digits task={task}" for task in TASKS),
    "classify dataset=digits model=airbench_quarter optimizer=muon augmentation=cifar_fast",
    "classify dataset=folder dataset.path={}/classes batch_size=4",
    "cyclegan dataset=digit_styles",
    "cyclegan dataset=digit_styles task.penalty=dragan task.pool_size=3",
    "cyclegan dataset=unpaired family=unpaired dataset.path={}/domains",
    *(f"seq2seq dataset={name}" for name in GENERATED),
    "seq2seq dataset=parallel dataset.path={}/pairs.tsv dataset.vocabulary=bytes",
    "seq2seq dataset=text dataset.path={}/lines.txt dataset.vocabulary=bytes",
]


def write_files(root):
    for place, folder in enumerate(("classes/a", "classes/b", "domains/trainA", "domains/trainB")):
        (root / folder).mkdir(parents=True)
        for index in range(10):
            pixels = np.arange(24 * 32 * 3).reshape(24, 32, 3) * (1 + index + 10 * place) % 251
            Image.fromarray(pixels.astype(np.uint8)).save(root / folder / f"{index}.bmp")
    (root / "pairs.tsv").write_text("".join(f"number {n}\tZahl {n * n}\n" for n in range(60)))
    (root / "lines.txt").write_text("".join(f"line {n * n}\n" for n in range(60)))
    return root


def pin(pair, root):
    """Whole numbers are digested. Floats are projected, as their last bits follow the processor."""
    recipe, *overrides = pair.format(root).split()
    fixed = ["hardware=cpu", "precision=float32", f"data_dir={root}/data"]
    settings = framework.compose(recipe, [*overrides, *fixed])
    job = prepare(settings)
    batches = [*islice(framework.batches(settings), 2)]
    batches += islice(framework.batches(settings, "eval"), 1) if job.workload.eval_feeds() else []
    digest, projections = hashlib.sha256(), []
    for key, array in (item for batch in batches for item in sorted(batch.items())):
        digest.update(f"{key} {array.dtype} {array.shape}".encode())
        if array.dtype.kind == "f":
            weights = np.cos(np.arange(array.size) ** 2.0 % 1009)
            projections.append(round(float(array.ravel() @ weights / array.size**0.5), 6))
        else:
            digest.update(array.tobytes())
    name = folder_name(job.settings, identify(job))
    return {"folder": name, "digest": digest.hexdigest()[:16], "projections": projections}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return write_files(tmp_path_factory.mktemp("pins"))


@pytest.mark.parametrize("pair", PAIRS)
def test_the_hash_and_the_first_batches_are_as_pinned(pair, root):
    found, pinned = pin(pair, root), json.loads(PINS.read_text())[pair]
    assert found.pop("projections") == pytest.approx(pinned.pop("projections"), abs=1e-5)
    assert found == pinned


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        folder = write_files(Path(scratch))
        lines = (f"  {json.dumps(pair)}: {json.dumps(pin(pair, folder))}" for pair in PAIRS)
        PINS.write_text("{\n" + ",\n".join(lines) + "\n}\n")
