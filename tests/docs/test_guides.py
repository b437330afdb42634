"""Every command and snippet of the README, the first lesson and the guides."""

import csv
import itertools
import re
import shutil

import pytest

from tests.docs.pages import follow
from tests.launching import ROOT, result
from tests.public_text import WORDS, save_model
from tests.unpaired import write_folders

pytestmark = pytest.mark.slow
GUIDES = ROOT / "docs/guides"
BRIEFLY = ("steps=2", "batch_size=8", "dataset.limit=40")


@pytest.fixture
def with_photos(real_photos, tmp_path):
    shutil.copytree(
        real_photos, tmp_path / "photos", ignore=shutil.ignore_patterns("n014[89]*", "n015*")
    )
    return tmp_path


def rows(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def test_each_guide_has_a_test():
    assert {f"test_{path.stem.replace('-', '_')}" for path in GUIDES.iterdir()} < globals().keys()


def test_readme(tmp_path):
    printed = follow(ROOT / "README.md", tmp_path, BRIEFLY, {})
    assert printed.count("Finished 2 steps") == 3 and "engine: tensorflow" in printed


def test_first_lesson(tmp_path):
    printed = follow(
        ROOT / "docs/tutorial.md", tmp_path, BRIEFLY, {"stop_after=100": "stop_after=1"}
    )
    assert printed.count("Starting a run") == 2 and "2 finished" in printed
    assert len(list(tmp_path.glob("outputs/examples/*/examples.png"))) == 1


def test_pretrain(with_photos):
    printed = follow(
        GUIDES / "pretrain.md", with_photos, ("steps=2", "batch_size=4", "image_size=16"), {}
    )
    assert printed.count("Finished 2 steps") == 3 and "eval/knn_top1" in printed
    assert (with_photos / "embeddings.npz").exists()


def test_classify(with_photos):
    offline = {"model.name=resnet18.a1_in1k": "model.name=test_resnet\nmodel.pretrained=false"}
    shortened = "steps=2", "batch_size=4", "image_size=32"
    printed = follow(GUIDES / "classify.md", with_photos, shortened, offline)
    assert "95% interval" in printed and len(list(with_photos.glob("heat_maps/*/*"))) == 10
    label, *probabilities = printed.splitlines()[-1].split()
    first = rows(with_photos / "classes.csv")[0]
    expected = [float(value) for key, value in first.items() if key.startswith("p_")]
    assert label == first["label"] and [*map(float, probabilities)] == pytest.approx(
        expected, abs=1e-3
    )


def test_translate_images(tmp_path):
    counts = {"trainA": 6, "trainB": 6, "testA": 3, "testB": 3}
    for name in ("pairs", "domains"):
        write_folders(tmp_path / name, counts, height=16, width=16)
    printed = follow(GUIDES / "translate-images.md", tmp_path, ["steps=2"], {})
    assert "eval/psnr_untranslated" in printed and "eval/kid_a2b_change" in printed
    assert len(list((tmp_path / "cleaned").iterdir())) == 3


def test_translate_text(tmp_path):
    (tmp_path / "corpus").mkdir()
    lines = (" ".join(letters) for letters in itertools.permutations(WORDS[:6], 3))
    for split, count in (("train", 100), ("val", 5), ("test", 5)):
        own = list(itertools.islice(lines, count))
        (tmp_path / f"corpus/{split}.en").write_text("".join(f"{x}\n" for x in own))
        (tmp_path / f"corpus/{split}.de").write_text("".join(f"{x[::-1]}\n" for x in own))
    offline = {"model.name=google-t5/t5-small": f"model.name={save_model('t5', tmp_path / 't5')}"}
    shortened = "steps=2", "batch_size=128", "task.extra_length=2"
    printed = follow(GUIDES / "translate-text.md", tmp_path, shortened, offline)
    assert "paired bootstrap on 5 lines" in printed and re.search("^tuned ", printed, re.M)
    assert len((tmp_path / "translated.de").read_text().splitlines()) == 5


def test_sweep(tmp_path):
    fewer = {"seed=0,1,2": "seed=0", "hydra.sweeper.n_trials=4": "hydra.sweeper.n_trials=1"}
    shortened = "steps=1", "batch_size=8", "dataset.limit=200"
    printed = follow(GUIDES / "sweep.md", tmp_path, shortened, fewer)
    assert printed.count("== The sweep ==") == 3
    assert re.search(r"From scratch.*\n SimCLR ", (tmp_path / "paper/table.tex").read_text())
    assert len(list(tmp_path.glob("outputs/classify/*/wandb/offline-run-*"))) == 1


def test_cluster(tmp_path):
    briefly = {"recipes.selftest": "recipes.selftest\nchecks=[seq2seq]"}
    printed = follow(GUIDES / "cluster.md", tmp_path, (), briefly)
    assert "| ok" in printed and printed.count("recipe: simclr") == 3


def test_add_a_method(tmp_path):
    printed = follow(GUIDES / "add-a-method.md", tmp_path, BRIEFLY, {})
    (folder,) = tmp_path.glob("outputs/simclr/*")
    assert result(folder)["step"] == 2 and "eval/knn_top1" in printed
    assert "simsiam.py" in (folder / "code.json").read_text()
