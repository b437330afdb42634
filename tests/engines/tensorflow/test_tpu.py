"""Runs the TPU's path with real values, on CPUs. test_tpu_strategy.py traces the real strategy."""

from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf

import framework
from framework.data.feed import Shard
from framework.engines.tensorflow import devices
from framework.engines.tensorflow.runner import Runner
from framework.machine.cluster import Rank
from framework.training.hardware import place
from framework.training.job import prepare
from tests.launching import series
from tests.recipes.cases.simclr import CASE as SIMCLR
from tests.recipes.method_cases import with_methods
from tests.tfds_fixtures import VERSION, prepare_photos

pytestmark = pytest.mark.slow

POD = ("hardware=tpu", "hardware.tpu=pod-1", "hardware.zone=zone-a", "hardware.project=mine")


@pytest.fixture
def stand_in(monkeypatch):
    """Keeps TensorFlow from looking for a TPU. Two CPUs play its cores."""

    def cores(resolver):
        reduction = tf.distribute.ReductionToOneDevice()
        return tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"], cross_device_ops=reduction)

    monkeypatch.setattr(tf.distribute.cluster_resolver, "TPUClusterResolver", dict)
    monkeypatch.setattr(tf.config, "experimental_connect_to_cluster", id)
    monkeypatch.setattr(tf.tpu.experimental, "initialize_tpu_system", id)
    monkeypatch.setattr(tf.distribute, "TPUStrategy", cores)


@pytest.fixture(scope="module")
def shards(real_photos, tmp_path_factory):
    target = tmp_path_factory.mktemp("tfds")
    prepare_photos(real_photos, target, "tfrecord", 4, "photos")
    return target / "photos" / VERSION


def test_the_batch_must_divide_among_the_cores(stand_in):
    with pytest.raises(framework.UserError, match=r"batch_size=7.* 2 devices"):
        devices.connect(framework.compose("simclr", [*POD, "batch_size=7"]), Rank())


def test_a_tpu_that_does_not_answer_is_explained(stand_in, monkeypatch):
    def refuse(resolver):
        raise tf.errors.NotFoundError(None, None, "no TPU devices")

    monkeypatch.setattr(tf.tpu.experimental, "initialize_tpu_system", refuse)
    with pytest.raises(framework.UserError, match=r"hardware.tpu=pod-1.*no TPU devices"):
        devices.connect(framework.compose("simclr", POD), Rank())


def test_a_pod_streams_imagenet_shards_in_bfloat16(stand_in, shards, tmp_path):
    sizes = ["batch_size=8", "image_size=24", "model.depth=10", "model.width=0.0625", "steps=3"]
    data = ["dataset=imagenet", f"dataset.path={shards}", f"data_dir={tmp_path}"]
    done = framework.run(framework.compose("simclr", [*POD, *data, *sizes, f"run_dir={tmp_path}"]))
    assert (done.status, done.metrics["eval/count"]) == ("finished", 8)
    config = (tmp_path / "config.yaml").read_text()
    assert all(line in config for line in ("streaming: true", "name: graph", "bfloat16"))


class Calls:
    """A monitor that asks for calls of several lengths."""

    def __init__(self, spans):
        self.spans, self.losses = list(spans), []

    def span(self):
        return self.spans[0]

    def advance(self, rows, waited):
        assert len(rows) == self.spans.pop(0)
        self.losses += [row["train/loss"] for row in rows]
        return bool(self.spans)


def shapes_in(feed):
    batches = feed.batches(Shard(), threads=1, prefetch=0)
    return {tuple(column.shape for column in batch.values()) for batch in batches}


@pytest.mark.typical("pix2pix")
@pytest.mark.parametrize(
    ("case", "precision"),
    [*with_methods("bfloat16"), (SIMCLR, "float32")],
    ids=str,
)
def test_the_whole_step_compiles_once_under_xla_with_static_shapes(case, precision, tmp_path):
    """Once for each shape of batch: images have one, and text has one for each bucket."""
    overrides = [*case.tiny, *case.compiled, "engine=tensorflow", "steps=6"]
    settings = framework.compose(case.recipe, [*overrides, f"precision={precision}"])
    compiled = replace(settings.hardware, compile=True, steps_per_call=3)
    job = prepare(place(replace(settings, hardware=compiled), None))
    runner, calls = Runner(job, devices.connect(job.settings, Rank())), Calls([3, 1, 2])
    runner.fit(job.feed("train"), calls)
    outputs = runner.infer(job.feed("eval"))

    assert sum(batch["mask"].sum() for batch in outputs) == job.feed("eval").examples
    one_shape = len(shapes_in(job.feed("train"))) == 1  # else the loop over steps is Python's
    assert runner._steps.experimental_get_tracing_count() == int(one_shape)
    for function, split in ((runner._step, "train"), (runner._infer, "eval")):
        traces = function._list_all_concrete_functions()
        assert len(traces) == len(shapes_in(job.feed(split)))
        for traced in traces:
            assert traced.function_def.attr["_XlaMustCompile"].b
            tensors = [tensor for op in traced.graph.get_operations() for tensor in op.outputs]
            assert [t.name for t in tensors if not t.shape.is_fully_defined()] == []
            assert not any(t.dtype in (tf.float64, tf.string) for t in tensors)
    step = runner._step._list_all_concrete_functions()[0].graph.get_operations()
    assert any("gradient_tape" in op.name for op in step)  # gradient and update are inside
    assert any(op.type == "AssignVariableOp" for op in step)
    plain = replace(settings, precision="float32", run_dir=str(tmp_path))
    if precision == "float32":
        assert calls.losses[0] == pytest.approx(series(framework.run(plain).folder)[1], abs=1e-5)
    assert np.isfinite(calls.losses).all() and len(set(calls.losses)) == 6
