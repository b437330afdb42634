"""`--help` and `--cfg job`, as users run them."""

import sys

import pytest
import yaml

from tests.launching import ROOT, run

pytestmark = pytest.mark.slow

RELEASED = ROOT / "tests/released/format1/lightning"


def call(recipe, *arguments, **options):
    return run(*arguments, command=(sys.executable, "-m", f"recipes.{recipe}"), **options)


def listed(recipe, *arguments, cwd):
    text = call(recipe, *arguments, "--help", cwd=cwd).stdout
    lines = text.partition("== Choices (group=option) ==")[2].partition("==")[0]
    return {group: set(names.split(", ")) for group, names in yaml.safe_load(lines).items()}


def test_help_lists_only_the_recipes_own_choices_and_the_users(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model/deep.yaml").write_text("defaults: [transformer_tiny, _self_]\nlayers: 9")
    (tmp_path / "model/wide.yaml").write_text("defaults: [resnet18, _self_]\nwidth: 2")
    choices = listed("seq2seq", "--config-dir", ".", cwd=tmp_path)
    assert {name for name in choices["model"] if not name.startswith("transformer_")} == {
        "deep",
        "huggingface",
    }
    assert choices["task"] == {"seq2seq"} and "muon" not in choices["optimizer"]
    assert "multi30k" in choices["dataset"] and not {"folder", "mnist"} & choices["dataset"]
    assert not {"augmentation", "schema", "base"} & choices.keys()
    assert listed("export", cwd=tmp_path).keys() == {"hardware", "model"}
    assert {"multi30k", "mnist", "maps"} <= listed("check", cwd=tmp_path)["dataset"]


def test_cfg_job_shows_what_init_from_and_debug_bring(tmp_path):
    given = "task=finetune", "dataset=cifar10", f"init_from={RELEASED}", "debug=true"
    shown = yaml.safe_load(
        call("classify", *given, "--cfg", "job", "--resolve", cwd=tmp_path).stdout
    )
    stored = yaml.safe_load((RELEASED / "config.yaml").read_text())
    assert shown["image_size"] == stored["image_size"] != 32
    assert shown["model"]["width"] == stored["model"]["width"] != 1
    assert (shown["steps"], shown["resume"]) == (2, False)


@pytest.mark.exhaustive
def test_cfg_job_shows_a_pretrained_models_preprocessing(tmp_path):
    given = "model=torchvision", "model.name=resnet18", "--cfg", "job"
    shown = yaml.safe_load(call("classify", *given, cwd=tmp_path, warm="lightning").stdout)
    assert shown["image_size"] == 224
    assert shown["augmentation"]["eval"][-1]["mean"] == [0.485, 0.456, 0.406]


def test_package_selects_from_the_users_file_which_wins(tmp_path):
    (tmp_path / "conf/model").mkdir(parents=True)
    (tmp_path / "conf/model/resnet18.yaml").write_text("name: mine\ndepth: 34")
    given = "--config-dir", "conf", "model=resnet18", "--cfg", "job", "--package", "model"
    text = run(*given, cwd=tmp_path).stdout
    assert text.startswith("# @package model\n") and yaml.safe_load(text)["depth"] == 34


def test_cfg_job_lists_the_keys_of_a_command_that_cannot_run(tmp_path):
    done = call("predict", "--cfg", "job", cwd=tmp_path, status=2)
    assert yaml.safe_load(done.stdout)["input"] == "???" and "input" in done.stderr
