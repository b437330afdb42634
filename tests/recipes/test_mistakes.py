"""A mistake gets a few lines and status 2, before any engine is imported."""

import re
import shlex

import pytest
import yaml
from hydra.errors import MissingConfigException

import framework
from framework.cli.hydra_errors import explained
from framework.machine.nvidia import gpu_generations
from framework.machine.tpu import has_local_tpu
from tests.launching import run

pytestmark = pytest.mark.slow

MISTAKES = {
    "batchsize=4": "batch_size",
    "temperature=0.5": "task.temperature",
    "+optimizer.rate=1": "optimizer.rate",
    "dataset=cifar": "cifar100",
    "dataset=multi30k": "recipes.seq2seq",
    "model=transformer_tiny": "model=transformer_tiny",
    "task=classify": "task=classify",
    "model=resnet18,cyclegan --multirun": "model=cyclegan",
    "--config-dir absent": "absent",
    "seed=1,2 --multirun --cfg job": "--multirun",
    "epochs=many": "many",
    "batch_size=0": "batch_size=0",
    "task.temperature=nan": "task.temperature=nan",
    "augmentation.strength=3": "strength",
    "dataset=folder dataset.path=absent": "absent",
    "dataset=tfds": "dataset.name",
    "batch_size=100 hardware=cpu hardware.devices=3": "batch_size=102",
    "batch_size=2000": "1438",
    "hardware=tpu engine=lightning": "engine=tensorflow",
    "loader=graph": "engine=tensorflow",
    "hardware.nodes=2": "NODE_RANK",
    "init_from=absent": "absent",
    "run_dir=gs://bucket/run": "run_dir=gs://bucket/run",
    "seed=1,2": "--multirun",
    "epochs": "key=value",
    "model=null": "model=null",
    "~batch_size": "~batch_size",
    "run_dir='~nobody-here/run'": "run_dir=~nobody-here/run",
    "hydra.job.chdir=true --multirun": "hydra.job.chdir",
}
if not gpu_generations():
    MISTAKES["hardware=gpu"] = "hardware=gpu"
if not has_local_tpu():
    MISTAKES["hardware=tpu dataset=imagenet"] = "hardware=tpu"


@pytest.mark.typical(
    "batchsize", "epochs=many", "dataset=cifar]", "dataset=tfds", "hardware=gpu", "init_from"
)
@pytest.mark.parametrize("arguments", MISTAKES)
@pytest.mark.slow
def test_mistake(tmp_path, arguments):
    done = run(*arguments.split(), cwd=tmp_path, status=2, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert not re.search(r"\| +(torch|tensorflow)$", done.stderr, re.MULTILINE)
    lines = [line for line in done.stderr.splitlines() if not line.startswith("import time:")]
    assert MISTAKES[arguments] in "\n".join(lines)
    assert len(lines) <= 4 and lines[0].startswith("Error: ")
    assert all(path.name.startswith("launch-") for path in tmp_path.iterdir())


@pytest.mark.parametrize("path", ["été/photos", "a,b", "[2024]", "a=b", "it's (new)", 'a"$b é'])
def test_the_quoted_form_of_a_path_works_as_printed(path):
    with pytest.raises(framework.UserError) as mistake:
        framework.compose("simclr", ["dataset=folder", f"dataset.path={path}"])
    (word,) = shlex.split(str(mistake.value).splitlines()[-1])
    assert framework.compose("simclr", ["dataset=folder", word]).dataset.path == path


def test_help_shows_choices_and_examples(tmp_path):
    text = run("--help", cwd=tmp_path).stdout
    assert "hardware: auto, cpu, gpu, tpu" in text
    assert "python -m recipes.simclr dataset=cifar10" in text


def test_a_beam_past_the_limit_is_refused():
    with pytest.raises(framework.UserError, match=r"(?s)task\.beam_size=1025.*1,?024"):
        framework.compose("seq2seq", ["task.beam_size=1025"])


def test_a_missing_sweep_plugin_names_its_extra():
    missing = MissingConfigException("", "hydra/sweeper/optuna", ["basic"])
    with (
        pytest.raises(framework.UserError, match=r"'tandem-recipes\[sweeps\]'"),
        explained("simclr"),
    ):
        raise missing


def test_a_conf_package_in_the_working_directory_hides_nothing(tmp_path):
    (tmp_path / "conf").mkdir()
    (tmp_path / "conf/__init__.py").write_text("raise SystemExit('not this one')")
    (tmp_path / "conf/simclr.yaml").write_text("recipe: mine")
    assert yaml.safe_load(run("--cfg", "job", cwd=tmp_path).stdout)["recipe"] == "simclr"


def test_the_tpu_command_shows_the_published_imagenet_recipe(tmp_path):
    done = run("hardware=tpu", "dataset=imagenet", "--cfg", "job", cwd=tmp_path)
    shown = yaml.safe_load(done.stdout)
    wanted = {"engine": "tensorflow", "precision": "bfloat16", "image_size": 224}
    assert (wanted | {"batch_size": 4096, "epochs": 100}).items() <= shown.items()
    wanted = {"name": "lars", "lr": 0.075, "lr_scaling": "sqrt", "weight_decay": 1e-4}
    assert (wanted | {"warmup_epochs": 10}).items() <= shown["optimizer"].items()
    assert (shown["model"]["depth"], shown["task"]["temperature"]) == (50, 0.1)
    assert (shown["augmentation"]["strength"], shown["augmentation"]["blur"]) == (1.0, 0.5)
