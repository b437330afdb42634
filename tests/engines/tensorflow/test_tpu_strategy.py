"""Traces every task under the real `TPUStrategy`, which rewrites a step for the TPU's compiler.

Nothing runs: a stub lists the cores, and logical CPUs hold their variables.
"""

from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.ops import while_v2

import framework
from framework.engines.tensorflow.devices import StrategyProcessGroup
from framework.engines.tensorflow.runner import Runner
from framework.machine.cluster import Rank
from framework.training.hardware import place
from framework.training.job import prepare
from tests.engines.tensorflow.tracing import has_kernel, load_xla_kernels, seeing, trace_training
from tests.recipes.cases.simclr import CASE as SIMCLR
from tests.recipes.method_cases import with_methods
from tests.tfds_fixtures import VERSION, offline_tfds
from tests.tfds_fixtures import prepare as prepare_shards

pytestmark = [pytest.mark.slow, pytest.mark.exhaustive]

HOST = "/job:localhost/replica:0/task:0/device:"
CORES = 2
# The rewrite replaces these, or the TPU's compiler has them built in.
NEED_NO_KERNEL = {"CrossReplicaSum", "TPUReplicateMetadata", "TPUCompilationResult"}


class TwoCores:
    def get_tpu_system_metadata(self):
        cores = [SimpleNamespace(name=f"{HOST}TPU:{index}") for index in range(CORES)]
        return SimpleNamespace(
            num_cores=CORES, num_hosts=1, num_of_cores_per_host=CORES, topology=None, devices=cores
        )


def tpu_runner(recipe, overrides, **loader):
    strategy = tf.distribute.TPUStrategy(TwoCores())
    cpus = [f"{HOST}CPU:{index}" for index in range(CORES)]
    strategy.extended._tpu_devices = np.array(cpus, object)[:, None]
    strategy.extended._device_input_worker_devices[cpus[0]] = cpus
    strategy.extended.experimental_enable_get_next_as_optional = False
    overrides = [each for each in overrides if not each.startswith("hardware")]
    settings = framework.compose(
        recipe, ["hardware=tpu", "hardware.tpu=never-resolved", *overrides]
    )
    job = prepare(place(settings, None), CORES)
    job = replace(
        job, settings=replace(job.settings, loader=replace(job.settings.loader, **loader))
    )
    with seeing("TPU"):
        return job, Runner(job, StrategyProcessGroup(Rank(), strategy))


def trace_evaluation(job, runner):
    with runner._batches(job.feed("eval")) as batches:
        return runner._next_outputs.get_concrete_function(batches)


def tpu_program(traced):
    """Check what the TPU's compiler would be given, and return its nodes."""
    graph = traced.graph.as_graph_def()
    bodies = {function.signature.name: function.node_def for function in graph.library.function}
    nodes = [*graph.node, *(node for body in bodies.values() for node in body)]
    program = [node for node in nodes if "_tpu_replicate" in node.attr]
    called = set()
    for node in program:  # which grows by the bodies of its loops and branches
        names = {value.func.name for value in node.attr.values()} & bodies.keys() - called
        called |= names
        program += [inner for name in names for inner in bodies[name]]

    (metadata,) = (node for node in nodes if node.op == "TPUReplicateMetadata")
    assert metadata.attr["num_replicas"].i == CORES
    assert not metadata.attr["padding_map"].list.s, "an input has a dynamic shape"
    assert not any("_xla_outside_compilation" in node.attr for node in program)
    types = {value.type for node in program for value in node.attr.values()}
    assert not types & {tf.float64.as_datatype_enum, tf.string.as_datatype_enum}
    load_xla_kernels()
    needed = (node for node in program if node.op not in NEED_NO_KERNEL)
    assert {node.op for node in needed if not has_kernel(node, "XLA_CPU_JIT")} == set()
    return program


@pytest.mark.parametrize(
    ("case", "loader"),
    [*with_methods({}), (SIMCLR, {"name": "host", "finish": "device"})],
    ids=str,
)
def test_each_task_traces_to_a_static_program_that_xla_can_compile(case, loader):
    job, runner = tpu_runner(case.recipe, [*case.tiny, *case.compiled, "steps=4"], **loader)
    training = Counter(node.op for node in tpu_program(trace_training(job, runner)))
    assert training["CrossReplicaSum"] and training["AssignVariableOp"]
    evaluation = Counter(node.op for node in tpu_program(trace_evaluation(job, runner)))
    assert not evaluation["AssignVariableOp"]

    weights = {name: array + 1 for name, array in runner.weights().items()}
    runner.load_weights(weights)
    runner.load_training_state(runner.training_state())
    np.testing.assert_equal(runner.weights(), weights)


@pytest.mark.exhaustive
def test_the_published_imagenet_step_traces_with_128_images_on_a_core(tmp_path):
    """ResNet-50 at 224 px and a batch of 4,096: only the data's path is changed."""
    tfds = offline_tfds()
    features = {"image": tfds.features.Image(encoding_format="jpeg")}
    features["label"] = tfds.features.ClassLabel(num_classes=2)
    examples = [{"image": np.zeros((8, 8, 3), np.uint8), "label": n % 2} for n in range(4096)]
    white = {"image": np.full((8, 8, 3), 255, np.uint8), "label": 0}
    splits = {"train": examples, "validation": [white] * 4}
    prepare_shards(tmp_path, "black", tfds.features.FeaturesDict(features), splits)
    data = ["dataset=imagenet", f"dataset.path={tmp_path / 'black' / VERSION}"]
    job, runner = tpu_runner("simclr", [*data, f"data_dir={tmp_path}"])
    assert (job.settings.batch_size, job.settings.accumulate) == (4096, 4096 // CORES // 128)

    traced = trace_training(job, runner)
    assert Counter(node.op for node in tpu_program(traced))["CrossReplicaSum"]
    assert stem_inputs(traced.graph) == {(2 * 128, 224, 224, 3)}  # both views


def stem_inputs(graph):
    """Return the shapes that enter a convolution with three channels, in loops too."""
    shapes = set()
    for op in graph.get_operations():
        if op.type == "Conv2D" and op.inputs[0].shape[-1] == 3:
            shapes.add(tuple(op.inputs[0].shape))
        if op.type in ("While", "StatelessWhile"):
            shapes |= stem_inputs(while_v2._get_graph(op, "body", "_body_graph"))
    return shapes
