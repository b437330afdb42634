import re

import numpy as np
import pytest

from framework.evaluation.collapse import (
    collapse_findings,
    collapse_metrics,
    effective_rank,
    spread,
)
from framework.evaluation.reconstruction import reconstruction_panels


@pytest.mark.parametrize("shape", [(50, 12), (12, 50)])
def test_the_effective_rank_is_rankmes_formula(shape):
    z = np.random.default_rng(0).normal(1, 1, shape).astype(np.float32)
    shares = np.linalg.svd(z.astype(np.float64), compute_uv=False)
    shares /= shares.sum()
    assert effective_rank(z) == pytest.approx(np.exp(-(shares * np.log(shares)).sum()), abs=1e-6)


def test_the_closed_forms():
    assert effective_rank(np.tile(np.eye(4, 9), (5, 1))) == pytest.approx(4)
    assert effective_rank(np.ones((9, 9))) == pytest.approx(1, abs=1e-4)
    assert effective_rank(np.zeros((9, 9))) == 1
    assert spread(np.array([[3.0, 0], [-1, 0]])) == pytest.approx(1)
    assert spread(np.array([[3.0, 3], [1, 1]])) == pytest.approx(0, abs=1e-6)


def test_collapse_is_seen_in_the_features_or_in_the_projections_alone():
    varied = np.random.default_rng(0).normal(size=(40, 16))
    constant, on_a_line = 1 + varied / 1e4, varied[:, :1] * np.ones(16)

    def signs(features, projections=None):
        findings = collapse_findings(collapse_metrics(features, projections), features.shape)
        return set(re.findall(r"eval/\w+", "".join(findings)))

    assert signs(varied, varied) == signs(constant[:3]) == set()
    assert signs(constant) == {"eval/effective_rank", "eval/spread"}
    assert signs(on_a_line) == {"eval/effective_rank"}
    assert signs(varied, constant) == {"eval/projection_spread"}


def test_a_perfect_prediction_of_normalised_patches_gives_the_image_back():
    image = np.random.default_rng(0).random((4, 4, 3))
    corners = [(0, 0), (0, 2), (2, 0), (2, 2)]
    patches = np.array([[image[y : y + 2, x : x + 2].ravel() for y, x in corners]])
    true = patches[:, [3, 1]]
    predicted = (true - true.mean(2, keepdims=True)) / true.std(2, ddof=1, keepdims=True)
    blank = np.array([0.1, 0.2, 0.3])
    masked, filled, whole = reconstruction_panels(patches, predicted, [[3, 1]], blank, True)
    np.testing.assert_array_equal(whole[0], image)
    np.testing.assert_allclose(filled[0], image, atol=1e-4)
    assert (masked[0, :, 2:] == blank).all() and (masked[0, :, :2] == image[:, :2]).all()
