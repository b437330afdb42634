import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image

import framework
from framework import UserError
from framework.files import replacing
from framework.runs.weights import read_weights, save_weights
from framework.workloads.encoders.model import ImageModel
from tests.commands.cases import call, rows_of, write_images
from tests.launching import result

pytestmark = pytest.mark.slow

FILES = [f"{name}/{index}.bmp" for name in ("bee", "cow") for index in range(20)]


def metrics(*overrides):
    return result(call("evaluate", *overrides))["metrics"]


@pytest.fixture
def passes(monkeypatch):
    """The sizes of the sources that a network has been run on."""
    sizes, real = [], ImageModel.batches
    monkeypatch.setattr(
        ImageModel, "batches", lambda *given: sizes.append(len(given[1])) or real(*given)
    )
    return sizes


def test_a_classifier_reproduces_its_logged_scores(classified):
    folder = call("evaluate", f"run={classified.folder}", "batch_size=50")
    scores = result(folder)["metrics"]
    assert scores.keys() == {key for key in classified.metrics if key.startswith("eval/")}
    for key in ("eval/count", "eval/top1", "eval/top5", "eval/mean_class_top1"):
        assert scores[key] == classified.metrics[key]
    assert scores == pytest.approx({key: classified.metrics[key] for key in scores}, abs=1e-6)
    rows = rows_of(folder / "predictions.csv")
    assert np.mean([row["label"] == row["truth"] for row in rows]) == scores["eval/top1"]
    classes = rows_of(folder / "classes.csv")
    assert len(classes) == 10 and (folder / "confusion.png").exists()
    for each in classes:
        said = [row["label"] for row in rows if row["truth"] == each["class"]]
        assert float(each["top1"]) == said.count(each["class"]) / int(each["examples"])
        assert int(each["confused_count"]) == said.count(each["confused_with"])


def test_an_encoder_gets_knn_and_a_probe_from_cached_features(pretrained, passes):
    scores = metrics(f"run={pretrained.folder}")
    for key in ("eval/knn_top1", "eval/top1", "eval/count"):
        assert scores[key] == pretrained.metrics[key]
    assert scores["eval/linear_top1"] > 0.5  # even random features tell digits apart
    again = result(call("evaluate", f"run={pretrained.folder}", "probe.knn_k=1", "probe.l2=1"))
    assert (again["details"]["probe"]["knn_k"], again["details"]["probe"]["l2"]) == (1, 1)
    assert passes == [60, 300]


def test_one_key_of_the_runs_dataset_can_be_changed(classified):
    scores = metrics(f"run={classified.folder}", "dataset.eval_split='validation[:7]'")
    assert scores["eval/count"] == 7


def test_another_folder_is_scored_whole_and_its_classes_match_by_name(weights, tmp_path):
    write_images(tmp_path / "set", FILES)
    folder = call("evaluate", f"run={weights}", "dataset=folder", "dataset.path=set")
    rows = rows_of(call("predict", f"run={weights}", "input=set"))
    share = np.mean([row["file"].startswith(row["label"]) for row in rows])
    assert share > 0 and result(folder)["metrics"]["eval/top1"] == share
    assert result(folder)["metrics"]["eval/count"] == len(FILES)


def test_a_runs_own_folder_keeps_its_holdout(weights, tmp_path):
    write_images(tmp_path / "set", FILES)
    shutil.copytree(weights, "run")
    dataset = {"_target_": "framework.data.sources.folder.Folder", "name": "folder", "path": "set"}
    (tmp_path / "run/config.yaml").write_text(yaml.safe_dump({"dataset": dataset}))
    own = metrics("run=run")
    assert own["eval/count"] < len(FILES) / 4
    assert metrics("run=run", "dataset=folder", "dataset.path=set") == own


def trained_on_a_folder(*overrides):
    write_images(Path("set"), FILES)
    chosen = ["dataset=folder", "dataset.path=set", "model=resnet10_quarter", "model.width=0.0625"]
    chosen += ["image_size=8", "batch_size=4", "steps=0", "hardware=cpu", "run_dir=run"]
    return framework.run(framework.compose("classify", [*chosen, *overrides]))


def test_a_moved_folder_keeps_its_holdout_under_a_limit():
    held_out = trained_on_a_folder().metrics["eval/count"]
    shutil.move("set", "moved")
    assert metrics("run=run", "dataset.path=moved", "dataset.limit=30")["eval/count"] == held_out


def test_a_mark_that_another_process_is_writing_is_nobodys_file(weights, tmp_path):
    write_images(tmp_path / "set/val", FILES)
    Path("out").mkdir()
    with replacing(Path("out/command.json")) as partial:
        partial.write_text('{"format": 1, "recipe": "evaluate", "later": true}')
        chosen = f"run={weights}", "dataset=folder", "dataset.path=set", "run_dir=out"
        assert metrics(*chosen)["eval/count"] == len(FILES)
    assert metrics(*chosen)["eval/count"] == len(FILES)


def test_unknown_classes_leave_only_the_probe(weights):
    scores = metrics(f"run={weights}", "dataset=digits", "probe.examples=100")
    assert "eval/top1" not in scores and "eval/knn_top1" in scores


def test_the_cache_follows_weights_preprocessing_and_data(weights, tmp_path, passes):
    write_images(tmp_path / "set/val", FILES)
    saved = read_weights(weights)

    def evaluated():
        save_weights(tmp_path / "mine", saved)
        before = len(passes)
        metrics("run=mine", "dataset=folder", "dataset.path=set")
        return len(passes) > before

    assert evaluated() and not evaluated()
    saved.arrays["classifier.bias"] = saved.arrays["classifier.bias"] + 1
    assert evaluated()
    saved.preprocessing["image_size"] = 12
    assert evaluated()
    edited = tmp_path / "set/val" / FILES[0]
    size = edited.stat().st_size
    Image.new("RGB", (8, 8)).save(edited)
    os.utime(edited, (1, 1))
    assert edited.stat().st_size == size and evaluated()
    for path in (tmp_path / "outputs/cache").iterdir():
        path.write_bytes(path.read_bytes()[:100])
    assert evaluated() and not evaluated()


def test_a_training_run_is_never_written_into(classified):
    before = (classified.folder / "result.json").read_bytes()
    with pytest.raises(UserError, match="run_dir"):
        call("evaluate", f"run={classified.folder}", f"run_dir={classified.folder}")
    assert (classified.folder / "result.json").read_bytes() == before


@pytest.mark.parametrize("target", ["mine.Images", "framework.data.sources.folder.Path"])
def test_a_saved_dataset_that_names_other_code_needs_trust(weights, tmp_path, target):
    shutil.copytree(weights, "run")
    (tmp_path / "run/config.yaml").write_text(f"dataset: {{_target_: {target}, name: mine}}")
    with pytest.raises(UserError, match=rf"{target}.*\n.*trust_code"):
        call("evaluate", "run=run")


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ([], "dataset=cifar10"),
        (["dataset=folder", "dataset.path=set/val/bee"], r"recipes\.predict"),
        (
            ["dataset=folder", "dataset.path=set", "probe.enabled=true"],
            "dataset.train_split.*dataset.eval_split",
        ),
        (["dataset=digits", "probe.enabled=false"], "(?s)0, 1.*probe.enabled=false"),
        (["dataset=digits", "probe.examples=1"], "probe.examples"),
        (["dataset=digits", "extractor.library=timm"], "extractor.name"),
    ],
)
def test_mistakes(weights, tmp_path, overrides, message):
    write_images(tmp_path / "set/val", FILES)
    with pytest.raises(UserError, match=message):
        call("evaluate", f"run={weights}", *overrides)
