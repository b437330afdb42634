import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from skimage import data, metrics

from framework.evaluation import distances, fidelity
from framework.evaluation.random_features import random_features, standardised


@pytest.mark.parametrize("shape", [(7, 7, 1), (20, 33, 3)])
def test_psnr_and_ssim_are_scikit_images(shape):
    rng = np.random.default_rng(0)
    truth = gaussian_filter(rng.random((3, *shape)), 1, axes=(1, 2))
    made = (truth + rng.normal(0.02, [[[[0.01]]], [[[0.1]]], [[[0.5]]]], truth.shape)).clip(0, 1)
    pairs = list(zip(truth, made, strict=True))
    psnr = [metrics.peak_signal_noise_ratio(*x, data_range=1) for x in pairs]
    ssim = [metrics.structural_similarity(*x, data_range=1, channel_axis=2) for x in pairs]
    np.testing.assert_allclose(fidelity.psnr(made, truth), psnr, rtol=1e-12)
    np.testing.assert_allclose(fidelity.ssim(made, truth), ssim, rtol=1e-9)


def test_equal_images_have_a_finite_psnr():
    same = np.zeros((1, 8, 8, 1), np.float32)
    assert (fidelity.psnr(same, same), fidelity.ssim(same, same)) == (100, 1)


@pytest.mark.slow
@pytest.mark.parametrize("damage", ["noise", "blur", "cast"])
def test_kid_in_random_features_grows_with_the_damage(damage):
    rng, photo = np.random.default_rng(0), data.astronaut() / 127.5 - 1
    crops = np.array([photo[y : y + 24, x : x + 24] for y, x in rng.integers(0, 488, (160, 2))])
    real, others = random_features(crops[:80]), crops[80:]
    damaged = {
        "noise": lambda level: others + level * rng.normal(0, 0.05, others.shape),
        "blur": lambda level: gaussian_filter(others, level, axes=(1, 2)),
        "cast": lambda level: others + level * np.array([0, 0.2, -0.2]),
    }[damage]
    made = (standardised(random_features(damaged(level)), real) for level in (0, 1, 3))
    once = np.ones((1, 80))
    kids = [distances.kernel_distances(x, standardised(real, real), once, once)[0] for x in made]
    assert kids[0] < kids[1] < kids[2]
