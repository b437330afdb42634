import numpy as np
from scipy.special import softmax

from framework.evaluation.probe import linear_probe


def blobs(count, labels, seed):
    generator = np.random.default_rng(seed)
    labels = generator.choice(labels, count)
    features = generator.normal(size=(count, 6)) + 3 * np.eye(6)[labels]
    return np.pad(features * [1, 10, 100, 1, 1, 1], ((0, 0), (0, 1))), labels  # one is constant


def test_it_reaches_the_minimum_of_its_stated_objective():
    bank, labels = blobs(200, [0, 1, 2], 0)
    logits, l2 = linear_probe(bank, labels, bank, 3, l2=0.05)
    standard = (bank - bank.mean(0))[:, :6] / bank.std(0)[:6]
    weights = np.linalg.lstsq(standard, logits - logits.mean(0))[0]
    gradient = standard.T @ (softmax(logits, 1) - np.eye(3)[labels]) / 200 + l2 * weights
    assert np.abs(weights).max() > 0.5 and np.abs(gradient).max() < 1e-3


def test_classes_keep_their_labels_when_some_are_absent():
    (bank, labels), (queries, truth) = blobs(100, [1, 4], 0), blobs(100, [1, 4], 1)
    labels[:10] = -1
    logits, _ = linear_probe(bank, labels, queries, 6)
    assert np.mean(logits.argmax(1) == truth) > 0.9


def test_two_examples_are_enough():
    logits, _ = linear_probe(np.eye(2), np.array([1, 0]), np.eye(2), 2)
    assert list(logits.argmax(1)) == [1, 0]
