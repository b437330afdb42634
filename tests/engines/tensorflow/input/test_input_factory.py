import dataclasses
import gc
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
import tensorflow as tf

from framework.augment.policy import build_policy
from framework.config.schema import LoaderSettings
from framework.data.feed import Feed, Shard
from framework.engines.tensorflow.input.errors import each_row
from framework.engines.tensorflow.input_factory import explain, make_input_fn
from framework.errors import UserError
from tests.augment.reference import NORMALIZE, SIMCLR, assert_conforms, op, picture
from tests.engines.tensorflow.inputs import (
    column,
    complaint,
    dataset,
    load,
    small_pictures,
    write_pngs,
)
from tests.launching import ROOT

CROP = build_policy([op("PixelCrop", min_side=2, max_side=5), NORMALIZE], image_size=4, views=2)
PLAIN = build_policy([NORMALIZE], image_size=4, views=None)

both_loaders = pytest.mark.parametrize("name", ["host", "graph"])


@both_loaders
def test_each_replica_of_a_strategy_gets_its_own_rows(name):
    feed = Feed(small_pictures(10), CROP, batch_size=6, start=2, stop=6, seed=1)
    strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1", "CPU:2"])
    input_fn = make_input_fn(feed, LoaderSettings(name=name, threads=2))
    steps = list(strategy.distribute_datasets_from_function(input_fn))
    for replica in range(3):
        batches = [{key: x.values[replica].numpy() for key, x in step.items()} for step in steps]
        assert_conforms(batches, feed, Shard(replica, 3))


@both_loaders
def test_a_pipeline_serves_consecutive_replicas_with_static_shapes(name):
    feed = Feed.one_pass(small_pictures(13), PLAIN, batch_size=8)
    data = dataset(feed, name, tf.distribute.InputContext(2, 1, 4))
    assert data.cardinality() == 2 * 2
    assert data.element_spec == {
        "image": tf.TensorSpec((2, 4, 4, 3), tf.float32),
        "label": tf.TensorSpec((2,), tf.int64),
        "id": tf.TensorSpec((2,), tf.int64),
        "mask": tf.TensorSpec((2,), tf.bool),
    }
    for _ in range(2):  # evaluation goes through the same dataset again and again
        batches = list(data.as_numpy_iterator())
        assert column(batches, "id").tolist() == [4, 5, 6, 7, 12, -1, -1, -1]
        assert_conforms(batches[0::2], feed, Shard(2, 4))
        assert_conforms(batches[1::2], feed, Shard(3, 4))
        assert not column(batches, "image")[5:].any()


@both_loaders
def test_a_finished_feed_is_empty(name):
    data = dataset(Feed(small_pictures(3), PLAIN, batch_size=2, start=5, stop=5), name)
    assert data.cardinality() == 0
    assert not list(data)


@pytest.mark.typical("False")
@pytest.mark.parametrize("in_files", [False, True])
def test_threads_and_resuming_change_no_bit(in_files, tmp_path):
    source = write_pngs(small_pictures(9).images, tmp_path) if in_files else small_pictures(9)
    policy = build_policy(SIMCLR, image_size=21, views=None)
    feed = Feed(source, policy, batch_size=7, stop=5)
    unbroken = load(feed, threads=1, prefetch=0)
    resumed = load(dataclasses.replace(feed, start=2), threads=4)
    np.testing.assert_array_equal(column(resumed, "image"), column(unbroken[2:], "image"))


def named_rows(batches, rows):
    return (
        tf.data.Dataset.range(batches * rows)
        .map(lambda i: {"name": tf.as_string(i)})
        .batch(rows, drop_remainder=True)
    )


def test_rows_of_several_batches_are_worked_on_at_once():
    """A pod's host has far more cores than a replica's batch has rows."""
    meeting = threading.Barrier(6, timeout=30)

    def meet(row):
        with tf.control_dependencies([tf.numpy_function(meeting.wait, [], tf.int64)]):
            return tf.nest.map_structure(tf.identity, row)

    batches = each_row(named_rows(6, 2), lambda rows: rows.map(meet), "waited alone", 6)
    options = tf.data.Options()
    options.threading.private_threadpool_size = 6
    names = column(list(batches.with_options(options).as_numpy_iterator()), "name")
    assert list(map(int, names)) == list(range(12))


@pytest.mark.parametrize("broken", [[20], [27], [28], [39], [25, 26, 33], list(range(20, 60))])
def test_the_first_row_that_fails_is_named_after_the_batches_before_it(broken):
    def refuse(row):
        sound = tf.reduce_all(row["name"] != list(map(str, broken)))
        with tf.control_dependencies([tf.Assert(sound, ["broken"])]):
            return tf.nest.map_structure(tf.identity, row)

    batches = iter(each_row(named_rows(3, 20), lambda rows: rows.map(refuse), "failed", 3))
    assert list(map(int, next(batches)["name"].numpy())) == list(range(20))
    with pytest.raises(tf.errors.OpError) as caught:
        next(batches)
    assert str(explain(caught.value)) == f"{broken[0]} failed"


def test_impossible_requests_are_refused():
    feed = Feed(small_pictures(3), PLAIN, batch_size=4, stop=1)
    with pytest.raises(UserError, match=r"batch_size=4 .*\b3\b"):
        dataset(feed, context=tf.distribute.InputContext(1, 0, 3))
    with pytest.raises(UserError, match=r"2 input pipelines.*\b1\b"):
        dataset(feed, context=tf.distribute.InputContext(2, 0, 1))
    with pytest.raises(UserError, match="loader=graph"):
        dataset(dataclasses.replace(feed, streaming=True), "host")


@both_loaders
@pytest.mark.parametrize("kept", [0, 200], ids=["empty", "truncated"])
def test_a_broken_file_is_named(name, kept, tmp_path):
    folder = tmp_path / "l'été \\n [1]"
    folder.mkdir()
    source = write_pngs([picture(40, 40)] * 4, folder)
    broken = folder / "3.png"
    feed = Feed.one_pass(source, PLAIN, batch_size=3)
    message = complaint(feed, name, lambda: broken.write_bytes(broken.read_bytes()[:kept]))
    assert message.startswith(f"{broken} cannot be decoded")
    assert len(message.splitlines()) == 2


@both_loaders
def test_a_broken_file_is_named_from_inside_a_compiled_distributed_step(name, tmp_path):
    source = write_pngs([picture(4, 4)] * 4, tmp_path)
    strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
    input_fn = make_input_fn(Feed.one_pass(source, PLAIN, 2), LoaderSettings(name=name, threads=1))
    (tmp_path / "2.png").write_text("not a picture")
    iterator = iter(strategy.distribute_datasets_from_function(input_fn))
    step = tf.function(lambda batches: strategy.gather(next(batches)["id"], 0), autograph=False)
    assert step(iterator).numpy().tolist() == [0, 1]
    with pytest.raises(tf.errors.OpError) as caught:
        step(iterator)
    assert str(explain(caught.value)).startswith(f"{tmp_path / '2.png'} cannot be decoded")


def test_other_errors_are_not_the_users():
    with pytest.raises(tf.errors.OpError) as caught:
        tf.gather([1], 5)
    assert explain(caught.value) is None


def loader_threads():
    return [thread for thread in threading.enumerate() if thread.name.startswith("loader")]


def test_an_abandoned_iterator_stops_the_host_loader():
    data = dataset(Feed(small_pictures(5), CROP, batch_size=4, stop=10**9), "host")
    iterator = iter(data.prefetch(2))
    next(iterator)
    assert loader_threads()
    del iterator
    gc.collect()
    deadline = time.monotonic() + 10
    while loader_threads() and time.monotonic() < deadline:
        time.sleep(0.01)
    assert not loader_threads()


LEAVE_EARLY = """
from tests.engines.tensorflow.input.test_input_factory import *

feed = Feed(small_pictures(5), CROP, batch_size=4096, stop=10**9)
iterators = [iter(dataset(feed, name).prefetch(1000)) for name in ("graph", "host")]
for iterator in iterators:
    next(iterator)
"""


@pytest.mark.exhaustive
def test_a_process_exits_cleanly_with_iterators_still_at_work():
    result = subprocess.run(
        [sys.executable, "-c", LEAVE_EARLY], cwd=ROOT, capture_output=True, text=True, timeout=90
    )
    assert result.returncode == 0, result.stderr[-3000:]
    assert "Traceback" not in result.stderr
