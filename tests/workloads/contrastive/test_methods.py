"""What `recipes.pretrain` decides before any engine starts."""

from dataclasses import replace

import pytest

import framework
from framework.cli.registry import CONF_DIR
from framework.runs.identity import settings_identity
from framework.training.job import prepare
from framework.workloads.contrastive.settings import DistillFeaturesSettings
from tests.recipes.method_cases import METHODS, photos


def compose(*overrides):
    return framework.compose("pretrain", ["hardware=cpu", *overrides])


def test_every_method_has_a_preset_for_every_family():
    def families(task):
        return {path.stem for path in CONF_DIR.glob(f"preset/{task}/*.yaml")}

    assert len(families("simclr")) == 6
    assert [case.name for case in METHODS if families(case.name) != families("simclr")] == []


def test_the_default_task_is_the_simclr_recipe():
    ours, theirs = compose(), framework.compose("simclr", ["hardware=cpu"])
    assert settings_identity(replace(ours, recipe="simclr")) == settings_identity(theirs)
    assert ours.augmentation == theirs.augmentation


@pytest.mark.slow
@pytest.mark.parametrize(
    ("overrides", "named"),
    [
        ("task=mae model=resnet18", "model=resnet18"),
        ("task=mae task.mask_ratio=0.99", "task.mask_ratio"),
        ("task=mae task.decoder.heads=5", "task.decoder.width"),
        ("task=mae image_size=13", "image_size"),
        ("task=vicreg batch_size=1", "batch_size"),
        ("task=dino task.first_teacher_temperature=0.02", "task.temperature_warmup"),
        ("task=dino optimizer=sgd optimizer.final_weight_decay=1", "optimizer.final_weight_decay"),
        (
            "task=supcon dataset=folder dataset.path={} batch_size=2 dataset.eval_split=none",
            "classes",
        ),
        ("task=distill_features", "task.teacher"),
        ("task=distill_features task.teacher=a/b engine=tensorflow", "engine=lightning"),
        ("task=finetune", "recipes.classify"),
    ],
)
def test_mistakes_are_refused(overrides, named, tmp_path):
    overrides = overrides.format(photos(tmp_path / "photos", 4)) + f" data_dir={tmp_path}"
    with pytest.raises(framework.UserError, match=named):
        prepare(compose(*overrides.split()))


def test_the_simclr_recipe_points_to_this_one():
    with pytest.raises(framework.UserError, match=r"recipes\.pretrain"):
        framework.compose("simclr", ["task=dino"])


@pytest.mark.parametrize(
    ("teacher", "encoder"),
    [
        ("facebook/dinov2-small", "HuggingFace"),
        ("timm/resnet18.a1_in1k", "Timm"),
        ("saved", "HuggingFace"),
        *((run, None) for run in ("outputs/mistyped", "run", "./a/b", "/a/b", "a/b/c", "~/run")),
    ],
)
def test_a_teacher_is_a_run_or_a_public_model(teacher, encoder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("outputs", "saved"):
        (tmp_path / folder).mkdir()
    (tmp_path / "saved/config.json").write_text("{}")
    public = DistillFeaturesSettings(teacher=teacher).public_teacher
    assert (public and public._target_.rpartition(".")[2]) == encoder


@pytest.mark.slow
def test_one_experiment_gives_all_methods_but_mae_one_network():
    tasks = ["simclr", *(case.name for case in METHODS)]
    runs = [compose("experiment=pretrain_cifar10_cpu", f"task={task}") for task in tasks]
    assert {x.task.name for x in runs if x.model.name != "resnet10_quarter"} == {"mae"}
    assert {x.dataset.name for x in runs} == {"cifar10"}
