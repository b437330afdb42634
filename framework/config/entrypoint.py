"""The command line that all training recipes share: Hydra, messages and exit statuses."""

import os
import signal
import sys
import tempfile
from collections.abc import Callable
from typing import NoReturn

import hydra
from hydra._internal.utils import get_args_parser
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from framework.config.compose import CONF_DIR, HYDRA_VERSION, register_schemas, to_settings
from framework.config.mistakes import explained, parse_overrides
from framework.errors import RunError, UserError
from framework.runs.cluster import inherited_rank
from framework.runs.messages import show_messages
from framework.runs.sweep import Sweep

_FAILED, _MISTAKE, _SIGNALLED = 1, 2, 128
_NO_CHDIR = "hydra.job.chdir is not supported: Hydra makes no folder here. Use run_dir instead."


def main(recipe: str) -> NoReturn:
    """Run `recipe` with the process's arguments, then exit."""
    show_messages()
    try:
        status = _run_jobs(recipe)
    except UserError as error:
        status = _complain(error)
    except KeyboardInterrupt:
        print("Interrupted. The run can go on from its last checkpoint.", file=sys.stderr)
        status = _SIGNALLED + signal.SIGINT
    sys.exit(status)


def _run_jobs(recipe: str) -> int:
    arguments = get_args_parser().parse_args()
    overrides = parse_overrides(arguments.overrides, multirun=arguments.multirun)
    sweep = Sweep(recipe, overrides)
    statuses = [0]

    def job(config: DictConfig) -> None:
        from framework.runs.launch import launch

        hydra_config = HydraConfig.get()
        if hydra_config.job.chdir:  # a sweep would write its runs into the scratch folder
            statuses.append(_complain(UserError(_NO_CHDIR)))
            return
        in_sweep = hydra_config.mode == hydra.types.RunMode.MULTIRUN
        point = sweep.point(hydra_config.overrides.task) if in_sweep else None
        try:
            with explained():
                settings = to_settings(config)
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
    with tempfile.TemporaryDirectory(prefix="tandem-") as scratch, explained():
        # A sweeper insists on a folder of its own.
        OmegaConf.register_new_resolver("scratch_dir", lambda: scratch, replace=True)
        hydra.main(str(CONF_DIR), recipe, version_base=HYDRA_VERSION)(job)()


def _complain(error: UserError | RunError) -> int:
    print(f"Error: {error}", file=sys.stderr)
    return _MISTAKE if isinstance(error, UserError) else _FAILED
