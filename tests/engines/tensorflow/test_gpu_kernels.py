"""An operation without a GPU kernel would run on the CPU, without a word, inside every step."""

import pytest
import tensorflow as tf

import framework
from framework.data.device_augment import DeviceAugmentFeed, training_stream
from framework.engines.tensorflow import devices
from framework.engines.tensorflow.runner import Runner
from framework.machine.cluster import Rank
from framework.training.hardware import place
from framework.training.job import prepare
from tests.engines.tensorflow.tracing import has_kernel, seeing
from tests.recipes.method_cases import with_methods

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not tf.test.is_built_with_cuda(), reason="this build has no GPU kernels"),
]


@pytest.mark.typical("classify")
@pytest.mark.parametrize("case", with_methods(), ids=str)
def test_every_operation_of_a_step_has_a_gpu_kernel_in_bfloat16(case):
    more = ["engine=tensorflow", "precision=bfloat16", "steps=2"]
    job = prepare(place(framework.compose(case.recipe, [*case.tiny, *case.compiled, *more]), None))
    process_group = devices.connect(job.settings, Rank())
    feed = training_stream(job.feed("train"), job.settings.loader)
    with seeing("GPU"):
        runner = Runner(job, process_group)
    runner._device_augment = feed if isinstance(feed, DeviceAugmentFeed) else None
    with runner._batches(feed) as batches:
        first = next(batches), tf.constant(0), tf.constant(0.1)
        graph = runner._step_by_shape.get_concrete_function(*first).graph.as_graph_def()

    nodes = [*graph.node, *(node for each in graph.library.function for node in each.node_def)]
    assert any(node.op == "AssignVariableOp" for node in nodes)
    missing = {
        (node.op, tf.as_dtype(node.attr["T"].type).name if "T" in node.attr else None)
        for node in nodes
        if node.op != "Placeholder" and not has_kernel(node, "GPU", "DEFAULT")
    }
    assert missing == set()
