"""The Weights & Biases tracker."""

import logging
import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from framework.config.tracker import TrackerSettings, agent_run
from framework.evaluation.figures import Figure, Table
from framework.offline import stay_offline
from framework.training.trackers import RunInfo

_log = logging.getLogger(__name__)

_CLIENT_SETTINGS: dict[str, Any] = {
    "console": "off",
    "silent": True,
    "disable_git": True,  # environment.json records the commit
    "save_code": False,
    "x_save_requirements": False,
    # The machine monitor asks a cloud metadata address what it runs on.
    "x_disable_stats": True,
    "x_disable_meta": True,
    "x_disable_machine_info": True,
    # Seconds. A kill loses what is not flushed, and the default is 15.
    "x_transaction_log_flush_interval": 0.5,
    # Seconds. By default, an unreachable server holds the end of a run for ever.
    "init_timeout": 30,
    "finish_timeout": 120,
    "finish_timeout_raises": True,
}


class WandbWriter:
    def __init__(self, run: RunInfo, settings: TrackerSettings) -> None:
        stay_offline()
        import wandb

        # An agent has chosen the run and its project, and names them in the environment.
        own = {"id": run.id, "project": settings.project, "entity": settings.entity}
        address: dict[str, Any] = {} if agent_run() else own

        def start(mode: Any) -> Any:
            return wandb.init(
                dir=run.folder,
                name=run.name,
                group=run.group,
                tags=list(settings.tags),
                config=run.config,
                mode=mode,
                resume="allow",
                reinit="create_new",  # leaves a run of the user's own alone
                settings=wandb.Settings(**_CLIENT_SETTINGS),
                **address,
            )

        run.folder.mkdir(parents=True, exist_ok=True)
        if not (mode := _choose_mode(settings.mode)):
            _log.warning("W&B has no login on this machine. For live charts, run: wandb login")
        try:
            self._run = start(mode or "offline")
        except (wandb.errors.CommError, wandb.errors.AuthenticationError) as error:
            _log.warning("W&B did not accept the run, so it is recorded offline: %s", error)
            wandb.teardown()  # the failed attempt still holds the id
            self._run = start("offline")
        # W&B drops a row whose own step is not the highest yet, as after a resume from a
        # checkpoint. Its counter is left to run, and charts use this axis.
        self._run.define_metric("step", hidden=True)
        self._run.define_metric("*", step_metric="step")
        self.offline, self.disabled = bool(self._run.offline), bool(self._run.disabled)
        if self.offline:
            records = shlex.quote(str(run.folder.absolute() / "wandb"))
            _log.info("W&B records offline. To upload: wandb sync %s/offline-run-*", records)
        elif not self.disabled:
            _log.info("W&B run: %s", self._run.url)

    def log(self, step: int, metrics: dict[str, float]) -> None:
        self._run.log({**metrics, "step": step})

    def show(self, step: int, figures: Sequence[Figure]) -> None:
        import wandb
        from PIL import Image

        row: dict[str, Any] = {"step": step}
        for each in figures:
            if isinstance(each, Table):
                row[f"tables/{each.name}"] = wandb.Table(list(each.columns), data=each.rows)
            else:
                picture = wandb.Image(Image.fromarray(each.image), caption=each.caption)
                row[f"pictures/{each.name}"] = picture
        self._run.log(row)

    def summarize(self, metrics: dict[str, float]) -> None:
        self._run.summary.update(metrics)  # which a W&B sweep ranks by

    def attach(self, weights: Path) -> None:
        self._run.log_artifact(str(weights), name=f"weights-{self._run.id}", type="model")

    def close(self, failed: bool) -> None:
        import wandb

        try:
            self._run.finish(exit_code=int(failed))
        except ConnectionError:  # SLURM's SIGTERM ends W&B's own process
            with suppress(ConnectionError):
                wandb.teardown()  # which would otherwise print a traceback at exit
            raise


def would_upload(settings: TrackerSettings) -> bool:
    """Return whether a run that started now would try to reach the server."""
    stay_offline()
    return _choose_mode(settings.mode) == "online"


def _choose_mode(wanted: str) -> str | None:
    """Return the mode to start in, or None for want of a login. It makes no network call."""
    import wandb

    preset = wandb.setup().settings.mode  # from WANDB_MODE or `wandb offline`
    if preset in ("offline", "dryrun", "disabled"):
        return preset
    if wanted == "offline" or wandb.run or wandb.login(prompt=False, verify=False):
        return wanted
    return None
