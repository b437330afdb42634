"""Runs any task under a Lightning Trainer: devices, precision, optimisers and metrics."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from lightning.pytorch import LightningModule
from lightning.pytorch.utilities.exceptions import SIGTERMException
from torch import Tensor
from torch.optim import Optimizer

from framework.data.feed import Feed
from framework.engines.lightning.datamodule import DataModule, Loader, TensorBatch
from framework.engines.lightning.devices import TorchPeers
from framework.engines.lightning.distributed import gather, replica_count, replica_sum
from framework.engines.lightning.optimizers import build_optimizer, export_state, import_state
from framework.engines.lightning.tasks.protocol import Task
from framework.engines.lightning.trainer import build_trainer, hushed
from framework.engines.lightning.weights import export_weights, import_weights
from framework.engines.protocol import Arrays, Monitor
from framework.errors import lost_ranks, out_of_memory
from framework.runs.job import Job
from framework.targets import locate

_SCALER_STATE = ("scale", "_growth_tracker")


class Runner:
    def __init__(self, job: Job, peers: TorchPeers) -> None:
        settings = job.settings
        self._job, self._peers = job, peers
        task_class = locate(settings.task._target_, "task._target_", "lightning")
        self.task: Task = task_class(settings, job.workload.architecture)
        channels_last = settings.hardware.channels_last
        self._layout = torch.channels_last if channels_last else torch.contiguous_format
        self._place()
        if settings.hardware.compile:
            for part in self.task.network.children():
                part.compile()
        self.optimizers = {
            name: build_optimizer(settings.optimizer, *group)
            for name, group in self.task.groups.items()
        }
        self._trainer = build_trainer(peers.rank, peers.device, settings.precision)
        self._scaler = getattr(self._trainer.precision_plugin, "scaler", None)

    def fit(self, feed: Feed, monitor: Monitor) -> None:
        data = DataModule(feed, None, self._job.settings.loader)
        steps = _Steps(self, self._job, data, feed.start, monitor)
        self.task.network.train()
        cuda = [self._peers.device] if self._peers.device.type == "cuda" else []
        with self._explained(), hushed(), torch.random.fork_rng(cuda):
            self._trainer.fit(steps, datamodule=data)
        self._place()  # a Trainer leaves everything on the CPU

    def infer(self, feed: Feed) -> list[Arrays]:
        network, precision = self.task.network, self._trainer.precision_plugin
        was_training = network.training
        network.eval()
        results = []
        with self._explained(), torch.no_grad(), precision.forward_context():
            for rows in Loader(feed, self._job.settings.loader):
                batch = {key: tensor.to(self._peers.device) for key, tensor in rows.items()}
                batch = self.laid_out(precision.convert_input(batch))
                outputs = self.task.infer(batch) | {k: batch[k] for k in ("id", "label", "mask")}
                results.append({key: _to_numpy(gather(value)) for key, value in outputs.items()})
        network.train(was_training)
        return results

    def weights(self) -> Arrays:
        return export_weights(self.task.network)

    def load_weights(self, arrays: Arrays) -> None:
        import_weights(self.task.network, arrays)

    def training_state(self) -> Arrays:
        state = {
            f"{name}/{key}": array
            for name, optimizer in self.optimizers.items()
            for key, array in export_state(optimizer, self.task.groups[name].parameters).items()
        }
        if self._scaler:
            scaler = self._scaler.state_dict()
            state |= {f"loss_scale/{key}": np.array(scaler[key]) for key in _SCALER_STATE}
        return state

    def load_training_state(self, arrays: Arrays) -> None:
        for name, optimizer in self.optimizers.items():
            prefix = f"{name}/"
            own = {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}
            import_state(optimizer, self.task.groups[name].parameters, own)
        if self._scaler:
            saved = {key: arrays[f"loss_scale/{key}"].item() for key in _SCALER_STATE}
            self._scaler.load_state_dict(self._scaler.state_dict() | saved)

    def laid_out(self, batch: TensorBatch) -> TensorBatch:
        """The loader's images are channels-last already."""
        if self._layout == torch.channels_last:
            return batch
        return batch | {"image": batch["image"].contiguous()}

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except SIGTERMException:
            pass  # it came just before we took the handler back, and the run has paused for it
        except SystemExit as error:  # how a Trainer passes a KeyboardInterrupt on
            if isinstance(error.__context__, KeyboardInterrupt):
                raise KeyboardInterrupt from None
            raise
        except RuntimeError as error:
            if isinstance(error, torch.OutOfMemoryError) or "can't allocate memory" in str(error):
                raise out_of_memory(self._job.settings.batch_size) from error
            if isinstance(error, torch.distributed.DistError) or "gloo/transport" in str(error):
                raise lost_ranks(self._peers.rank.index, str(error)) from error
            raise

    def _place(self) -> None:
        self.task.network.to(self._peers.device, memory_format=self._layout)  # type: ignore[call-overload]


class _Steps(LightningModule):
    """One batch is one step, however many optimisers the task updates in it."""

    def __init__(
        self, runner: Runner, job: Job, data: DataModule, start: int, monitor: Monitor
    ) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.network = runner.task.network  # so that DDP finds the parameters
        self._runner, self._job, self._data, self._monitor = runner, job, data, monitor
        self._step = start
        self._pending: list[dict[str, Tensor]] = []
        self._reported_wait = 0.0

    def configure_optimizers(self) -> list[Optimizer]:
        return list(self._runner.optimizers.values())

    def on_train_start(self) -> None:
        self._monitor.catch_signals()

    def training_step(self, batch: TensorBatch, batch_idx: int) -> None:
        self._reseed()
        metrics = self._runner.task.step(self._runner.laid_out(batch), self._update)
        self._pending.append({key: value.detach() for key, value in metrics.items()})
        self._step += 1

    def on_train_batch_end(self, outputs: Any, batch: Any, batch_idx: int) -> None:
        if len(self._pending) < self._monitor.span():
            return
        keys = [f"train/{key}" for key in self._pending[0]]
        table = torch.stack([torch.stack(list(row.values())) for row in self._pending])
        means = (replica_sum(table) / replica_count()).tolist()  # the one wait for the device
        waited, self._reported_wait = self._data.waited - self._reported_wait, self._data.waited
        self._pending = []
        if not self._monitor.advance([dict(zip(keys, row, strict=True)) for row in means], waited):
            self.trainer.should_stop = True

    def _update(self, loss: Tensor, group: str) -> None:
        optimizer = self._runner.optimizers[group]
        for parameters in optimizer.param_groups:
            parameters["lr"] = self._job.schedule.rate(self._step)
        optimizer.zero_grad()
        with torch.autocast(self.device.type, enabled=False):
            self.manual_backward(loss)
            self.trainer.strategy.optimizer_step(optimizer, closure=lambda: None)

    def _reseed(self) -> None:
        """Dropout depends on (seed, step, rank) alone, so no generator needs saving."""
        entropy = np.random.SeedSequence([self._job.settings.seed, self._step, self.global_rank])
        seed = int(entropy.generate_state(1, np.uint64)[0])
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.manual_seed(seed)


def _to_numpy(tensor: Tensor) -> np.ndarray:
    half = tensor.dtype in (torch.bfloat16, torch.float16)
    return (tensor.float() if half else tensor).cpu().numpy()
