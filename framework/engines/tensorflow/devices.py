"""The distribution strategy for a run's hardware, and the link between its processes."""

import itertools
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np
import tensorflow as tf

from framework.config.checks import check_batch
from framework.config.schema import HardwareSettings, Settings
from framework.engines.tensorflow.distributed import replica_count, replica_index, replica_sum
from framework.errors import UserError, lost_ranks
from framework.machine.cluster import Rank

_HOSTS_GROUP_KEY = 2**30  # a strategy numbers its own groups of devices from 1
_instance_keys = itertools.count(1)

_log = logging.getLogger(__name__)


class StrategyProcessGroup:
    def __init__(self, rank: Rank, strategy: tf.distribute.Strategy) -> None:
        self.rank, self.strategy = rank, strategy
        self.devices = [_describe(name) for name in strategy.extended.worker_devices] * rank.count

    def total(self, values: np.ndarray) -> np.ndarray:
        if self.rank.count == 1:
            return values
        # One of this process's replicas brings its values, and the others zeros.
        parts = iter([values])
        per_replica = self.strategy.experimental_distribute_values_from_function(
            lambda _: tf.constant(next(parts, np.zeros_like(values)))
        )
        with self._explained():
            return np.asarray(self.strategy.reduce("SUM", per_replica, axis=None))

    def broadcast(self, data: np.ndarray, source: int) -> None:
        words = np.zeros(-(-len(data) // 8), np.int64)  # the collectives take no bytes
        group = {"group_size": self.rank.count, "group_key": _HOSTS_GROUP_KEY}
        group["instance_key"] = next(_instance_keys)
        with self._explained(), tf.device("CPU:0"):
            if self.rank.index == source:
                words.view(np.uint8)[: len(data)] = data
                tf.raw_ops.CollectiveBcastSendV2(input=words, **group)
            else:
                received = tf.raw_ops.CollectiveBcastRecvV2(shape=words.shape, T=tf.int64, **group)
                data[:] = received.numpy().view(np.uint8)[: len(data)]

    def close(self) -> None:
        """Do nothing, since a strategy lasts as long as its process."""

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except tf.errors.OpError as error:
            raise lost_ranks(self.rank.index, error.message) from error


def connect(settings: Settings, rank: Rank) -> StrategyProcessGroup:
    """Call this before TensorFlow runs any operation: its devices are set up only once."""
    tf.get_logger().setLevel(logging.ERROR)
    hardware = settings.hardware
    # Otherwise float32 is multiplied as TF32 on a GPU, and as bfloat16 on a TPU.
    tf.config.experimental.enable_tensor_float_32_execution(False)
    if (hardware.name, settings.precision) == ("tpu", "float32") and hardware.tpu != "local":
        _log.warning(
            "A pod's hosts compile the step by their own settings, so with precision=float32 its "
            "matrix products still round their inputs to bfloat16. A single TPU VM's do not."
        )
    strategy = _tpu_strategy(hardware) if hardware.name == "tpu" else _mirrored(hardware, rank)
    # Every batch is whole. Allowing for partial ones would make the batch axis dynamic.
    strategy.extended.experimental_enable_get_next_as_optional = False
    check_batch(settings, strategy.num_replicas_in_sync)
    return StrategyProcessGroup(rank, strategy)


def _mirrored(hardware: HardwareSettings, rank: Rank) -> tf.distribute.Strategy:
    count = hardware.devices or 1
    kind = "GPU" if hardware.name == "gpu" else "CPU"
    gpus = tf.config.list_physical_devices("GPU")
    if kind == "GPU" and len(gpus) < count:
        raise UserError(
            f"The run needs {count} GPUs, and TensorFlow can use {len(gpus)}.\n"
            "Install its CUDA libraries (docs/guides/cluster.md), or use hardware=cpu."
        )
    # A program that has used TensorFlow already keeps the devices and threads that it has.
    with suppress(RuntimeError):
        _configure(hardware, gpus[:count] if kind == "GPU" else [])
    if rank.count > 1:
        return tf.distribute.MultiWorkerMirroredStrategy()
    devices = tf.config.list_logical_devices(kind)[:count]
    if len(devices) < count:
        raise UserError(
            f"hardware.devices={count}, but TensorFlow has started with {len(devices)}.\n"
            "Start the run in a process that has not used TensorFlow yet."
        )
    return tf.distribute.MirroredStrategy(devices)


def _configure(hardware: HardwareSettings, gpus: list[tf.config.PhysicalDevice]) -> None:
    tf.config.set_visible_devices(gpus, "GPU")
    for gpu in gpus:
        tf.config.experimental.set_memory_growth(gpu, True)
    if hardware.threads:
        tf.config.threading.set_intra_op_parallelism_threads(hardware.threads)
    if not gpus:
        # AddN starts from whichever input it may overwrite. Were operations to race, a sum of
        # three would vary in its last bit, and a resumed run with it.
        tf.config.threading.set_inter_op_parallelism_threads(1)
        cpus = [tf.config.LogicalDeviceConfiguration()] * (hardware.devices or 1)
        tf.config.set_logical_device_configuration(tf.config.list_physical_devices("CPU")[0], cpus)


def _tpu_strategy(hardware: HardwareSettings) -> tf.distribute.Strategy:
    # Always by name: without one, the resolver would take $TPU_NAME and ask the cloud.
    try:
        resolver = tf.distribute.cluster_resolver.TPUClusterResolver(
            tpu=hardware.tpu, zone=hardware.zone, project=hardware.project
        )
        tf.config.experimental_connect_to_cluster(resolver)
        tf.tpu.experimental.initialize_tpu_system(resolver)
        return tf.distribute.TPUStrategy(resolver)
    except (tf.errors.OpError, ImportError, OSError, RuntimeError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise UserError(
            f"The TPU hardware.tpu={hardware.tpu} cannot be used: {cause}\n"
            "Check that the `tpu` extra is installed, and that no other process holds the TPU "
            "(docs/guides/cluster.md)."
        ) from error


def _describe(name: str) -> str:
    spec = tf.DeviceSpec.from_string(name)
    if spec.device_type != "GPU":
        return f"{spec.device_type}:{spec.device_index}"
    gpu = tf.config.get_visible_devices("GPU")[spec.device_index]
    return str(tf.config.experimental.get_device_details(gpu).get("device_name", name))


def count_devices(process_group: StrategyProcessGroup) -> int:
    """Count the different devices that take part in a collective."""
    strategy = process_group.strategy

    def answer() -> tf.Tensor:
        return replica_sum(tf.one_hot(replica_index(), replica_count()))

    answers = tf.function(lambda: strategy.run(answer), autograph=False)()
    answered = np.all([x.numpy() == 1 for x in strategy.experimental_local_results(answers)], 0)
    return len(set(np.array(strategy.extended.worker_devices)[answered]))
