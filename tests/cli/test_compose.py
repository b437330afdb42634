import hydra
import pytest

import framework
from framework.cli.registry import CONF_DIR

CHOICES = sorted(
    (str(path.parent.relative_to(CONF_DIR)), path.stem)
    for path in CONF_DIR.rglob("*/*.yaml")
    if path.relative_to(CONF_DIR).parts[0] not in ("base", "hydra")
)
TRAINING = ("simclr", "classify", "cyclegan", "seq2seq", "pretrain", "pix2pix")
PUBLIC = ["model.name=x", "model.pretrained=false"]
NEEDS = {
    "dataset=tfds": ["dataset.name=beans"],
    "loader=graph": ["hardware=tpu"],
    "model=cyclegan": ["image_size=256"],
    "model=pix2pix": ["image_size=256"],
    "optimizer=muon": ["model=airbench"],
    "model=custom": ["model._target_=a.B"],
    **dict.fromkeys(["model=timm", "model=torchvision", "model=huggingface"], PUBLIC),
}


def compose(*overrides, **options):
    return framework.compose("simclr", overrides, **options)


def test_the_config_files_were_found():
    groups = {"dataset", "augmentation", "hardware", "task", "model", "optimizer", "loader"}
    assert groups | {"tracker", "experiment"} <= {group for group, _ in CHOICES}


@pytest.mark.typical("[experiment", "[task", "[hardware", "[loader", "[tracker", "[model")
@pytest.mark.parametrize(("group", "name"), CHOICES)
@pytest.mark.slow
def test_every_config_file_composes_for_some_recipe(group, name):
    choice, refusals = [f"{group}={name}"], []
    if group.startswith("preset/"):
        choice = [f"family={name}", f"task={group.removeprefix('preset/')}"]
    choice += NEEDS.get(choice[0], ["dataset.path=x"])
    for recipe in TRAINING:
        try:
            settings = framework.compose(recipe, choice)
        except framework.UserError as error:
            refusals.append(str(error))
        else:
            assert settings.steps is None and (settings.epochs > 0 or settings.task.fit_classifier)
            return
    pytest.fail("\n".join(refusals))


def test_cifar10_alone_is_the_published_recipe():
    settings = compose("dataset=cifar10")
    assert (settings.model.depth, settings.batch_size, settings.epochs) == (18, 512, 1000)
    optimizer, augmentation = settings.optimizer, settings.augmentation
    assert (optimizer.name, optimizer.lr, optimizer.lr_scaling) == ("lars", 1.0, "linear")
    assert (optimizer.weight_decay, settings.task.temperature) == (1e-4, 0.5)
    assert (settings.image_size, augmentation.strength, augmentation.blur) == (32, 0.5, 0)


def test_a_chosen_group_replaces_the_datasets_whole():
    assert compose("dataset=cifar10", "optimizer=adamw").optimizer.lr == 1e-3
    assert compose("model=resnet50").model.width == 1


def test_the_command_line_wins_over_an_experiment_which_wins_over_the_dataset():
    settings = compose("experiment=simclr_cifar10_cpu", "epochs=2", "model=resnet34")
    assert (settings.dataset.name, settings.image_size) == ("cifar10", 32)
    assert (settings.batch_size, settings.epochs, settings.model.depth) == (128, 2, 34)


def test_a_users_dataset_file_gets_the_defaults_for_photos(tmp_path):
    (tmp_path / "Ann's/dataset").mkdir(parents=True)
    (tmp_path / "Ann's/dataset/mine.yaml").write_text("_target_: mine.Mine\nname: mine\n")
    chosen = "dataset=mine", "+dataset.options.class_labels=[cat,dog]"
    settings = compose(*chosen, config_dir=tmp_path / "Ann's")
    assert settings.dataset.options == {"class_labels": ["cat", "dog"]}
    assert (settings.dataset.name, settings.image_size, settings.model.depth) == ("mine", 224, 18)


def test_data_dir_follows_the_environment(monkeypatch):
    monkeypatch.setenv("TANDEM_DATA_DIR", "/data/sets")
    assert compose().data_dir == "/data/sets"


def test_composing_inside_another_hydra_application_leaves_it_working(tmp_path):
    (tmp_path / "theirs.yaml").write_text("answer: 1\n")
    with hydra.initialize_config_dir(str(tmp_path), version_base="1.3"):
        assert compose("seed=3").seed == 3
        assert hydra.compose("theirs").answer == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["hardware=tpu", "precision=float16"], "precision=float16"),
        (["hardware=tpu", "hardware.tpu=pod", "loader=host"], "loader=host"),
        (["hardware.tpu=pod"], "hardware.tpu"),
        (["dataset.streaming=true"], "engine=tensorflow"),
        (["epochs=null"], "epochs"),
        (["epochs=inf"], "epochs=inf"),
        (["engine=jax"], "engine=jax"),
        (
            ["engine=tensorflow", "augmentation.eval=[{_target_:torchvision.transforms.Pad}]"],
            "engine=lightning",
        ),
    ],
)
def test_conflicts_are_refused(overrides, message):
    with pytest.raises(framework.UserError, match=message):
        compose(*overrides)
