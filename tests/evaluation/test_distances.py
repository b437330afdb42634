import itertools

import numpy as np
import pytest
import scipy.linalg

from framework.evaluation import distances

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(40, 6)), RNG.normal(size=(40, 6)) @ RNG.normal(size=(6, 6)) + 0.5


def kid(x, y):
    return distances.kernel_distances(x, y, np.ones((1, len(x))), np.ones((1, len(y))))[0]


def test_fid_is_the_textbook_formula():
    one, other = np.cov(X.T), np.cov(Y[:25].T)
    spread = np.trace(one + other - 2 * scipy.linalg.sqrtm(one @ other).real)
    expected = np.square(X.mean(0) - Y[:25].mean(0)).sum() + spread
    assert distances.frechet_distance(X, Y[:25]) == pytest.approx(expected, rel=1e-10)


def test_fid_is_exact_with_fewer_images_than_features():
    x = np.random.default_rng(1).normal(size=(5, 2048))
    assert distances.frechet_distance(x, x) == pytest.approx(0, abs=1e-9)
    assert distances.frechet_distance(x, x + 0.5) == pytest.approx(2048 / 4, rel=1e-10)


def test_a_resample_pairs_no_image_with_its_own_copy(monkeypatch):
    monkeypatch.setattr(distances, "_KERNEL_ROWS", 3)
    rows, columns = [0, 0, 1, 3, 3], [1, 2, 2, 2]

    def mean(a, b, pairs):
        return np.mean([(a[i] @ b[j] / 6 + 1) ** 3 for i, j in pairs])

    expected = -2 * mean(X, Y, itertools.product(rows, columns))
    for z, taken in ((X, rows), (Y, columns)):
        expected += mean(z, z, [(i, j) for i in taken for j in taken if i != j])
    counts = (np.bincount(each, minlength=len(each))[None] for each in (rows, columns))
    assert distances.kernel_distances(X[:5], Y[:4], *counts)[0] == pytest.approx(expected)


def test_the_interval_covers_the_true_value_about_as_often_as_it_says():
    rng = np.random.default_rng(2)
    truth = kid(rng.normal(size=(3000, 4)), rng.normal(size=(3000, 4)) + 1)
    counts = [distances.resampled_counts(30, seed) for seed in (0, 1)]
    covered = 0
    for x, y in rng.normal(size=(100, 2, 30, 4)):
        estimate, low, high = distances.interval(distances.kernel_distances(x, y + 1, *counts))
        assert estimate == pytest.approx(kid(x, y + 1))
        covered += low < truth < high
    assert 85 <= covered < 100


def test_two_images_are_enough():
    counts = distances.resampled_counts(2, 0)
    assert np.isfinite(distances.kernel_distances(X[:2], Y[:2], counts, counts)).all()
