"""`--help` and `--cfg job`.

Hydra's own would list the choices of every recipe, and show the settings before they are filled in.
"""

import logging
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from string import Template
from typing import Any

import hydra
import yaml
from omegaconf import DictConfig, OmegaConf

from framework.architectures.encoders import PUBLIC_MODELS
from framework.cli.choices import Choices
from framework.cli.compose import enter_job, job_settings, own_hydra
from framework.cli.registry import GROUPS, TRAINING_RECIPES
from framework.errors import UserError

_VITS = ("vit_tiny", "vit_small", "vit_base")  # the sizes that have published weights
# These groups have further choices that fit the recipe's settings, but that its checks refuse.
_INFERENCE = {"model": (*PUBLIC_MODELS, *_VITS), "hardware": ("auto", "cpu", "gpu")}
_ONLY = dict.fromkeys(("evaluate", "examples", "predict"), _INFERENCE) | {
    "decode": _INFERENCE | {"model": ("huggingface",)},
    "export": _INFERENCE | {"hardware": ("auto", "cpu")},
}
_REFUSED_BY = {
    ("dataset", "huggingface"): ("cyclegan", "pix2pix"),
    ("dataset", "tfds"): ("cyclegan", "pix2pix"),
    ("loader", "resident"): ("cyclegan", "pix2pix", "seq2seq"),
}


def show_help(recipes: Sequence[str], arguments: Namespace, choices: Choices) -> None:
    """Fill in the help template of the first of `recipes`, with the choices of them all."""
    with _composed(recipes[0], arguments) as config:
        template = Template(config.hydra.help.template)
        enter_job(config)
        listed = "".join(_choice_line(group, recipes, choices) for group in GROUPS)
        settings = OmegaConf.to_yaml(config, resolve=arguments.resolve)
    print(template.safe_substitute(APP_CONFIG_GROUPS=listed, CONFIG=settings))


def show_settings(recipe: str, arguments: Namespace) -> None:
    """Print the settings that the command would run with."""
    if arguments.multirun:
        raise UserError("--cfg job shows one job. Leave out --multirun and its lists of values.")
    logging.disable(logging.INFO)  # standard output holds only the YAML
    with _composed(recipe, arguments) as config:
        enter_job(config)
        try:
            settings = asdict(job_settings(config, recipe))
        except UserError:  # the keys still help to mend the command
            print_yaml(OmegaConf.to_container(config), arguments.package)
            raise
    print_yaml(settings, arguments.package)


@contextmanager
def _composed(recipe: str, arguments: Namespace) -> Iterator[DictConfig]:
    with own_hydra(arguments.config_path):
        name = arguments.config_name or recipe
        yield hydra.compose(name, arguments.overrides, return_hydra_config=True)


def _choice_line(group: str, recipes: Sequence[str], choices: Choices) -> str:
    if group == "family" and recipes[0] not in TRAINING_RECIPES:  # it picks only a preset
        return ""
    names = _ONLY.get(recipes[0], {}).get(group) or choices.names(group, recipes)
    names = [name for name in names if recipes[0] not in _REFUSED_BY.get((group, name), ())]
    return f"{group}: {', '.join(names)}\n" if names else ""


def print_yaml(node: Any, package: str | None) -> None:
    if package and package != "_global_":
        for key in package.split("."):
            if not isinstance(node, dict) or key not in node:
                raise UserError(f"--package {package} is not a setting. Leave it out to list them.")
            node = node[key]
        if isinstance(node, dict):
            print(f"# @package {package}")
    print(yaml.safe_dump(node, sort_keys=False, allow_unicode=True).removesuffix("\n...\n").strip())
