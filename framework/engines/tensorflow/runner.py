"""Runs any task under a distribution strategy: one compiled step, several to a call."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from framework.arrays import Arrays, under
from framework.data.device_augment import DeviceAugmentFeed, training_stream
from framework.data.feed import Stream
from framework.engine_api.attributes import ChangedAttributes
from framework.engine_api.protocol import Job, Monitor
from framework.engine_api.task import Clock, check_groups
from framework.engines.tensorflow.devices import StrategyProcessGroup
from framework.engines.tensorflow.distributed import replica_count, replica_index, replica_mean
from framework.engines.tensorflow.gradient_cache import cached_gradients, dense
from framework.engines.tensorflow.input.photometric import finished
from framework.engines.tensorflow.input_factory import explain, make_input_fn
from framework.engines.tensorflow.loss_scale import LossScale
from framework.engines.tensorflow.models.seeding import fresh_names, seeded
from framework.engines.tensorflow.optimizers import build_optimizer
from framework.engines.tensorflow.tasks.protocol import ContrastiveTask, Task, Tensors, Update
from framework.engines.tensorflow.weights import (
    export_weights,
    import_weights,
    named_variables,
    variable_id,
    variables_outside,
)
from framework.errors import BrokenBatch, UserError, lost_ranks, out_of_memory
from framework.runs.weights import check_arrays
from framework.targets import locate_task

_UNREACHABLE = (tf.errors.UnavailableError, tf.errors.AbortedError, tf.errors.CancelledError)


class Runner:
    def __init__(self, job: Job, process_group: StrategyProcessGroup) -> None:
        settings = job.settings
        self._job, self._rank, self._strategy = job, process_group.rank, process_group.strategy
        self._dtype = tf.float64 if settings.precision == "float64" else tf.float32
        task_class = locate_task(settings.task._target_, "tensorflow", Task)
        # Not the network's own seed, whose draws the extras would repeat.
        with self._strategy.scope(), fresh_names(), seeded(settings.seed + 2**64):
            self.task: Task = task_class(settings, job.architecture)
            self.optimizers = {
                name: group.optimizer
                or build_optimizer(
                    settings.optimizer, group.parameters, group.decayed, group.lr_scale, self._decay
                )
                for name, group in self.task.groups.items()
            }
            self._loss_scale = LossScale() if settings.precision == "float16" else None
        for name, layer in self.task.extras.items():
            if not (layer.built or layer.weights):
                raise UserError(f"extras[{name!r}] has no weights yet. Build it in __init__.")
        saved = [*self.task.network.variables, *self._task_state().values()]
        check_groups(self.task, saved, variable_id)
        unsaved = partial(variables_outside, set(map(variable_id, saved)))
        self._attributes = ChangedAttributes(self.task, unsaved, _to_numpy)
        self._device_augment: DeviceAugmentFeed | None = None
        self._metric_keys: list[str] = []  # known once the step has been traced
        # The metrics of the current call's steps, end to end. They outlast a batch that fails.
        self._done = tf.Variable([], False, dtype=self._dtype, shape=tf.TensorShape([None]))
        self._step, self._infer = self._on_replicas(self._train), self._on_replicas(self._outputs)
        self._steps = tf.function(self._loop, autograph=False)
        self._step_by_shape = tf.function(self._step, autograph=False)
        self._next_outputs = tf.function(self._gathered_outputs, autograph=False)

    def start(self, step: int) -> None:
        self.task.clock = Clock(tf.constant(step), self._job.schedule.steps)
        with self._strategy.scope(), seeded(self._job.settings.seed + 2**65):
            self.task.on_start()

    def fit(self, feed: Stream, monitor: Monitor) -> None:
        step, running, hardware = feed.start, True, self._job.settings.hardware
        feed = training_stream(feed, self._job.settings.loader)
        self._device_augment = feed if isinstance(feed, DeviceAugmentFeed) else None
        columns = feed.columns(self._strategy.num_replicas_in_sync).values()
        compiled = hardware.compile or hardware.name == "tpu"
        by_shape = compiled and any(None in column.shape for column in columns)
        steps = self._one_by_one if by_shape else self._steps
        with self._batches(feed) as batches:
            while running:
                # Of one length whatever the count, so that the loop is traced once.
                count, most = monitor.span(), hardware.steps_per_call or 1
                lrs = [self._job.schedule.learning_rate(step + index) for index in range(most)]
                given = tf.constant([step, count]), tf.constant(lrs, self._dtype)
                try:
                    done, waited = steps(batches, *given)
                except tf.errors.OpError as error:
                    alone = self._rank.count == 1
                    if alone and explain(error) and (rows := self._rows(self._done)):
                        monitor.advance(rows, 0.0)
                    raise
                step += count
                running = monitor.advance(self._rows(done), float(waited))

    def infer(self, feed: Stream, keep: Callable[[Arrays], Arrays] = dict) -> list[Arrays]:
        with self._batches(feed) as batches:
            outputs = (self._next_outputs(batches) for _ in range(len(feed)))
            if self._rank.index:
                return [{key: each[key].numpy() for key in ("id", "mask")} for each in outputs]
            return [keep({key: x.numpy() for key, x in each.items()}) for each in outputs]

    def weights(self) -> Arrays:
        return export_weights(self.task.network)

    def load_weights(self, arrays: Arrays) -> None:
        import_weights(self.task.network, arrays)

    def training_state(self) -> Arrays:
        changed = {f"task_attributes/{key}": x for key, x in self._attributes.changed().items()}
        return {key: _to_numpy(variable) for key, variable in self._state().items()} | changed

    def load_training_state(self, arrays: Arrays) -> None:
        state = self._state()
        self._attributes.restore(under("task_attributes", arrays), lambda v, x: v.assign(x))
        arrays = {key: x for key, x in arrays.items() if not key.startswith("task_attributes/")}
        check_arrays({key: v.shape for key, v in state.items()}, arrays, "The checkpoint's arrays")
        for key, variable in state.items():
            variable.assign(arrays[key])

    def _rows(self, done: tf.Tensor) -> list[dict[str, float]]:
        table = done.numpy().reshape(-1, len(self._metric_keys) or 1).tolist()
        return [dict(zip(self._metric_keys, row, strict=True)) for row in table]

    def _record(self, metrics: Any) -> tf.Tensor:
        row = self._strategy.experimental_local_results(metrics)[0]
        return self._done.assign(tf.concat([self._done, row], 0))

    def _task_state(self) -> dict[str, tf.Variable]:
        state = dict(self.task.state())
        for name, layer in self.task.extras.items():
            state |= {f"{name}.{key}": v for key, v in named_variables(layer).items()}
        return state

    def _state(self) -> dict[str, tf.Variable]:
        owners = {name: optimizer.variables for name, optimizer in self.optimizers.items()}
        owners["task"] = self._task_state()
        if self._loss_scale:
            owners["loss_scale"] = self._loss_scale.variables
        return {f"{name}/{key}": v for name, own in owners.items() for key, v in own.items()}

    @contextmanager
    def _batches(self, feed: Stream) -> Iterator[tf.distribute.DistributedIterator]:
        try:
            input_fn = make_input_fn(feed, self._job.settings.loader)
        except UserError as error:  # the feed passed these checks at the start, so a file is lost
            if self._rank.count > 1:
                raise
            raise BrokenBatch(error) from error
        try:
            yield iter(self._strategy.distribute_datasets_from_function(input_fn))
        except tf.errors.OpError as error:
            if user_error := explain(error):
                # Other workers are inside the step by now, so only a lone one can save.
                raise (BrokenBatch(user_error) if self._rank.count == 1 else user_error) from error
            if self._rank.count > 1 and isinstance(error, _UNREACHABLE):
                raise lost_ranks(self._rank.index, error.message) from error
            if isinstance(error, tf.errors.ResourceExhaustedError):
                raise out_of_memory(feed.batch_size) from error
            raise

    def _on_replicas(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def run(*arguments: object) -> object:
            return self._strategy.run(function, arguments)

        hardware = self._job.settings.hardware
        if hardware.compile and hardware.name != "tpu":  # TPUStrategy.run compiles by itself
            compiled: Callable[..., Any] = tf.function(run, jit_compile=True, autograph=False)
            return compiled
        return run

    def _loop(
        self, batches: tf.distribute.DistributedIterator, span: tf.Tensor, lrs: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Take `span`, a first step and a count. Return the metrics, and the seconds waited."""
        start, count = tf.unstack(span)

        def body(index: tf.Tensor, waited: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            with tf.control_dependencies([index]):
                asked = tf.timestamp()
            with tf.control_dependencies([asked]):
                batch = next(batches)
            with tf.control_dependencies(tf.nest.flatten(batch, expand_composites=True)):
                waited += tf.timestamp() - asked
            with tf.control_dependencies([waited]):
                lr = tf.identity(lrs[index])
            metrics = self._step(batch, start + index, lr)
            with tf.control_dependencies([self._record(metrics)]):
                return index + 1, waited

        self._done.assign(tf.zeros([0], self._dtype))
        first = (tf.constant(0), tf.constant(0.0, tf.float64))
        _, waited = tf.while_loop(lambda at, _: at < count, body, first, parallel_iterations=1)
        return self._done.read_value(), waited

    def _one_by_one(
        self, batches: tf.distribute.DistributedIterator, span: tf.Tensor, lrs: tf.Tensor
    ) -> tuple[tf.Tensor, float]:
        """Do what `_loop` does, eagerly, so that XLA sees a static shape for each batch."""
        self._done.assign(tf.zeros([0], self._dtype))
        (start, count), waited = tf.unstack(span), 0.0
        for index in range(int(count)):
            asked = time.perf_counter()
            batch = next(batches)
            waited += time.perf_counter() - asked
            self._record(self._step_by_shape(batch, start + index, lrs[index]))
        return self._done.read_value(), waited

    def _train(self, batch: Tensors, step: tf.Tensor, lr: tf.Tensor) -> tf.Tensor:
        """Take one replica's step, and return the metrics of the global batch."""
        with tf.control_dependencies([lr]):  # which comes once the wait has been timed
            batch = {key: tf.identity(value) for key, value in batch.items()}
        if self._device_augment:
            batch = finished(self._device_augment, batch)
        self._reseed(step)
        self.task.clock = Clock(step, self._job.schedule.steps)
        parts = self._job.settings.micro_batches
        if parts > 1 and isinstance(self.task, ContrastiveTask):
            parameters = self.optimizers["main"].parameters
            metrics, gradients = cached_gradients(self.task, batch, parts, parameters, self._scaled)
            self._apply("main", gradients, lr)
            row = self._row(metrics)
        else:
            row = self._accumulated_step(batch, parts, lr)
        with tf.control_dependencies([row]):  # not for a step whose batch never comes
            self.task.after_update()
        return replica_mean(row)

    def _accumulated_step(self, batch: Tensors, parts: int, lr: tf.Tensor) -> tf.Tensor:
        totals: dict[str, Tensors] = {}  # each group's gradients, over the micro-batches so far
        rows: list[tf.Tensor] = []

        def update(objective: Callable[[], Tensors], group: str) -> Tensors:
            with tf.GradientTape(watch_accessed_variables=False) as tape:
                tape.watch(self.optimizers[group].parameters)
                outputs = objective()
                loss = self._scaled(outputs["loss"], parts)
            total = totals.setdefault(group, {})
            for name, x in dense(tape.gradient(loss, self.optimizers[group].parameters)).items():
                total[name] = total[name] + x if name in total else x
            if len(rows) == parts - 1:
                self._apply(group, totals.pop(group), lr)
            return outputs

        for part in range(parts):
            # Strided, so that a micro-batch holds the same examples on any number of replicas.
            with tf.control_dependencies(tf.nest.flatten(totals)):  # one at a time, for memory
                micro = batch if parts == 1 else {k: x[part::parts] for k, x in batch.items()}
            rows.append(self._row(self.task.step(micro, Update(update, *self.task.clock))))
        return tf.add_n(rows) / parts

    def _scaled(self, loss: tf.Tensor, parts: int = 1) -> tf.Tensor:
        """Return the loss's share in a sum over replicas and `parts`, times any loss scale."""
        loss /= replica_count() * parts
        return loss * self._loss_scale.scale if self._loss_scale else loss

    def _decay(self) -> tf.Tensor:
        return self._job.schedule.weight_decay(tf.cast(self.task.clock.step, self._dtype), tf.cos)

    def _row(self, metrics: Tensors) -> tf.Tensor:
        self._metric_keys = [f"train/{key}" for key in metrics]
        return tf.stack([tf.cast(value, self._dtype) for value in metrics.values()])

    def _apply(self, group: str, local: Tensors, lr: tf.Tensor) -> None:
        gradients, finite = list(local.values()), None
        if replica_count() > 1:
            gradients = tf.distribute.get_replica_context().all_reduce("SUM", gradients)
        if self._loss_scale:
            gradients, finite = self._loss_scale.unscale(gradients)
        if limit := self._job.settings.optimizer.clip_norm:  # by torch's formula
            factor = tf.minimum(limit / (tf.linalg.global_norm(gradients) + 1e-6), 1)
            gradients = [each * factor for each in gradients]
        self.optimizers[group].apply(dict(zip(local, gradients, strict=True)), lr, finite)

    def _reseed(self, step: tf.Tensor) -> None:
        """Seed dropout from (seed, step, replica) alone, so that no generator needs saving."""
        variables = (
            v for x in (self.task.network, *self.task.extras.values()) for v in x.variables
        )
        states = [v.value for v in variables if v.name == "seed_generator_state"]
        if not states:
            return
        seed = int(np.uint32(self._job.settings.seed).view(np.int32))
        key = tf.random.fold_in(tf.stack([seed, step]), replica_index())
        fresh = tf.random.stateless_uniform([len(states), 2], key, 0, 2**30, tf.int32)
        for state, value in zip(states, tf.unstack(fresh), strict=True):
            state.assign(tf.cast(value, state.dtype))

    def _outputs(self, batch: Tensors) -> Tensors:
        outputs = self.task.infer(batch)
        return {
            k: tf.cast(v, self._dtype) if v.dtype.is_floating else v for k, v in outputs.items()
        }

    def _gathered_outputs(self, batches: tf.distribute.DistributedIterator) -> Tensors:
        batch = next(batches)
        columns = self._infer(batch) | {key: batch[key] for key in ("id", "label") if key in batch}
        gathered = {key: self._strategy.gather(columns[key], axis=0) for key in sorted(columns)}
        return gathered | {"mask": gathered["id"] >= 0}  # collectives take no booleans


def _to_numpy(variable: tf.Variable) -> np.ndarray:
    return np.asarray(variable.numpy())
