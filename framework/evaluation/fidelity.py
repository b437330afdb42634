"""How close images [B,H,W,C] from 0 to 1 are to the true ones: a value for each pair."""

import numpy as np

SSIM_WINDOW = 7
_BEST_PSNR = 100  # dB, of equal images, whose own would be infinite


def psnr(images: np.ndarray, truth: np.ndarray) -> np.ndarray:
    squared_error = np.square(images - truth, dtype=np.float64).mean((1, 2, 3))
    return -10 * np.log10(np.maximum(squared_error, 10 ** (-_BEST_PSNR / 10)))


def ssim(images: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Compute the structural similarity (Wang et al., 2004) in uniform windows."""
    from scipy.ndimage import uniform_filter

    x, y, edge = images.astype(np.float64), truth.astype(np.float64), SSIM_WINDOW // 2
    mean_x, mean_y, squares, product = (
        uniform_filter(each, SSIM_WINDOW, axes=(1, 2))[:, edge:-edge, edge:-edge]
        for each in (x, y, x * x + y * y, x * y)
    )
    unbiased, means = SSIM_WINDOW**2 / (SSIM_WINDOW**2 - 1), mean_x**2 + mean_y**2
    variances, covariance = unbiased * (squares - means), unbiased * (product - mean_x * mean_y)
    luminance = (2 * mean_x * mean_y + 0.01**2) / (means + 0.01**2)
    structure = (2 * covariance + 0.03**2) / (variances + 0.03**2)
    return (luminance * structure).mean((1, 2, 3))
