"""Checks that need only the settings: no data, no hardware and no engine."""

from framework.config.bounds import check_fields
from framework.config.optimizer import check_optimizer
from framework.config.schema import ImageSettings, LightningSettings, Settings
from framework.config.tracker import check_tracker
from framework.config.values import applies_only, require
from framework.errors import UserError
from framework.targets import for_any_engine


def check_settings(settings: Settings) -> None:
    """Raise `UserError` for the first value that is out of bounds or conflicts with another."""
    if not isinstance(settings, Settings):
        raise UserError("These are the settings of a recipe that trains nothing.")
    check_fields(settings)
    if settings.epochs is None and settings.steps is None:
        raise UserError("The run has no length. Set epochs or steps.")
    if settings.accumulate is None and not isinstance(settings, ImageSettings):
        raise UserError("accumulate=null applies only to images. Give the number of micro-batches.")
    _check_validation(settings)
    settings.check()
    settings.model.check()
    check_optimizer(settings.optimizer)
    check_tracker(settings.tracker)
    task = settings.task
    task.check(settings)
    if task.options and for_any_engine(task._target_) == task.shipped:
        raise UserError(
            f"task.options is for a task of your own, and {task.name} takes none.\n"
            f"Remove {', '.join(task.options)}."
        )
    _check_hardware(settings)
    _check_loader(settings)
    _check_lightning(settings)
    if settings.engine == "tensorflow":
        _check_no_torch(settings)


def check_batch(settings: Settings, replicas: int) -> None:
    """Refuse a batch unless every replica gets an equal slice of every micro-batch."""
    multiple = settings.batch_multiple(replicas)
    if settings.micro_batches == 1:
        check_batch_divides(settings.batch_size, multiple)
    elif settings.batch_size % multiple:
        raise UserError(
            f"batch_size={settings.batch_size} does not divide into accumulate="
            f"{settings.accumulate} micro-batches on {replicas} device(s).\n"
            f"Use a multiple of {multiple}."
        )


def check_checkpoint(checkpoint: object) -> None:
    name = str(checkpoint)
    is_valid = checkpoint is None or name in ("best", "last") or name.isdecimal()
    require(is_valid, "checkpoint", checkpoint, "best, last or the number of a step")


def _check_validation(settings: Settings) -> None:
    check_checkpoint(settings.checkpoint)
    if not settings.init_from:
        applies_only("runs with init_from=RUN", "checkpoint", settings.checkpoint)
    if (key := settings.best_metric) is not None:
        wanted = "an `eval/` key: nothing is chosen on the training or the test split"
        require(key.startswith("eval/"), "keep_best", settings.keep_best, wanted)
    if settings.chooses:
        wanted = "at least 1: keep_best and patience compare the evaluations of a run"
        require(settings.eval_every != 0, "eval_every", 0, wanted)


def _check_hardware(settings: Settings) -> None:
    hardware = settings.hardware
    check_batch(settings, (hardware.devices or 1) * (hardware.nodes or 1))
    if hardware.name != "tpu":
        if hardware.tpu != "local" or hardware.zone or hardware.project:
            raise UserError("hardware.tpu, .zone and .project describe a TPU. Add hardware=tpu.")
        return
    if settings.engine == "lightning":
        raise UserError(
            "hardware=tpu does not work with engine=lightning: Tandem drives a TPU only through\n"
            "TensorFlow's TPUStrategy. Use engine=tensorflow; its weights load on Lightning."
        )
    if settings.precision in ("float16", "float64"):
        raise UserError(f"A TPU has no precision={settings.precision}. Use bfloat16 or float32.")
    if hardware.devices or hardware.nodes:
        raise UserError(
            "A run takes all of a TPU's cores. Leave hardware.devices and hardware.nodes unset."
        )
    if hardware.tpu != "local" and settings.loader.name == "host":
        raise UserError(
            "loader=host runs in Python, which a pod's remote hosts cannot. Use loader=graph."
        )


def _check_loader(settings: Settings) -> None:
    streaming, loader = settings.dataset.streaming, settings.loader.name
    if settings.engine != "tensorflow" and (streaming or loader == "graph"):
        key = "dataset.streaming=true" if streaming else "loader=graph"
        raise UserError(f"{key} runs in tf.data. Add engine=tensorflow, or leave it out.")
    if settings.engine != "lightning" and loader == "resident":
        raise UserError("loader=resident renders with torch. Use engine=lightning, or loader=host.")
    if settings.dataset.packed and (streaming or loader not in ("auto", "host")):
        key = "dataset.streaming=true" if streaming else f"loader={loader}"
        raise UserError(f"{key} cannot read dataset.packed. Use loader=host, or leave it out.")
    if settings.loader.finish == "device" and loader == "resident":
        raise UserError("loader.finish=device does not apply to loader=resident; remove it.")
    if streaming and loader == "host":
        raise UserError("dataset.streaming=true needs loader=graph, not loader=host.")


def _check_lightning(settings: Settings) -> None:
    if settings.engine != "lightning" and settings.lightning != LightningSettings():
        raise UserError("The lightning.* settings apply only to engine=lightning; remove them.")
    for name, callback in settings.lightning.callbacks.items():
        key = f"lightning.callbacks.{name}"
        named = isinstance(callback, dict) and isinstance(callback.get("_target_"), str)
        require(named, key, callback, f"+{key}._target_=module.Callback")


def _check_no_torch(settings: Settings) -> None:
    for target in settings.targets():
        if target.partition(".")[0] in ("torch", "torchvision", "timm", "kornia"):
            raise UserError(
                f"{target} needs torch, which cannot share a process with TensorFlow.\n"
                "Use engine=lightning."
            )


def check_batch_divides(batch_size: int, replicas: int) -> None:
    """Refuse a global batch unless every replica gets an equal slice of it."""
    if batch_size < 1 or batch_size % replicas:
        larger = max(1, -(-batch_size // replicas)) * replicas
        raise UserError(
            f"batch_size={batch_size} is global, and does not divide among {replicas} devices.\n"
            f"Use a multiple of {replicas}, such as batch_size={larger}, or other hardware.devices."
        )
