"""The command line that all recipes share: Hydra, messages and exit statuses."""

import os
import pkgutil
import signal
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

import hydra
from hydra._internal.utils import get_args_parser
from hydra.core.plugins import Plugins
from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf

from framework.config.compose import CONF_DIR, HYDRA_VERSION, job_settings, register_schemas
from framework.config.mistakes import explained, parse_overrides
from framework.errors import FAILED, SIGNALLED, RunError, UserError, complain
from framework.offline import stay_offline
from framework.runs.cluster import inherited_rank
from framework.runs.messages import show_messages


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
        status = complain(error)
    except KeyboardInterrupt:
        print("Interrupted. A run can go on from its last checkpoint.", file=sys.stderr)
        status = SIGNALLED + signal.SIGINT
    sys.exit(status)


def _run_actions(recipe: str, action: str) -> int:
    arguments = get_args_parser().parse_args()
    parse_overrides(arguments.overrides, multirun=arguments.multirun)
    statuses = [0]

    def job(config: DictConfig) -> None:
        try:
            settings = job_settings(config, recipe)
            stay_offline()
            if path := pkgutil.resolve_name(action)(settings):
                print(path, flush=True)
        except (UserError, RunError) as error:
            statuses.append(complain(error))

    _under_hydra(recipe, job)
    return max(statuses)


def _run_jobs(recipe: str) -> int:
    arguments = get_args_parser().parse_args()
    parse_overrides(arguments.overrides, multirun=arguments.multirun)
    statuses = [0]

    def job(config: DictConfig) -> None:
        from framework.runs.launch import launch

        try:
            settings = job_settings(config, recipe)
            result = launch(settings)
        except (UserError, RunError) as error:  # Hydra would add a line of its own
            statuses.append(complain(error))
            return
        rank = inherited_rank(settings.engine)
        if rank is None or rank.index == 0:
            print(result.folder, flush=True)
        if result.signal and result.status == "paused":
            statuses.append(SIGNALLED + result.signal)
        statuses.append(FAILED if result.status == "failed" else 0)

    def sweeper(context: HydraContext, config: DictConfig, scratch: Path) -> Any:
        from framework.sweeps.supervisor import Supervisor

        return Supervisor(recipe, context, config, scratch, statuses)

    _under_hydra(recipe, job, sweeper)
    return max(statuses)


def _under_hydra(
    recipe: str,
    job: Callable[[DictConfig], None],
    sweeper: Callable[[HydraContext, DictConfig, Path], Any] | None = None,
) -> None:
    register_schemas()
    os.environ["HYDRA_FULL_ERROR"] = "1"  # raise; else Hydra prints the error and exits with 1
    with tempfile.TemporaryDirectory(prefix="tandem-") as scratch, explained(recipe):
        # A sweeper insists on a folder of its own.
        OmegaConf.register_new_resolver("scratch_dir", lambda: scratch, replace=True)
        if sweeper:  # Hydra has no hook between a sweeper and its launcher
            plugins: Any = Plugins.instance()
            plugins.instantiate_sweeper = lambda hydra_context, config, task_function: sweeper(
                hydra_context, config, Path(scratch)
            )
        hydra.main(str(CONF_DIR), recipe, version_base=HYDRA_VERSION)(job)()
