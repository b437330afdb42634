import keras
import numpy as np
import pytest
import tensorflow as tf

import framework
from framework.config.schema import LoaderSettings
from framework.data.feed import Shard
from framework.data.text.splits import open_corpora, open_problem
from framework.engines.tensorflow.input_factory import make_input_fn
from framework.engines.tensorflow.losses.tokens import smoothed_cross_entropy
from framework.training.job import prepare
from tests.engines import transformer_cases as cases
from tests.launching import assert_same_bits
from tests.tfds_fixtures import offline_tfds
from tests.tfds_fixtures import prepare as prepare_tfds

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("modality", cases.MODALITIES)
def test_the_forward_pass_and_cached_steps_equal_the_formulas(modality):
    cases.check_forward_pass_and_cached_steps("tensorflow", modality)


def test_the_loss_equals_the_formula():
    logits = np.random.default_rng(0).normal(size=(3, 4, cases.VOCAB))
    losses = smoothed_cross_entropy(tf.constant(logits), tf.constant(cases.TARGETS), 0.1)
    np.testing.assert_allclose(losses, cases.smoothed_losses(logits, 0.1))


@pytest.mark.exhaustive
def test_a_run_does_not_depend_on_how_many_layers_the_process_has_built(tmp_path):
    tiny = ["engine=tensorflow", "hardware=cpu", "model.layers=1", "steps=2", "task.buckets=1"]
    tiny += ["dataset.examples=60", "dataset.eval_split=none", "optimizer.warmup_steps=0"]
    folders = tmp_path / "first", tmp_path / "later"
    framework.run(framework.compose("seq2seq", [*tiny, f"run_dir={folders[0]}"]))
    # The next attention's query, key and value would get numbers of different lengths.
    last = 10 ** len(str(keras.backend.get_uid("linear") + 3)) - 2
    while keras.backend.get_uid("linear") < last:
        pass
    framework.run(framework.compose("seq2seq", [*tiny, f"run_dir={folders[1]}"]))
    assert_same_bits(*folders)


@pytest.mark.parametrize(("dataset", "split"), [("reverse", "train"), ("digit_strips", "eval")])
def test_the_graph_loader_gives_the_host_loaders_batches(dataset, split):
    small = ["dataset.limit=60", "dataset.examples=60", "batch_size=60", "task.buckets=2"]
    feed = prepare(framework.compose("seq2seq", [f"dataset={dataset}", *small])).feed(split, 1)
    graph = make_input_fn(feed, LoaderSettings("graph"))(tf.distribute.InputContext(2, 1, 4))
    found = graph.as_numpy_iterator()
    for batch in feed.batches(Shard(1, 2, replicas=2), 1, 0):
        replicas = next(found), next(found)
        for key, column in batch.items():
            joined = np.concatenate([each[key] for each in replicas])
            np.testing.assert_array_equal(joined, column, strict=True)


@pytest.mark.parametrize("file_format", ["tfrecord", "array_record"])
def test_a_tfds_translation_set_is_a_problem(file_format, tmp_path):
    pairs = [{"de": f"grün {i}" * bool(i), "en": f"green {i}"} for i in range(9)]
    features = offline_tfds().features.Translation(languages=("de", "en"))
    splits, keys = {"train": pairs[:7], "validation": pairs[7:]}, ("de", "en")
    prepare_tfds(tmp_path, "colours", features, splits, file_format, 2, supervised_keys=keys)
    chosen = ["dataset=tfds", "dataset.name=colours", "dataset.source=en"]
    train, held = open_corpora(open_problem(framework.compose("seq2seq", chosen).dataset, tmp_path))
    found = sorted(zip(train.inputs, train.targets, strict=True))
    assert found == [(pair["en"], pair["de"]) for pair in pairs[:7]]
    assert sorted(held.corpus.targets) == ["grün 7", "grün 8"]
