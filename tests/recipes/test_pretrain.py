"""What each method does from step to step. The parity suite carries that over to TensorFlow."""

import json

import numpy as np
import pytest
from safetensors.numpy import load_file

import framework
from framework.data.split_record import read_record
from framework.runs.lineage import pretrained_digests
from tests.commands.cases import call
from tests.launching import series, weights
from tests.recipes.method_cases import METHODS, photos

pytestmark = pytest.mark.slow

CASES = {case.name: case for case in METHODS}
UNSCORED = "dataset.eval_split=none"


@pytest.fixture
def pretrain(tmp_path):
    def run(task, name, *overrides):
        tiny = [*CASES[task].tiny, "steps=3", f"run_dir={tmp_path / name}", *overrides]
        return framework.run(framework.compose("pretrain", tiny))

    return run


def state(folder, step):
    """Return a checkpoint's network, and its extras under their own names."""
    arrays = load_file(folder / "checkpoints" / f"step-{step:09d}.safetensors")
    return {k.rpartition("/")[2]: x for k, x in arrays.items() if "/main/" not in k}


@pytest.mark.typical("supcon", "byol")
@pytest.mark.parametrize("task", CASES)
def test_labels_reach_only_supcons_encoder(task, pretrain):
    off = ["task.use_labels=false"] * (task == "supcon")
    labelled = pretrain(task, "labelled", UNSCORED).folder
    blind = pretrain(task, "blind", UNSCORED, "task.probe=false", *off).folder
    ours = weights(labelled)
    same = all(np.array_equal(ours[name], array) for name, array in weights(blind).items())
    assert same == (task != "supcon")
    fitted = pretrained_digests(framework.compose("classify", [f"init_from={labelled}"]))
    expected = read_record(labelled)["train"] if task == "supcon" else None
    np.testing.assert_array_equal(fitted, expected)


@pytest.mark.typical("dino", "barlow_twins")
@pytest.mark.parametrize("task", sorted(CASES.keys() - {"byol", "moco"}))
def test_accumulation_gives_the_whole_batchs_steps(task, pretrain):
    """BatchNorm would span one micro-batch, and a predictor always has it."""
    linear = ["task.projector.layers=1"] * (task in ("supcon", "barlow_twins", "vicreg"))
    whole, parts = (
        pretrain(task, f"in-{n}", UNSCORED, "precision=float64", f"accumulate={n}", *linear).folder
        for n in (1, 3)
    )
    assert series(parts) == pytest.approx(series(whole), abs=1e-9)
    for name, array in state(whole, 3).items():
        np.testing.assert_allclose(state(parts, 3)[name], array, atol=1e-7, err_msg=name)


@pytest.mark.parametrize(
    ("task", "teacher", "student"),
    [
        ("moco", "teacher.stem.weight", "encoder.stem.weight"),
        ("moco", "teacher_projector.dense.0.weight", "projector.dense.0.weight"),
        ("dino", "encoder.stem.weight", "student.stem.weight"),
    ],
)
def test_the_teacher_follows_with_a_momentum_that_rises_to_one(task, teacher, student, pretrain):
    more = (
        "checkpoint_every=1",
        "task.momentum=0.6",
        "precision=float64",
        "optimizer.warmup_steps=0",
    )
    folder = pretrain(task, "run", UNSCORED, *more).folder
    for step, momentum in ((2, 0.7), (3, 0.9)):  # at a third and two thirds of the half cosine
        before, after = state(folder, step - 1), state(folder, step)
        assert np.abs(after[student] - before[teacher]).max() > 1e-3
        mixed = momentum * before[teacher] + (1 - momentum) * after[student]
        np.testing.assert_allclose(after[teacher], mixed, atol=1e-12)


def test_dinos_frozen_prototypes_only_shrink_by_the_scheduled_weight_decay(pretrain):
    decay = "optimizer.weight_decay=1", "optimizer.final_weight_decay=5", "optimizer.warmup_steps=0"
    more = "checkpoint_every=1", "task.freeze_prototypes=0.67", "precision=float64"
    folder = pretrain("dino", "run", UNSCORED, *decay, *more).folder
    first, second, third = (state(folder, step) for step in (1, 2, 3))
    lr, name = series(folder, "train/learning_rate")[2], "prototypes.weight"
    np.testing.assert_allclose(second[name], first[name] * (1 - 2 * lr), atol=1e-12)
    assert np.ptp(third[name] / second[name]) > 1e-3
    assert np.abs(second["center.value"]).sum() > np.abs(first["center.value"]).sum() > 0


def test_a_methods_run_serves_other_methods_and_every_command(pretrain, tmp_path):
    mae = pretrain("mae", "mae", "precision=bfloat16").folder
    assert "filled in by the decoder" in (mae / "report.html").read_text()
    dino = pretrain("dino", "dino", f"init_from={mae}", "optimizer.lr=0").folder
    simclr = ["hardware=cpu", "steps=0", UNSCORED, f"init_from={dino}", f"run_dir={tmp_path}/s"]
    simclr = framework.run(framework.compose("pretrain", simclr)).folder
    for name, array in weights(mae).items():
        np.testing.assert_array_equal(weights(simclr)[name], array)

    for task in ("linear_eval", "finetune"):
        given = [f"task={task}", f"init_from={dino}", "steps=1", f"run_dir={tmp_path / task}"]
        assert framework.run(framework.compose("classify", given)).status == "finished"
    commands = {
        "predict": [f"input={photos(tmp_path / 'photos')}", f"output={tmp_path}/z.npz"],
        "evaluate": [f"run_dir={tmp_path}/scores"],
        "export": ["format=onnx", f"output={tmp_path}/dino.onnx"],
    }
    for command, given in commands.items():
        call(command, f"run={dino}", *given)
    assert np.load(tmp_path / "z.npz")["embeddings"].shape == (24, 16)
    assert "eval/knn_top1" in json.loads((tmp_path / "scores/result.json").read_text())["metrics"]


def test_a_public_teacher_sees_the_students_view_at_its_own_size_and_normalisation(
    pretrain, tmp_path
):
    import torch
    import transformers

    from framework.engines.lightning.tasks.distill_features import DistillFeatures
    from framework.training.job import prepare

    sizes = {"hidden_size": 12, "num_hidden_layers": 1, "num_attention_heads": 2}
    model = transformers.Dinov2Model(transformers.Dinov2Config(patch_size=8, **sizes)).eval()
    steps = {"size": {"shortest_edge": 48}, "crop_size": 48, "image_mean": [0.2, 0.4, 0.6]}
    processor = transformers.BitImageProcessor(image_std=[0.5, 0.25, 1], **steps)
    for part in (model, processor):
        part.save_pretrained(tmp_path / "teacher")
    given = [f"task.teacher={tmp_path}/teacher", "task.teacher_size=null", "precision=float32"]
    assert pretrain("distill_features", "run", UNSCORED, *given).status == "finished"

    job = prepare(framework.compose("pretrain", [*CASES["distill_features"].tiny, *given]))
    pixels, (mean, std) = torch.rand(2, 3, 12, 12), torch.tensor(job.workload.train_policy.moments)
    large = torch.nn.functional.interpolate(pixels, 24, mode="bicubic", antialias=True)
    own_mean, own_std = torch.tensor([processor.image_mean, processor.image_std])[..., None, None]
    own = (large - own_mean) / own_std
    teacher = DistillFeatures(job.settings, job.architecture).teacher
    features = teacher((pixels - mean[:, None, None]) / std[:, None, None])
    torch.testing.assert_close(features, model(own).pooler_output, atol=1e-4, rtol=0)


def test_a_collapsed_run_says_so_without_labels(pretrain, tmp_path):
    data = ["dataset=folder", f"dataset.path={photos(tmp_path / 'photos', 60)}", "family=digits"]
    data += ["dataset.train_split=train", "dataset.eval_split=null", f"data_dir={tmp_path}"]
    data += ["steps=30", "task.projector.layers=1"]
    healthy = pretrain("byol", "healthy", *data)
    no_repulsion = "task.variance_weight=0", "task.covariance_weight=0", "optimizer.lr=0.05"
    collapsed = pretrain("vicreg", "collapsed", *data, *no_repulsion)
    assert "eval/knn_top1" not in healthy.metrics
    assert collapsed.metrics["eval/effective_rank"] < healthy.metrics["eval/effective_rank"]
    said = ["collapsed:" in (x.folder / "report.html").read_text() for x in (healthy, collapsed)]
    assert said == [False, True]
