"""Every shipped choice of each group, on top of every preset and experiment."""

import pytest
import yaml

import framework
from framework.cli.choices import Choices
from framework.cli.registry import CONF_DIR, TRAINING_RECIPES
from tests.cli.test_choices import write

GROUPS = ("augmentation", "optimizer", "model", "task", "loader", "hardware", "tracker")
PUBLIC = ["model.name=x", "model.pretrained=false", "optimizer=adamw"]
# What a choice needs on any preset.
NEEDS = {
    "loader=graph": ["engine=tensorflow"],
    "model=custom": ["model._target_=a.B"],
    "model=cyclegan": ["image_size=256"],
    "model=pix2pix": ["image_size=256"],
    "model=cyclegan_small": ["image_size=64"],
    "optimizer=muon": ["model=airbench"],
    **dict.fromkeys(["model=timm", "model=torchvision", "model=huggingface"], PUBLIC),
}
# Conflicts between two choices, or with the recipe, which no preset's value causes.
CONFLICTS = (
    *("optimizer=muon is made for", "augmentation.views is for tasks that compare views"),
    *("which cannot share a process", "is a torch module", "hides patches from a ViT"),
    *("'nce_weight' not in 'CycleGANSettings'", "'cycle_weight' not in 'CUTSettings'"),
)
SHIPPED = Choices(None)


def overlays():
    """Yield each recipe's presets and experiments, as the file and the overrides that choose it."""
    for recipe in TRAINING_RECIPES:
        for task in SHIPPED.names("task", [recipe]):
            for path in sorted(CONF_DIR.glob(f"preset/{task}/*.yaml")):
                yield recipe, path, [f"task={task}", f"family={path.stem}"]
        for name in SHIPPED.names("experiment", [recipe]):
            if name.startswith(recipe):
                yield recipe, CONF_DIR / f"experiment/{name}.yaml", [f"experiment={name}"]


def cases():
    """Only the first file to set some key of a group is tried by default: composing is slow."""
    seen = set()
    for recipe, path, overrides in overlays():
        is_preset = "preset" in path.relative_to(CONF_DIR).parts
        for group in GROUPS:
            if not (is_preset and group == "task"):  # which picks another preset
                values = yaml.safe_load(path.read_text()).get(group) or ()
                keys = {(recipe, group, key) for key in values}
                mark = [] if keys - seen else [pytest.mark.exhaustive]
                seen |= keys
                name = "-".join([recipe, *overrides, group])
                yield pytest.param(
                    recipe, overrides, group, marks=[pytest.mark.slow, *mark], id=name
                )


@pytest.mark.typical("counting", "paired", "-task]")
@pytest.mark.parametrize(("recipe", "overrides", "group"), list(cases()))
def test_every_choice_composes_and_passes_the_checks(recipe, overrides, group):
    refusals = {}
    for choice in (f"{group}={name}" for name in SHIPPED.names(group, [recipe])):
        if choice == "optimizer=muon" and recipe != "classify":
            continue
        try:
            framework.compose(recipe, [*overrides, choice, *NEEDS.get(choice, [])])
        except framework.UserError as error:
            if not any(conflict in str(error) for conflict in CONFLICTS):
                refusals[choice] = str(error)
    assert not refusals


def on_photos(*overrides, **options):
    return framework.compose("classify", ["dataset=folder", *overrides], **options)


def cpu_experiment(*overrides, **options):
    return framework.compose("simclr", ["experiment=simclr_cifar10_cpu", *overrides], **options)


def test_a_presets_shortcut_does_not_refuse_another_policy():
    assert on_photos("augmentation=none").augmentation.min_area is None


@pytest.mark.slow
def test_values_go_with_the_choice_that_they_were_for():
    assert cpu_experiment("augmentation=simclr_cifar_area").augmentation.min_area == 0.3
    other = cpu_experiment("augmentation=simclr").augmentation
    assert other.min_area == other.train[0]["min_area"] == 0.1
    chosen = ["experiment=classify_resnet50_v2", "optimizer=adamw", "optimizer.warmup_epochs=3"]
    optimizer = framework.compose("classify", chosen).optimizer
    assert (optimizer.lr, optimizer.average_decay, optimizer.warmup_epochs) == (1e-3, None, 3)


def test_another_model_has_its_own_shape_and_still_trains_from_scratch():
    assert framework.compose("pretrain", ["task=mae", "model=vit_tiny"]).model.depth == 12
    chosen = ["experiment=classify_resnet50_v1", "model=timm", "model.name=resnet26"]
    model = framework.compose("classify", chosen).model
    assert (model.name, model.pretrained, model.global_bn) == ("resnet26", False, False)


def test_a_typed_shortcut_without_effect_is_still_refused():
    with pytest.raises(framework.UserError, match=r"augmentation\.min_area=0\.3"):
        cpu_experiment("augmentation=none", "augmentation.min_area=0.3")
    with pytest.raises(framework.UserError, match=r"augmentation\.flip=0\.5"):
        cpu_experiment("augmentation.train=[]", "augmentation.flip=0.5")


def test_a_list_may_be_edited_past_its_shortcuts():
    edited = cpu_experiment("augmentation.train.0.min_area=0.6").augmentation
    assert (edited.min_area, edited.flip, edited.train[0]["min_area"]) == (None, 0.5, 0.6)
    assert cpu_experiment("augmentation.train=[]").augmentation.train == []


@pytest.mark.slow
def test_what_a_users_experiment_sets_stays(tmp_path):
    text = "# @package _global_\ndefaults: [simclr_cifar10_cpu, _self_]\n"
    write(tmp_path / "experiment/plain.yaml", text)
    write(tmp_path / "experiment/mine.yaml", text + "augmentation: {min_area: 0.3}")

    def compose(name, policy):
        chosen = [f"experiment={name}", f"augmentation={policy}"]
        return framework.compose("simclr", chosen, config_dir=tmp_path).augmentation

    assert (compose("plain", "simclr").min_area, compose("mine", "simclr").min_area) == (0.1, 0.3)
    with pytest.raises(framework.UserError, match=r"augmentation\.min_area=0\.3"):
        compose("mine", "none")
