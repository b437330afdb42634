"""The command line that all recipes share: Hydra, messages and exit statuses."""

import os
import pkgutil
import signal
import sys
import tempfile
from collections.abc import Callable
from typing import Any, NoReturn

import hydra
from hydra._internal.utils import get_args_parser
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from framework.config.compose import CONF_DIR, HYDRA_VERSION, register_schemas, to_settings
from framework.config.mistakes import explained, parse_overrides
from framework.errors import RunError, UserError
from framework.offline import stay_offline
from framework.runs.cluster import inherited_rank
from framework.runs.messages import show_messages
from framework.runs.sweep import Sweep

_FAILED, _MISTAKE, _SIGNALLED = 1, 2, 128


def main(recipe: str) -> NoReturn:
    """Run a training recipe with the process's arguments, then exit."""
    _exit_with(lambda: _run_jobs(recipe))


def command(recipe: str, action: str) -> NoReturn:
    """Run a recipe that trains nothing, then exit.

    `action` names a function of the settings, which is imported only once those are checked. The
    path that it returns, if any, is the last line of the output.
    """
    _exit_with(lambda: _run_actions(recipe, action))


def _exit_with(work: Callable[[], int]) -> NoReturn:
    show_messages()
    try:
        status = work()
    except UserError as error:
        status = _complain(error)
    except KeyboardInterrupt:
        print("Interrupted. A run can go on from its last checkpoint.", file=sys.stderr)
        status = _SIGNALLED + signal.SIGINT
    sys.exit(status)


def _run_actions(recipe: str, action: str) -> int:
    arguments = get_args_parser().parse_args()
    parse_overrides(arguments.overrides, multirun=arguments.multirun)
    statuses = [0]

    def job(config: DictConfig) -> None:
        try:
            settings = _settings(config, recipe)
            stay_offline()
            if path := pkgutil.resolve_name(action)(settings):
                print(path, flush=True)
        except (UserError, RunError) as error:
            statuses.append(_complain(error))

    _under_hydra(recipe, job)
    return max(statuses)


def _settings(config: DictConfig, recipe: str) -> Any:
    hydra_config = HydraConfig.get()
    if hydra_config.job.chdir:  # a sweep would write into the scratch folder
        raise UserError(
            "hydra.job.chdir is not supported: Hydra makes no folder here. Use run_dir instead."
        )
    with explained(recipe):
        return to_settings(config, recipe, hydra_config.overrides.task)


def _run_jobs(recipe: str) -> int:
    arguments = get_args_parser().parse_args()
    overrides = parse_overrides(arguments.overrides, multirun=arguments.multirun)
    sweep = Sweep(recipe, overrides)
    statuses = [0]

    def job(config: DictConfig) -> None:
        from framework.runs.launch import launch

        hydra_config = HydraConfig.get()
        in_sweep = hydra_config.mode == hydra.types.RunMode.MULTIRUN
        point = sweep.point(hydra_config.overrides.task) if in_sweep else None
        try:
            settings = _settings(config, recipe)
            result = launch(settings, point)
        except (UserError, RunError) as error:  # caught here, so that a sweep goes on
            statuses.append(_complain(error))
            return
        statuses.append(_FAILED if result.status == "failed" else 0)
        rank = inherited_rank(settings.engine)
        if rank is None or rank.index == 0:
            print(result.folder, flush=True)
        if result.signal and (in_sweep or result.status == "paused"):
            sys.exit(_SIGNALLED + result.signal)  # not an Exception, so a sweep ends too

    _under_hydra(recipe, job)
    return max(statuses)


def _under_hydra(recipe: str, job: Callable[[DictConfig], None]) -> None:
    register_schemas()
    os.environ["HYDRA_FULL_ERROR"] = "1"  # raise; else Hydra prints the error and exits with 1
    with tempfile.TemporaryDirectory(prefix="tandem-") as scratch, explained(recipe):
        # A sweeper insists on a folder of its own.
        OmegaConf.register_new_resolver("scratch_dir", lambda: scratch, replace=True)
        hydra.main(str(CONF_DIR), recipe, version_base=HYDRA_VERSION)(job)()


def _complain(error: UserError | RunError) -> int:
    print(f"Error: {error}", file=sys.stderr)
    return _MISTAKE if isinstance(error, UserError) else _FAILED
