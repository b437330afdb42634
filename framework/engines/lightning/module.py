"""Takes any task's steps in a LightningModule: accumulation, clipping and metrics."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from typing import Any

import numpy as np
import torch
from lightning.pytorch import LightningModule
from lightning.pytorch.strategies import ParallelStrategy
from torch.optim import Optimizer

from framework.engine_api.protocol import Job, Monitor
from framework.engine_api.task import Clock
from framework.engines.lightning.distributed import replica_mean
from framework.engines.lightning.gradient_cache import embed_without_graph, surrogate_loss
from framework.engines.lightning.tasks.protocol import ContrastiveTask, Task, Tensors, Update


def to_memory_format(batch: Tensors, channels_last: bool | None) -> Tensors:
    """Make the images contiguous, unless channels-last is wanted, as the loaders give."""
    if channels_last:
        return batch
    return batch | {key: x.contiguous() for key, x in batch.items() if x.ndim >= 4}


def seed_generators(device: torch.device, entropy: list[int]) -> None:
    """Seed torch's generators of the CPU and of `device`."""
    seed = int(np.random.SeedSequence(entropy).generate_state(1, np.uint64)[0])
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.manual_seed(seed)


def parameters_outside(task: Task, these: Iterable[torch.Tensor]) -> list[torch.nn.Parameter]:
    """Return the parameters of all groups, each once, that are not among `these`."""
    trained = (weight for group in task.groups.values() for weight in group.parameters.values())
    known = set(these)
    return [weight for weight in dict.fromkeys(trained) if weight not in known]


class TaskModule(LightningModule):
    """One batch is one step, however many optimisers the task updates in it."""

    def __init__(
        self, task: Task, optimizers: dict[str, Optimizer], job: Job, start: int, monitor: Monitor
    ) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.network = task.network  # so that DDP finds the parameters; likewise the next
        self.extra = torch.nn.ParameterList(parameters_outside(task, task.network.parameters()))
        self._other_groups = {
            name: parameters_outside(task, group.parameters.values())
            for name, group in task.groups.items()
        }
        self._task, self._optimizers, self._job = task, optimizers, job
        self._monitor, self.step = monitor, start
        self.queueing = False  # between two steps, while the device may still run the earlier
        self._pending: list[Tensors] = []  # each unreported step's metrics, whose keys may vary
        self._reported_wait = 0.0

    def configure_optimizers(self) -> list[Optimizer]:
        return list(self._optimizers.values())

    def transfer_batch_to_device(self, batch: Any, device: Any, dataloader_idx: int) -> Any:
        self.queueing = False
        return batch  # the loader has put it there

    def on_train_start(self) -> None:
        self._monitor.catch_signals()

    def training_step(self, batch: Tensors, batch_idx: int) -> Tensors:
        """Take a step, and return this rank's metrics, which a callback gets as `outputs`."""
        self._reseed()
        clock = self._task.clock = Clock(self.step, self._job.schedule.steps)
        parts = self._job.settings.micro_batches
        if parts > 1 and isinstance(self._task, ContrastiveTask):
            results = [self._cached_step(self._task, batch)]
        else:
            results = [
                _detached(self._task.step(micro, Update(partial(self.update, part=part), *clock)))
                for part, micro in enumerate(self._micro_batches(batch))
            ]
        with torch.no_grad():
            self._task.after_update()
        self.step += 1
        self._pending.append(metrics := _mean(results))
        self.trainer.callback_metrics.update(_named(metrics))
        return metrics

    def _micro_batches(self, batch: Tensors) -> Iterator[Tensors]:
        """Yield strided slices, which hold the same examples on any number of replicas."""
        settings = self._job.settings
        for part in range(parts := settings.micro_batches):
            micro = batch if parts == 1 else {key: x[part::parts] for key, x in batch.items()}
            yield to_memory_format(micro, settings.hardware.channels_last)

    def _cached_step(self, task: ContrastiveTask, batch: Tensors) -> Tensors:
        parts = self._job.settings.micro_batches
        embeddings = embed_without_graph(task, self._micro_batches(batch))
        self._optimizers["main"].zero_grad()
        metrics = task.loss(embeddings, batch)
        self._backward(metrics["loss"], "main", last=False)
        cache = {key: x.grad for key, x in embeddings.items() if x.grad is not None}
        if scaler := getattr(self.trainer.precision_plugin, "scaler", None):
            scale = scaler.scale(torch.ones((), device=self.device))  # each backward applies it
            cache = {key: gradient / scale for key, gradient in cache.items()}
        self._reseed()  # dropout draws the first pass's masks again
        for part, micro in enumerate(self._micro_batches(batch)):
            gradients = {key: gradient[part::parts] for key, gradient in cache.items()}
            self._backward(surrogate_loss(task.embed(micro), gradients), "main", part == parts - 1)
        return _detached(metrics)

    def on_train_batch_end(self, outputs: Any, batch: Any, batch_idx: int) -> None:
        if len(self._pending) >= self._monitor.span():
            self._report()
        self.queueing = bool(self._pending)

    def on_train_epoch_end(self) -> None:
        if self._pending:  # the batches ended early
            self._report()

    def _report(self) -> None:
        local = torch.stack([value for metrics in self._pending for value in metrics.values()])
        values = iter(replica_mean(local).tolist())  # the one wait
        rows = [{key: next(values) for key in _named(metrics)} for metrics in self._pending]
        loader: Any = self.trainer.train_dataloader
        waited, self._reported_wait = loader.waited - self._reported_wait, loader.waited
        self._pending = []
        if not self._monitor.advance(rows, waited):
            self.trainer.should_stop = True

    def on_before_optimizer_step(self, optimizer: Optimizer) -> None:
        """Clip the gradients, which Lightning has unscaled by now."""
        if limit := self._job.settings.optimizer.clip_norm:
            weights = [weight for group in optimizer.param_groups for weight in group["params"]]
            torch.nn.utils.clip_grad_norm_(weights, limit, foreach=True)

    def update(self, objective: Callable[[], Tensors], group: str, part: int) -> Tensors:
        """Add micro-batch `part`'s gradient, and take the optimiser's step after the last."""
        parts = self._job.settings.micro_batches
        if part == 0:
            self._optimizers[group].zero_grad()
        with self._only(group) if len(self._optimizers) > 1 else nullcontext():
            outputs = objective()
            loss = outputs["loss"] if parts == 1 else outputs["loss"] / parts
            self._backward(loss, group, last=part == parts - 1)
        return outputs

    def _backward(self, loss: torch.Tensor, group: str, last: bool) -> None:
        """Backpropagate. After the `last` loss, average the replicas' gradients and apply them."""
        optimizer, strategy = self._optimizers[group], self.trainer.strategy
        with ExitStack() as contexts:
            if not last and isinstance(strategy, ParallelStrategy):
                contexts.enter_context(strategy.block_backward_sync())
            if torch.is_autocast_enabled(self.device.type):
                contexts.callback(torch.clear_autocast_cache)  # a later update needs new weights
                contexts.enter_context(torch.autocast(self.device.type, enabled=False))
            self.manual_backward(loss)
            if last:
                lr = self._job.schedule.learning_rate(self.step)
                for members in optimizer.param_groups:
                    members["lr"] = lr * members.get("lr_scale", 1)
                    if members.get("decay_follows_schedule"):
                        members["weight_decay"] = self._job.schedule.weight_decay(self.step)
                strategy.optimizer_step(optimizer, closure=lambda: None)

    @contextmanager
    def _only(self, group: str) -> Iterator[None]:
        """Freeze the other groups' parameters, unless this one shares them."""
        frozen = [weight for weight in self._other_groups[group] if weight.requires_grad]
        for weight in frozen:
            weight.requires_grad_(False)
        try:
            yield
        finally:
            for weight in frozen:
                weight.requires_grad_(True)

    def _reseed(self) -> None:
        """Seed dropout from (seed, step, rank) alone, so that no generator needs saving."""
        seed_generators(self.device, [self._job.settings.seed, self.step, self.global_rank])


def _detached(metrics: Tensors) -> Tensors:
    return {key: value.detach() for key, value in metrics.items()}


def _mean(results: list[Tensors]) -> Tensors:
    """Average each metric over the micro-batches that have it, in at least float32."""
    by_key = defaultdict(list)
    for metrics in results:
        for key, value in metrics.items():
            by_key[key].append(value.to(torch.promote_types(value.dtype, torch.float32)))
    return {key: torch.stack(x).mean() if len(x) > 1 else x[0] for key, x in by_key.items()}


def _named(metrics: Tensors) -> Tensors:
    return {f"train/{key}": value for key, value in metrics.items()}
