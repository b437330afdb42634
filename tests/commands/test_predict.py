import sys

import numpy as np
import pytest
import torch

import framework
from framework import UserError
from framework.runs.weights import read_weights, save_weights
from tests.commands.cases import (
    CLASSES,
    PREPROCESSING,
    call,
    classifier,
    rows_of,
    write_images,
    write_weights,
)
from tests.launching import run

pytestmark = pytest.mark.slow

NAMES = ["-1+1.png", "a, é.png", "deep/er/b.png", "z.bmp", "zz.png"]


@pytest.fixture
def expected(weights, tmp_path):
    images = torch.from_numpy(write_images(tmp_path / "in", NAMES)).permute(0, 3, 1, 2)
    with torch.no_grad():
        features, _, logits = framework.load(weights).outputs(images)
    return features.numpy(), logits.softmax(1).numpy()


def test_classes_are_the_networks_and_names_stay_text(weights, expected):
    path = call("predict", f"run={weights}", "input=in", "output=o.csv", "batch_size=2", "top_k=9")
    rows = rows_of(path)
    assert list(rows[0])[:5] == ["file", "label", "probability", "label_2", "probability_2"]
    assert [row["file"] for row in rows] == ["'-1+1.png", *NAMES[1:]]
    for row, probabilities in zip(rows, expected[1], strict=True):
        found = {row[f"label{n}"]: float(row[f"probability{n}"]) for n in ("", "_2", "_3")}
        assert float(row["probability"]) == max(found.values())
        ordered = [found[name] for name in ("'=ant", *CLASSES[1:])]
        np.testing.assert_allclose(ordered, probabilities, atol=1e-5)


def test_every_classs_probability(weights, expected):
    rows = rows_of(call("predict", f"run={weights}", "input=in", "probabilities=true"))
    assert list(rows[0]) == ["file", "label", "probability", "p_=ant", "p_bee", "p_cow"]
    found = [[float(row[f"p_{name}"]) for name in CLASSES] for row in rows]
    np.testing.assert_allclose(found, expected[1], atol=1e-5)


@pytest.mark.parametrize("kind", ["multilabel", "number"])
def test_several_labels_and_numbers(kind, tmp_path):
    mean, std, names = [-40.0, 1e6, 0.5], [3.0, 10.0, 0.01], ("ant", "big bee", "cow")
    target = {"kind": kind} | ({"mean": mean, "std": std} if kind == "number" else {})
    write_weights(tmp_path, "lightning", classifier(), PREPROCESSING | {"target": target}, names)
    images = torch.from_numpy(write_images(tmp_path / "in", NAMES)).permute(0, 3, 1, 2)
    logits = framework.load(tmp_path).logits(images).detach().double()
    rows = rows_of(call("predict", "run=.", "input=in", "batch_size=2"))
    if kind == "number":
        found = np.array([[float(row[name]) for name in names] for row in rows])
        np.testing.assert_allclose((found - mean) / std, logits, atol=1e-3)
    else:
        found = [[float(row[f"p_{name}"]) for name in names] for row in rows]
        np.testing.assert_allclose(found, logits.sigmoid(), atol=1e-5)
        assert 0 < (logits > 0).sum() < logits.numel()
        wanted = [";".join(np.array(names)[row > 0]) for row in logits.numpy()]
        assert [row["labels"] for row in rows] == wanted
    with pytest.raises(UserError, match="top_k"):
        call("predict", "run=.", "input=in", "top_k=2")


def test_embeddings_of_a_folder_and_of_one_file(weights, expected):
    saved = np.load(call("predict", f"run={weights}", "input=in", "output=o.npz", "batch_size=2"))
    assert list(saved["files"]) == NAMES
    np.testing.assert_allclose(saved["embeddings"], expected[0], atol=1e-5)
    one = np.load(call("predict", f"run={weights}", "input=in/z.bmp", "output=o.npz"))
    np.testing.assert_allclose(one["embeddings"], expected[0][3:4], atol=1e-5)


def test_the_default_output_follows_the_model(weights, expected, tmp_path):
    assert (
        call("predict", f"run={weights}", "input=in").parent.parent == tmp_path / "outputs/predict"
    )
    write_weights(tmp_path / "encoder", "lightning", classifier(0))
    assert call("predict", "run=encoder", "input=in", "run_dir=here").name == "embeddings.npz"
    with pytest.raises(UserError, match=r"(?s)output=o\.csv.*linear_eval"):
        call("predict", "run=encoder", "input=in", "output=o.csv")


def test_broken_images_can_be_left_out(weights, expected, tmp_path, caplog):
    (tmp_path / "in/b.png").write_text("no picture")
    (tmp_path / "in/empty.png").touch()
    saved = np.load(
        call("predict", f"run={weights}", "input=in", "output=o.npz", "skip_broken=true")
    )
    assert list(saved["files"]) == NAMES
    np.testing.assert_allclose(saved["embeddings"], expected[0], atol=1e-5)
    assert "b.png" in caplog.text and "empty.png" in caplog.text


def test_a_broken_image_is_named_and_the_old_output_stays(weights, expected, tmp_path):
    (tmp_path / "in/zzz.png").write_text("no picture")
    (tmp_path / "o.csv").write_text("earlier")
    with pytest.raises(UserError, match=r"zzz\.png"):
        call(
            "predict",
            f"run={weights}",
            "input=in",
            "output=o.csv",
            "batch_size=2",
            "overwrite=true",
        )
    assert (tmp_path / "o.csv").read_text() == "earlier"
    assert {path.name for path in tmp_path.iterdir()} == {"in", "o.csv"}


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["input=nowhere"], "input=nowhere"),
        (["input=empty"], "input=.*empty"),
        (["output=o.txt"], r"output=o\.txt"),
        (["output=in/z.bmp/o.csv"], r"z\.bmp/o\.csv"),
        (["run_dir=in"], "run_dir"),
        (["run=nowhere"], "run=nowhere"),
        (["run=in"], r"weights\.safetensors"),
        (["run=null"], "run=RUN.*model="),
        (["model=timm", "model.name=resnet18"], "run=RUN.*model="),
        (["run=null", "model=resnet18"], "model=resnet18 "),
        (["run=null", "model=timm"], r"model\.name"),
        (["run=null", "model=timm", "model.name=x", "engine=tensorflow"], "engine=lightning"),
        (["hardware.devices=2"], "hardware.devices=2"),
        (["hardware=tpu"], "(?s)hardware.*tpu"),
        (["direction=b2a"], "direction"),
        (["image_size=64"], "image_size=64"),
        (["probabilities=true", "output=o.npz"], "probabilities=true"),
        (["explain=in/maps"], "explain=in/maps"),
        (["explain=in/z.bmp"], r"explain=in/z\.bmp"),
    ],
)
def test_mistakes(weights, tmp_path, overrides, message):
    write_images(tmp_path / "in", NAMES)
    (tmp_path / "empty").mkdir()
    with pytest.raises(UserError, match=message):
        call("predict", f"run={weights}", "input=in", *overrides)


def test_preprocessing_that_names_other_code_needs_trust(weights, expected, tmp_path):
    saved = read_weights(weights)
    saved.preprocessing["operations"].insert(0, {"_target_": f"{__name__}.unchanged"})
    save_weights(tmp_path / "theirs", saved)
    with pytest.raises(UserError, match=r"unchanged.*\n.*trust_code"):
        call("predict", "run=theirs", "input=in")
    assert len(rows_of(call("predict", "run=theirs", "input=in", "trust_code=true"))) == len(NAMES)


def unchanged(image):
    return image


def test_the_command_prints_its_output_last(weights, expected, tmp_path):
    command = (sys.executable, "-m", "recipes.predict", f"run={weights}")
    done = run("input=in", "output=o.csv", cwd=tmp_path, command=command, warm="lightning")
    assert done.stdout.splitlines()[-1] == str(tmp_path / "o.csv")
    refused = run("input=none", cwd=tmp_path, command=command, status=2)
    assert "input=none" in refused.stderr and "Traceback" not in refused.stderr
