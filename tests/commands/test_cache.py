import os
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.commands.cases import call, classifier, write_images, write_weights
from tests.launching import folder_of, result, run

pytestmark = pytest.mark.slow

NET = """from torch import nn
class Net(nn.Linear):
    def __init__(self): super().__init__(192, 16)
    def forward(self, x):
        from gain import GAIN
        return GAIN * super().forward(x.flatten(1))
"""


@pytest.mark.exhaustive
def test_an_edit_to_a_module_that_the_model_imports_as_it_runs_is_scored_anew(tmp_path):
    for index in range(40):
        (path := Path("set", "ab"[index % 2], f"{index}.png")).parent.mkdir(
            parents=True, exist_ok=True
        )
        Image.new("L", (8, 8), index + 200 * (index % 2)).save(path)
    Path("net.py").write_text(NET)
    Path("gain.py").write_text("GAIN = 1")

    def launch(recipe, *words):
        command, env = (sys.executable, "-m", f"recipes.{recipe}"), {"PYTHONDONTWRITEBYTECODE": "1"}
        done = run(*words, cwd=tmp_path, command=command, env=env, warm="lightning")
        return result(folder_of(done))["metrics"]["eval/top1"], "outputs/cache" in done.stdout

    chosen = ["model=custom", "model._target_=net.Net", "dataset=folder", "dataset.path=set"]
    chosen += ["family=digits", "image_size=8", "augmentation=none", "batch_size=8", "steps=30"]
    launch("classify", *chosen, "hardware=cpu", "run_dir=run")
    evaluate = "evaluate", "run=run", "trust_code=true"
    assert [launch(*evaluate), launch(*evaluate)] == [(1, False), (1, True)]
    Path("gain.py").write_text("GAIN = 0")  # so all images get one class
    assert launch(*evaluate) == (0.5, False)


def test_files_of_equal_names_sizes_and_times_are_other_data(weights):
    names = [f"bee/{index}.bmp" for index in range(4)]
    write_images(Path("first"), names)
    for name in names:
        Path("second", name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (8, 8)).save(Path("second", name))
        for folder in ("first", "second"):
            os.utime(Path(folder, name), (1, 1))

    def predictions(folder, *more):
        chosen = f"run={weights}", "dataset=folder", f"dataset.path={folder}", *more
        return (call("evaluate", *chosen) / "predictions.csv").read_text()

    assert predictions("first") != predictions("second") == predictions("second", "cache_dir=null")


class Wide:
    classes = tuple(f"c{label}" for label in range(20_000))

    def __len__(self):
        return 2000

    def __getitem__(self, index):
        return np.random.default_rng(index).integers(0, 256, (8, 8, 3), np.uint8), index


def test_the_logits_of_many_classes_are_neither_held_nor_cached():
    write_weights(Path("run"), "lightning", classifier(20_000), classes=Wide.classes)
    chosen = "run=run", "dataset=digits", f"dataset._target_={__name__}.Wide", "dataset.holdout=0"
    call("evaluate", *chosen, "dataset.limit=8")  # for the imports
    tracemalloc.start()
    folder = call("evaluate", *chosen)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    logits = 2000 * 20_000 * 4
    assert result(folder)["metrics"]["eval/count"] == 2000 and peak < logits / 2
    assert sum(path.stat().st_size for path in Path("outputs/cache").iterdir()) < logits / 100
