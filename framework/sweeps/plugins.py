"""Our defaults for Hydra's plugins, which a defaults list cannot make depend on the choice."""

from enum import Enum

from omegaconf import DictConfig, OmegaConf, read_write

# The key below `hydra`, the plugin's default, and ours.
_DEFAULTS = (
    # With a seed, a repeated search asks for the same trials, and finds them finished.
    ("sweeper.sampler.seed", None, 0),
    ("sweeper.max_failure_rate", 0.0, 1.0),  # of each batch of trials, which may be of one
    # Hydra's own folder is temporary, and other nodes cannot see it.
    ("launcher.submitit_folder", "${hydra.sweep.dir}/.submitit/%j", "outputs/submitit/%j"),
    ("launcher.max_num_timeout", 0, 100),  # a job that reaches its time limit is requeued
)


def apply_defaults(hydra: DictConfig, direction: str) -> None:
    """Replace the values that are still the plugin's, unless the command line gives them."""
    given = {override.lstrip("+").partition("=")[0] for override in hydra.overrides.hydra}
    written = OmegaConf.to_container(hydra, resolve=False)
    with read_write(hydra):
        for key, theirs, ours in _DEFAULTS:
            if _look_up(written, key) == theirs and f"hydra.{key}" not in given:
                OmegaConf.update(hydra, key, ours)
        if chosen_direction(hydra) is None and "direction" in hydra.sweeper:
            hydra.sweeper.direction = direction


def chosen_direction(hydra: DictConfig) -> str | None:
    """`hydra.sweeper.direction`, if the user has set it. The plugin's own default is no string."""
    direction = hydra.sweeper.get("direction")
    return None if isinstance(direction, Enum) else direction


def _look_up(node: object, key: str) -> object:
    for part in key.split("."):
        node = node.get(part, ...) if isinstance(node, dict) else ...
    return node
