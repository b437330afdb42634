"""The graph loader on TFRecord shards that TFDS wrote: by offset, streamed, and on another host."""

import dataclasses
import os
import pickle
import shutil
import socket
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf

from framework.augment.policy import build_policy
from framework.data.feed import Feed
from framework.data.sources.tfds import RecordSource
from framework.engines.tensorflow.input import streaming
from framework.errors import UserError
from tests.augment.reference import TOLERANCE, assert_conforms, expected_batch, op, picture
from tests.engines.tensorflow.inputs import column, complaint, dataset, load, open_records
from tests.engines.tensorflow.remote_host import feeds
from tests.launching import ROOT
from tests.tfds_fixtures import VERSION, offline_tfds, prepare, prepare_photos

PLAIN = build_policy([], image_size=4, views=None)
CROP = build_policy([op("AreaCrop")], image_size=4, views=None)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """499 training and 8 test examples, in 4 shards each. The image's key is nested."""
    kinds = offline_tfds().features
    features = kinds.FeaturesDict(
        {"photo": {"pixels": kinds.Image()}, "label": kinds.ClassLabel(num_classes=499)}
    )
    examples = [
        {"photo": {"pixels": picture(4 + i % 3, 5, seed=i)}, "label": i} for i in range(499)
    ]
    target = tmp_path_factory.mktemp("tfds")
    prepare(target, "tiny", features, {"train": examples, "test": examples[:8]}, shards=4)
    return target / "tiny" / VERSION


@pytest.fixture
def no_seeking(monkeypatch):
    """Streaming must not index the shards. The tests' own look-ups do not go through `index`."""
    monkeypatch.delattr(RecordSource, "index")


def pipelines(feed, count, **settings):
    contexts = [tf.distribute.InputContext(count, i, count) for i in range(count)]
    return [load(feed, context=context, **settings) for context in contexts]


def assert_true_ids(batches, source):
    real = column(batches, "mask")
    labels = [source[index].label for index in column(batches, "id")[real].tolist()]
    assert column(batches, "label")[real].tolist() == labels


def test_real_photos_by_offset(real_photos, tmp_path):
    prepare_photos(real_photos, tmp_path, "tfrecord", 3, "photos")
    source = open_records(tmp_path / "photos" / VERSION, "train[10%:]")
    feed = Feed(source, build_policy([op("SimclrCrop")], image_size=64, views=2), 8, stop=2)
    assert_conforms(load(feed), feed)


def test_slices_by_offset_in_batches_larger_than_the_reads_in_flight(folder):
    feed = Feed.one_pass(open_records(folder, "train[100:200]+test[1:]"), CROP, batch_size=75)
    assert_conforms(load(feed, threads=1), feed)


@pytest.mark.parametrize("streaming", [False, True])
def test_a_damaged_shard_is_explained(folder, tmp_path, streaming):
    copy = shutil.copytree(folder, tmp_path / "copy")
    shard = copy / "tiny-train.tfrecord-00002-of-00004"
    feed = Feed.one_pass(open_records(copy, "train"), PLAIN, 100, streaming)
    data = bytearray(shard.read_bytes())
    data[40] ^= 0xFF
    shard.write_bytes(data)
    with pytest.raises(UserError, match=shard.name):
        open_records(copy, "train")
    assert ("shard in dataset.path is damaged" if streaming else shard.name) in complaint(feed)


def test_a_streamed_shard_that_lacks_records_is_named(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    shard = copy / "tiny-train.tfrecord-00002-of-00004"
    feed = Feed.one_pass(open_records(copy, "train"), PLAIN, 100, streaming=True)
    data = shard.read_bytes()
    shard.write_bytes(data[: 16 + int.from_bytes(data[:8], "little")])  # one whole record
    assert f"Record 1 of {shard}" in complaint(feed)


@pytest.mark.typical("train-2")
@pytest.mark.parametrize("count", [1, 2, 3])
@pytest.mark.parametrize("split", ["train", "test[:2]"])
def test_ordered_streaming_counts_each_example_once(folder, no_seeking, split, count):
    source = open_records(folder, split)
    feed = Feed.one_pass(source, PLAIN, batch_size=48, streaming=True)
    each = pipelines(feed, count)
    assert [len(batches) for batches in each] == [len(feed)] * count
    batches = [batch for batches in each for batch in batches]
    real = column(batches, "mask")
    assert sorted(column(batches, "id")[real]) == list(range({"train": 499}.get(split, 2)))
    assert set(column(batches, "id")[~real]) == set(column(batches, "label")[~real]) == {-1}
    assert_true_ids(batches, source)


def test_ordered_streaming_gives_the_pixels_of_random_access(folder, no_seeking):
    source = open_records(folder, "train[120:131]+test+train[:3]")
    feed = dataclasses.replace(Feed.one_pass(source, CROP, 8, streaming=True), start=1)
    assert_conforms(load(feed), feed)


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("split", "count", "cache"),
    [("train[:496]", 2, False), ("train[:30]", 3, True), ("train[:130]", 2, False)],
    ids=["by-file", "one-file", "unequal-files"],
)
def test_pipelines_share_an_epoch_between_them(folder, no_seeking, split, count, cache):
    source = open_records(folder, split)
    feed = Feed(source, PLAIN, batch_size=len(source), stop=3, streaming=True)
    each = pipelines(feed, count, cache=cache)
    seen = [set(column(batches, "id")) for batches in each]
    assert sorted(index for ids in seen for index in ids) == list(range(len(source)))
    assert max(map(len, seen)) <= 1.1 * min(map(len, seen))
    first, second, _ = (batch["id"].tolist() for batch in each[0])
    assert first != second and first != sorted(first)
    assert_true_ids(each[0], source)


def test_a_pipeline_trains_even_with_no_example_of_its_own(folder, no_seeking):
    feed = Feed(open_records(folder, "test[:2]"), PLAIN, batch_size=6, stop=2, streaming=True)
    batches = load(feed, context=tf.distribute.InputContext(3, 0, 3))
    assert sorted(column(batches, "id")) == [0, 0, 1, 1]


def test_a_cached_stream_outlives_its_shard_and_a_buffer_of_one_keeps_its_order(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    feed = Feed(open_records(copy, "train[:5]"), PLAIN, batch_size=5, stop=40, streaming=True)
    batches = dataset(feed, cache=True, shuffle_buffer=1).as_numpy_iterator()
    opening = [next(batches), next(batches)]
    shutil.rmtree(copy)
    assert column([*opening, *batches], "id").tolist() == [0, 1, 2, 3, 4] * 40


@pytest.mark.typical("False")
@pytest.mark.parametrize("cache", [False, True])
def test_a_stream_resumes_exactly_at_any_step(folder, no_seeking, monkeypatch, cache):
    monkeypatch.setattr(streaming, "_FILES_AT_ONCE", 2)
    source = open_records(folder, "test+train[120:131]+train[:3]")  # two groups for this pipeline
    feed = Feed(source, PLAIN, batch_size=8, stop=11, seed=3, streaming=True)
    options = {"context": tf.distribute.InputContext(2, 0, 4), "cache": cache, "shuffle_buffer": 3}
    unbroken = column(load(feed, **options), "id").tolist()
    epochs = [unbroken[first : first + 11] for first in range(0, 44, 11)]
    assert all(sorted(epoch) == list(range(11)) for epoch in epochs)
    assert len(set(map(tuple, epochs))) == 4
    for start in (2, 3, 10):
        resumed = load(dataclasses.replace(feed, start=start), threads=1, **options)
        assert column(resumed, "id").tolist() == unbroken[4 * start :]
    assert column(load(dataclasses.replace(feed, seed=4), **options), "id").tolist() != unbroken


def test_a_resumed_stream_has_the_steps_own_draws(folder, no_seeking):
    source = open_records(folder, "train")
    feed = Feed(source, CROP, batch_size=16, stop=5, seed=3, streaming=True)
    resumed = dataclasses.replace(feed, start=3)
    assert dataset(resumed).cardinality() == 2
    later = load(resumed)
    assert_true_ids(later, source)

    class Streamed:
        """Whatever the order asks for, it gives the example that was streamed in that row."""

        rows = iter(column(later, "id").tolist())

        def __len__(self):
            return len(source)

        def __getitem__(self, _):
            return source[next(self.rows)]

    for step, batch in enumerate(later, 3):
        expected = expected_batch(dataclasses.replace(feed, source=Streamed()), step)
        np.testing.assert_allclose(batch["image"], expected["image"], rtol=0, atol=TOLERANCE)


@pytest.mark.exhaustive
def test_a_separate_server_process_yields_the_right_batches(folder, tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    command = [sys.executable, "-m", "tests.engines.tensorflow.remote_host"]
    options = {"cwd": ROOT, "env": os.environ | {"no_grpc_proxy": "127.0.0.1,localhost"}}
    expected = feeds(folder, tmp_path)
    with subprocess.Popen([*command, "serve", address], **options) as server:
        try:
            subprocess.run(
                [*command, address, folder, tmp_path], check=True, timeout=240, **options
            )
        finally:
            server.kill()
    results = pickle.loads((tmp_path / "results.pickle").read_bytes())
    assert results.keys() == expected.keys()
    for name, (device, batches) in results.items():
        assert device.startswith("/job:worker/")
        assert_conforms(batches, expected[name])
